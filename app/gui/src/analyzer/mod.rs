//! The screen that shows a recording: the timeline, the filters and the pages.

mod chip_bar;
mod chips;
mod export;
mod frame;
mod header;
mod notices;
mod options;
mod origin;
mod pager;
mod sidebar;
#[cfg(test)]
mod tests;
mod timing;

use std::cell::RefCell;
use std::io::Write;
use std::rc::{Rc, Weak};

use adw::prelude::*;
use chip_bar::ChipBar;
use frame::Frame;
use gtk::{gio, glib};
use header::Header;
use notices::Notices;
pub use origin::Origin;
use pager::{Pager, Shown};
use smolder_record::Settings;
use smolder_session::{Event, Prepared, Session};

use crate::dialogs::{self, Choose};
use crate::i18n::gettext;
use crate::timeline::Timeline;
use crate::timings::Start;
use crate::window::{Screen, Window};
use crate::{files, pages, preferences, text, widgets};

pub struct Analyzer {
    window: Weak<Window>,
    frame: Frame,
    header: Rc<Header>,
    actions: gio::SimpleActionGroup,
    origin: RefCell<Origin>,
    /// Those of a recording that this app made.
    settings: RefCell<Option<Settings>>,
    session: Rc<Session>,
    timeline: Rc<Timeline>,
    pager: Rc<Pager>,
    chip_bar: Rc<ChipBar>,
    notices: Rc<Notices>,
}

/// `asked` is when the user asked for the recording, for benchmarks.
pub fn show(
    window: &Rc<Window>,
    ready: Prepared,
    origin: Origin,
    page: Option<&str>,
    asked: Start,
) -> Rc<Analyzer> {
    let session = Session::new(ready.view, asked.0);
    let header = Header::new(&session);
    let analyzer = Rc::new(Analyzer {
        window: Rc::downgrade(window),
        frame: Frame::new(&header, file_menu()),
        header,
        actions: gio::SimpleActionGroup::new(),
        origin: RefCell::new(origin),
        settings: RefCell::default(),
        pager: Pager::new(&session, page.unwrap_or(pages::FIRST)),
        timeline: Timeline::new(&session),
        chip_bar: ChipBar::new(&session),
        notices: Notices::new(&session, ready.warning.as_ref().map(crate::text::translate)),
        session,
    });
    analyzer.assemble();
    analyzer.add_actions();
    analyzer.session.listen(&analyzer, |analyzer, event| match event {
        Event::Asked => analyzer.show_history(),
        Event::TimeFunction(function) => {
            let settings = analyzer.settings.borrow().clone();
            timing::time(analyzer.widget(), &analyzer.session, settings, *function);
        }
        Event::Replaced => {
            analyzer.origin.borrow_mut().note_change();
            analyzer.show_origin();
        }
        _ => {}
    });
    let weak = Rc::downgrade(&analyzer);
    analyzer.pager.connect_shown(move |shown| {
        if let Some(analyzer) = weak.upgrade() {
            analyzer.show_page(shown);
        }
    });
    analyzer.show_history();
    analyzer.show_origin();
    window.show(analyzer.clone());
    analyzer.pager.grab_focus();
    analyzer
}

fn file_menu() -> gio::Menu {
    let menu = gio::Menu::new();
    menu.append(Some(&gettext("_Save As…")), Some("screen.save"));
    menu.append_submenu(Some(&gettext("_Export")), &export::menu());
    menu
}

impl Analyzer {
    pub fn session(&self) -> &Rc<Session> {
        &self.session
    }

    pub fn page_name(&self) -> &'static str {
        self.pager.current_kind().name
    }

    pub fn set_origin(&self, origin: Origin) {
        self.origin.replace(origin);
        self.show_origin();
    }

    pub fn set_settings(&self, settings: &Settings) {
        self.settings.replace(Some(settings.clone()));
    }

    /// Takes the place of the page's name in the header.
    pub fn set_title_widget(&self, widget: Option<&gtk::Widget>) {
        self.header.set_title_widget(widget);
    }

    /// Adds a bar at the bottom of the window.
    pub fn add_bar(&self, bar: &gtk::Widget) {
        self.frame.bottom.append(bar);
    }

    fn assemble(&self) {
        self.header.bar.pack_end(&self.notices.button);
        self.frame.sidebar.set_child(Some(&self.pager.sidebar.list));
        self.frame.top.append(&self.notices.banner);
        self.frame.timeline.set_child(Some(self.timeline.widget()));
        self.frame.page.set_child(Some(&self.pager.content));
        self.frame.bottom.prepend(&self.chip_bar.root);
    }

    fn show_page(&self, shown: &Shown) {
        self.header.show_page(shown.kind, &shown.tabs);
        self.notices.show_page(shown.kind);
        self.chip_bar.set_page(shown.kind);
        let has_time = self.session.profile().duration() > 0;
        self.frame.timeline.set_visible(shown.kind.uses_timeline && has_time);
        if shown.is_entered {
            self.frame.uncover_page();
        }
    }

    fn add_actions(self: &Rc<Self>) {
        let add = |name, run: fn(Rc<Self>)| {
            let analyzer = Rc::downgrade(self);
            widgets::add_action(&self.actions, name, move || {
                if let Some(analyzer) = analyzer.upgrade() {
                    run(analyzer);
                }
            });
        };
        add("back", |analyzer| analyzer.session.go(-1));
        add("forward", |analyzer| analyzer.session.go(1));
        add("clear", |analyzer| analyzer.session.change(chips::clear));
        add("search", |analyzer| analyzer.pager.search());
        add("fold-timeline", |analyzer| analyzer.timeline.toggle_folded());
        add("timeline", |analyzer| analyzer.timeline.grab_focus());
        add("save", |analyzer| analyzer.save(|_| {}));
        self.actions.add_action(&self.frame.sidebar_action());
        self.actions.add_action(&self.pager.tab_action);

        let page = gio::SimpleAction::new("page", Some(glib::VariantTy::INT32));
        let pager = self.pager.clone();
        page.connect_activate(move |_, index| {
            if let Some(index) = index.and_then(|index| index.get::<i32>()) {
                pager.choose_nth(index as usize);
            }
        });
        self.actions.add_action(&page);
        let analyzer = Rc::downgrade(self);
        self.actions.add_action(&export::action(move |format| {
            if let Some(analyzer) = analyzer.upgrade() {
                analyzer.export(format);
            }
        }));
    }

    fn enable(&self, action: &str, is_enabled: bool) {
        let action = self.actions.lookup_action(action).and_downcast::<gio::SimpleAction>();
        if let Some(action) = action {
            action.set_enabled(is_enabled);
        }
    }

    fn show_history(&self) {
        self.enable("back", self.session.can_go(-1));
        self.enable("forward", self.session.can_go(1));
    }

    fn show_origin(&self) {
        let origin = self.origin.borrow();
        let title = origin.title();
        self.frame.title.set_title(title.strip_suffix(".smolder").unwrap_or(&title));
        self.frame.title.set_tooltip_text(Some(&title));
        let duration = Some(self.session.profile().duration()).filter(|&it| it > 0);
        self.frame.title.set_subtitle(&duration.map(text::duration).unwrap_or_default());
        if let Some(window) = self.window.upgrade() {
            window.widget.set_title(Some(&title));
        }
        self.header.offer_saving(origin.needs_saving());
        self.enable("save", !matches!(*origin, Origin::Live));
    }

    fn export(&self, format: &export::Format) {
        let on_screen = export::OnScreen {
            view: self.session.view(),
            direction: self.session.direction(),
            zoom: self.pager.current_page().map(|page| page.zoom()).unwrap_or_default(),
            title: self.origin.borrow().title(),
        };
        let origin = self.origin.borrow().clone();
        format.export(&self.widget(), on_screen, origin);
    }

    fn save(self: Rc<Self>, then: impl FnOnce(&Self) + 'static) {
        let parent = self.widget();
        let name = self.origin.borrow().file_stem() + ".smolder";
        let title = gettext("Save Recording");
        dialogs::choose(&parent, &title, Choose::Destination(&name), move |path| {
            let profile = self.session.profile();
            let revision = self.session.revision();
            let content = move |out: &mut dyn Write| smolder_store::write(&profile, out);
            files::write(&self.widget(), path, content, move |path| {
                preferences::add_recent_file(&path);
                let is_whole = self.session.revision() == revision;
                self.set_origin(if is_whole { Origin::File(path) } else { Origin::Changed(path) });
                if is_whole {
                    then(&self);
                }
            });
        });
    }

    fn ask_to_save(self: Rc<Self>) {
        let heading = gettext("Save This Recording?");
        let body = gettext("It has not been saved, and will be lost if you discard it.");
        let choices = [
            ("discard", gettext("_Discard"), adw::ResponseAppearance::Destructive),
            ("save", gettext("_Save…"), adw::ResponseAppearance::Suggested),
        ];
        let close = |analyzer: &Self| {
            if let Some(window) = analyzer.window.upgrade() {
                window.close();
            }
        };
        let parent = self.widget();
        let analyzer = Rc::downgrade(&self);
        dialogs::ask(&parent, (&heading, &body), &choices, move |answer| {
            match (answer, analyzer.upgrade()) {
                ("discard", Some(analyzer)) => close(&analyzer),
                ("save", Some(analyzer)) => analyzer.save(close),
                _ => {}
            }
        });
    }
}

impl Screen for Analyzer {
    fn widget(&self) -> gtk::Widget {
        self.frame.root.clone().upcast()
    }

    fn actions(&self) -> Option<gio::SimpleActionGroup> {
        Some(self.actions.clone())
    }

    fn may_close(self: Rc<Self>) -> bool {
        let needs_saving = self.origin.borrow().needs_saving();
        if needs_saving {
            self.ask_to_save();
        }
        !needs_saving
    }
}
