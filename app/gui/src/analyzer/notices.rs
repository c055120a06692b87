//! What is wrong with the current view: warnings, losses, cut stacks and missing names.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use gtk::glib::{self, clone};
use gtk::prelude::*;
use smolder_analysis::{Finding, FindingKind, View, Weight};
use smolder_session::jobs::Latest;
use smolder_session::{Event, Session};

use crate::i18n::{gettext, ngettext_f};
use crate::{text, widgets};

/// Cut stacks and missing names below this share are listed, but put no bar across the window.
const NOTABLE_SHARE: f64 = 0.2;
/// An update waits this long, so that it does not compete with the page itself.
const UPDATE_DELAY: Duration = Duration::from_millis(150);

pub struct Notices {
    /// For the header. It lists all the notices.
    pub button: gtk::MenuButton,
    /// Shows the first notice, if that is serious, until it is dismissed.
    pub bar: gtk::Box,
    session: Rc<Session>,
    /// About something other than the recording.
    warning: Option<String>,
    list: gtk::Box,
    first: gtk::Label,
    more: gtk::Button,
    collecting: Latest,
    will_update: Cell<bool>,
    shown_weight: Cell<Option<Weight>>,
    is_dismissed: Cell<bool>,
}

struct Collected {
    weight: Weight,
    sentences: Vec<String>,
    is_notable: bool,
}

impl Notices {
    pub fn new(session: &Rc<Session>, warning: Option<String>) -> Rc<Self> {
        let list = widgets::column(12, &[]);
        list.add_css_class("notice-list");
        let scroller = gtk::ScrolledWindow::builder()
            .child(&list)
            .max_content_height(400)
            .hscrollbar_policy(gtk::PolicyType::Never)
            .propagate_natural_height(true)
            .propagate_natural_width(true)
            .build();
        let button = gtk::MenuButton::builder()
            .icon_name("dialog-warning-symbolic")
            .popover(&gtk::Popover::builder().child(&scroller).build())
            .visible(false)
            .build();

        let notices = Rc::new(Self {
            button: widgets::named(button, &gettext("Warnings")),
            bar: gtk::Box::builder().css_classes(["notice-bar"]).visible(false).build(),
            session: session.clone(),
            warning,
            list,
            first: widgets::label("", &[]),
            more: widgets::button("", &["flat"]),
            collecting: Latest::default(),
            will_update: Cell::new(false),
            shown_weight: Cell::new(None),
            is_dismissed: Cell::new(false),
        });
        notices.fill_bar();
        session.listen(&notices, |notices, event| {
            if matches!(event, Event::Answered) {
                notices.update_soon();
            }
        });
        notices.update();
        notices
    }

    fn fill_bar(self: &Rc<Self>) {
        self.first.set_hexpand(true);
        let button = self.button.clone();
        self.more.connect_clicked(move |_| button.popup());
        let close =
            gtk::Button::builder().icon_name("window-close-symbolic").has_frame(false).build();
        close.connect_clicked(clone!(
            #[weak(rename_to = notices)]
            self,
            move |_| {
                notices.is_dismissed.set(true);
                notices.bar.set_visible(false);
            }
        ));
        self.bar.append(&self.first);
        self.bar.append(&self.more);
        self.bar.append(&widgets::named(close, &gettext("Dismiss")));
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
        let warning = self.warning.clone();
        let notices = Rc::downgrade(self);
        self.collecting.run(
            move || collect(&view, warning),
            move |collected| {
                if let Some(notices) = notices.upgrade() {
                    notices.show(&collected);
                }
            },
        );
    }

    fn show(&self, collected: &Collected) {
        while let Some(child) = self.list.first_child() {
            self.list.remove(&child);
        }
        for sentence in &collected.sentences {
            let label = gtk::Label::builder()
                .label(text::printable(sentence))
                .xalign(0.0)
                .wrap(true)
                .wrap_mode(gtk::pango::WrapMode::WordChar)
                .width_chars(40)
                .max_width_chars(56)
                .build();
            self.list.append(&label);
        }
        let count = collected.sentences.len() as u64;
        self.button.set_visible(count > 0);
        self.first.set_text(&text::printable(collected.sentences.first().map_or("", |it| it)));
        self.more.set_label(&ngettext_f("Show Warning", "Show {count} Warnings", count, &[]));

        // A bar that appeared during a drag would push the timeline away from the pointer.
        let is_new_weight =
            self.shown_weight.replace(Some(collected.weight)) != Some(collected.weight);
        let may_show = (is_new_weight || self.bar.get_visible()) && !self.is_dismissed.get();
        self.bar.set_visible(collected.is_notable && may_show);
    }
}

/// Reads every sample, so it belongs on another thread.
fn collect(view: &View, warning: Option<String>) -> Collected {
    let mut sentences = Vec::from_iter(warning);
    sentences.extend(view.profile().warnings.iter().map(ToString::to_string));
    let mut caveats = view.caveats();
    caveats.sort_by_key(|caveat| !is_notable(caveat));
    let is_notable = !sentences.is_empty() || caveats.iter().any(is_notable);
    for caveat in &caveats {
        let translated: Vec<_> = caveat.sentences.iter().map(text::translate).collect();
        sentences.push(translated.join(" "));
    }
    Collected { weight: view.query().weight, sentences, is_notable }
}

fn is_notable(caveat: &Finding) -> bool {
    match caveat.kind {
        FindingKind::Lost | FindingKind::WallClock => true,
        FindingKind::Overhead => false,
        _ => caveat.share.is_some_and(|share| share.value >= NOTABLE_SHARE),
    }
}
