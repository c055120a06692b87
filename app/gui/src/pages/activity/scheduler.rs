//! The Scheduler page: how each thread divided its time, as a table and as a chart.

use std::cmp::Reverse;
use std::rc::{Rc, Weak};

use gtk::prelude::*;
use smolder_analysis::activity::{Durations, ThreadTimes};
use smolder_analysis::{Analysis, Selection, ThreadState, Topic, View, Weight};
use smolder_model::{Nanos, ThreadId};
use smolder_session::{CurrentAnalysis, Session};

use super::columns::{self, Columns};
use super::listing::{Listing, Question};
use crate::i18n::{N_, gettext};
use crate::pages::code;
use crate::pages::page::{Page, PageKind};
use crate::text;
use crate::timeline::activity::runs;
use crate::timeline::activity::states::color;
use crate::timeline::{Chart, Track};
use crate::widgets::table::{Cell, Column, Table};
use crate::widgets::{self, Menu};

pub const KIND: PageKind = PageKind {
    name: "scheduler",
    title: N_("Threads"),
    topic: Topic::Scheduler,
    uses_timeline: true,
    available: |profile| {
        !profile.tables.runs.is_empty()
            || !profile.tables.wakeups.is_empty()
            || Weight::available(profile).contains(&Weight::OffCpu)
    },
    count: |_| None,
    build: |session| Scheduler::new(session),
};

const WIDTH_WITH_LEGEND: i32 = 660;
const TABLE_TAB: usize = 0;
/// The others are found by searching.
const MAX_THREAD_TRACKS: usize = 100;
const COLUMNS_OF_WAITS: [u32; 2] = [4, 5];
const COLUMNS_OF_RUNS: [u32; 5] = [8, 9, 10, 11, 12];

enum Rows {
    Threads(Vec<ThreadTimes>),
    Chart(Vec<Box<dyn Track>>),
}

struct Scheduler {
    root: widgets::Adaptive,
    listing: Listing,
    threads: Rc<Table<ThreadTimes>>,
    chart: Rc<Chart>,
}

impl Scheduler {
    fn new(session: &Rc<Session>) -> Rc<Self> {
        let threads = Table::new(&gettext("Scheduling by thread"), columns(session.current()));
        threads.keep_selection_by(|a, b| a.thread == b.thread);
        let shown = session.clone();
        threads.connect_activated(move |row| {
            let rows = shown.profile().rows_of_thread(row.thread);
            shown.change(|query| query.selection.threads = Some(rows))
        });
        let shown = session.clone();
        threads.set_menu(move |row| menu(&shown, row));
        Rc::new_cyclic(|page: &Weak<Self>| {
            let chart = Chart::new(session);
            let tabs = [(gettext("Table"), threads.widget()), (gettext("Chart"), chart.widget())];
            let listing = Listing::new(session, page, &gettext("Search by name"), &tabs);
            let legend = widgets::row(6, &[]);
            let states = if session.analysis().has_thread_states() { 4 } else { 2 };
            for state in ThreadState::ALL.into_iter().take(states) {
                legend.append(&legend_entry(state));
            }
            listing.controls.append(&legend);
            let show_legend = move |is_narrow: bool| legend.set_visible(!is_narrow);
            let root = widgets::Adaptive::new(&listing.root, WIDTH_WITH_LEGEND, show_legend);
            Self { root, listing, threads, chart }
        })
    }
}

impl Page for Scheduler {
    fn widget(&self) -> gtk::Widget {
        self.root.clone().upcast()
    }

    fn refresh(self: Rc<Self>, view: View) {
        for column in COLUMNS_OF_WAITS {
            self.threads.set_column_visible(column, view.analysis().has_thread_states());
        }
        for column in COLUMNS_OF_RUNS {
            self.threads.set_column_visible(column, !view.profile().tables.runs.is_empty());
        }
        let tab = self.listing.tab();
        let page = self.clone();
        let find = move |asked: &Question| match tab {
            TABLE_TAB => Rows::Threads(threads(asked)),
            _ => Rows::Chart(tracks(asked)),
        };
        self.listing.load(view.query().selection.clone(), find, move |rows| match rows {
            Rows::Threads(rows) => page.threads.set_rows(rows),
            Rows::Chart(tracks) => page.chart.show(tracks),
        });
    }

    fn search_entry(&self) -> Option<gtk::SearchEntry> {
        Some(self.listing.search.clone())
    }
}

fn menu(session: &Rc<Session>, row: &ThreadTimes) -> Menu {
    let Some(schedule) = row.schedule else { return Menu::new() };
    let run = session.profile().tables.runs[schedule.most_delayed as usize];
    let wait = run.time.saturating_sub(run.delay)..run.time;
    let label = gettext("Show What Ran During Its _Longest Wait");
    vec![vec![code::filter_item(session, label, move |query| {
        query.selection = Selection { time: Some(vec![wait.clone()]), ..Selection::default() };
    })]]
}

/// Those that had most to do come first.
fn threads(asked: &Question) -> Vec<ThreadTimes> {
    let mut rows = asked.analysis.thread_times(&asked.scope);
    rows.retain(|row| asked.matches(&names(&asked.analysis, row.thread)));
    rows.sort_by_key(|row| {
        let active = [ThreadState::Running, ThreadState::Runnable, ThreadState::Blocked];
        Reverse(active.into_iter().filter_map(|it| row.time(it)).fold(0, Nanos::saturating_add))
    });
    rows
}

fn tracks(asked: &Question) -> Vec<Box<dyn Track>> {
    let threads =
        Vec::from_iter(threads(asked).iter().take(MAX_THREAD_TRACKS).map(|row| row.thread));
    runs::tracks_with(&asked.analysis, &asked.scope, usize::MAX, &threads)
}

/// The thread's and its process's.
fn names(analysis: &Analysis, thread: ThreadId) -> [&str; 2] {
    let thread = &analysis.profile().threads[thread];
    [&analysis.profile().strings[thread.name], analysis.process_name(thread.process)]
}

fn legend_entry(state: ThreadState) -> gtk::Box {
    let label = widgets::label(&gettext(state.title()), &["dim-label", "caption"]);
    let entry = widgets::row(4, &[&widgets::swatch(color(state)), &label]);
    entry.set_margin_start(6);
    entry.set_tooltip_text(Some(&match state {
        ThreadState::Running => gettext("On a CPU"),
        ThreadState::Runnable => gettext("Waiting for a CPU"),
        ThreadState::Blocked => gettext("Waiting for a lock, a reply, the disk or the like"),
        ThreadState::Idle => gettext("Waiting for work"),
    }));
    entry
}

/// The thread's time as one bar, with a part for each state.
fn split_cell(row: &ThreadTimes) -> Cell {
    /// A thinner part would be drawn wider than it is.
    const SMALLEST_PART: f64 = 0.005;
    let times = ThreadState::ALL.map(|state| row.time(state).unwrap_or(0) as f64);
    let total = times.iter().sum::<f64>().max(1.0);
    let mut cell = Cell::default();
    let mut start = 0.0;
    for (state, time) in ThreadState::ALL.into_iter().zip(times) {
        let end = start + time / total;
        if end - start >= SMALLEST_PART {
            cell.spans.push((start..end, color(state)));
        }
        start = end;
    }
    cell
}

fn state_column(state: ThreadState) -> Column<ThreadTimes> {
    let time = move |row: &ThreadTimes| row.time(state).unwrap_or(0);
    let cell = move |row: &ThreadTimes| match time(row) {
        0 => Cell::default(),
        time => Cell { dim: state == ThreadState::Idle, ..Cell::number(text::duration(time)) },
    };
    Column::new(gettext(state.title()), 78, cell).sort_by_number(move |row| time(row) as f64)
}

fn delays(row: &ThreadTimes) -> Durations {
    row.schedule.map(|schedule| schedule.delays).unwrap_or_default()
}

fn columns(analysis: &CurrentAnalysis) -> Vec<Column<ThreadTimes>> {
    type Row = ThreadTimes;
    let make = Columns(analysis.clone());
    let mut all = vec![
        make.text(gettext("Thread"), 140, |it, row: &Row| names(it, row.thread)[0]).expand(),
        Column::new(String::new(), 130, split_cell).optional(),
    ];
    all.extend(ThreadState::ALL.map(state_column));
    let rest = [
        make.text(gettext("Process"), 130, |it, row: &Row| names(it, row.thread)[1]).expand(),
        make.id(gettext("TID"), |it, row| it.profile().threads[row.thread].tid),
        columns::count(gettext("Runs"), |row| delays(row).count),
        columns::count(gettext("Migrations"), |row: &Row| {
            row.schedule.map_or(0, |it| it.migrations)
        }),
        make.duration(gettext("Max Delay"), |_, row: &Row| row.schedule.map(|it| it.delays.max)),
        make.duration(gettext("p99 Delay"), |_, row: &Row| row.schedule.map(|it| it.delays.p99)),
        make.duration(gettext("Median Delay"), |_, row: &Row| {
            row.schedule.map(|it| it.delays.median)
        }),
    ];
    all.extend(rest.map(Column::optional));
    all
}
