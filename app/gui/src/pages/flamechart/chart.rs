//! The state of a flame chart: its threads, what is in sight, and the cursor.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use gtk::gdk::RGBA;
use gtk::glib::{self, clone};
use gtk::gsk;
use gtk::prelude::*;
use smolder_analysis::{Label, Matches};
use smolder_model::{Nanos, ThreadId};
use smolder_session::{Event, Session};

use super::item::{Item, Name};
use super::scene::{PlacedSection, Sections, Window};
use super::threads::Threads;
use crate::i18n::gettext;
use crate::timeline::time_row::TimeRow;
use crate::timings::Start;
use crate::widgets::flamegraph::labels::{self, Labels};
use crate::widgets::flamegraph::status::Status;
use crate::widgets::{Canvas, Template};

#[derive(Clone, Copy, PartialEq)]
pub struct Cursor {
    pub thread: ThreadId,
    pub row: usize,
    pub time: Nanos,
}

/// An item in sight.
pub struct Target {
    pub thread: usize,
    pub row: usize,
    pub top: f32,
    pub item: Item,
}

/// What is kept from one frame to the next.
#[derive(Default)]
pub struct Picture {
    /// `None` until it is painted with all of its labels.
    pub node: Option<gsk::RenderNode>,
    pub is_dark: bool,
    pub colors: HashMap<Label, RGBA>,
    pub labels: Labels<Name>,
}

pub struct Chart {
    pub root: gtk::Overlay,
    pub titles: Canvas,
    pub canvas: Canvas,
    pub scrollbar: gtk::Scrollbar,
    empty: adw::StatusPage,
    pub status: Status,
    pub session: Rc<Session>,
    pub sections: RefCell<Option<Sections>>,
    pub collapsed: RefCell<HashSet<ThreadId>>,
    scene: RefCell<Option<(Window, Rc<[PlacedSection]>)>>,
    pub picture: RefCell<Picture>,
    pub matches: RefCell<Option<Matches>>,
    pub cursor: Cell<Option<Cursor>>,
    /// Where the pointer is, while the cursor follows it and not the keyboard.
    pub pointer: Cell<Option<(f32, f32)>>,
    is_status_due: Cell<bool>,
}

impl Chart {
    pub fn new(session: &Rc<Session>) -> Rc<Self> {
        let ui = Template::new(include_str!("flamechart.ui"));
        let canvas = Canvas::new(&gettext("Flame Chart"));
        canvas.set_focusable(true);
        let layers: gtk::Overlay = ui.get("layers");
        let chart = Rc::new(Self {
            root: ui.get("root"),
            titles: Canvas::new(&gettext("Threads")),
            status: Status::new(&layers, &canvas),
            canvas,
            scrollbar: ui.get("scrollbar"),
            empty: ui.get("empty"),
            session: session.clone(),
            sections: RefCell::default(),
            collapsed: RefCell::default(),
            scene: RefCell::default(),
            picture: RefCell::default(),
            matches: RefCell::default(),
            cursor: Cell::default(),
            pointer: Cell::default(),
            is_status_due: Cell::default(),
        });
        chart.root.set_child(Some(&TimeRow::new(&chart.titles, &layers)));
        // Time runs from left to right in every language.
        chart.root.set_direction(gtk::TextDirection::Ltr);
        chart.scrollbar.adjustment().connect_value_changed(clone!(
            #[weak]
            chart,
            move |_| chart.redraw()
        ));
        chart.canvas.set_resized(clone!(
            #[weak]
            chart,
            // A scrollbar must not change while the window is being laid out.
            move || chart.in_next_frame(|chart| chart.scroll_to(chart.scrolled()))
        ));
        session.listen(&chart, |chart, event| {
            if matches!(event, Event::Moved | Event::Replaced) {
                chart.redraw();
            }
        });
        chart
    }

    /// The thread at the top stays there, unless the chart is scrolled to its very start.
    pub fn show(self: &Rc<Self>, threads: Threads) {
        let row_height = labels::row_height(&self.canvas);
        let sections = Sections::new(threads, row_height, &self.collapsed.borrow());
        let scrolled = self.scrolled();
        let kept = self.sections.take().filter(|_| scrolled > 0.0).and_then(|before| {
            let thread = before.at(scrolled)?;
            Some(sections.top(sections.find(before.id(thread))?) + scrolled - before.top(thread))
        });
        self.empty.set_visible(sections.count() == 0);
        self.sections.replace(Some(sections));
        self.picture.take();
        self.scene.take();
        self.scroll_to(kept.unwrap_or(0.0));
        self.redraw();
    }

    pub fn set_matches(&self, matches: Option<Matches>) {
        let is_searching = matches.is_some();
        if self.matches.replace(matches).is_some() || is_searching {
            let mut picture = self.picture.borrow_mut();
            picture.node = None;
            picture.colors.clear();
            self.canvas.queue_draw();
        }
    }

    pub fn toggle_collapsed(self: &Rc<Self>, id: ThreadId) {
        let mut top = self.scrolled();
        if let Some(sections) = &mut *self.sections.borrow_mut() {
            let mut collapsed = self.collapsed.borrow_mut();
            if !collapsed.remove(&id) {
                collapsed.insert(id);
            }
            sections.arrange(&collapsed);
            top = sections.find(id).map_or(top, |thread| top.min(sections.top(thread)));
        }
        self.scene.take();
        self.scroll_to(top);
        self.redraw();
    }

    pub fn scrolled(&self) -> f64 {
        self.scrollbar.adjustment().value().round()
    }

    pub fn scroll_to(&self, top: f64) {
        let height = self.sections.borrow().as_ref().map_or(0.0, |it| it.top(it.count()));
        let page = f64::from(self.canvas.height());
        let step = f64::from(labels::row_height(&self.canvas));
        let top = top.min(height - page).max(0.0);
        self.scrollbar.adjustment().configure(top, 0.0, height.max(page), step, page * 0.9, page);
        self.scrollbar.set_visible(height > page);
    }

    pub fn window(&self) -> Window {
        Window {
            span: self.session.viewport().range(),
            columns: self.canvas.width().max(1) as usize,
            heights: self.scrolled()..self.scrolled() + f64::from(self.canvas.height()),
        }
    }

    /// What is in sight. It is placed at most once for each pan, zoom or scroll.
    pub fn scene(&self) -> Rc<[PlacedSection]> {
        let window = self.window();
        if let Some((_, scene)) = self.scene.borrow().as_ref().filter(|it| it.0 == window) {
            return scene.clone();
        }
        let start = Start::now();
        let placed = self.sections.borrow().as_ref().map(|sections| sections.place(&window));
        let scene: Rc<[PlacedSection]> = placed.unwrap_or_default().into();
        self.scene.replace(Some((window, scene.clone())));
        self.picture.borrow_mut().node = None;
        start.note("flamechart-layout");
        scene
    }

    /// `None` for a time out of sight.
    pub fn column_of(&self, time: Nanos) -> Option<usize> {
        let fraction = self.session.viewport().fraction(time);
        (0.0..1.0).contains(&fraction).then(|| (fraction * f64::from(self.canvas.width())) as usize)
    }

    pub fn time_of(&self, column: usize) -> Nanos {
        self.session.viewport().time((column as f64 + 0.5) / f64::from(self.canvas.width().max(1)))
    }

    pub fn target_at(&self, x: f32, y: f32) -> Option<Target> {
        let row_height = self.sections.borrow().as_ref()?.row_height;
        let scene = self.scene();
        let section = scene.iter().find(|section| section.heights.contains(&y))?;
        let row = section.rows().find(|row| (row.top..row.top + row_height).contains(&y))?;
        let item = row.items.iter().rfind(|item| item.columns.contains(&(x as usize)))?.clone();
        Some(Target { thread: section.thread, row: row.row, top: row.top, item })
    }

    /// The item under the pointer, or under the keyboard's cursor.
    pub fn target(&self) -> Option<Target> {
        if let Some((x, y)) = self.pointer.get() {
            return self.target_at(x, y);
        }
        let cursor = self.cursor.get()?;
        let column = self.column_of(cursor.time)?;
        let thread = self.sections.borrow().as_ref()?.find(cursor.thread)?;
        let scene = self.scene();
        let row =
            scene.iter().find(|it| it.thread == thread)?.rows().find(|it| it.row == cursor.row)?;
        let item = row.items.iter().rfind(|item| item.columns.contains(&column))?.clone();
        Some(Target { thread, row: row.row, top: row.top, item })
    }

    /// Many changes in one frame cost one layout.
    pub fn redraw(self: &Rc<Self>) {
        self.canvas.queue_draw();
        self.titles.queue_draw();
        if self.canvas.is_mapped() && !self.is_status_due.replace(true) {
            self.in_next_frame(|chart| chart.show_status());
        }
    }

    pub fn in_next_frame(self: &Rc<Self>, run: fn(&Self)) {
        let chart = Rc::downgrade(self);
        self.canvas.add_tick_callback(move |_, _| {
            if let Some(chart) = chart.upgrade() {
                run(&chart);
            }
            glib::ControlFlow::Break
        });
    }

    fn show_status(&self) {
        self.is_status_due.set(false);
        let target = self.target();
        let sections = self.sections.borrow();
        let Some((sections, target)) = sections.as_ref().zip(target) else {
            self.status.hide();
            return;
        };
        let view = &sections.threads.view;
        let thread = &sections.threads.chart.threads[target.thread];
        let name = target.item.name(view, thread).text(view);
        let mut figures = target.item.describe(view, thread);
        // A screen reader cannot see whose rows the cursor is in.
        if self.pointer.get().is_none() {
            figures = format!("{figures}  ·  {}", view.name(Label::Thread(thread.thread)));
        }
        self.status.show(&name, &figures, target.top);
    }
}
