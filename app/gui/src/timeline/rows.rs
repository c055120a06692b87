//! A column of tracks on the session's time axis.

use std::cell::RefCell;
use std::rc::Rc;

use gtk::prelude::*;
use smolder_session::{Event, Session};

use super::time_row::TimeRow;
use super::title::Title;
use super::track::{Painter, Track, TrackPoint};
use crate::text;
use crate::timings::Start;
use crate::widgets::{self, Canvas};

/// A track as a list is to show it.
#[derive(Clone)]
pub struct Placed {
    /// A track takes over the row of the last one that had its key.
    pub key: String,
    pub track: Rc<dyn Track>,
    pub height: i32,
}

impl Placed {
    pub fn new(key: String, track: Box<dyn Track>) -> Self {
        Self { key, height: track.height(), track: track.into() }
    }
}

pub struct Row {
    pub key: String,
    pub widget: gtk::Widget,
    pub title: Option<Title>,
    pub canvas: Canvas,
    track: RefCell<Rc<dyn Track>>,
}

impl Row {
    pub fn track(&self) -> Rc<dyn Track> {
        self.track.borrow().clone()
    }

    fn update(&self, placed: Placed) {
        if let Some(title) = &self.title {
            title.update(&placed.track);
        }
        widgets::set_name(&self.canvas, &placed.track.title());
        self.canvas.set_height_request(placed.height);
        self.canvas.queue_draw();
        self.track.replace(placed.track);
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Titles {
    Shown,
    Omitted,
}

pub struct TrackList {
    pub widget: gtk::Box,
    session: Rc<Session>,
    titles: Titles,
    rows: RefCell<Vec<Rc<Row>>>,
}

impl TrackList {
    pub fn new(session: &Rc<Session>, titles: Titles) -> Rc<Self> {
        let widget = widgets::column(0, &[]);
        let list =
            Rc::new(Self { widget, session: session.clone(), titles, rows: RefCell::default() });
        session.listen(&list, |list, event| {
            if matches!(event, Event::Moved | Event::Replaced) {
                list.rows().iter().for_each(|row| row.canvas.queue_draw());
            }
        });
        list
    }

    pub fn rows(&self) -> Vec<Rc<Row>> {
        self.rows.borrow().clone()
    }

    /// Keeps the rows that it can, and with them the focus, a drag and the scrolled position.
    pub fn show(&self, tracks: Vec<Placed>) {
        let mut old = self.rows();
        let mut rows: Vec<Rc<Row>> = Vec::new();
        for placed in tracks {
            let has_action = placed.track.action().is_some();
            let suits = |row: &Rc<Row>| {
                row.key == placed.key && row.track().action().is_some() == has_action
            };
            let row = match old.iter().position(suits) {
                Some(index) => old.remove(index),
                None => self.add_row(&placed),
            };
            row.update(placed);
            let above = rows.last().map(|row| &row.widget);
            if row.widget.prev_sibling().as_ref() != above {
                self.widget.reorder_child_after(&row.widget, above);
            }
            rows.push(row);
        }
        for row in old {
            self.widget.remove(&row.widget);
        }
        self.rows.replace(rows);
    }

    fn add_row(&self, placed: &Placed) -> Rc<Row> {
        let canvas = Canvas::new("");
        let title =
            (self.titles == Titles::Shown).then(|| Title::new(&placed.track, &self.session));
        let widget: gtk::Widget = match &title {
            Some(title) => TimeRow::new(&title.widget, &canvas).upcast(),
            None => canvas.clone().upcast(),
        };
        widget.add_css_class("track");
        self.widget.append(&widget);
        let track = RefCell::new(placed.track.clone());
        let row = Rc::new(Row { key: placed.key.clone(), widget, title, canvas, track });

        let session = self.session.clone();
        let weak = Rc::downgrade(&row);
        row.canvas.set_draw(move |canvas, snapshot| {
            let start = Start::now();
            if let Some(row) = weak.upgrade() {
                row.track().draw(&Painter::new(canvas, snapshot, session.viewport()), &session);
            }
            start.note("timeline-track");
        });
        let session = self.session.clone();
        let weak = Rc::downgrade(&row);
        row.canvas.set_tooltips(move |x, y| {
            let row = weak.upgrade()?;
            let point = TrackPoint::on(&row.canvas, session.viewport(), x.into(), y.into());
            let text = row.track().tooltip(point)?;
            Some(text.lines().map(text::abridged).collect::<Vec<_>>().join("\n"))
        });
        row
    }
}

/// The row under a point of `root`, which holds the lists.
pub fn row_at(lists: &[Rc<TrackList>], root: &gtk::Widget, x: f64, y: f64) -> Option<Rc<Row>> {
    let picked = root.pick(x, y, gtk::PickFlags::DEFAULT)?;
    let mut rows = lists.iter().flat_map(|list| list.rows());
    rows.find(|row| picked == row.widget || picked.is_ancestor(&row.widget))
}
