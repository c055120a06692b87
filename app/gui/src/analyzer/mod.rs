//! The screen that shows a recording: the timeline, the filters and the pages.

mod chips;

mod export;
mod filter_bar;
mod notices;
mod origin;
mod pager;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::io::Write;
use std::rc::{Rc, Weak};

use adw::prelude::*;
use filter_bar::FilterBar;
use gtk::{gio, glib};
use notices::Notices;
pub use origin::Origin;
use pager::Pager;
use smolder_session::{Event, Prepared, Session};

use smolder_analysis::View;

use crate::dialogs::{self, Choose};
use crate::i18n::gettext;
use crate::timeline::Timeline;
use crate::timings::Start;
use crate::window::{Screen, Window};
use crate::{files, main_menu, pages, preferences, text, widgets};

struct Analyzer {
    window: Weak<Window>,
    root: gtk::Box,
    title: adw::WindowTitle,
    save_button: gtk::Button,
    actions: gio::SimpleActionGroup,
    origin: RefCell<Origin>,
    session: Rc<Session>,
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
    let session = Session::new(ready.view, asked.0);
    let pager = Pager::new(&session, page.unwrap_or(pages::FIRST));
    let timeline = Timeline::new(&session);
    let filter_bar = FilterBar::new(&session);
    let notices = Notices::new(&session, ready.warning);
    let analyzer = Rc::new(Analyzer {
        window: Rc::downgrade(window),
        root: widgets::column(0, &[]),
        title: adw::WindowTitle::new("", &subtitle(&session.view())),
        save_button: widgets::button(&gettext("_Save…"), &["suggested-action"]),
        actions: gio::SimpleActionGroup::new(),
        origin: RefCell::new(origin),
        session,
        timeline,
        pager,
        filter_bar,
        notices,
    });
    analyzer.assemble();
    analyzer.add_actions();
    analyzer.session.listen(&analyzer, |analyzer, event| match event {
        Event::Asked => analyzer.show_history(),
        Event::Answered => analyzer.title.set_subtitle(&subtitle(&analyzer.session.view())),
        Event::Replaced => {
            analyzer.origin.borrow_mut().note_change();
            analyzer.show_origin();
        }
        _ => {}
    });
    analyzer.show_history();
    analyzer.show_origin();
    window.show(analyzer.clone());
    analyzer.pager.grab_focus();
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
        header.pack_end(&main_menu::button(&[saving]));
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
                if let Some(analyzer) = analyzer.upgrade() {
                    run(analyzer);
                }
            });
        };
        add("back", |analyzer| analyzer.session.go(-1));
        add("forward", |analyzer| analyzer.session.go(1));
        add("clear", |analyzer| analyzer.session.change(chips::clear));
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

    fn show_history(&self) {
        for (name, steps) in [("back", -1), ("forward", 1)] {
            let action = self.actions.lookup_action(name).and_downcast::<gio::SimpleAction>();
            if let Some(action) = action {
                action.set_enabled(self.session.can_go(steps));
            }
        }
    }

    fn is_saved(&self) -> bool {
        self.origin.borrow().is_saved()
    }

    fn show_origin(&self) {
        let title = self.origin.borrow().title();
        self.title.set_title(&title);
        if let Some(window) = self.window.upgrade() {
            window.widget.set_title(Some(&title));
        }
        self.save_button.set_visible(!self.is_saved());
    }

    fn export(&self, format: &export::Format) {
        let on_screen = export::OnScreen {
            view: self.session.view(),
            direction: self.session.direction(),
            zoom: self.pager.current_page().map(|page| page.zoom()).unwrap_or_default(),
            title: self.title.title().into(),
        };
        let origin = self.origin.borrow().clone();
        format.export(&self.root, on_screen, origin);
    }

    fn save(self: Rc<Self>, then: impl FnOnce(&Self) + 'static) {
        let parent = self.root.clone();
        let name = self.origin.borrow().file_stem() + ".smolder";
        let title = gettext("Save Recording");
        dialogs::choose(&parent, &title, Choose::Destination(&name), move |path| {
            let profile = self.session.profile();
            let revision = self.session.revision();
            let content = move |out: &mut dyn Write| smolder_store::write(&profile, out);
            files::write(&self.root.clone(), path, content, move |path| {
                preferences::add_recent_file(&path);
                let is_whole = self.session.revision() == revision;
                self.origin.replace(if is_whole {
                    Origin::File(path)
                } else {
                    Origin::Changed(path)
                });
                self.show_origin();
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
        let parent = self.root.clone();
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
