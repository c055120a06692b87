//! Tracks on a page of their own, where they have room and span the selected time.

use std::cell::Cell;
use std::rc::Rc;

use gtk::prelude::*;
use smolder_analysis::Scope;
use smolder_session::{Session, Viewport};

use super::axis::{self, RULER_HEIGHT};
use super::title::Title;
use super::track::{Painter, Track, TrackPoint};
use crate::i18n::gettext;
use crate::text;
use crate::widgets::SIDEBAR_WIDTH;
use crate::widgets::{self, Canvas};

pub struct Chart {
    root: gtk::Box,
    session: Rc<Session>,
    viewport: Rc<Cell<Viewport>>,
    ruler: Canvas,
    rows: gtk::Box,
}

impl Chart {
    pub fn new(session: &Rc<Session>) -> Rc<Self> {
        let viewport =
            Rc::new(Cell::new(Viewport::new(session.profile().start, session.profile().end)));
        let ruler = Canvas::new(&gettext("Time axis"));
        let rows = widgets::column(0, &[]);
        let shown = viewport.clone();
        ruler.set_height_request(RULER_HEIGHT);
        ruler.set_margin_start(SIDEBAR_WIDTH + 1);
        ruler.set_draw(move |canvas, snapshot| {
            axis::draw_ruler(&Painter::new(canvas, snapshot, shown.get()))
        });
        let scroller = gtk::ScrolledWindow::builder().child(&rows).vexpand(true);
        let root = widgets::column(
            0,
            &[&ruler, &scroller.hscrollbar_policy(gtk::PolicyType::Never).build()],
        );
        root.set_css_classes(&["timeline", "view"]);
        Rc::new(Self { root, session: session.clone(), viewport, ruler, rows })
    }

    pub fn widget(&self) -> &gtk::Widget {
        self.root.upcast_ref()
    }

    pub fn show(&self, tracks: Vec<Box<dyn Track>>, scope: &Scope) {
        let profile = self.session.profile();
        let whole = Viewport::new(profile.start, profile.end);
        let start =
            scope.ranges().first().map_or(whole.start, |range| range.start.max(whole.start));
        let end = scope.ranges().last().map_or(whole.end, |range| range.end.min(whole.end));
        self.viewport.set(whole.showing(start, end.saturating_sub(start)));
        self.ruler.queue_draw();
        while let Some(child) = self.rows.first_child() {
            self.rows.remove(&child);
        }
        if tracks.is_empty() {
            let placeholder = gtk::Label::builder().label(gettext("Nothing in this selection"));
            self.rows.append(&placeholder.css_classes(["dim-label"]).vexpand(true).build());
        }
        tracks.into_iter().for_each(|track| self.add_row(track.into()));
    }

    fn add_row(&self, track: Rc<dyn Track>) {
        let canvas = Canvas::new(&track.title());
        let viewport = self.viewport.get();
        canvas.set_height_request(track.height());
        let drawn = track.clone();
        let session = self.session.clone();
        canvas.set_draw(move |canvas, snapshot| {
            drawn.draw(&Painter::new(canvas, snapshot, viewport), &session)
        });

        let described = track.clone();
        let weak = canvas.downgrade();
        canvas.set_tooltips(move |x, y| {
            let text = described.tooltip(TrackPoint::on(
                &weak.upgrade()?,
                viewport,
                x.into(),
                y.into(),
            ))?;
            Some(text.lines().map(text::abridged).collect::<Vec<_>>().join("\n"))
        });
        let click = gtk::GestureClick::new();
        let clicked = track.clone();
        let session = self.session.clone();
        click.connect_released(move |click, _, x, y| {
            if let Some(canvas) = click.widget().and_downcast() {
                clicked.click(TrackPoint::on(&canvas, viewport, x, y), &session);
            }
        });
        canvas.add_controller(click);

        let line = widgets::row(0, &[&Title::new(&*track, &self.session).widget, &canvas]);
        line.add_css_class("track");
        self.rows.append(&line);
    }
}
