//! The Wakeups page: which processes wake the machine, and what wakes them.

use std::rc::{Rc, Weak};

use gtk::prelude::*;
use smolder_analysis::activity::WakeupSummary;
use smolder_analysis::{Analysis, Topic, View};
use smolder_session::{CurrentAnalysis, Session};

use super::columns::{self, Columns};
use super::listing::{Listing, Question, hint};
use crate::i18n::{N_, gettext};
use crate::pages::page::{Page, PageKind};
use crate::widgets::table::{Cell, Column, Table};

pub const KIND: PageKind = PageKind {
    name: "wakeups",
    title: N_("Wakeups"),
    topic: Topic::Scheduler,
    uses_timeline: true,
    available: |profile| !profile.tables.wakeups.is_empty(),
    count: |_| None,
    build: |session| Wakeups::new(session),
};

const NAMED_WAKERS: usize = 5;

struct Wakeups {
    listing: Listing,
    table: Rc<Table<WakeupSummary>>,
}

impl Wakeups {
    fn new(session: &Rc<Session>) -> Rc<Self> {
        let table = Table::new(&gettext("Wakeups by process"), columns(session.current()));
        table.keep_selection_by(|a, b| a.process == b.process);
        let shown = session.clone();
        table.connect_activated(move |row| {
            shown.change(|query| {
                query.selection.processes = Some(vec![row.process]);
                query.selection.threads = None;
            });
        });
        Rc::new_cyclic(|page: &Weak<Self>| {
            let tabs = [(String::new(), table.widget())];
            let listing = Listing::new(session, page, &gettext("Search by name"), &tabs);
            listing.controls.append(&hint(&gettext("Wakeups from idle cost the most energy")));
            Self { listing, table }
        })
    }
}

impl Page for Wakeups {
    fn widget(&self) -> gtk::Widget {
        self.listing.root.clone().upcast()
    }

    fn refresh(self: Rc<Self>, view: View) {
        let table = self.table.clone();
        self.listing.load(view.query().selection.clone(), rows, move |rows| table.set_rows(rows));
    }

    fn search_entry(&self) -> Option<gtk::SearchEntry> {
        Some(self.listing.search.clone())
    }
}

fn rows(asked: &Question) -> Vec<WakeupSummary> {
    let mut rows = asked.analysis.activity().wakeup_summaries(&asked.scope);
    rows.retain(|row| asked.matches(&[woken(&asked.analysis, row)]));
    rows
}

fn woken<'a>(analysis: &'a Analysis, row: &WakeupSummary) -> &'a str {
    analysis.process_name(row.process)
}

fn columns(analysis: &CurrentAnalysis) -> Vec<Column<WakeupSummary>> {
    let make = Columns(analysis.clone());
    let shown = analysis.clone();
    let rate = |row: &WakeupSummary| Cell::number(crate::text::fixed(row.per_second, 1));
    let wakers =
        move |row: &_| Cell::text(shown.get().activity().describe_causes(row, NAMED_WAKERS));
    vec![
        make.text(gettext("Process"), 160, woken),
        make.id(gettext("PID"), |it, row: &WakeupSummary| it.profile().processes[row.process].pid)
            .optional(),
        columns::count(gettext("From Idle"), |row: &WakeupSummary| row.from_idle).optional(),
        columns::count(gettext("Wakeups"), |row: &WakeupSummary| row.wakeups).optional(),
        Column::new(gettext("Per Second"), 80, rate).sort_by_number(|row| row.per_second),
        Column::new(gettext("Woken By"), 200, wakers).expand(),
    ]
}
