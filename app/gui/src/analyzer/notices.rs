//! What to keep in mind about the view: a quiet list of it all, and a banner for the gravest.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use gtk::glib::{self, clone};
use gtk::prelude::*;
use smolder_analysis::{Finding, FindingKind, Topic, View, Weight};
use smolder_model::{Warning, WarningKind};
use smolder_session::jobs::Latest;
use smolder_session::{Event, Session};

use crate::i18n::gettext;
use crate::pages::{PageKind, finding};
use crate::text;
use crate::widgets::{self, Template};

/// An update waits this long, so that it does not compete with the page itself.
const UPDATE_DELAY: Duration = Duration::from_millis(150);
const NAMES_PAGE: &str = "binaries";

#[derive(Clone, PartialEq)]
struct Notice {
    statement: String,
    detail: String,
    spoils: Spoils,
    /// Getting names would mend it.
    lacks_names: bool,
}

/// The figures that cannot be trusted, gravest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Spoils {
    Everything,
    Costs,
    Nothing,
}

pub struct Notices {
    /// For the header. It lists all the notices.
    pub button: gtk::MenuButton,
    pub banner: gtk::Box,
    session: Rc<Session>,
    template: Template,
    /// About something other than the recording.
    warning: Option<String>,
    listed: RefCell<Vec<Notice>>,
    collecting: Latest,
    will_update: Cell<bool>,
    shown_weight: Cell<Option<Weight>>,
    page_shows_costs: Cell<bool>,
    may_show_banner: Cell<bool>,
    is_dismissed: Cell<bool>,
}

impl Notices {
    pub fn new(session: &Rc<Session>, warning: Option<String>) -> Rc<Self> {
        let template = Template::new(include_str!("notices.ui"));
        let notices = Rc::new(Self {
            button: template.get("button"),
            banner: template.get("banner"),
            session: session.clone(),
            template,
            warning,
            listed: RefCell::default(),
            collecting: Latest::default(),
            will_update: Cell::new(false),
            shown_weight: Cell::new(None),
            page_shows_costs: Cell::new(true),
            may_show_banner: Cell::new(false),
            is_dismissed: Cell::new(false),
        });
        notices.template.get::<gtk::Button>("banner_button").connect_clicked(clone!(
            #[weak]
            notices,
            move |_| notices.follow_banner()
        ));
        notices.template.get::<gtk::Button>("dismiss").connect_clicked(clone!(
            #[weak]
            notices,
            move |_| {
                notices.is_dismissed.set(true);
                notices.show_banner();
            }
        ));
        session.listen(&notices, |notices, event| {
            if matches!(event, Event::Answered) {
                notices.update_soon();
            }
        });
        notices.update();
        notices
    }

    pub fn show_page(&self, page: &PageKind) {
        let has_costs = matches!(page.topic, Topic::Tree | Topic::Costs);
        self.page_shows_costs.set(has_costs && page.name != NAMES_PAGE);
        self.show_banner();
    }

    fn update_soon(self: &Rc<Self>) {
        if self.will_update.replace(true) {
            return;
        }
        let notices = Rc::downgrade(self);
        glib::timeout_add_local_once(UPDATE_DELAY, move || {
            if let Some(notices) = notices.upgrade() {
                notices.will_update.set(false);
                notices.update();
            }
        });
    }

    fn update(self: &Rc<Self>) {
        let view = self.session.view();
        let weight = view.query().weight;
        let warning = self.warning.clone();
        let notices = Rc::downgrade(self);
        self.collecting.run(
            move || collect(&view, warning),
            move |collected| {
                if let Some(notices) = notices.upgrade() {
                    notices.show(collected, weight);
                }
            },
        );
    }

    fn show(&self, notices: Vec<Notice>, weight: Weight) {
        // A banner that appeared during a drag would push the timeline away from the pointer.
        let is_new_weight = self.shown_weight.replace(Some(weight)) != Some(weight);
        let is_whole = self.session.query().selection.time.is_none();
        let is_grave = notices.first().is_some_and(|first| first.spoils != Spoils::Nothing);
        let may_show = is_new_weight || is_whole || self.may_show_banner.get();
        self.may_show_banner.set(is_grave && may_show);

        if self.listed.replace(notices.clone()) != notices {
            let list: gtk::Box = self.template.get("list");
            while let Some(child) = list.first_child() {
                list.remove(&child);
            }
            notices.iter().for_each(|notice| list.append(&self.row(notice)));
            self.template.get::<gtk::Label>("count").set_text(&text::count(notices.len() as f64));
            self.button.set_visible(!notices.is_empty());
        }
        self.show_banner();
    }

    fn row(&self, notice: &Notice) -> gtk::Box {
        let sentences = format!("{} {}", notice.statement, notice.detail);
        // With a fixed width, the popover knows how high its text will be.
        let width = if notice.lacks_names { 32 } else { 46 };
        let label = gtk::Label::builder()
            .label(text::printable(sentences.trim_end()))
            .xalign(0.0)
            .hexpand(true)
            .wrap(true)
            .wrap_mode(gtk::pango::WrapMode::WordChar)
            .width_chars(width)
            .max_width_chars(width)
            .build();
        let row = widgets::row(12, &[&label]);
        if notice.lacks_names {
            let button = widgets::button(&gettext("Get Names"), &[]);
            button.set_valign(gtk::Align::Center);
            let session = self.session.clone();
            let menu = self.button.downgrade();
            button.connect_clicked(move |_| {
                if let Some(menu) = menu.upgrade() {
                    menu.popdown();
                }
                session.show_page(NAMES_PAGE);
            });
            row.append(&button);
        }
        row
    }

    fn show_banner(&self) {
        let spoils = if self.page_shows_costs.get() { Spoils::Costs } else { Spoils::Everything };
        let listed = self.listed.borrow();
        let may_show = self.may_show_banner.get() && !self.is_dismissed.get();
        let gravest = listed.first().filter(|first| may_show && first.spoils <= spoils);
        self.banner.set_visible(gravest.is_some());
        let Some(gravest) = gravest else { return };
        let label: gtk::Label = self.template.get("banner_text");
        label.set_text(&text::printable(&gravest.statement));
        let button: gtk::Button = self.template.get("banner_button");
        let title = if gravest.lacks_names { gettext("Get Names") } else { gettext("Learn More") };
        button.set_label(&title);
        widgets::name_buttons(&button);
    }

    fn follow_banner(&self) {
        let lacks_names = self.listed.borrow().first().is_some_and(|first| first.lacks_names);
        if lacks_names {
            self.session.show_page(NAMES_PAGE);
        } else {
            self.button.popup();
        }
    }
}

/// Reads every sample, so it belongs on another thread.
fn collect(view: &View, warning: Option<String>) -> Vec<Notice> {
    let own = warning.map(|text| Warning::verbatim(WarningKind::Other, text));
    let mut notices: Vec<_> = own.iter().map(Notice::of_warning).collect();
    notices.extend(view.caveats().iter().map(Notice::of_caveat));
    notices.extend(view.profile().warnings.iter().map(Notice::of_warning));
    notices.sort_by_key(|notice| notice.spoils);
    notices
}

impl Notice {
    fn of_warning(warning: &Warning) -> Self {
        let is_grave = matches!(warning.kind, WarningKind::Damaged | WarningKind::Failed);
        Self {
            statement: text::warning(warning),
            detail: String::new(),
            spoils: if is_grave { Spoils::Everything } else { Spoils::Nothing },
            lacks_names: matches!(warning.kind, WarningKind::NoNames | WarningKind::DamagedBinary),
        }
    }

    fn of_caveat(caveat: &Finding) -> Self {
        let lacks_names = caveat.kind == FindingKind::MissingNames && caveat.link.is_some();
        Self {
            statement: finding::plain(&caveat.sentences[..1]),
            // The button leads to the advice, which is often a shell command.
            detail: if lacks_names {
                String::new()
            } else {
                finding::plain(&caveat.sentences[1..])
            },
            spoils: if caveat.is_grave { Spoils::Costs } else { Spoils::Nothing },
            lacks_names,
        }
    }
}
