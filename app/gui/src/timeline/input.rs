//! Selecting, zooming and panning, by pointer, touchpad and keyboard.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use gtk::gdk::{self, Key, ModifierType};
use gtk::glib::{self, Propagation, clone};
use gtk::prelude::*;
use smolder_analysis::Query;
use smolder_model::Nanos;

use super::Timeline;
use super::viewport::Viewport;

/// A press that moves fewer pixels than this is a click.
const DRAG_THRESHOLD: f64 = 3.0;
/// A drag that starts this many pixels from an end of the selection moves that end.
const EDGE_REACH: f64 = 5.0;
/// What one key press or one notch of the wheel moves, as a part of the width.
const STEP: f64 = 0.04;

impl Timeline {
    pub(super) fn connect_input(self: &Rc<Self>) {
        self.connect_selecting();
        self.connect_scrolling();
        self.connect_grabbing();
        let keys = gtk::EventControllerKey::new();
        let timeline = Rc::downgrade(self);
        keys.connect_key_pressed(move |_, key, _, modifiers| {
            let used = timeline.upgrade().is_some_and(|it| it.key_pressed(key, modifiers));
            if used { Propagation::Stop } else { Propagation::Proceed }
        });
        self.overlay.add_controller(keys);
        self.overlay.connect_has_focus_notify(|overlay| overlay.queue_draw());
    }

    /// How far across the tracks a position in the whole timeline is. Negative over the titles.
    fn fraction(&self, x: f64) -> f64 {
        let x = self.root.translate_coordinates(&self.overlay, x, 0.0).unwrap_or_default().0;
        x / f64::from(self.overlay.width().max(1))
    }

    fn selected(&self) -> Option<Range<Nanos>> {
        let ranges = self.session.query().selection.time?;
        (ranges.len() == 1).then(|| ranges[0].clone())
    }

    fn connect_selecting(self: &Rc<Self>) {
        let drag = gtk::GestureDrag::new();
        drag.connect_drag_begin(clone!(
            #[weak(rename_to = timeline)]
            self,
            move |drag, x, _| {
                timeline.anchor.set(None);
                if timeline.fraction(x) < 0.0 {
                    drag.set_state(gtk::EventSequenceState::Denied);
                }
            }
        ));
        drag.connect_drag_update(clone!(
            #[weak(rename_to = timeline)]
            self,
            move |drag, distance, _| {
                let Some((x, _)) = drag.start_point() else { return };
                if timeline.anchor.get().is_none() && distance.abs() >= DRAG_THRESHOLD {
                    timeline.anchor.set(Some((timeline.anchor_for(x), false)));
                    drag.set_state(gtk::EventSequenceState::Claimed);
                }
                timeline.select_to(timeline.viewport.get().time(timeline.fraction(x + distance)));
            }
        ));
        drag.connect_drag_end(clone!(
            #[weak(rename_to = timeline)]
            self,
            move |drag, _, _| {
                let Some((x, y)) = drag.start_point() else { return };
                if timeline.fraction(x) >= 0.0 {
                    timeline.cursor.set(None);
                    timeline.grab_focus();
                    if timeline.anchor.take().is_none() {
                        timeline.click(x, y);
                    }
                }
            }
        ));
        self.root.add_controller(drag);
    }

    fn anchor_for(&self, x: f64) -> Nanos {
        let viewport = self.viewport.get();
        let fraction = self.fraction(x);
        let reach = EDGE_REACH / f64::from(self.overlay.width().max(1));
        let is_near = |time| (viewport.fraction(time) - fraction).abs() < reach;
        match self.selected() {
            Some(range) if is_near(range.start) => range.end,
            Some(range) if is_near(range.end) => range.start,
            _ => viewport.time(fraction),
        }
    }

    fn select_to(&self, time: Nanos) {
        let Some((anchor, has_step)) = self.anchor.get().filter(|(at, _)| *at != time) else {
            return;
        };
        // A range leaves out its end, and the last sample can be at the very end.
        let end = time.max(anchor);
        let range = time.min(anchor)..end + Nanos::from(end == self.session.profile().end);
        let select = |query: &mut Query| query.selection.time = Some(vec![range]);
        self.anchor.set(Some((anchor, true)));
        if has_step { self.session.amend(select) } else { self.session.change(select) }
    }

    fn click(&self, x: f64, y: f64) {
        let picked = self.root.pick(x, y, gtk::PickFlags::DEFAULT);
        let row =
            self.rows().into_iter().find(|row| Some(row.canvas.upcast_ref()) == picked.as_ref());
        let used = row.is_some_and(|row| {
            let (x, y) = self.root.translate_coordinates(&row.canvas, x, y).unwrap_or_default();
            row.track.borrow().click(self.point(&row, x, y), &self.session)
        });
        if !used {
            self.session.change(|query| query.selection.time = None);
        }
    }

    /// The wheel zooms with Ctrl and pans with Shift. Alone, it scrolls through the tracks.
    fn connect_scrolling(self: &Rc<Self>) {
        let motion = gtk::EventControllerMotion::new();
        let pointer = Rc::new(Cell::new(0.0));
        let position = pointer.clone();
        motion.connect_motion(move |_, x, _| position.set(x));
        self.root.add_controller(motion);

        let scroll = gtk::EventControllerScroll::new(gtk::EventControllerScrollFlags::BOTH_AXES);
        scroll.set_propagation_phase(gtk::PropagationPhase::Capture);
        let timeline = Rc::downgrade(self);
        scroll.connect_scroll(move |scroll, across, down| {
            let Some(timeline) = timeline.upgrade() else { return Propagation::Proceed };
            let notch = if scroll.unit() == gdk::ScrollUnit::Wheel { 1.0 } else { 0.05 };
            let viewport = timeline.viewport.get();
            let modifiers = scroll.current_event_state();
            if modifiers.contains(ModifierType::CONTROL_MASK) {
                let anchor = timeline.fraction(pointer.get()).clamp(0.0, 1.0);
                timeline.show(viewport.zoomed(1.3f64.powf(-down * notch), anchor));
            } else if modifiers.contains(ModifierType::SHIFT_MASK) || across.abs() > down.abs() {
                timeline.show(viewport.panned((across + down) * notch * STEP));
            } else {
                return Propagation::Proceed;
            }
            Propagation::Stop
        });
        self.root.add_controller(scroll);
    }

    /// Dragging with the middle button pans, and pinching zooms.
    fn connect_grabbing(self: &Rc<Self>) {
        let grabbed = Rc::new(Cell::new(self.viewport.get()));
        let grab = clone!(
            #[weak(rename_to = timeline)]
            self,
            #[strong]
            grabbed,
            move |_: &gtk::Gesture, _: Option<&gdk::EventSequence>| grabbed
                .set(timeline.viewport.get())
        );
        let drag = gtk::GestureDrag::builder().button(gdk::BUTTON_MIDDLE).build();
        drag.upcast_ref::<gtk::Gesture>().connect_begin(grab.clone());
        drag.connect_drag_update(clone!(
            #[weak(rename_to = timeline)]
            self,
            #[strong]
            grabbed,
            move |_, distance, _| {
                timeline.show(
                    timeline
                        .in_limits(grabbed.get())
                        .panned(-distance / f64::from(timeline.overlay.width())),
                );
            }
        ));
        self.root.add_controller(drag);

        let pinch = gtk::GestureZoom::new();
        pinch.upcast_ref::<gtk::Gesture>().connect_begin(grab);
        pinch.connect_scale_changed(clone!(
            #[weak(rename_to = timeline)]
            self,
            move |pinch, scale| {
                let centre = pinch.bounding_box_center().unwrap_or_default().0;
                timeline.show(
                    timeline
                        .in_limits(grabbed.get())
                        .zoomed(scale, timeline.fraction(centre).clamp(0.0, 1.0)),
                );
            }
        ));
        self.root.add_controller(pinch);
    }

    /// The recording may have grown since a gesture began.
    fn in_limits(&self, viewport: Viewport) -> Viewport {
        let limits = self.viewport.get().limits();
        viewport.within(limits.start, limits.end)
    }

    fn key_pressed(&self, key: Key, modifiers: ModifierType) -> bool {
        let viewport = self.viewport.get();
        let cursor = self.cursor.get().map_or(0.0, |time| viewport.fraction(time).clamp(0.0, 1.0));
        let step = if key == Key::Left { -STEP } else { STEP };
        match key {
            _ if modifiers.contains(ModifierType::ALT_MASK) => return false,
            Key::Left | Key::Right if modifiers.contains(ModifierType::CONTROL_MASK) => {
                self.show(viewport.panned(step * 3.0));
            }
            Key::Left | Key::Right => self.move_cursor(viewport.time(cursor + step), modifiers),
            Key::Home => self.move_cursor(viewport.limits().start, modifiers),
            Key::End => self.move_cursor(viewport.limits().end, modifiers),
            Key::plus | Key::equal | Key::KP_Add => self.zoom(2.0),
            Key::minus | Key::KP_Subtract => self.zoom(0.5),
            Key::_0 | Key::KP_0 => self.show(viewport.whole()),
            Key::Return | Key::KP_Enter => self.fit(),
            Key::Escape => {
                self.anchor.set(None);
                self.session.change(|query| query.selection.time = None);
            }
            _ => return false,
        }
        true
    }

    fn move_cursor(&self, time: Nanos, modifiers: ModifierType) {
        let viewport = self.viewport.get();
        let before = self.cursor.replace(Some(time)).unwrap_or(viewport.start);
        if modifiers.contains(ModifierType::SHIFT_MASK) {
            self.anchor.set(self.anchor.get().or(Some((before, false))));
            self.select_to(time);
        } else {
            self.anchor.set(None);
        }
        let start = viewport.start.clamp(time - viewport.span(), time);
        self.show(viewport.showing(start, viewport.span()));
        self.overlay.queue_draw();
    }

    /// Zooms around the selection, or else the cursor, or else the middle.
    pub(super) fn zoom(&self, factor: f64) {
        let viewport = self.viewport.get();
        let centre = self.selected().map(|range| range.start.midpoint(range.end));
        let anchor = centre.or(self.cursor.get()).map(|time| viewport.fraction(time));
        self.show(
            viewport.zoomed(factor, anchor.filter(|it| (0.0..=1.0).contains(it)).unwrap_or(0.5)),
        );
    }

    /// Zooms to the selected time, or else, or if it is there already, to the whole recording.
    pub(super) fn fit(&self) {
        let viewport = self.viewport.get();
        let view = self.session.view();
        let limits = viewport.limits();
        let ranges = view.scope().ranges();
        let fitted = ranges.first().zip(ranges.last()).map(|(first, last)| {
            let [start, end] = [first.start, last.end].map(|it| it.clamp(limits.start, limits.end));
            let margin = (end - start) / 20;
            viewport.showing(start - margin, end - start + 2 * margin)
        });
        self.show(fitted.filter(|fitted| *fitted != viewport).unwrap_or(viewport.whole()));
    }
}
