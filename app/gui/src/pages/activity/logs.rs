//! The Logs page: the journal and programs' own logs.

use std::cell::Cell as Slot;
use std::rc::{Rc, Weak};

use gtk::prelude::*;
use smolder_analysis::{Analysis, Topic, View};
use smolder_model::{Log, NANOS_PER_SECOND, Nanos, Severity};
use smolder_session::{CurrentAnalysis, Session};

use super::columns::{Columns, alarming};
use super::facts::{Fact, Pane};
use super::listing::{Listing, dropdown};
use crate::i18n::{N_, gettext};
use crate::pages::page::{EXPLAINING, Page, PageKind};
use crate::widgets::table::{Cell, Column, Table};
use crate::widgets::{self, colors};

pub const KIND: PageKind = PageKind {
    name: "logs",
    title: N_("Logs"),
    topic: Topic::ProcessEvents,
    uses_timeline: true,
    available: |profile| !profile.tables.logs.is_empty(),
    count: |view| Some(view.analysis().activity().logs(view.scope(), Severity::Debug, "").len()),
    build: |session| Logs::new(session),
};

const FILTERS: [(&str, Severity); 4] = [
    (N_("All Messages"), Severity::Debug),
    (N_("All but Debug"), Severity::Info),
    (N_("Warnings and Errors"), Severity::Warning),
    (N_("Errors"), Severity::Critical),
];
/// How much time before a message its activation selects.
const LEAD_UP: Nanos = NANOS_PER_SECOND / 10;

struct Logs {
    listing: Listing,
    table: Rc<Table<u32>>,
    least: Slot<Severity>,
}

impl Logs {
    fn new(session: &Rc<Session>) -> Rc<Self> {
        let table = Table::new(&gettext("Logs"), columns(session.current()));
        let details = Pane::new(&gettext("Log details"), &gettext("No message is selected"));
        let panes = widgets::split(gtk::Orientation::Horizontal, table.widget(), &details.0, 0.72);
        table.keep_selection_by(PartialEq::eq);
        let current = session.current().clone();
        table.connect_selected(move |index| {
            let analysis = current.get();
            details.show(&facts(&analysis, log(&analysis, index)));
        });
        let shown = session.clone();
        table.connect_activated(move |index| {
            let time = log(&shown.analysis(), index).time;
            let lead_up = time.saturating_sub(LEAD_UP)..time.saturating_add(1);
            shown.change(|query| query.selection.time = Some(vec![lead_up]));
            shown.show_page(EXPLAINING);
        });
        Rc::new_cyclic(|page: &Weak<Self>| {
            let listing = Listing::new(
                session,
                page,
                &gettext("Search logs"),
                &[(String::new(), panes.upcast_ref())],
            );
            let page = page.clone();
            let titles = FILTERS.map(|(title, _)| gettext(title));
            listing.controls.append(&dropdown(&gettext("Severity"), &titles, move |index| {
                let Some(page) = page.upgrade() else { return };
                page.least.set(FILTERS[index].1);
                page.listing.forget();
                page.clone().refresh(page.listing.session.view());
            }));
            listing.add_hint(&gettext("Double-click a message to see what ran just before it"));
            Self { listing, table, least: Severity::Debug.into() }
        })
    }
}

impl Page for Logs {
    fn widget(&self) -> gtk::Widget {
        self.listing.root.clone().upcast()
    }

    fn refresh(self: Rc<Self>, view: View) {
        let least = self.least.get();
        let table = self.table.clone();
        self.listing.load(
            view.query().selection.clone(),
            move |asked| asked.analysis.activity().logs(&asked.scope, least, &asked.words),
            move |rows| table.set_rows(rows),
        );
    }

    fn search_entry(&self) -> Option<gtk::SearchEntry> {
        Some(self.listing.search.clone())
    }
}

fn log<'a>(analysis: &'a Analysis, index: &u32) -> &'a Log {
    &analysis.profile().tables.logs[*index as usize]
}

fn severity_cell(severity: Severity) -> Cell {
    match severity {
        Severity::Debug => Cell::text(gettext("Debug")).dim(),
        Severity::Info => Cell::text(gettext("Info")).dim(),
        Severity::Message => Cell::text(gettext("Notice")).dim(),
        Severity::Warning => {
            Cell { color: Some(colors::warning()), ..Cell::text(gettext("Warning")) }
        }
        Severity::Critical => alarming(Cell::text(gettext("Critical"))),
        Severity::Error => alarming(Cell::text(gettext("Error"))),
    }
}

fn columns(analysis: &CurrentAnalysis) -> Vec<Column<u32>> {
    let make = Columns(analysis.clone());
    let shown = analysis.clone();
    let sorted = analysis.clone();
    vec![
        make.time(gettext("Time (s)"), |it, index| Some(log(it, index).time)),
        Column::new(gettext("Severity"), 76, move |index| {
            severity_cell(log(&shown.get(), index).severity)
        })
        .sort_by(move |a, b| log(&sorted.get(), b).severity.cmp(&log(&sorted.get(), a).severity)),
        make.text(gettext("Source"), 130, |it, index| {
            let Log { domain, pid, time, .. } = *log(it, index);
            let domain = Some(&it.profile().strings[domain]).filter(|domain| !domain.is_empty());
            domain.unwrap_or_else(|| it.activity().name_of_pid(pid, time))
        })
        .optional(),
        make.text(gettext("Message"), 240, |it, index| {
            &it.profile().strings[log(it, index).message]
        })
        .expand(),
    ]
}

fn facts(analysis: &Analysis, log: &Log) -> Vec<Fact> {
    let strings = &analysis.profile().strings;
    vec![
        (gettext("Process"), analysis.activity().describe_pid(log.pid, log.time)),
        (gettext("Source"), strings[log.domain].into()),
        (gettext("Severity"), severity_cell(log.severity).text),
        (gettext("Message"), strings[log.message].into()),
    ]
}
