//! The Blocked page: the program's own functions that waited, and what for.

use std::rc::{Rc, Weak};

use gtk::prelude::*;
use smolder_analysis::{Cancel, Code, Label, Query, Topic, View, Weight};
use smolder_model::{FunctionId, Nanos};
use smolder_session::{CurrentAnalysis, Session};

use super::columns::Columns;
use super::listing::{Listing, Question, hint};
use crate::i18n::{N_, gettext, gettext_f};
use crate::pages::code;
use crate::pages::page::{EXPLAINING, Page, PageKind};
use crate::text;
use crate::widgets::table::{Cell, Column, Table};

pub const KIND: PageKind = PageKind {
    name: "blocked",
    title: N_("Blocked"),
    topic: Topic::Costs,
    uses_timeline: true,
    available: |profile| Weight::available(profile).contains(&Weight::Blocked),
    count: |_| None,
    build: |session| Blocked::new(session),
};

#[derive(Clone)]
struct Row {
    function: FunctionId,
    /// To be translated.
    reason: &'static str,
    files: String,
    time: Nanos,
    share: f64,
}

#[derive(Default)]
struct Answer {
    rows: Vec<Row>,
    set_aside: Nanos,
}

struct Blocked {
    listing: Listing,
    table: Rc<Table<Row>>,
    idle_note: gtk::Label,
    shows_idle: gtk::CheckButton,
}

impl Blocked {
    fn new(session: &Rc<Session>) -> Rc<Self> {
        let table = Table::new(&gettext("Blocked time by function"), columns(session.current()));
        table.set_placeholder(&gettext("No thread was blocked"));
        table.keep_selection_by(|a, b| a.function == b.function && a.reason == b.reason);
        let shown = session.clone();
        table.connect_activated(move |row| {
            shown.change(|query| {
                query.weight = Weight::Blocked;
                code::add_once(&mut query.shape.focus, Code::Function(row.function));
            });
            shown.show_page(EXPLAINING);
        });
        let shown = session.clone();
        table.set_menu(move |row| code::menu(&shown, Label::Function(row.function)));
        let shows_idle = gtk::CheckButton::with_mnemonic(&gettext("Include _Idle Time"));
        let shown = session.clone();
        shows_idle.connect_toggled(move |button| {
            shown.change(|query| query.shape.hide_idle = !button.is_active());
        });
        Rc::new_cyclic(|page: &Weak<Self>| {
            let tabs = [(String::new(), table.widget())];
            let listing = Listing::new(session, page, &gettext("Search by name"), &tabs);
            let idle_note = hint("");
            listing.controls.append(&shows_idle);
            listing.controls.append(&idle_note);
            Self { listing, table, idle_note, shows_idle }
        })
    }

    fn show(&self, answer: Answer) {
        let time = text::duration(answer.set_aside);
        let note = gettext_f("{time} of idle time is set aside", &[("time", &time)]);
        self.idle_note.set_text(if answer.set_aside > 0 { &note } else { "" });
        self.table.set_rows(answer.rows);
    }
}

impl Page for Blocked {
    fn widget(&self) -> gtk::Widget {
        self.listing.root.clone().upcast()
    }

    fn refresh(self: Rc<Self>, view: View) {
        self.shows_idle.set_active(!self.listing.session.query().shape.hide_idle);
        let query = Query { weight: Weight::Blocked, ..view.query().clone() };
        let page = self.clone();
        // The rows depend on the shape as well as on the selection.
        self.listing.forget();
        self.listing.load(
            query.selection.clone(),
            move |asked| answer(asked, &query),
            move |answer| page.show(answer),
        );
    }

    fn search_entry(&self) -> Option<gtk::SearchEntry> {
        Some(self.listing.search.clone())
    }
}

fn answer(asked: &Question, query: &Query) -> Answer {
    let Ok(view) = asked.analysis.view(query, &Cancel::new()) else { return Answer::default() };
    let mut rows = Vec::new();
    let files = view.wait_files();
    for (function, reasons) in view.wait_reasons() {
        for (reason, micros) in reasons {
            let files = files.get(&(function, reason)).map_or(&[][..], Vec::as_slice);
            let files = view.describe_wait_files(files, micros);
            if asked.matches(&[view.profile().function_name(function), &gettext(reason), &files]) {
                let time = (micros * 1000.0) as Nanos;
                rows.push(Row { function, reason, files, time, share: view.share(micros) });
            }
        }
    }
    rows.sort_by_key(|row| (std::cmp::Reverse(row.time), row.function, row.reason));
    Answer { rows, set_aside: view.idle_time() }
}

fn reason(row: &Row) -> String {
    let reason = gettext(row.reason);
    if row.files.is_empty() { reason } else { format!("{reason}: {}", row.files) }
}

fn columns(analysis: &CurrentAnalysis) -> Vec<Column<Row>> {
    let make = Columns(analysis.clone());
    let shown = analysis.clone();
    vec![
        Column::share(gettext("Share"), |row: &Row| row.share).width(110).optional(),
        make.duration(gettext("Time"), |_, row| Some(row.time)),
        Column::new(gettext("Reason"), 120, |row: &Row| Cell::text(reason(row)))
            .sort_by(|a, b| a.reason.cmp(b.reason).then(a.files.cmp(&b.files)))
            .expand(),
        make.text(gettext("Function"), 200, |it, row: &Row| {
            it.profile().function_name(row.function)
        })
        .cell(move |row| code::cell(shown.get().profile(), row.function))
        .expand(),
    ]
}
