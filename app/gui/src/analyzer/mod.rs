//! The screen that shows a recording: the timeline, the filters and the pages.

mod chips;
mod document;
mod export;
mod filter_bar;
mod notices;
mod pager;
mod saving;

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::{Rc, Weak};
use std::sync::Arc;

use adw::prelude::*;
pub use document::{Document, Event};
use filter_bar::FilterBar;
use gtk::{gio, glib};
use notices::Notices;
use pager::Pager;
pub use pager::SIDEBAR_WIDTH;
pub use saving::new_file_stem;
use smolder_analysis::{Analysis, Cancel, View};
use smolder_profile::Profile;

use crate::i18n::gettext;
use crate::timeline::Timeline;
use crate::timings::Start;
use crate::window::{Screen, Window};
use crate::{application, jobs, pages, text, widgets};

#[derive(Clone)]
pub enum Origin {
    File(PathBuf),
    /// Read from this file, and changed since.
    Changed(PathBuf),
    Memory,
    /// Of a recording that goes on.
    Snapshot,
}

/// A profile with its first view, which is too slow to make on the main thread.
pub struct Prepared {
    view: View,
    /// About the user's own categories.
    warning: Option<String>,
}

impl Prepared {
    pub fn new(profile: impl Into<Arc<Profile>>) -> Self {
        let (categories, warning) = smolder_formats::user_categories();
        let analysis = Analysis::with_categories(profile.into(), categories);
        let view = analysis.view(&analysis.default_query(), &Cancel::new());
        Self {
            view: view.expect("the default query has no pattern, and nobody can cancel it"),
            warning,
        }
    }
}

struct Analyzer {
    window: Weak<Window>,
    root: gtk::Box,
    title: adw::WindowTitle,
    save_button: gtk::Button,
    actions: gio::SimpleActionGroup,
    origin: RefCell<Origin>,
    document: Rc<Document>,
    timeline: Rc<Timeline>,
    pager: Rc<Pager>,
    filter_bar: Rc<FilterBar>,
    notices: Rc<Notices>,
}

/// `asked` is when the user asked for the recording, for benchmarks.
pub fn show(
    window: &Rc<Window>,
    ready: Prepared,
    origin: Origin,
    page: Option<&str>,
    asked: Start,
) {
    let document = Document::new(ready.view, asked);
    let pager = Pager::new(&document, page.unwrap_or(pages::FIRST));
    let (timeline, filter_bar) = (Timeline::new(&document), FilterBar::new(&document));
    let notices = Notices::new(&document, ready.warning);
    let analyzer = Rc::new(Analyzer {
        window: Rc::downgrade(window),
        root: widgets::column(0, &[]),
        title: adw::WindowTitle::new("", &subtitle(&document.view())),
        save_button: widgets::button(&gettext("_Save…"), &["suggested-action"]),
        actions: gio::SimpleActionGroup::new(),
        origin: RefCell::new(origin),
        document,
        timeline,
        pager,
        filter_bar,
        notices,
    });
    analyzer.assemble();
    analyzer.add_actions();
    analyzer.document.listen(&analyzer, |analyzer, event| match event {
        Event::Asked => analyzer.show_history(),
        Event::Answered => analyzer.title.set_subtitle(&subtitle(&analyzer.document.view())),
        Event::Replace(profile) => analyzer.replace(profile.clone()),
        _ => {}
    });
    analyzer.show_history();
    analyzer.show_origin();
    window.show(analyzer.clone());
    analyzer.pager.grab_focus();
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

fn subtitle(view: &View) -> String {
    let amount = text::amount(view, view.total());
    match view.span() {
        ..=0 => amount,
        duration => format!("{} · {amount}", text::duration(duration)),
    }
}

impl Analyzer {
    fn assemble(&self) {
        self.root.append(&self.header());
        self.root.append(&self.notices.bar);

        let page = widgets::column(0, &[&self.filter_bar.root, &self.pager.content]);
        let lower = widgets::row(0, &[&self.pager.sidebar, &page]);
        let paned = gtk::Paned::builder().orientation(gtk::Orientation::Vertical).vexpand(true);
        let paned =
            paned.shrink_start_child(false).shrink_end_child(false).resize_start_child(false);
        self.root.append(&paned.start_child(self.timeline.widget()).end_child(&lower).build());
    }

    fn header(&self) -> adw::HeaderBar {
        let header = adw::HeaderBar::builder().title_widget(&self.title).build();
        let sidebar = gtk::ToggleButton::builder().icon_name("smolder-sidebar-symbolic");
        let sidebar = sidebar.action_name("screen.sidebar").build();
        header.pack_start(&widgets::named(sidebar, &gettext("Sidebar")));
        let back = widgets::icon_button("go-previous-symbolic", &gettext("Back"), "screen.back");
        header.pack_start(&back);
        let forward =
            widgets::icon_button("go-next-symbolic", &gettext("Forward"), "screen.forward");
        header.pack_start(&forward);

        let saving = gio::Menu::new();
        saving.append(Some(&gettext("_Save As…")), Some("screen.save"));
        header.pack_end(&application::menu_button(&[saving]));
        self.save_button.set_action_name(Some("screen.save"));
        header.pack_end(&self.save_button);
        header.pack_end(&export::button());
        header.pack_end(&self.notices.button);
        header
    }

    fn add_actions(self: &Rc<Self>) {
        let add = |name, run: fn(Rc<Self>)| {
            let analyzer = Rc::downgrade(self);
            widgets::add_action(&self.actions, name, move || {
                analyzer.upgrade().into_iter().for_each(run)
            });
        };
        add("back", |analyzer| analyzer.document.go(-1));
        add("forward", |analyzer| analyzer.document.go(1));
        add("clear", |analyzer| analyzer.document.change(chips::clear));
        add("search", |analyzer| analyzer.pager.search());
        add("timeline", |analyzer| analyzer.timeline.grab_focus());
        add("save", |analyzer| analyzer.save(|_| {}));
        self.actions.add_action(&gio::PropertyAction::new(
            "sidebar",
            &self.pager.sidebar,
            "visible",
        ));

        let page = gio::SimpleAction::new("page", Some(glib::VariantTy::INT32));
        let pager = self.pager.clone();
        page.connect_activate(move |_, index| {
            pager.choose(index.and_then(|index| usize::try_from(index.get::<i32>()?).ok()));
        });
        self.actions.add_action(&page);
        self.actions.add_action(&self.export_action());
    }

    fn show_history(&self) {
        for (name, steps) in [("back", -1), ("forward", 1)] {
            let action = self.actions.lookup_action(name).and_downcast::<gio::SimpleAction>();
            action.inspect(|action| action.set_enabled(self.document.can_go(steps)));
        }
    }

    fn is_saved(&self) -> bool {
        matches!(*self.origin.borrow(), Origin::File(_))
    }

    fn show_origin(&self) {
        let title = match &*self.origin.borrow() {
            Origin::File(path) => text::printable(&file_name(path)),
            Origin::Changed(path) => format!("• {}", text::printable(&file_name(path))),
            Origin::Memory => gettext("Unsaved Recording"),
            Origin::Snapshot => gettext("Unsaved Snapshot"),
        };

        self.title.set_title(&title);

        self.window.upgrade().inspect(|window| window.widget.set_title(Some(&title)));
        self.save_button.set_visible(!self.is_saved());
    }

    fn replace(&self, profile: Arc<Profile>) {
        let Some(window) = self.window.upgrade() else { return };
        let origin = match self.origin.borrow().clone() {
            Origin::File(path) => Origin::Changed(path),
            unsaved => unsaved,
        };
        let page = self.pager.current_name();
        let done = move |ready| show(&window, ready, origin, Some(page), Start::now());
        jobs::spawn(move || Prepared::new(profile), done);
    }
}

impl Screen for Analyzer {
    fn widget(&self) -> gtk::Widget {
        self.root.clone().upcast()
    }

    fn actions(&self) -> Option<gio::SimpleActionGroup> {
        Some(self.actions.clone())
    }

    fn may_close(self: Rc<Self>) -> bool {
        let is_saved = self.is_saved();
        if !is_saved {
            self.ask_to_save();
        }
        is_saved
    }
}
