//! What these pages have in common: tabs and a search above rows that are found in the background.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use gtk::prelude::*;
use smolder_analysis::{Analysis, Scope, Selection};
use smolder_session::Session;
use smolder_session::jobs::Latest;

use crate::pages::page::Page;
use crate::widgets;

pub struct Listing {
    pub root: gtk::Box,
    pub search: gtk::SearchEntry,
    pub session: Rc<Session>,
    /// Holds a page's own controls, between the tabs and the search.
    pub controls: gtk::Box,
    tab: Rc<Cell<usize>>,
    /// The revision, tab, selection and search that were loaded last.
    loaded: RefCell<Option<(u64, usize, Selection, String)>>,
    loading: Latest,
}

/// What a page's rows must answer.
pub struct Question {
    pub analysis: Analysis,
    pub scope: Scope,
    pub words: String,
}

impl Listing {
    /// A single tab gets no switcher. `page` is refreshed when the tab or the search changes.
    pub fn new(
        session: &Rc<Session>,
        page: &Weak<impl Page + 'static>,
        search: &str,
        tabs: &[(String, &gtk::Widget)],
    ) -> Self {
        let stack = gtk::Stack::builder().vexpand(true).build();
        let tab = Rc::<Cell<usize>>::default();
        stack.set_hhomogeneous(false);
        stack.set_vhomogeneous(false);
        let pages: Vec<_> =
            tabs.iter().map(|(_, widget)| stack.add_child(*widget).child()).collect();
        let search = widgets::search_entry(search);
        let controls = widgets::row(6, &[]);
        controls.set_hexpand(true);
        let toolbar = widgets::toolbar(&[&controls, &search]);

        let page = page.clone();
        let shown = session.clone();
        let refresh = move || {
            if let Some(page) = page.upgrade() {
                page.refresh(shown.view());
            }
        };
        if tabs.len() > 1 {
            let titles: Vec<_> = tabs.iter().map(|(title, _)| title.clone()).collect();
            let stack = stack.clone();
            let tab = tab.clone();
            let refresh = refresh.clone();
            toolbar.prepend(&widgets::switcher(&titles, move |index| {
                tab.set(index);
                stack.set_visible_child(&pages[index]);
                refresh();
            }));
        }
        search.connect_search_changed(move |_| refresh());
        let root = widgets::column(0, &[&toolbar, &stack]);
        let session = session.clone();
        let (loaded, loading) = Default::default();
        Self { root, search, session, controls, tab, loaded, loading }
    }

    /// Says what selecting a row does, while there is room for all of it.
    pub fn add_hint(&self, text: &str) {
        let label = hint(text);
        label.set_ellipsize(gtk::pango::EllipsizeMode::None);
        let shown = label.clone();
        let set_narrow = move |is_narrow: bool| shown.set_child_visible(!is_narrow);
        self.controls.append(&widgets::Adaptive::new(&label, 0, set_narrow));
    }

    pub fn tab(&self) -> usize {
        self.tab.get()
    }

    /// Does nothing if the rows are there already, so that they keep their place and selection.
    pub fn load<T: Send + 'static>(
        &self,
        selection: Selection,
        find: impl FnOnce(&Question) -> T + Send + 'static,
        show: impl FnOnce(T) + 'static,
    ) {
        let words = self.search.text().to_string();
        let wanted = Some((self.session.revision(), self.tab(), selection.clone(), words.clone()));
        if self.loaded.replace(wanted.clone()) != wanted {
            let analysis = self.session.analysis();
            let work =
                move || find(&Question { scope: analysis.scope(&selection), analysis, words });
            self.loading.run(work, show);
        }
    }

    /// Makes the next [`Self::load`] find the rows anew.
    pub fn forget(&self) {
        self.loaded.take();
    }
}

impl Question {
    /// For the few rows that are searched by their text alone.
    pub fn matches(&self, texts: &[&str]) -> bool {
        let text = texts.join("\n").to_lowercase();
        self.words.to_lowercase().split_whitespace().all(|word| text.contains(word))
    }
}

pub fn dropdown(name: &str, choices: &[String], chosen: impl Fn(usize) + 'static) -> gtk::DropDown {
    let dropdown =
        gtk::DropDown::from_strings(&choices.iter().map(String::as_str).collect::<Vec<_>>());
    dropdown.connect_selected_notify(move |dropdown| chosen(dropdown.selected() as usize));
    widgets::named(dropdown, name)
}

/// Says what selecting a row does, and gives way when there is no room.
pub fn hint(text: &str) -> gtk::Label {
    let label = widgets::label(text, &["dim-label", "caption"]);
    label.set_hexpand(true);
    label.set_margin_start(6);
    label
}
