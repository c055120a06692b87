//! Selecting, zooming and panning, by pointer, touchpad and keyboard.

use std::ops::Range;
use std::rc::Rc;

use gtk::gdk::{Key, ModifierType};
use gtk::glib::{self, Propagation, clone};
use gtk::prelude::*;
use smolder_analysis::Query;
use smolder_model::Nanos;

use super::Timeline;
use super::navigation::{self, STEP};

/// A press that moves fewer pixels than this is a click.
const DRAG_THRESHOLD: f64 = 3.0;
/// A drag that starts this many pixels from an end of the selection moves that end.
const EDGE_REACH: f64 = 5.0;

impl Timeline {
    pub(super) fn connect_input(self: &Rc<Self>) {
        self.connect_selecting();
        navigation::connect_pointer(&self.root, &self.session);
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
        navigation::fraction(&self.root, x)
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
                timeline
                    .select_to(timeline.session.viewport().time(timeline.fraction(x + distance)));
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
        let viewport = self.session.viewport();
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

    fn key_pressed(&self, key: Key, modifiers: ModifierType) -> bool {
        let viewport = self.session.viewport();
        let cursor = self.cursor.get().map_or(0.0, |time| viewport.fraction(time).clamp(0.0, 1.0));
        let step = if key == Key::Left { -STEP } else { STEP };
        match key {
            _ if modifiers.contains(ModifierType::ALT_MASK) => return false,
            _ if navigation::key_pressed(&self.session, key, modifiers, self.zoom_anchor()) => {}
            Key::Left | Key::Right => self.move_cursor(viewport.time(cursor + step), modifiers),
            Key::Home => self.move_cursor(viewport.limits().start, modifiers),
            Key::End => self.move_cursor(viewport.limits().end, modifiers),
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
        let viewport = self.session.viewport();
        let before = self.cursor.replace(Some(time)).unwrap_or(viewport.start);
        if modifiers.contains(ModifierType::SHIFT_MASK) {
            self.anchor.set(self.anchor.get().or(Some((before, false))));
            self.select_to(time);
        } else {
            self.anchor.set(None);
        }
        let start = viewport.start.clamp(time - viewport.span(), time);
        self.session.set_viewport(viewport.showing(start, viewport.span()));
        self.overlay.queue_draw();
    }

    pub(super) fn zoom(&self, factor: f64) {
        self.session.set_viewport(self.session.viewport().zoomed(factor, self.zoom_anchor()));
    }

    /// The selection, or else the cursor, or else the middle.
    fn zoom_anchor(&self) -> f64 {
        let viewport = self.session.viewport();
        let centre = self.selected().map(|range| range.start.midpoint(range.end));
        let anchor = centre.or(self.cursor.get()).map(|time| viewport.fraction(time));
        anchor.filter(|it| (0.0..=1.0).contains(it)).unwrap_or(0.5)
    }

    /// Zooms to the selected time, or else, or if it is there already, to the whole recording.
    pub(super) fn fit(&self) {
        let viewport = self.session.viewport();
        let view = self.session.view();
        let limits = viewport.limits();
        let ranges = view.scope().ranges();
        let fitted = ranges.first().zip(ranges.last()).map(|(first, last)| {
            let [start, end] = [first.start, last.end].map(|it| it.clamp(limits.start, limits.end));
            let margin = (end - start) / 20;
            viewport.showing(start - margin, end - start + 2 * margin)
        });
        self.session
            .set_viewport(fitted.filter(|fitted| *fitted != viewport).unwrap_or(viewport.whole()));
    }
}
