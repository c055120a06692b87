//! The Scheduler page: who wakes the machine, how threads fared, and when each ran where.

use std::rc::{Rc, Weak};

use gtk::prelude::*;
use smolder_analysis::activity::{ThreadSchedule, WakeupSummary};
use smolder_analysis::{Analysis, Selection, Topic, View};
use smolder_model::ThreadId;
use smolder_session::{CurrentAnalysis, Session};

use super::columns::{self, Columns};
use super::listing::{Listing, Question, hint};
use crate::i18n::{N_, gettext};
use crate::pages::code;
use crate::pages::page::{Page, PageKind};
use crate::timeline::activity::runs;
use crate::timeline::{Chart, Track};
use crate::widgets::table::{Cell, Column, Table};

pub const KIND: PageKind = PageKind {
    name: "scheduler",
    title: N_("Scheduler"),
    topic: Topic::Scheduler,
    uses_timeline: true,
    available: |profile| !profile.tables.runs.is_empty() || !profile.tables.wakeups.is_empty(),
    count: |view| {
        let runs = view.profile().tables.runs.iter();
        let scope = view.scope();
        Some(
            runs.filter(|run| {
                scope.has_thread(run.thread) && scope.overlaps(run.time, run.duration)
            })
            .count(),
        )
    },
    build: |session| Scheduler::new(session),
};

const HINTS: [&str; 3] = [
    N_("Wakeups from idle cost the most energy"),
    N_("Queued is the time spent waiting for a CPU"),
    N_("Threads are blue while they run, and orange while they wait for a CPU"),
];
const NAMED_CAUSES: usize = 5;
/// The others are found by searching.
const MAX_THREAD_TRACKS: usize = 100;

enum Rows {
    Wakeups(Vec<WakeupSummary>),
    Threads(Vec<ThreadSchedule>),
    Chart(Vec<Box<dyn Track>>),
}

struct Scheduler {
    listing: Listing,
    wakeups: Rc<Table<WakeupSummary>>,
    threads: Rc<Table<ThreadSchedule>>,
    chart: Rc<Chart>,
    hint: gtk::Label,
}

impl Scheduler {
    fn new(session: &Rc<Session>) -> Rc<Self> {
        let wakeups = Table::new(&gettext("Wakeups by process"), wakeup_columns(session.current()));
        let threads =
            Table::new(&gettext("Scheduling by thread"), thread_columns(session.current()));
        wakeups.keep_selection_by(|a, b| a.process == b.process);
        threads.keep_selection_by(|a, b| a.thread == b.thread);
        let shown = session.clone();
        wakeups.connect_activated(move |row| {
            shown.change(|query| {
                query.selection.processes = Some(vec![row.process]);
                query.selection.threads = None;
            });
        });
        let shown = session.clone();
        threads.connect_activated(move |row| {
            let rows = shown.profile().rows_of_thread(row.thread);
            shown.change(|query| query.selection.threads = Some(rows))
        });
        let shown = session.clone();
        threads.set_menu(move |row| {
            let run = shown.profile().tables.runs[row.most_delayed as usize];
            let wait = run.time.saturating_sub(run.delay)..run.time;
            let item = code::filter_item(
                &shown,
                gettext("Show What Ran During Its _Longest Wait"),
                move |query| {
                    query.selection =
                        Selection { time: Some(vec![wait.clone()]), ..Selection::default() };
                },
            );
            vec![vec![item]]
        });
        Rc::new_cyclic(|page: &Weak<Self>| {
            let chart = Chart::new(session);
            let tabs = [
                (gettext("Wakeups"), wakeups.widget()),
                (gettext("Threads"), threads.widget()),
                (gettext("Chart"), chart.widget()),
            ];
            let listing = Listing::new(session, page, &gettext("Search by name"), &tabs);
            let hint = hint("");
            listing.controls.append(&hint);
            Self { listing, wakeups, threads, chart, hint }
        })
    }
}

impl Page for Scheduler {
    fn widget(&self) -> gtk::Widget {
        self.listing.root.clone().upcast()
    }

    fn refresh(self: Rc<Self>, view: View) {
        let tab = self.listing.tab();
        let page = self.clone();
        self.hint.set_text(&gettext(HINTS[tab]));
        let find = move |asked: &Question| {
            let rows = match tab {
                0 => Rows::Wakeups(wakeups(asked)),
                1 => Rows::Threads(threads(asked)),
                _ => Rows::Chart(tracks(asked)),
            };
            (rows, asked.scope.clone())
        };
        self.listing.load(view.query().selection.clone(), find, move |(rows, scope)| match rows {
            Rows::Wakeups(rows) => page.wakeups.set_rows(rows),
            Rows::Threads(rows) => page.threads.set_rows(rows),
            Rows::Chart(tracks) => page.chart.show(tracks, &scope),
        });
    }

    fn search_entry(&self) -> Option<gtk::SearchEntry> {
        Some(self.listing.search.clone())
    }
}

fn wakeups(asked: &Question) -> Vec<WakeupSummary> {
    let mut rows = asked.analysis.activity().wakeup_summaries(&asked.scope);
    rows.retain(|row| asked.matches(&[woken(&asked.analysis, row)]));
    rows
}

fn threads(asked: &Question) -> Vec<ThreadSchedule> {
    let mut rows = asked.analysis.activity().thread_schedules(&asked.scope);
    rows.retain(|row| asked.matches(&names(&asked.analysis, row.thread)));
    rows
}

fn tracks(asked: &Question) -> Vec<Box<dyn Track>> {
    let mut busiest = threads(asked);
    busiest.sort_by_key(|row| std::cmp::Reverse(row.running));
    let threads: Vec<_> = busiest.iter().take(MAX_THREAD_TRACKS).map(|row| row.thread).collect();
    runs::tracks_with(&asked.analysis, &asked.scope, usize::MAX, &threads)
}

fn woken<'a>(analysis: &'a Analysis, row: &WakeupSummary) -> &'a str {
    &analysis.profile().strings[analysis.profile().processes[row.process].name]
}

/// The thread's and its process's.
fn names(analysis: &Analysis, thread: ThreadId) -> [&str; 2] {
    let profile = analysis.profile();
    [profile.threads[thread].name, profile.process_of(thread).name]
        .map(|name| &profile.strings[name])
}

fn wakeup_columns(analysis: &CurrentAnalysis) -> Vec<Column<WakeupSummary>> {
    let make = Columns(analysis.clone());
    let shown = analysis.clone();
    let rate = |row: &WakeupSummary| Cell::number(crate::text::fixed(row.per_second, 1));
    let causes =
        move |row: &_| Cell::text(shown.get().activity().describe_causes(row, NAMED_CAUSES));
    vec![
        make.text(gettext("Process"), 170, woken),
        make.id(gettext("PID"), |it, row| it.profile().processes[row.process].pid),
        columns::count(gettext("From Idle"), |row| row.from_idle),
        columns::count(gettext("Wakeups"), |row| row.wakeups),
        Column::new(gettext("Per Second"), 80, rate).sort_by_number(|row| row.per_second),
        Column::new(gettext("Woken By"), 160, causes).expand(),
    ]
}

fn thread_columns(analysis: &CurrentAnalysis) -> Vec<Column<ThreadSchedule>> {
    let make = Columns(analysis.clone());
    let mut all = vec![
        make.text(gettext("Thread"), 100, |it, row: &ThreadSchedule| names(it, row.thread)[0])
            .expand(),
        make.text(gettext("Process"), 90, |it, row: &ThreadSchedule| names(it, row.thread)[1])
            .expand(),
        make.id(gettext("TID"), |it, row| it.profile().threads[row.thread].tid),
        make.duration(gettext("Running"), |_, row| Some(row.running)),
        columns::count(gettext("Runs"), |row| row.delays.count),
        columns::count(gettext("Migrations"), |row| row.migrations),
    ];
    all.extend(columns::durations(gettext("Queued"), |row: &ThreadSchedule| row.delays));
    all
}
