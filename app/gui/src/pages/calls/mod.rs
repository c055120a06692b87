//! The Calls page: timed functions and system calls, how long they took, and the slowest.

mod histogram;
mod tables;

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use gtk::glib::{self, clone};
use gtk::prelude::*;
use smolder_analysis::activity::{CallSummary, DurationBin, has_calls};
use smolder_analysis::text::short_name;
use smolder_analysis::{Marks, Selection, Topic, View};
use smolder_model::{CallKind, StringId};
use smolder_session::Session;

use super::activity::listing::{Listing, Question};
use super::page::{Page, PageKind};
use super::why;
use crate::i18n::{N_, gettext, gettext_f};
use crate::widgets::table::Table;
use crate::{text, widgets};
use histogram::{Histogram, Lasting};

pub const KIND: PageKind = PageKind {
    name: "calls",
    title: N_("Calls"),
    topic: Topic::Calls,
    uses_timeline: true,
    available: has_calls,
    count: |_| None,
    build: |session| CallsPage::new(session),
};

const BINS: u32 = 60;

type Name = (CallKind, StringId);

struct CallsPage {
    listing: Listing,
    summary: Rc<Table<CallSummary>>,
    title: gtk::Label,
    histogram: Rc<Histogram>,
    slowest: Rc<Table<u32>>,
    /// Whose calls the histogram and the list show.
    chosen: Cell<Option<Name>>,
    /// It outlasts its filter while the user goes through the calls in it.
    lasting: RefCell<Option<Lasting>>,
}

struct Answer {
    summaries: Vec<CallSummary>,
    chosen: Option<Name>,
    bins: Vec<DurationBin>,
    slowest: Vec<u32>,
}

fn name_of(row: &CallSummary) -> Name {
    (row.kind, row.name)
}

impl CallsPage {
    fn new(session: &Rc<Session>) -> Rc<Self> {
        let summary = Table::new(&gettext("Calls by name"), tables::summary(session.current()));
        summary.set_placeholder(&gettext("No calls match the current filters"));
        let slowest = Table::new(&gettext("Slowest calls"), tables::slowest(session.current()));
        slowest.set_placeholder(&gettext("None of these calls was kept singly"));
        let histogram = Histogram::new();
        let title = widgets::label("", &["heading"]);
        title.set_margin_start(12);
        title.set_margin_top(8);
        let line = gtk::Separator::new(gtk::Orientation::Horizontal);
        let details = widgets::column(0, &[&title, &histogram.canvas, &line, slowest.widget()]);
        let panes = widgets::split(gtk::Orientation::Horizontal, summary.widget(), &details, 0.52);
        let page = Rc::new_cyclic(|page: &Weak<Self>| {
            let tabs = [(String::new(), panes.upcast_ref())];
            let listing = Listing::new(session, page, &gettext("Search calls"), &tabs);
            listing.add_hint(&gettext(
                "Drag across the histogram to select calls, or double-click one to see why it was slow",
            ));
            let (chosen, lasting) = Default::default();
            Self { listing, summary, title, histogram, slowest, chosen, lasting }
        });
        page.connect();
        page
    }

    fn connect(self: &Rc<Self>) {
        self.summary.connect_selected(clone!(
            #[weak(rename_to = page)]
            self,
            move |row| {
                if page.chosen.replace(Some(name_of(row))) != Some(name_of(row)) {
                    page.select_lasting(None);
                }
            }
        ));
        self.histogram.connect_selected(clone!(
            #[weak(rename_to = page)]
            self,
            move |lasting| page.select_lasting(lasting)
        ));
        let session = self.listing.session.clone();
        self.summary.connect_activated(move |row| {
            if row.slowest.is_some() {
                select(&session, Some(Marks::all_calls(row.kind, row.name)));
                why::explain(&session);
            }
        });
        let session = self.listing.session.clone();
        self.slowest
            .connect_selected(move |&index| select(&session, Some(Marks::Call(index as usize))));
        let session = self.listing.session.clone();
        self.slowest.connect_activated(move |_| why::explain(&session));
    }

    fn select_lasting(self: Rc<Self>, lasting: Option<Lasting>) {
        let marks = self.chosen.get().zip(lasting.clone()).map(|((kind, name), lasting)| {
            let (shortest, longest) = lasting.into_inner();
            Marks::Calls { kind, name, shortest, longest }
        });
        self.lasting.replace(lasting);
        self.listing.forget();
        let session = self.listing.session.clone();
        if session.query().selection.marks == marks {
            return self.refresh(session.view());
        }
        select(&session, marks);
    }

    /// Follows a selection that was made elsewhere, or that history has brought back.
    fn follow(&self, view: &View) {
        let before = (self.chosen.get(), self.lasting.borrow().clone());
        let (chosen, lasting) = match view.query().selection.marks {
            Some(Marks::Calls { kind, name, shortest, longest }) => {
                let is_all =
                    Marks::all_calls(kind, name) == Marks::Calls { kind, name, shortest, longest };
                (Some((kind, name)), (!is_all).then_some(shortest..=longest))
            }
            Some(Marks::Call(index)) => {
                let Some(call) = view.profile().tables.calls.get(index) else { return };
                let chosen = Some((call.kind, call.name));
                let is_listed = |it: &Lasting| chosen == before.0 && it.contains(&call.duration);
                (chosen, before.1.clone().filter(is_listed))
            }
            _ => (before.0, None),
        };
        if before != (chosen, lasting.clone()) {
            self.chosen.set(chosen);
            self.lasting.replace(lasting);
            self.listing.forget();
        }
    }

    fn show(&self, answer: Answer) {
        let profile = self.listing.session.profile();
        let name = answer.chosen.map(|(_, name)| short_name(&profile.strings[name]));
        let title = name.map(|name| gettext_f("Durations of {name}", &[("name", &name)]));
        self.title.set_text(&text::printable(&title.unwrap_or_default()));
        self.chosen.set(answer.chosen);
        self.summary.set_rows(answer.summaries);
        self.histogram.show(answer.bins, self.lasting.borrow().clone());
        self.slowest.set_rows(answer.slowest);
        self.mark_selected();
    }

    fn mark_selected(&self) {
        let selected = self.listing.session.query().selection.marks;
        self.summary.mark(|row| Some(name_of(row)) == self.chosen.get());
        self.slowest.mark(|&index| Some(Marks::Call(index as usize)) == selected);
    }
}

impl Page for CallsPage {
    fn widget(&self) -> gtk::Widget {
        self.listing.root.clone().upcast()
    }

    /// Calls are chosen here, so that part of the selection leaves the lists whole.
    fn refresh(self: Rc<Self>, view: View) {
        self.follow(&view);
        let mut selection: Selection = view.query().selection.clone();
        selection.marks.take_if(|marks| marks.are_calls());
        let chosen = self.chosen.get();
        let lasting = self.lasting.borrow().clone();
        let page = self.clone();
        let find = move |asked: &Question| answer(asked, chosen, lasting);
        self.listing.load(selection, find, move |answer| page.show(answer));
        self.mark_selected();
    }

    fn search_entry(&self) -> Option<gtk::SearchEntry> {
        Some(self.listing.search.clone())
    }
}

fn select(session: &Session, marks: Option<Marks>) {
    session.change(|query| query.selection.marks = marks);
}

fn answer(asked: &Question, chosen: Option<Name>, lasting: Option<Lasting>) -> Answer {
    let activity = asked.analysis.activity();
    let summaries = activity.call_summaries(&asked.scope, &asked.words);
    // A function was timed because the user asked for it, unlike any one system call.
    let first = || summaries.iter().min_by_key(|row| row.kind);
    let chosen =
        summaries.iter().find(|row| Some(name_of(row)) == chosen).or_else(first).map(name_of);
    let mut slowest = activity.slowest_calls(&asked.scope, &asked.words);
    slowest.retain(|&index| {
        let call = activity.call(index);
        Some((call.kind, call.name)) == chosen
            && lasting.as_ref().is_none_or(|lasting| lasting.contains(&call.duration))
    });
    let bins = chosen.map(|name| activity.call_histogram(&asked.scope, name, BINS));
    Answer { summaries, chosen, bins: bins.unwrap_or_default(), slowest }
}
