//! The tracks across the top of the analyzer, on one axis.

pub mod activity;
pub mod axis;
mod chart;
mod input;
pub mod navigation;
mod samples;
pub mod time_row;
mod title;
pub mod track;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub use chart::Chart;
use gtk::glib::{self, clone};
use gtk::prelude::*;
use smolder_analysis::{Query, Selection};
use smolder_model::Nanos;
use smolder_session::jobs::Latest;
use smolder_session::{Event, Session};
use time_row::TimeRow;
use title::Title;
pub use track::Track;
use track::{Painter, TrackPoint};

use crate::i18n::gettext;
use crate::timings::Start;
use crate::widgets::{self, Canvas};

/// The tracks take at most this share of the window's height, until the user drags the handle.
const MAX_HEIGHT_SHARE: f32 = 0.26;

struct Row {
    track: RefCell<Box<dyn Track>>,
    title: Title,
    canvas: Canvas,
}

impl Row {
    /// Whether the row's widgets suit `track` as they are.
    fn suits(&self, track: &dyn Track) -> bool {
        let own = self.track.borrow();
        own.title() == track.title()
            && own.height() == track.height()
            && own.color() == track.color()
            && own.action().is_some() == track.action().is_some()
    }
}

/// Rows that are replaced together.
struct Group {
    widget: gtk::Box,
    rows: RefCell<Vec<Rc<Row>>>,
}

pub struct Timeline {
    root: gtk::Box,
    session: Rc<Session>,
    ruler: Canvas,
    /// Lies over the ruler and every track, shows the selection and takes the keyboard's focus.
    overlay: Canvas,
    scroller: gtk::ScrolledWindow,
    samples: Group,
    others: Group,
    /// The query, without its time, that the tracks of the samples were made for.
    tracks_query: RefCell<Option<Query>>,
    building: Latest,
    /// The processes and threads, and the frame budget, that the other tracks were made for.
    others_for: RefCell<Option<(Selection, Nanos)>>,
    building_others: Latest,
    /// When the first track of this frame began to draw. The overlay is drawn last.
    frame_start: Cell<Option<Start>>,
    cursor: Cell<Option<Nanos>>,
    /// Where the selection being made began, and whether the history has a step for it yet.
    anchor: Cell<Option<(Nanos, bool)>>,
}

impl Timeline {
    pub fn new(session: &Rc<Session>) -> Rc<Self> {
        let group = || Group { widget: widgets::column(0, &[]), rows: RefCell::default() };
        let samples = group();
        let others = group();
        let profile = session.profile();
        let tracks = widgets::column(0, &[&samples.widget, &others.widget]);
        let scroller =
            gtk::ScrolledWindow::builder().child(&widgets::viewport(&tracks)).vexpand(true);
        let timeline = Rc::new(Self {
            root: gtk::Box::builder().css_classes(["timeline", "view"]).build(),
            session: session.clone(),
            ruler: Canvas::new(&gettext("Time axis")),
            overlay: Canvas::new(&gettext("Timeline")),
            scroller: scroller.hscrollbar_policy(gtk::PolicyType::Never).build(),
            samples,
            others,
            tracks_query: RefCell::default(),
            building: Latest::default(),
            others_for: RefCell::default(),
            building_others: Latest::default(),
            frame_start: Cell::default(),
            cursor: Cell::default(),
            anchor: Cell::default(),
        });
        timeline.root.set_visible(profile.duration() > 0);
        timeline.assemble();
        timeline.connect_input();
        session.listen(&timeline, |timeline, event| match event {
            Event::Asked => timeline.overlay.queue_draw(),
            Event::Answered => timeline.follow_view(),
            Event::Moved => timeline.redraw(),
            Event::Replaced => timeline.follow_recording(),
            Event::Highlighted => timeline.build_sample_tracks(),
            _ => {}
        });
        timeline.follow_view();
        timeline
    }

    pub fn widget(&self) -> &gtk::Box {
        &self.root
    }

    pub fn grab_focus(&self) {
        self.overlay.grab_focus();
    }

    fn assemble(self: &Rc<Self>) {
        let zoom = widgets::row(0, &[&widgets::spacer()]);
        zoom.add_css_class("zoom");
        zoom.set_hexpand(false);
        let add = |icon: &str, name: String, run: fn(&Self)| {
            let button = gtk::Button::builder().icon_name(icon).has_frame(false).build();
            let timeline = Rc::downgrade(self);
            button.connect_clicked(move |_| {
                if let Some(timeline) = timeline.upgrade() {
                    run(&timeline);
                }
            });
            zoom.append(&widgets::named(button, &name));
        };
        add("smolder-zoom-out-symbolic", gettext("Zoom Out"), |it| it.zoom(0.5));
        add("smolder-zoom-in-symbolic", gettext("Zoom In"), |it| it.zoom(2.0));
        add("smolder-zoom-fit-symbolic", gettext("Fit the Selection or the Recording"), Self::fit);

        self.ruler.set_height_request(axis::RULER_HEIGHT);
        self.draw_with(&self.ruler, |_, painter| axis::draw_ruler(painter));
        self.overlay.set_focusable(true);
        self.draw_with(&self.overlay, Self::draw_overlay);
        self.scroller.set_min_content_height(samples::MAIN_HEIGHT + 1);
        let content = widgets::column(0, &[&TimeRow::new(&zoom, &self.ruler), &self.scroller]);
        let layers = gtk::Overlay::builder().child(&content).build();
        let cover = TimeRow::new(&widgets::spacer(), &self.overlay);
        cover.set_can_target(false);
        layers.add_overlay(&cover);
        self.root.append(&layers);
        // Time runs from left to right in every language.
        layers.set_direction(gtk::TextDirection::Ltr);
    }

    fn draw_with(self: &Rc<Self>, canvas: &Canvas, draw: impl Fn(&Self, &Painter) + 'static) {
        canvas.set_draw(clone!(
            #[weak(rename_to = timeline)]
            self,
            move |canvas, snapshot| {
                draw(&timeline, &Painter::new(canvas, snapshot, timeline.session.viewport()));
            }
        ));
    }

    fn draw_overlay(&self, painter: &Painter) {
        let selection = self.session.query().selection;
        let view = self.session.view();
        match (&selection.time, selection.marks) {
            (None, None) => {}
            // The view would lag behind a drag.
            (Some(ranges), None) if ranges.len() == 1 => axis::draw_selection(painter, ranges),
            _ => axis::draw_selection(painter, view.scope().ranges()),
        }
        if let Some(time) = self.cursor.get().filter(|_| self.overlay.has_focus()) {
            painter.span(time..time, 0.0..painter.height, painter.foreground(0.8));
        }
        if let Some(start) = self.frame_start.take() {
            start.note("timeline-frame");
        }
    }

    fn rows(&self) -> Vec<Rc<Row>> {
        [self.samples.rows.borrow().clone(), self.others.rows.borrow().clone()].concat()
    }

    fn redraw(&self) {
        self.rows().iter().for_each(|row| row.canvas.queue_draw());
        self.ruler.queue_draw();
        self.overlay.queue_draw();
    }

    fn follow_recording(&self) {
        let profile = self.session.profile();
        self.root.set_visible(profile.duration() > 0);
        self.redraw();
        self.tracks_query.take();
        self.others_for.take();
    }

    fn follow_view(self: &Rc<Self>) {
        if !self.root.get_visible() {
            return;
        }
        let mut query = self.session.view().query().clone();
        query.selection.time = None;
        query.selection.marks = None;
        self.build_other_tracks(query.selection.clone());
        if self.tracks_query.replace(Some(query.clone())) != Some(query) {
            self.build_sample_tracks();
        }
        self.overlay.queue_draw();
    }

    fn build_sample_tracks(self: &Rc<Self>) {
        if !self.root.get_visible() {
            return;
        }
        let view = self.session.view();
        let function = self.session.highlighted();
        let timeline = self.clone();
        self.building.run(
            move || samples::tracks(&view, function),
            move |tracks| timeline.fill(&timeline.samples, tracks),
        );
    }

    fn build_other_tracks(self: &Rc<Self>, selection: Selection) {
        let analysis = self.session.analysis();
        let timeline = self.clone();
        let wanted = Some((selection.clone(), analysis.activity().frame_budget()));
        if self.others_for.replace(wanted.clone()) != wanted {
            self.building_others.run(
                move || activity::tracks(&analysis, &analysis.scope(&selection)),
                move |tracks| timeline.fill(&timeline.others, tracks),
            );
        }
    }

    fn fill(self: &Rc<Self>, group: &Group, tracks: Vec<Box<dyn Track>>) {
        let rows = group.rows.borrow().clone();
        if rows.len() == tracks.len()
            && rows.iter().zip(&tracks).all(|(row, new)| row.suits(&**new))
        {
            for (row, track) in rows.iter().zip(tracks) {
                row.title.update(&*track);
                row.track.replace(track);
                row.canvas.queue_draw();
            }
            return;
        }
        if group.widget.focus_child().is_some() {
            self.grab_focus();
        }
        while let Some(child) = group.widget.first_child() {
            group.widget.remove(&child);
        }
        let rows = tracks.into_iter().map(|track| self.add_row(&group.widget, track));
        group.rows.replace(rows.collect());
        let wanted: i32 = self.rows().iter().map(|row| row.track.borrow().height() + 1).sum();
        let window = self.root.root().and_downcast::<gtk::Window>();
        let room = window.map_or(600, |window| window.height().max(window.default_height()));
        let height = wanted.min((room as f32 * MAX_HEIGHT_SHARE) as i32);
        // It only grows, so that the page below stays where it is as filters come and go.
        self.scroller.set_min_content_height(height.max(self.scroller.min_content_height()));
    }

    fn add_row(self: &Rc<Self>, parent: &gtk::Box, track: Box<dyn Track>) -> Rc<Row> {
        let canvas = Canvas::new(&track.title());
        canvas.set_height_request(track.height());
        let title = Title::new(&*track, &self.session);
        let line = TimeRow::new(&title.widget, &canvas);
        line.add_css_class("track");
        parent.append(&line);

        let row = Rc::new(Row { track: RefCell::new(track), title, canvas });
        let weak = Rc::downgrade(&row);
        self.draw_with(&row.canvas, move |timeline, painter| {
            timeline.frame_start.set(timeline.frame_start.get().or(Some(Start::now())));
            if let Some(row) = weak.upgrade() {
                row.track.borrow().draw(painter, &timeline.session);
            }
        });
        let timeline = Rc::downgrade(self);
        let weak = Rc::downgrade(&row);
        row.canvas.set_tooltips(move |x, y| {
            let timeline = timeline.upgrade()?;
            let row = weak.upgrade()?;
            let text = row.track.borrow().tooltip(timeline.point(&row, x.into(), y.into()))?;
            Some(text.lines().map(crate::text::abridged).collect::<Vec<_>>().join("\n"))
        });
        row
    }

    fn point(&self, row: &Row, x: f64, y: f64) -> TrackPoint {
        TrackPoint::on(&row.canvas, self.session.viewport(), x, y)
    }
}
