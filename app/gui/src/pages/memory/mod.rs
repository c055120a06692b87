//! The Memory page: what the heap came to, its size and each process's over time, and who allocated.

mod figures;

use std::rc::Rc;

use gtk::prelude::*;
use smolder_analysis::activity::is_resident_size;
use smolder_analysis::{Code, HeapFigures, HeapSummary, Label, Topic, View, Weight};
use smolder_model::{FunctionId, Snapshot};
use smolder_session::Session;
use smolder_session::jobs::Latest;

use super::code;
use super::page::{Page, PageKind};
use crate::i18n::{N_, gettext};
use crate::text;
use crate::timeline::activity::counters::Plot;
use crate::timeline::heap::Heap;
use crate::timeline::{Chart, Track, samples};
use crate::widgets::table::{Cell, Column, Table};
use crate::widgets::{self, Template};
use figures::Figures;

pub const KIND: PageKind = PageKind {
    name: "memory",
    title: N_("Memory"),
    topic: Topic::Costs,
    uses_timeline: true,
    available: |profile| has_heap(profile) || has_resident_sizes(profile),
    count: |_| None,
    build: |session| Memory::new(session),
};

type Site = (FunctionId, HeapFigures);

struct Memory {
    root: gtk::Box,
    session: Rc<Session>,
    figures: Figures,
    /// Says that the figures are estimates, or how to get them.
    remark: gtk::Label,
    chart: Rc<Chart>,
    sites: Rc<Table<Site>>,
    loading: Latest,
}

impl Memory {
    fn new(session: &Rc<Session>) -> Rc<Self> {
        let ui = Template::new(include_str!("memory.ui"));
        let root: gtk::Box = ui.get("root");
        let shown = session.clone();
        let figures =
            Figures::new(ui.get("figures"), move |weight| show_stacks(&shown, weight, None));
        let chart = Chart::new(session);
        let sites = site_table(session);
        root.append(&widgets::split(
            gtk::Orientation::Vertical,
            chart.widget(),
            sites.widget(),
            0.55,
        ));
        Rc::new(Self {
            root,
            session: session.clone(),
            figures,
            remark: ui.get("remark"),
            chart,
            sites,
            loading: Latest::default(),
        })
    }

    fn show(&self, summary: Option<HeapSummary>, tracks: Vec<Box<dyn Track>>) {
        let remark = match &summary {
            Some(summary) if summary.is_sampled => {
                gettext("Only a sample of the allocations was recorded, so these are estimates.")
            }
            Some(_) => String::new(),
            None => gettext(
                "To see which functions allocate and leak, record a command with Allocations switched on.",
            ),
        };
        self.remark.set_text(&remark);
        self.remark.set_visible(!remark.is_empty());
        self.figures.show(summary.as_ref());
        self.chart.show(tracks);
        self.sites.widget().set_visible(summary.is_some());
        self.sites.set_rows(summary.map(|it| it.sites).unwrap_or_default());
    }
}

impl Page for Memory {
    fn widget(&self) -> gtk::Widget {
        self.root.clone().upcast()
    }

    fn refresh(self: Rc<Self>, view: View) {
        let page = self.clone();
        let load = move || {
            let summary =
                has_heap(view.profile()).then(|| view.analysis().heap_summary(view.query()));
            let summary = summary.and_then(Result::ok);
            let tracks = tracks(&view, summary.as_ref());
            (summary, tracks)
        };
        self.loading.run(load, move |(summary, tracks)| {
            page.show(summary, tracks);
            crate::timings::note_shown(&page.session, &page.root);
        });
    }
}

fn has_heap(profile: &Snapshot) -> bool {
    !profile.tables.heap.is_empty()
}

fn has_resident_sizes(profile: &Snapshot) -> bool {
    profile.counters.ids().any(|id| is_resident_size(profile, id))
}

fn tracks(view: &View, summary: Option<&HeapSummary>) -> Vec<Box<dyn Track>> {
    let analysis = view.analysis();
    let activity = analysis.activity();
    let selection = &view.query().selection;
    let scope = analysis.scope(selection);
    let mut tracks: Vec<Box<dyn Track>> = Vec::new();
    if let Some(summary) = summary {
        tracks.push(Box::new(Heap::large(analysis, selection)));
        tracks.push(samples::overall(&summary.allocated));
    }
    let profile = view.profile();
    for id in activity.counters(&scope).into_iter().filter(|&id| is_resident_size(profile, id)) {
        let points = profile.points(id);
        let Some((first, last)) = points.first().zip(points.last()) else { continue };
        if scope.overlaps(first.time, last.time.saturating_sub(first.time)) {
            tracks.push(Box::new(Plot::large(analysis, id, activity.counter_summary(&scope, id))));
        }
    }
    tracks
}

fn show_stacks(session: &Session, weight: Weight, through: Option<FunctionId>) {
    session.change(|query| {
        query.weight = weight;
        if let Some(function) = through {
            code::add_once(&mut query.shape.focus, Code::Function(function));
        }
    });
    session.show_page("flamegraph");
}

fn site_table(session: &Rc<Session>) -> Rc<Table<Site>> {
    let current = session.current().clone();
    let name = move |site: &Site| code::cell(current.get().profile(), site.0);
    let mut columns = vec![Column::new(gettext("Allocated In"), 200, name).expand()];
    for weight in HeapFigures::WEIGHTS {
        let current = session.current().clone();
        let cell = move |site: &Site| {
            let value = site.1.of(weight);
            let cell = Cell::number(text::weight(value, weight.unit(current.get().profile())));
            if value == 0.0 { cell.dim() } else { cell }
        };
        let column = Column::new(figures::title(weight), 96, cell);
        columns.push(column.sort_by_number(move |site| site.1.of(weight)));
    }
    let table = Table::new(&gettext("Allocations by function"), columns);
    table.keep_selection_by(|a, b| a.0 == b.0);
    let shown = session.clone();
    table.connect_selected(move |site| shown.highlight(Some(site.0)));
    let shown = session.clone();
    table.connect_activated(move |site| show_stacks(&shown, Weight::Allocated, Some(site.0)));
    let shown = session.clone();
    table.set_menu(move |&(function, figures)| {
        let item = |weight: Weight| {
            let session = shown.clone();
            let label = figures::invitation(weight);
            widgets::menu_item(label, move || show_stacks(&session, weight, Some(function)))
        };
        let weights = HeapFigures::WEIGHTS.into_iter().filter(|&it| figures.of(it) > 0.0);
        let mut menu = vec![weights.map(item).collect()];
        menu.extend(code::menu(&shown, Label::Function(function)));
        menu
    });
    table
}
