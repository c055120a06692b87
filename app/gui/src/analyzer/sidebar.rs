//! The list of pages, in groups, with how much each has to show.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use gtk::glib;
use gtk::prelude::*;
use smolder_session::jobs::Latest;
use smolder_session::{Event, Session};

use crate::i18n::gettext;
use crate::pages::{PageKind, SIDEBAR};
use crate::{text, widgets};

/// Counts wait this long, so that they do not compete with the page itself.
const COUNT_DELAY: Duration = Duration::from_millis(150);
/// Each count is a pass over the recording, so one that keeps growing is counted this seldom.
const RECOUNT_INTERVAL: Duration = Duration::from_secs(5);

struct Row {
    kinds: &'static [PageKind],
    /// The first of them that the recording has something for. Without one, the row is hidden.
    first: Cell<Option<&'static PageKind>>,
    widget: gtk::ListBoxRow,
    icon: gtk::Image,
    title: gtk::Label,
    count: gtk::Label,
}

pub struct Sidebar {
    pub list: gtk::ListBox,
    session: Rc<Session>,
    rows: Vec<Row>,
    counting: Latest,
    will_count: Cell<bool>,
    /// The revision of the last view, and when a new revision was last counted.
    revision: Cell<u64>,
    recounted: Cell<Option<Instant>>,
    will_recount: Cell<bool>,
}

impl Sidebar {
    pub fn new(session: &Rc<Session>) -> Rc<Self> {
        let list = gtk::ListBox::builder().css_classes(["navigation-sidebar", "page-list"]).build();
        list.set_selection_mode(gtk::SelectionMode::Browse);
        widgets::set_name(&list, &gettext("Pages"));
        let rows = SIDEBAR.iter().flat_map(|group| group.rows);
        let rows = rows.map(|kinds| add_row(&list, kinds)).collect();
        list.set_header_func(add_heading);
        let sidebar = Rc::new(Self {
            list,
            session: session.clone(),
            rows,
            counting: Latest::default(),
            will_count: Cell::new(false),
            revision: Cell::new(session.revision()),
            recounted: Cell::new(None),
            will_recount: Cell::new(false),
        });
        session.listen(&sidebar, |sidebar, event| {
            if !matches!(event, Event::Answered) {
                return;
            }
            let revision = sidebar.session.revision();
            if sidebar.revision.replace(revision) == revision {
                sidebar.count_soon();
            } else {
                sidebar.recount();
            }
        });
        sidebar.count_soon();
        sidebar
    }

    /// Shows the rows that have a page which `is_offered`.
    pub fn offer(&self, is_offered: impl Fn(&PageKind) -> bool) {
        for row in &self.rows {
            row.first.set(row.kinds.iter().find(|kind| is_offered(kind)));
            let Some(first) = row.first.get() else { continue };
            let title = gettext(first.title);
            row.icon.set_icon_name(Some(&first.icon()));
            row.title.set_text(&title);
            widgets::set_name(&row.widget, &title);
            row.widget.set_visible(true);
        }
    }

    /// The pages that the rows lead to, from the top.
    pub fn pages(&self) -> impl Iterator<Item = &'static PageKind> {
        self.rows.iter().filter_map(|row| row.first.get())
    }

    pub fn page_of(&self, row: &gtk::ListBoxRow) -> Option<&'static PageKind> {
        self.rows.get(row.index() as usize)?.first.get()
    }

    /// Selects the row that holds a page, and gives all of that row's pages.
    pub fn select(&self, name: &str) -> &'static [PageKind] {
        let holds_it = |row: &&Row| row.kinds.iter().any(|kind| kind.name == name);
        let Some(row) = self.rows.iter().find(holds_it) else { return &[] };
        self.list.select_row(Some(&row.widget));
        row.kinds
    }

    fn recount(self: &Rc<Self>) {
        if self.will_recount.replace(true) {
            return;
        }
        let since = self.recounted.get().map_or(RECOUNT_INTERVAL, |time| time.elapsed());
        let sidebar = Rc::downgrade(self);
        glib::timeout_add_local_once(RECOUNT_INTERVAL.saturating_sub(since), move || {
            let Some(sidebar) = sidebar.upgrade() else { return };
            sidebar.will_recount.set(false);
            sidebar.recounted.set(Some(Instant::now()));
            sidebar.count_soon();
        });
    }

    fn count_soon(self: &Rc<Self>) {
        if self.will_count.replace(true) {
            return;
        }
        let sidebar = Rc::downgrade(self);
        glib::timeout_add_local_once(COUNT_DELAY, move || {
            if let Some(sidebar) = sidebar.upgrade() {
                sidebar.will_count.set(false);
                sidebar.count();
            }
        });
    }

    fn count(&self) {
        let view = self.session.view();
        let shown = self.rows.iter().filter_map(|row| Some((row.first.get()?, row.count.clone())));
        let (kinds, labels): (Vec<_>, Vec<_>) = shown.unzip();
        let work = move || kinds.iter().map(|kind| (kind.count)(&view)).collect::<Vec<_>>();
        self.counting.run(work, move |counts| {
            for (label, count) in labels.iter().zip(counts) {
                label.set_visible(count.is_some());
                label.set_text(&count.map(|count| text::count(count as f64)).unwrap_or_default());
            }
        });
    }
}

fn add_row(list: &gtk::ListBox, kinds: &'static [PageKind]) -> Row {
    let icon = gtk::Image::new();
    let title = widgets::label("", &[]);
    title.set_hexpand(true);
    title.set_max_width_chars(1);
    let count = gtk::Label::builder().css_classes(["dim-label", "caption", "numeric"]).build();
    let content = widgets::row(12, &[&icon, &title, &count]);
    let widget = gtk::ListBoxRow::builder().child(&content).visible(false).build();
    list.append(&widget);
    Row { kinds, first: Cell::new(None), widget, icon, title, count }
}

fn add_heading(row: &gtk::ListBoxRow, above: Option<&gtk::ListBoxRow>) {
    let group_title = |row: &gtk::ListBoxRow| {
        let mut titles = SIDEBAR.iter().flat_map(|group| group.rows.iter().map(|_| group.title));
        titles.nth(row.index() as usize).flatten()
    };
    let title = group_title(row).filter(|&title| Some(title) != above.and_then(group_title));
    let heading = title.map(|it| widgets::label(&gettext(it), &["caption-heading", "dim-label"]));
    row.set_header(heading.as_ref());
}
