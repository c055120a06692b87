//! What lies over tracks: the selection and the cursor, and the pointer and keys that move them.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use gtk::gdk::{Key, ModifierType};
use gtk::glib::{self, Propagation, clone};
use gtk::prelude::*;
use smolder_analysis::Query;
use smolder_model::Nanos;
use smolder_session::{Event, Session};

use super::axis;
use super::navigation::{self, STEP};
use super::rows::{TrackList, row_at};
use super::time_row::TimeRow;
use super::track::{Painter, TrackPoint};
use crate::timings::Start;
use crate::widgets::{self, Canvas};

/// A press that moves fewer pixels than this is a click.
const DRAG_THRESHOLD: f64 = 3.0;
/// A drag that starts this many pixels from an end of the selection moves that end.
const EDGE_REACH: f64 = 5.0;
const FIT_MARGIN: f64 = 0.05;

pub struct Surface {
    pub root: gtk::Overlay,
    session: Rc<Session>,
    lists: Vec<Rc<TrackList>>,
    /// Spans the time axis, and takes the keyboard's focus.
    cover: Canvas,
    cursor: Cell<Option<Nanos>>,
    /// Where the selection being made began, and whether the history has a step for it yet.
    anchor: Cell<Option<(Nanos, bool)>>,
}

impl Surface {
    /// `content` holds the lists. `name` is what a screen reader calls the whole.
    pub fn new(
        session: &Rc<Session>,
        name: &str,
        content: &impl IsA<gtk::Widget>,
        lists: Vec<Rc<TrackList>>,
    ) -> Rc<Self> {
        let cover = Canvas::new(name);
        cover.set_focusable(true);
        let layer = TimeRow::new(&widgets::spacer(), &cover);
        layer.set_can_target(false);
        let root = gtk::Overlay::builder().child(content).build();
        root.add_overlay(&layer);
        let surface = Rc::new(Self {
            root,
            session: session.clone(),
            lists,
            cover,
            cursor: Cell::default(),
            anchor: Cell::default(),
        });
        surface.cover.set_draw(clone!(
            #[weak]
            surface,
            move |canvas, snapshot| {
                surface.draw(&Painter::new(canvas, snapshot, surface.session.viewport()));
            }
        ));
        session.listen(&surface, |surface, event| {
            if matches!(event, Event::Asked | Event::Answered | Event::Moved) {
                surface.cover.queue_draw();
            }
        });
        surface.connect_selecting();
        surface.connect_keys();
        navigation::connect_pointer(&surface.root, session);
        surface
    }

    pub fn grab_focus(&self) {
        self.cover.grab_focus();
    }

    fn draw(&self, painter: &Painter) {
        let start = Start::now();
        let view = self.session.view();
        let selection = self.session.query().selection;
        match self.selected() {
            // The view would lag behind a drag.
            Some(range) if selection.marks.is_none() && selection.call.is_none() => {
                axis::draw_selection(painter, &[range]);
            }
            _ if view.scope().is_all_time() => {}
            _ => axis::draw_selection(painter, view.scope().ranges()),
        }
        if let Some(time) = self.cursor.get().filter(|_| self.cover.has_focus()) {
            painter.span(time..time, 0.0..painter.height, painter.foreground(0.8));
        }
        // The cover is drawn last.
        start.note("timeline-frame");
    }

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
            #[weak(rename_to = surface)]
            self,
            move |drag, x, _| {
                surface.anchor.set(None);
                if surface.fraction(x) < 0.0 {
                    drag.set_state(gtk::EventSequenceState::Denied);
                }
            }
        ));
        drag.connect_drag_update(clone!(
            #[weak(rename_to = surface)]
            self,
            move |drag, distance, _| {
                let Some((x, _)) = drag.start_point() else { return };
                if surface.anchor.get().is_none() && distance.abs() >= DRAG_THRESHOLD {
                    surface.anchor.set(Some((surface.anchor_for(x), false)));
                    drag.set_state(gtk::EventSequenceState::Claimed);
                }
                surface.select_to(surface.session.viewport().time(surface.fraction(x + distance)));
            }
        ));
        drag.connect_drag_end(clone!(
            #[weak(rename_to = surface)]
            self,
            move |drag, _, _| {
                let Some((x, y)) = drag.start_point() else { return };
                if surface.fraction(x) >= 0.0 {
                    surface.cursor.set(None);
                    surface.grab_focus();
                    if surface.anchor.take().is_none() {
                        surface.click(x, y);
                    }
                }
            }
        ));
        self.root.add_controller(drag);
    }

    fn anchor_for(&self, x: f64) -> Nanos {
        let viewport = self.session.viewport();
        let fraction = self.fraction(x);
        let reach = EDGE_REACH / navigation::axis_width(&self.root);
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
        let is_used = row_at(&self.lists, self.root.upcast_ref(), x, y).is_some_and(|row| {
            let (x, y) = self.root.translate_coordinates(&row.canvas, x, y).unwrap_or_default();
            let point = TrackPoint::on(&row.canvas, self.session.viewport(), x, y);
            row.track().click(point, &self.session)
        });
        if !is_used {
            self.session.change(|query| query.selection.time = None);
        }
    }

    fn connect_keys(self: &Rc<Self>) {
        let keys = gtk::EventControllerKey::new();
        let surface = Rc::downgrade(self);
        keys.connect_key_pressed(move |_, key, _, modifiers| {
            let is_used = surface.upgrade().is_some_and(|it| it.key_pressed(key, modifiers));
            if is_used { Propagation::Stop } else { Propagation::Proceed }
        });
        self.cover.add_controller(keys);
        self.cover.connect_has_focus_notify(|cover| cover.queue_draw());
    }

    fn key_pressed(&self, key: Key, modifiers: ModifierType) -> bool {
        let viewport = self.session.viewport();
        let cursor = self.cursor.get().map_or(0.0, |time| viewport.fraction(time).clamp(0.0, 1.0));
        match key {
            _ if modifiers.contains(ModifierType::ALT_MASK) => return false,
            _ if navigation::key_pressed(&self.session, key, modifiers, self.zoom_anchor()) => {}
            Key::Left => self.move_cursor(viewport.time(cursor - STEP), modifiers),
            Key::Right => self.move_cursor(viewport.time(cursor + STEP), modifiers),
            Key::Home => self.move_cursor(viewport.limits().start, modifiers),
            Key::End => self.move_cursor(viewport.limits().end, modifiers),
            Key::Down => return self.focus_first_title(),
            Key::Return | Key::KP_Enter => self.fit(),
            Key::Escape => {
                self.anchor.set(None);
                self.session.change(|query| {
                    query.selection.time = None;
                    query.selection.marks = None;
                    // A call brings along the process that served it.
                    if query.selection.call.take().is_some() {
                        query.selection.processes = None;
                    }
                });
            }
            _ => return false,
        }
        true
    }

    fn focus_first_title(&self) -> bool {
        let mut rows = self.lists.iter().flat_map(|list| list.rows());
        rows.any(|row| {
            row.widget.is_mapped() && row.title.as_ref().is_some_and(|it| it.widget.grab_focus())
        })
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
        let start = viewport.start.clamp(time.saturating_sub(viewport.span()), time);
        self.session.set_viewport(viewport.showing(start, viewport.span()));
        self.cover.queue_draw();
    }

    pub fn zoom(&self, factor: f64) {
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
    pub fn fit(&self) {
        let viewport = self.session.viewport();
        let view = self.session.view();
        let ranges = view.scope().ranges();
        let ends = ranges.first().zip(ranges.last());
        let fitted = ends.map(|(first, last)| viewport.around(first.start..last.end, FIT_MARGIN));
        let fitted = fitted.filter(|fitted| *fitted != viewport);
        self.session.set_viewport(fitted.unwrap_or(viewport.whole()));
    }
}
