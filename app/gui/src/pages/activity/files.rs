//! The Files page: the time, calls and bytes of each file, socket and pipe.

use std::rc::{Rc, Weak};

use gtk::prelude::*;
use smolder_analysis::activity::{FileFigures, FileSummary};
use smolder_analysis::{Analysis, Marks, Selection, Topic, View};
use smolder_session::{CurrentAnalysis, Session};

use super::columns::{self, Columns};
use super::facts::{Fact, Pane};
use super::listing::{Listing, Question};
use crate::i18n::{N_, gettext, ngettext_f};
use crate::pages::page::{EXPLAINING, Page, PageKind};
use crate::text;
use crate::widgets::table::{Cell, Column, Table};

pub const KIND: PageKind = PageKind {
    name: "files",
    title: N_("Files"),
    topic: Topic::Calls,
    uses_timeline: true,
    available: |profile| !profile.tables.file_uses.is_empty(),
    count: |_| None,
    build: |session| Files::new(session),
};

const LINES_IN_DETAILS: usize = 10;

struct Files {
    listing: Listing,
    table: Rc<Table<FileSummary>>,
}

impl Files {
    fn new(session: &Rc<Session>) -> Rc<Self> {
        let table = Table::new(&gettext("Files, sockets and pipes"), columns(session.current()));
        table.set_placeholder(&gettext("No file was used"));
        table.keep_selection_by(|a, b| a.path == b.path);
        let details = Pane::new(&gettext("File details"), "");
        let panes = details.below(table.widget());
        let current = session.current().clone();
        table.connect_selected(move |row| details.show(&facts(&current.get(), row)));
        let shown = session.clone();
        table.connect_activated(move |row| show_slowest(&shown, row));
        Rc::new_cyclic(|page: &Weak<Self>| {
            let tabs = [(String::new(), panes.upcast_ref())];
            let listing = Listing::new(session, page, &gettext("Search by path"), &tabs);
            listing.add_hint(&gettext("Double-click a file to select its slowest call"));
            Self { listing, table }
        })
    }
}

impl Page for Files {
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

fn show_slowest(session: &Session, file: &FileSummary) {
    let Some(index) = file.slowest else { return };
    session.change(|query| {
        query.selection = Selection { marks: Some(Marks::Call(index)), ..Selection::default() };
    });
    let has_waits = session.analysis().has_thread_states();
    session.show_page(if has_waits { "why" } else { EXPLAINING });
}

fn rows(asked: &Question) -> Vec<FileSummary> {
    asked.analysis.activity().file_summaries(&asked.scope, &asked.words)
}

fn columns(analysis: &CurrentAnalysis) -> Vec<Column<FileSummary>> {
    let make = Columns(analysis.clone());
    let bytes = |title, of: fn(&FileFigures) -> u64| {
        let cell = move |row: &FileSummary| match of(&row.figures) {
            0 => Cell::default(),
            count => Cell::number(text::bytes(count as f64)),
        };
        Column::new(title, 78, cell).sort_by_number(move |row| of(&row.figures) as f64)
    };
    let shown = analysis.clone();
    let calls = move |row: &_| Cell::text(shown.get().activity().describe_file_calls(row)).dim();
    vec![
        make.duration(gettext("Time"), |_, row: &FileSummary| Some(row.figures.total)),
        make.text(gettext("File"), 240, |it, row: &FileSummary| &it.profile().strings[row.path])
            .keep_end()
            .expand(),
        Column::new(gettext("Spent In"), 210, calls).optional(),
        columns::count(gettext("Calls"), |row: &FileSummary| row.figures.calls as usize),
        bytes(gettext("Read"), |figures| figures.bytes_read).optional(),
        bytes(gettext("Written"), |figures| figures.bytes_written).optional(),
        columns::count(gettext("Opens"), |row: &FileSummary| row.figures.opens as usize).optional(),
        columns::count(gettext("Errors"), |row: &FileSummary| row.figures.errors as usize)
            .optional(),
    ]
}

fn facts(analysis: &Analysis, file: &FileSummary) -> Vec<Fact> {
    let profile = analysis.profile();
    let line = |name: &str, figures: &FileFigures| {
        let calls = text::count(figures.calls as f64);
        let calls =
            ngettext_f("{count} call", "{count} calls", figures.calls, &[("count", &calls)]);
        format!("{} · {} · {calls}", text::printable(name), text::duration(figures.total))
    };
    let by_call = file.by_call.iter().map(|(call, figures)| line(&profile.strings[*call], figures));
    let by_process = file.by_process.iter().map(|(id, figures)| {
        line(&format!("{} ({})", analysis.process_name(*id), profile.processes[*id].pid), figures)
    });
    let not_found = Some(file.figures.not_found).filter(|&count| count > 0);
    vec![
        (gettext("File"), text::printable(&profile.strings[file.path])),
        (gettext("Slowest Call"), text::duration(file.figures.max)),
        (gettext("Not Found"), not_found.map(|it| text::count(it as f64)).unwrap_or_default()),
        (gettext("System Calls"), Vec::from_iter(by_call.take(LINES_IN_DETAILS)).join("\n")),
        (gettext("Processes"), Vec::from_iter(by_process.take(LINES_IN_DETAILS)).join("\n")),
    ]
}
