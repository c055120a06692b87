//! The pages: which the recording has, which is in sight, and which have yet to see the view.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use gtk::gio;
use gtk::prelude::*;
use smolder_session::{Event, Session};

use super::sidebar::Sidebar;
use crate::pages::{self, Page, PageKind};
use crate::widgets;

struct Entry {
    kind: &'static PageKind,
    /// The recording has something for the page.
    is_offered: Cell<bool>,
    /// Built when first shown.
    page: OnceCell<Rc<dyn Page>>,
    is_fresh: Cell<bool>,
}

/// The page in sight, and how it came there.
pub struct Shown {
    pub kind: &'static PageKind,
    /// The pages that share its row of the sidebar, itself among them.
    pub tabs: Vec<&'static PageKind>,
    /// The user went to the page, and did not just pass over it with the arrow keys.
    pub is_entered: bool,
}

type Handler = Box<dyn Fn(&Shown)>;

pub struct Pager {
    pub sidebar: Rc<Sidebar>,
    pub content: gtk::Box,
    /// Its state is the name of the page in sight.
    pub tab_action: gio::SimpleAction,
    session: Rc<Session>,
    entries: Vec<Entry>,
    current: Cell<usize>,
    /// The sidebar is following the page, so its selection is not the user's choice.
    is_selecting: Cell<bool>,
    shown: OnceCell<Handler>,
}

impl Pager {
    pub fn new(session: &Rc<Session>, first: &str) -> Rc<Self> {
        let entries = pages::all().map(|kind| Entry {
            kind,
            is_offered: Cell::new(false),
            page: OnceCell::new(),
            is_fresh: Cell::new(false),
        });
        let name = first.to_variant();
        let pager = Rc::new(Self {
            sidebar: Sidebar::new(session),
            content: widgets::column(0, &[]),
            tab_action: gio::SimpleAction::new_stateful("tab", Some(name.type_()), &name),
            session: session.clone(),
            entries: entries.collect(),
            current: Cell::new(0),
            is_selecting: Cell::new(false),
            shown: OnceCell::new(),
        });
        pager.offer_pages();
        let first = pager.position(first).or_else(|| pager.position(pages::FIRST));
        pager.current.set(first.unwrap_or_default());
        pager.connect();
        pager.show_current(false);
        pager
    }

    fn connect(self: &Rc<Self>) {
        let pager = Rc::downgrade(self);
        let choose_row = move |row: Option<&gtk::ListBoxRow>, is_entered| {
            let Some(pager) = pager.upgrade().filter(|it| !it.is_selecting.get()) else { return };
            if let Some(kind) = row.and_then(|row| pager.sidebar.page_of(row)) {
                pager.choose(kind.name, is_entered);
            }
        };
        let pass_over = choose_row.clone();
        self.sidebar.list.connect_row_selected(move |_, row| pass_over(row, false));
        self.sidebar.list.connect_row_activated(move |_, row| choose_row(Some(row), true));

        let pager = Rc::downgrade(self);
        self.tab_action.connect_activate(move |_, name| {
            if let (Some(pager), Some(name)) = (pager.upgrade(), name.and_then(|it| it.str())) {
                pager.choose(name, true);
            }
        });
        self.session.listen(self, |pager, event| match event {
            Event::Answered => {
                pager.entries.iter().for_each(|entry| entry.is_fresh.set(false));
                pager.show_current(false);
            }
            Event::Replaced => pager.offer_pages(),
            Event::ShowPage(name) => pager.choose(name, true),
            _ => {}
        });
    }

    /// Calls `handler` now, and whenever a page is shown.
    pub fn connect_shown(&self, handler: impl Fn(&Shown) + 'static) {
        self.shown.get_or_init(|| Box::new(handler));
        self.show_current(false);
    }

    fn offer_pages(&self) {
        let profile = self.session.profile();
        for entry in self.entries.iter().filter(|entry| !entry.is_offered.get()) {
            entry.is_offered.set((entry.kind.available)(&profile));
        }
        self.sidebar.offer(|kind| self.position(kind.name).is_some());
    }

    /// Of a page that is offered.
    fn position(&self, name: &str) -> Option<usize> {
        self.entries.iter().position(|entry| entry.kind.name == name && entry.is_offered.get())
    }

    /// Goes to a row of the sidebar.
    pub fn choose_nth(&self, position: usize) {
        if let Some(kind) = self.sidebar.pages().nth(position) {
            self.choose(kind.name, true);
        }
    }

    fn choose(&self, name: &str, is_entered: bool) {
        if let Some(position) = self.position(name) {
            self.current.set(position);
            self.show_current(is_entered);
        }
    }

    pub fn current_kind(&self) -> &'static PageKind {
        self.entries[self.current.get()].kind
    }

    pub fn current_page(&self) -> Option<&Rc<dyn Page>> {
        self.entries[self.current.get()].page.get()
    }

    pub fn search(&self) {
        if let Some(entry) = self.current_page().and_then(|page| page.search_entry()) {
            entry.grab_focus();
        }
    }

    /// Moves the keyboard's focus into the page, or else to its row of the sidebar.
    pub fn grab_focus(&self) {
        let Some(page) = self.current_page() else { return };
        if page.focus() || page.widget().child_focus(gtk::DirectionType::TabForward) {
            return;
        }
        if let Some(row) = self.sidebar.list.selected_row() {
            row.grab_focus();
        }
    }

    fn show_current(&self, is_entered: bool) {
        let entry = &self.entries[self.current.get()];
        let page = entry.page.get_or_init(|| {
            let page = (entry.kind.build)(&self.session);
            widgets::name_buttons(&page.widget());
            page.widget().set_vexpand(true);
            self.content.append(&page.widget());
            page
        });
        self.is_selecting.set(true);
        let row = self.sidebar.select(entry.kind.name);
        self.is_selecting.set(false);
        self.tab_action.set_state(&entry.kind.name.to_variant());
        if let Some(handler) = self.shown.get() {
            let tabs = row.iter().filter(|kind| self.position(kind.name).is_some()).collect();
            handler(&Shown { kind: entry.kind, tabs, is_entered });
        }

        page.widget().set_visible(true);
        if is_entered {
            self.grab_focus();
        }
        // The others are hidden, not removed: GTK 4.8 cannot scroll a list that has no window.
        for other in self.entries.iter().filter_map(|entry| entry.page.get()) {
            other.widget().set_visible(Rc::ptr_eq(other, page));
        }
        if !entry.is_fresh.replace(true) {
            page.clone().refresh(self.session.view());
        }
    }
}
