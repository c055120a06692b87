//! The sidebar, and the page that it has chosen.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::time::Duration;

use gtk::glib::{self, clone};
use gtk::prelude::*;

use super::{Document, Event};
use crate::i18n::gettext;
use crate::jobs::Latest;
use crate::pages::{self, Page, PageKind};
use crate::{text, widgets};

/// The timeline's titles are as wide, so that the two line up.
pub const SIDEBAR_WIDTH: i32 = 190;
/// Counts wait this long, so that they do not compete with the page itself.
const COUNT_DELAY: Duration = Duration::from_millis(150);

struct Entry {
    kind: &'static PageKind,
    count: gtk::Label,
    /// Built when first shown.
    page: OnceCell<Rc<dyn Page>>,
    is_fresh: Cell<bool>,
}

pub struct Pager {
    pub sidebar: gtk::Box,
    pub content: gtk::Box,
    document: Rc<Document>,
    list: gtk::ListBox,
    /// Says which filters the page cannot apply.
    unapplied: gtk::Label,
    entries: Vec<Entry>,
    counting: Latest,
    will_count: Cell<bool>,
}

impl Pager {
    pub fn new(document: &Rc<Document>, first: &str) -> Rc<Self> {
        let list = gtk::ListBox::builder().css_classes(["navigation-sidebar", "page-list"]).build();
        list.set_selection_mode(gtk::SelectionMode::Browse);
        widgets::set_name(&list, &gettext("Pages"));
        let kinds = pages::ALL.iter().filter(|kind| (kind.available)(document.profile()));
        let entries: Vec<Entry> = kinds.map(|kind| add_row(&list, kind)).collect();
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
            document: document.clone(),
            list,
            unapplied: gtk::Label::builder()
                .css_classes(["unapplied-note"])
                .xalign(0.0)
                .wrap(true)
                .build(),
            entries,
            counting: Latest::default(),
            will_count: Cell::new(false),
        });
        pager.content.append(&pager.unapplied);
        pager.list.connect_row_selected(clone!(
            #[weak]
            pager,
            move |_, _| pager.show_current()
        ));
        document.listen(&pager, |pager, event| match event {
            Event::Answered => {
                pager.entries.iter().for_each(|entry| entry.is_fresh.set(false));
                pager.show_current();
                pager.count_soon();
            }
            Event::ShowPage(name) => pager.choose(pager.position(name)),
            _ => {}
        });
        pager.choose(pager.position(first).or(pager.position(pages::FIRST)));
        pager.count_soon();
        pager
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.entries.iter().position(|entry| entry.kind.name == name)
    }

    pub fn choose(&self, position: Option<usize>) {
        let row = position.and_then(|position| self.list.row_at_index(position as i32));
        row.inspect(|row| self.list.select_row(Some(row)));
    }

    fn current(&self) -> Option<&Entry> {
        self.entries.get(self.list.selected_row()?.index() as usize)
    }

    pub fn current_name(&self) -> &'static str {
        self.current().map_or(pages::FIRST, |entry| entry.kind.name)
    }

    pub fn current_page(&self) -> Option<&Rc<dyn Page>> {
        self.current()?.page.get()
    }

    pub fn search(&self) {
        self.current_page()
            .and_then(|page| page.search_entry())
            .inspect(|entry| _ = entry.grab_focus());
    }

    /// Puts the keyboard focus on the chosen row, from where Tab leads into the page.
    pub fn grab_focus(&self) {
        self.list.selected_row().inspect(|row| _ = row.grab_focus());
    }

    fn show_current(&self) {
        let Some(entry) = self.current() else { return };
        let page = entry.page.get_or_init(|| {
            let page = (entry.kind.build)(&self.document);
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
            page.clone().refresh(self.document.view());
        }
    }

    fn show_unapplied(&self, kind: &PageKind) {
        let view = self.document.view();
        let unapplied = kind.topic.unapplied(view.profile(), view.query());
        let reasons: Vec<_> = unapplied.iter().map(|group| gettext(group.reason)).collect();
        self.unapplied.set_text(&reasons.join(" "));
        self.unapplied.set_visible(!reasons.is_empty());
    }

    fn count_soon(self: &Rc<Self>) {
        if self.will_count.replace(true) {
            return;
        }
        let pager = Rc::downgrade(self);
        glib::timeout_add_local_once(COUNT_DELAY, move || {
            let Some(pager) = pager.upgrade() else { return };
            pager.will_count.set(false);
            let view = pager.document.view();
            let (kinds, labels): (Vec<_>, Vec<_>) =
                pager.entries.iter().map(|entry| (entry.kind, entry.count.clone())).unzip();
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
    list.append(&row);
    Entry { kind, count, page: OnceCell::new(), is_fresh: Cell::new(false) }
}
