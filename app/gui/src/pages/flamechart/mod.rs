//! The Flame Chart page: each thread's stacks in order of time, under its marks and its waits.

mod chart;
mod cursor;
mod draw;
mod input;
mod item;
mod scene;
mod threads;

use std::cell::RefCell;
use std::rc::Rc;

use chart::Chart;
use gtk::glib::{self, clone};
use gtk::prelude::*;
use smolder_analysis::{Query, Topic, View, Weight};
use smolder_model::{Nanos, Snapshot};
use smolder_session::Session;
use smolder_session::jobs::Latest;
use threads::Threads;

use super::legend::Legend;
use super::search::Search;
use crate::i18n::N_;
use crate::pages::page::{Page, PageKind};
use crate::timings::note_shown;
use crate::widgets;

pub const KIND: PageKind = PageKind {
    name: "flamechart",
    title: N_("Flame Chart"),
    topic: Topic::Costs,
    uses_timeline: true,
    available: has_timed_samples,
    count: |_| None,
    build: |session| FlameChartPage::new(session),
};

fn has_timed_samples(profile: &Snapshot) -> bool {
    profile.duration() > 0 && profile.samples.iter().any(|samples| !samples.is_empty())
}

/// Everything that the threads of a chart depend on.
#[derive(PartialEq)]
struct Source {
    query: Query,
    revision: u64,
    frame_budget: Nanos,
}

struct FlameChartPage {
    root: gtk::Box,
    session: Rc<Session>,
    chart: Rc<Chart>,
    legend: Rc<Legend>,
    search: Search,
    source: RefCell<Option<Source>>,
    building: Latest,
    searching: Latest,
}

impl FlameChartPage {
    fn new(session: &Rc<Session>) -> Rc<Self> {
        let chart = Chart::new(session);
        chart.connect_drawing();
        chart.connect_input();
        let legend = Legend::new();
        legend.root.set_margin_start(6);
        let search = Search::new();
        let toolbar = widgets::toolbar(&[&legend.root, &search.outcome, &search.entry]);
        let page = Rc::new(Self {
            // The toolbar is below, so that nothing comes between the chart and the timeline's axis.
            root: widgets::column(0, &[&chart.root, &toolbar]),
            session: session.clone(),
            chart,
            legend,
            search,
            source: RefCell::default(),
            building: Latest::default(),
            searching: Latest::default(),
        });
        page.root.add_css_class("flamechart");
        page.search.entry.connect_search_changed(clone!(
            #[weak]
            page,
            move |_| page.run_search()
        ));
        page
    }

    fn run_search(self: Rc<Self>) {
        let view = self.session.view();
        let find = self.search.finder();
        let page = self.clone();
        let done = move |found| page.chart.set_matches(page.search.show(found));
        self.searching.run(move || find(&view), done);
    }

    fn source_of(&self, view: &View) -> Source {
        let mut query = view.query().clone();
        // Time that is not selected is only veiled. A critical path is that of its selection.
        if query.weight != Weight::Critical {
            query.selection.time = None;
            query.selection.marks = None;
            query.selection.call = None;
        }
        let frame_budget = view.analysis().activity().frame_budget();
        Source { query, revision: self.session.revision(), frame_budget }
    }
}

impl Page for FlameChartPage {
    fn widget(&self) -> gtk::Widget {
        self.root.clone().upcast()
    }

    fn refresh(self: Rc<Self>, view: View) {
        self.clone().run_search();
        self.chart.canvas.queue_draw();
        let source = Some(self.source_of(&view));
        if *self.source.borrow() == source {
            return;
        }
        self.source.replace(source);
        let page = self.clone();
        self.building.run(
            move || Threads::new(view),
            move |threads| {
                // Queries hold ids, not patterns, and this one has been answered already.
                let Ok(threads) = threads else { return };
                page.legend.show(|dark| threads.palette.legend(dark));
                page.chart.show(threads);
                note_shown(&page.session, &page.root);
            },
        );
    }

    fn search_entry(&self) -> Option<gtk::SearchEntry> {
        Some(self.search.entry.clone())
    }
}
