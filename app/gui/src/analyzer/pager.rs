//! The sidebar, and the page that it has chosen.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use gtk::glib::{self, clone};
use gtk::prelude::*;
use smolder_session::jobs::Latest;
use smolder_session::{Event, Session};

use crate::i18n::gettext;
use crate::pages::{self, Page, PageKind};
use crate::widgets::SIDEBAR_WIDTH;
use crate::{text, widgets};

/// Counts wait this long, so that they do not compete with the page itself.
const COUNT_DELAY: Duration = Duration::from_millis(150);
/// Each count is a pass over the recording, so one that keeps growing is counted this seldom.
const RECOUNT_INTERVAL: Duration = Duration::from_secs(5);

struct Entry {
    kind: &'static PageKind,
    /// Hidden until the recording has something for the page.
    row: gtk::ListBoxRow,
    count: gtk::Label,
    /// Built when first shown.
    page: OnceCell<Rc<dyn Page>>,
    is_fresh: Cell<bool>,
}

pub struct Pager {
    pub sidebar: gtk::Box,
    pub content: gtk::Box,
    session: Rc<Session>,
    list: gtk::ListBox,
    /// Says which filters the page cannot apply.
    unapplied: gtk::Label,
    entries: Vec<Entry>,
    counting: Latest,
    will_count: Cell<bool>,
    /// The revision of the last view, and when a new revision was last counted.
    revision: Cell<u64>,
    recounted: Cell<Option<Instant>>,
    will_recount: Cell<bool>,
}

impl Pager {
    pub fn new(session: &Rc<Session>, first: &str) -> Rc<Self> {
        let list = gtk::ListBox::builder().css_classes(["navigation-sidebar", "page-list"]).build();
        list.set_selection_mode(gtk::SelectionMode::Browse);
        widgets::set_name(&list, &gettext("Pages"));
        let entries: Vec<Entry> = pages::all().map(|kind| add_row(&list, kind)).collect();
        let scroller = gtk::ScrolledWindow::builder()
            .child(&widgets::viewport(&list))
            .width_request(SIDEBAR_WIDTH);
        let scroller = scroller.hscrollbar_policy(gtk::PolicyType::Never).hexpand(false).build();

        let pager = Rc::new(Self {
            sidebar: widgets::row(
                0,
                &[&scroller, &gtk::Separator::new(gtk::Orientation::Vertical)],
            ),
            content: gtk::Box::builder()
                .orientation(gtk::Orientation::Vertical)
                .hexpand(true)
                .vexpand(true)
                .build(),
            session: session.clone(),
            list,
            unapplied: gtk::Label::builder()
                .css_classes(["unapplied-note"])
                .xalign(0.0)
                .wrap(true)
                .build(),
            entries,
            counting: Latest::default(),
            will_count: Cell::new(false),
            revision: Cell::new(session.revision()),
            recounted: Cell::new(None),
            will_recount: Cell::new(false),
        });
        pager.content.append(&pager.unapplied);
        pager.list.connect_row_selected(clone!(
            #[weak]
            pager,
            move |_, _| pager.show_current()
        ));
        session.listen(&pager, |pager, event| match event {
            Event::Answered => {
                pager.entries.iter().for_each(|entry| entry.is_fresh.set(false));
                pager.show_current();
                let revision = pager.session.revision();
                if pager.revision.replace(revision) == revision {
                    pager.count_soon();
                } else {
                    pager.recount();
                }
            }
            Event::Replaced => pager.offer_pages(),
            Event::ShowPage(name) => {
                pager.choose(pager.offered().find(|entry| entry.kind.name == *name))
            }
            _ => {}
        });
        pager.offer_pages();
        let named = |name| pager.offered().find(|entry| entry.kind.name == name);
        pager.choose(named(first).or_else(|| named(pages::FIRST)));
        pager.count_soon();
        pager
    }

    fn offer_pages(&self) {
        let profile = self.session.profile();
        for entry in &self.entries {
            if !entry.row.get_visible() && (entry.kind.available)(&profile) {
                entry.row.set_visible(true);
            }
        }
    }

    fn offered(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.row.get_visible())
    }

    pub fn choose_nth(&self, position: usize) {
        self.choose(self.offered().nth(position));
    }

    fn choose(&self, entry: Option<&Entry>) {
        if let Some(entry) = entry {
            self.list.select_row(Some(&entry.row));
        }
    }

    fn current(&self) -> Option<&Entry> {
        self.entries.get(self.list.selected_row()?.index() as usize)
    }

    pub fn current_page(&self) -> Option<&Rc<dyn Page>> {
        self.current()?.page.get()
    }

    pub fn search(&self) {
        if let Some(entry) = self.current_page().and_then(|page| page.search_entry()) {
            entry.grab_focus();
        }
    }

    /// Puts the keyboard focus on the chosen row, from where Tab leads into the page.
    pub fn grab_focus(&self) {
        if let Some(row) = self.list.selected_row() {
            row.grab_focus();
        }
    }

    fn show_current(&self) {
        let Some(entry) = self.current() else { return };
        let page = entry.page.get_or_init(|| {
            let page = (entry.kind.build)(&self.session);
            widgets::name_buttons(&page.widget());
            page.widget().set_vexpand(true);
            self.content.append(&page.widget());
            page
        });
        let had_focus = self.content.focus_child().or(self.list.focus_child()).is_some();
        if had_focus && self.content.focus_child() != Some(page.widget()) {
            self.grab_focus();
        }
        // The others are hidden, not removed: GTK 4.8 cannot scroll a list that has no window.
        for other in self.entries.iter().filter_map(|entry| entry.page.get()) {
            other.widget().set_visible(Rc::ptr_eq(other, page));
        }
        self.show_unapplied(entry.kind);
        if !entry.is_fresh.replace(true) {
            page.clone().refresh(self.session.view());
        }
    }

    fn show_unapplied(&self, kind: &PageKind) {
        let view = self.session.view();
        let unapplied = kind.topic.unapplied(view.profile(), view.query());
        let reasons: Vec<_> = unapplied.iter().map(|group| gettext(group.reason)).collect();
        self.unapplied.set_text(&reasons.join(" "));
        self.unapplied.set_visible(!reasons.is_empty());
    }

    fn recount(self: &Rc<Self>) {
        if self.will_recount.replace(true) {
            return;
        }
        let since = self.recounted.get().map_or(RECOUNT_INTERVAL, |time| time.elapsed());
        let pager = Rc::downgrade(self);
        glib::timeout_add_local_once(RECOUNT_INTERVAL.saturating_sub(since), move || {
            let Some(pager) = pager.upgrade() else { return };
            pager.will_recount.set(false);
            pager.recounted.set(Some(Instant::now()));
            pager.count_soon();
        });
    }

    fn count_soon(self: &Rc<Self>) {
        if self.will_count.replace(true) {
            return;
        }
        let pager = Rc::downgrade(self);
        glib::timeout_add_local_once(COUNT_DELAY, move || {
            let Some(pager) = pager.upgrade() else { return };
            pager.will_count.set(false);
            let view = pager.session.view();
            let (kinds, labels): (Vec<_>, Vec<_>) =
                pager.offered().map(|entry| (entry.kind, entry.count.clone())).unzip();
            let work = move || kinds.iter().map(|kind| (kind.count)(&view)).collect::<Vec<_>>();
            pager.counting.run(work, move |counts| {
                for (label, count) in labels.iter().zip(counts) {
                    label.set_text(
                        &count.map(|count| text::count(count as f64)).unwrap_or_default(),
                    );
                }
            });
        });
    }
}

fn add_row(list: &gtk::ListBox, kind: &'static PageKind) -> Entry {
    let icon = gtk::Image::from_icon_name(&format!("smolder-{}-symbolic", kind.name));
    let title = widgets::label(&gettext(kind.title), &[]);
    title.set_hexpand(true);
    let count = gtk::Label::builder().css_classes(["dim-label", "caption", "numeric"]).build();
    let row = gtk::ListBoxRow::builder().child(&widgets::row(10, &[&icon, &title, &count])).build();
    widgets::set_name(&row, &gettext(kind.title));
    row.set_visible(false);
    list.append(&row);
    Entry { kind, row, count, page: OnceCell::new(), is_fresh: Cell::new(false) }
}
