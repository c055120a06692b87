//! The Source page: one function's cost by line and by instruction.

mod listing;

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::rc::{Rc, Weak};

use gtk::glib::{self, clone};
use gtk::prelude::*;
use smolder_analysis::{Code, Query, Topic, View};
use smolder_export::listing::PathMapping;
use smolder_model::FunctionId;
use smolder_session::jobs::Latest;
use smolder_session::{Event, Session};

use super::callgraph::functions;
use super::code::{OrEmpty, has_places};
use super::search::Search;
use crate::dialogs::{self, Choose};
use crate::i18n::{N_, gettext};
use crate::pages::page::{Page, PageKind};
use crate::timings::note_shown;
use crate::widgets::Template;
use crate::widgets::table::Table;
use crate::{preferences, text, widgets};
use listing::Listing;

pub const KIND: PageKind = PageKind {
    name: "source",
    title: N_("Source"),
    topic: Topic::Costs,
    uses_timeline: false,
    available: has_places,
    count: |_| None,
    build: |session| Source::new(session),
};

/// How many path mappings are remembered.
const MAX_MAPPINGS: usize = 20;

struct Source {
    root: OrEmpty,
    session: Rc<Session>,
    search: Search,
    functions: Rc<Table<functions::Row>>,
    table: Rc<Table<listing::Row>>,
    warning: gtk::Label,
    warning_bar: gtk::Box,
    locate: gtk::Button,
    function: Cell<Option<FunctionId>>,
    shows_instructions: Cell<bool>,
    missing: RefCell<Option<PathBuf>>,
    /// The function, the mode and the query of the listing that is shown.
    listed: RefCell<Option<(Option<FunctionId>, bool, Query)>>,
    counting: Latest,
    reading: Latest,
}

impl Source {
    fn new(session: &Rc<Session>) -> Rc<Self> {
        let page = Rc::new_cyclic(|page| Self::build(page.clone(), session));
        let shown = session.clone();
        page.functions.connect_selected(move |row| shown.highlight(Some(row.function)));
        session.listen(&page, |page, event| {
            if matches!(event, Event::Highlighted) && page.root.root.is_mapped() {
                page.follow_highlight();
            }
        });
        page.root.root.connect_map(clone!(
            #[weak]
            page,
            move |_| page.follow_highlight()
        ));
        page.locate.connect_clicked(clone!(
            #[weak]
            page,
            move |_| page.locate()
        ));
        page.search.entry.connect_search_changed(clone!(
            #[weak]
            page,
            move |_| page.clone().refresh(page.session.view())
        ));
        page
    }

    fn build(page: Weak<Self>, session: &Rc<Session>) -> Self {
        let switcher =
            widgets::switcher(&[gettext("Lines"), gettext("Instructions")], move |index| {
                let Some(page) = page.upgrade() else { return };
                page.shows_instructions.set(index == 1);
                page.read();
            });
        let search = Search::new();
        let functions = functions::table(session);
        let table = listing::table();
        search.entry.set_hexpand(true);
        let template = Template::new(include_str!("source.ui"));
        template.fill("search", &search.entry);
        template.fill("search", &search.outcome);
        template.fill("list", functions.widget());
        template.fill("modes", &switcher);
        template.fill("code", table.widget());
        let list: gtk::Box = template.get("list");
        let code: gtk::Box = template.get("code");
        Self {
            root: OrEmpty::new(&widgets::split(gtk::Orientation::Horizontal, &list, &code, 0.36)),
            session: session.clone(),
            search,
            functions,
            table,
            warning: template.get("warning"),
            warning_bar: template.get("warning_bar"),
            locate: template.get("locate"),
            function: Cell::default(),
            shows_instructions: Cell::default(),
            missing: RefCell::default(),
            listed: RefCell::default(),
            counting: Latest::default(),
            reading: Latest::default(),
        }
    }

    fn follow_highlight(self: &Rc<Self>) {
        let highlighted = self.session.highlighted();
        if highlighted.is_some() && highlighted != self.function.get() {
            self.choose(highlighted);
        }
    }

    fn choose(self: &Rc<Self>, function: Option<FunctionId>) {
        self.function.set(function);
        if self.functions.selected().map(|row| row.function) != function {
            self.functions.select(|row| Some(row.function) == function);
        }
        self.read();
    }

    fn read(self: &Rc<Self>) {
        let view = self.session.view();
        let code = self.function.get().map(Code::Function);
        let shows_instructions = self.shows_instructions.get();
        let mappings = mappings();
        let page = self.clone();
        let work = move || match code {
            Some(code) if shows_instructions => listing::instructions(&view, &code),
            Some(code) => listing::lines(&view, &code, &mappings),
            None => Listing::default(),
        };
        self.reading.run(work, move |listing| page.show(listing, shows_instructions));
    }

    fn show(&self, listing: Listing, shows_instructions: bool) {
        self.warning_bar.set_visible(listing.warning.is_some());
        let warning = listing.warning.as_ref().map(text::translate).unwrap_or_default();
        self.warning.set_text(&text::printable(&warning));
        self.locate.set_visible(listing.missing.is_some());
        self.missing.replace(listing.missing);

        self.table.set_placeholder(&if shows_instructions {
            gettext("No addresses are known for this function")
        } else {
            gettext("Lines need a program built with -g, or its debug files")
        });
        let hottest = listing.rows.iter().map(|row| row.total).fold(0.0, f64::max);
        let was_empty = self.table.is_empty();
        self.table.set_rows(listing.rows);
        let listed = Some((self.function.get(), shows_instructions, self.session.query()));
        if self.listed.replace(listed.clone()) != listed || was_empty {
            self.table.mark(|row| row.total == hottest);
            self.table.center_selection();
        } else {
            // Only the figures are new, so the user keeps their place.
            self.table.mark(|row| row.total == hottest);
        }
        note_shown(&self.session, &self.root.root);
    }

    /// Asks for one missing file, and learns from it where the others are.
    fn locate(self: Rc<Self>) {
        let Some(recorded) = self.missing.borrow().clone() else { return };
        let page = Rc::downgrade(&self);
        dialogs::choose(
            &self.root.root,
            &gettext("Locate Source File"),
            Choose::File,
            move |found| {
                remember(PathMapping::between(&recorded, &found));
                if let Some(page) = page.upgrade() {
                    page.listed.take();
                    page.read();
                }
            },
        );
    }
}

impl Page for Source {
    fn widget(&self) -> gtk::Widget {
        self.root.root.clone().upcast()
    }

    fn refresh(self: Rc<Self>, view: View) {
        let find = self.search.finder();
        let page = self.clone();
        let work = move || {
            let found = find(&view);
            (functions::rows(&view, &found), found, view)
        };
        self.counting.run(work, move |(rows, found, view)| {
            page.root.follow(&view);
            page.search.show(found);
            let is_listed =
                |function: &FunctionId| rows.iter().any(|row| row.function == *function);
            let chosen = page.function.get().map(|it| page.session.renames().function(it));
            let wanted = page.session.highlighted().or(chosen).filter(is_listed);
            let function = wanted.or(rows.first().map(|row| row.function));
            page.functions.set_rows(rows);
            page.choose(function);
        });
    }

    fn search_entry(&self) -> Option<gtk::SearchEntry> {
        Some(self.search.entry.clone())
    }
}

/// Newest first.
fn mappings() -> Vec<PathMapping> {
    let stored = |index| preferences::get("source-map", &format!("{index}"));
    (0..MAX_MAPPINGS).map_while(stored).collect()
}

fn remember(mapping: PathMapping) {
    let older = mappings().into_iter().filter(|it| *it != mapping).collect::<Vec<_>>();
    for (index, it) in [mapping].iter().chain(&older).take(MAX_MAPPINGS).enumerate() {
        preferences::set(
            "source-map",
            &format!("{index}"),
            format!("{}={}", it.old.display(), it.new.display()),
        );
    }
}
