//! The Locks page: who queued for a lock, for how long, and who released it.

use std::rc::{Rc, Weak};

use gtk::prelude::*;
use smolder_analysis::{Analysis, LockWaits, Selection, Topic, View, Weight};
use smolder_model::Actor;
use smolder_session::{CurrentAnalysis, Session};

use super::columns::{self, Columns};
use super::facts::{Fact, Pane};
use super::listing::{Listing, Question, hint};
use crate::i18n::{N_, gettext, gettext_f};
use crate::pages::code;
use crate::pages::page::{EXPLAINING, Page, PageKind};
use crate::widgets::table::{Cell, Column, Table};
use crate::{text, widgets};

pub const KIND: PageKind = PageKind {
    name: "locks",
    title: N_("Locks"),
    topic: Topic::Scheduler,
    uses_timeline: true,
    available: |profile| Weight::available(profile).contains(&Weight::Blocked),
    count: |_| None,
    build: |session| Locks::new(session),
};

const RELEASES_IN_A_ROW: usize = 3;
const RELEASES_IN_DETAILS: usize = 20;

struct Locks {
    listing: Listing,
    table: Rc<Table<LockWaits>>,
}

impl Locks {
    fn new(session: &Rc<Session>) -> Rc<Self> {
        let table = Table::new(&gettext("Waits for locks"), columns(session.current()));
        table.set_placeholder(&gettext("No thread waited for a lock"));
        table.keep_selection_by(|a, b| a.thread == b.thread && a.function == b.function);
        let details = Pane::new(&gettext("Lock details"), "");
        let panes = details.below(table.widget());
        let current = session.current().clone();
        table.connect_selected(move |row| details.show(&facts(&current.get(), row)));
        let shown = session.clone();
        table.connect_activated(move |row| show_holder(&shown, row));
        let shown = session.clone();
        table.set_menu(move |row| {
            let session = shown.clone();
            let row = row.clone();
            let label = gettext("Show What the _Holder Did Meanwhile");
            vec![vec![widgets::menu_item(label, move || show_holder(&session, &row))]]
        });
        Rc::new_cyclic(|page: &Weak<Self>| {
            let tabs = [(String::new(), panes.upcast_ref())];
            let listing = Listing::new(session, page, &gettext("Search by name"), &tabs);
            listing
                .controls
                .append(&hint(&gettext("Double-click a row to see what the holder did meanwhile")));
            Self { listing, table }
        })
    }
}

impl Page for Locks {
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

/// Shows the longest wait from the holder's side or, if that is not known, from every thread's.
fn show_holder(session: &Session, row: &LockWaits) {
    let threads = match row.longest_holder {
        Actor::Thread(holder) => Some(session.profile().rows_of_thread(holder)),
        _ => None,
    };
    session.change(|query| {
        query.selection =
            Selection { time: Some(vec![row.longest.clone()]), threads, ..Selection::default() };
        query.weight = Weight::Wall;
    });
    session.show_page(EXPLAINING);
}

fn rows(asked: &Question) -> Vec<LockWaits> {
    let analysis = &asked.analysis;
    let mut rows = analysis.lock_waits(&asked.scope);
    rows.retain(|row| {
        asked.matches(&[&waiter(analysis, row), function(analysis, row), &releases(analysis, row)])
    });
    rows
}

fn waiter(analysis: &Analysis, row: &LockWaits) -> String {
    analysis.waits().actor_name(Actor::Thread(row.thread))
}

fn function<'a>(analysis: &'a Analysis, row: &LockWaits) -> &'a str {
    row.function.map_or("", |id| analysis.profile().function_name(id))
}

fn releases(analysis: &Analysis, row: &LockWaits) -> String {
    analysis.describe_releases(row, RELEASES_IN_A_ROW, in_function)
}

fn in_function(thread: &str, function: &str) -> String {
    gettext_f(
        "{thread} in {function}",
        &[("thread", &thread), ("function", &text::abridged(function))],
    )
}

fn columns(analysis: &CurrentAnalysis) -> Vec<Column<LockWaits>> {
    let make = Columns(analysis.clone());
    let of = |cell: fn(&Analysis, &LockWaits) -> Cell| {
        let current = analysis.clone();
        move |row: &LockWaits| cell(&current.get(), row)
    };
    let function_cell =
        of(|it, row| row.function.map(|id| code::cell(it.profile(), id)).unwrap_or_default());
    vec![
        make.duration(gettext("Waited"), |_, row| Some(row.waits.total)),
        Column::new(gettext("Thread"), 170, of(|it, row| Cell::text(waiter(it, row)))).optional(),
        make.text(gettext("Function"), 160, function).cell(function_cell).expand(),
        Column::new(gettext("Released By"), 200, of(|it, row| Cell::text(releases(it, row))))
            .expand(),
        columns::count(gettext("Waits"), |row: &LockWaits| row.waits.count).optional(),
        make.duration(gettext("Max"), |_, row: &LockWaits| Some(row.waits.max)).optional(),
    ]
}

fn facts(analysis: &Analysis, row: &LockWaits) -> Vec<Fact> {
    let profile = analysis.profile();
    let process = analysis.process_name(profile.threads[row.thread].process);
    let pid = profile.process_of(row.thread).pid;
    let mut facts = vec![
        (gettext("Thread"), waiter(analysis, row)),
        (gettext("Process"), format!("{process} ({pid})")),
        (gettext("Function"), text::abridged(function(analysis, row))),
    ];
    let releases = row.releases.iter().take(RELEASES_IN_DETAILS).map(|release| {
        let holder = match (release.actor, release.function) {
            (Actor::Unknown, _) => gettext("Unknown"),
            (actor, None) => analysis.waits().actor_name(actor),
            (actor, Some(id)) => {
                in_function(&analysis.waits().actor_name(actor), profile.function_name(id))
            }
        };
        format!("{} · {}", text::duration(release.time), text::printable(&holder))
    });
    facts.push((gettext("Released By"), Vec::from_iter(releases).join("\n")));
    facts
}
