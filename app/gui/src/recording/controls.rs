//! What the analyzer gains while its recording runs: buttons in its header, and a status line.

use std::rc::Rc;

use gtk::prelude::*;
use smolder_record::Phase;
use smolder_session::{Event, Session};

use super::follower::RECENT_SECONDS;
use super::wording::Wording;
use crate::i18n::{gettext, ngettext_f};
use crate::widgets::{self, Template};

pub struct Controls {
    pub header: gtk::Box,
    pub status_line: gtk::Box,
    dot: gtk::Image,
    spinner: gtk::Spinner,
    clock: gtk::Label,
    pause: gtk::Button,
    state: gtk::Label,
    totals: gtk::Label,
    follow: gtk::ToggleButton,
}

impl Controls {
    pub fn new(session: &Rc<Session>) -> Rc<Self> {
        let ui = Template::new(include_str!("controls.ui"));
        let controls = Rc::new(Self {
            header: ui.get("header"),
            status_line: ui.get("status-line"),
            dot: ui.get("dot"),
            spinner: ui.get("spinner"),
            clock: ui.get("clock"),
            pause: ui.get("pause"),
            state: ui.get("state"),
            totals: ui.get("totals"),
            follow: ui.get("follow"),
        });
        widgets::set_name(&ui.get::<gtk::Button>("stop"), &gettext("Stop Recording"));
        let seconds = RECENT_SECONDS.into();
        let label =
            ngettext_f("_Follow the Last Second", "_Follow the Last {count} Seconds", seconds, &[]);
        controls.follow.set_label(&label);
        widgets::name_buttons(&controls.follow);

        let followed = session.clone();
        controls.follow.connect_toggled(move |button| {
            if button.is_active() != followed.is_following() {
                followed.set_following(button.is_active());
            }
        });
        let followed = Rc::downgrade(session);
        session.listen(&controls, move |controls, event| {
            if let (Event::Asked | Event::Answered, Some(session)) = (event, followed.upgrade()) {
                controls.follow.set_active(session.is_following());
            }
        });
        controls
    }

    pub fn show(&self, wording: &Wording) {
        self.clock.set_label(&wording.clock);
        self.totals.set_label(&wording.totals);
        if self.state.label() == wording.state {
            return;
        }
        self.state.set_label(&wording.state);
        let is_recording = wording.phase == Phase::Recording;
        let is_over = wording.phase == Phase::Over;
        self.dot.set_visible(!is_over);
        self.dot.set_css_classes(&[if is_recording { "accent" } else { "dim-label" }]);
        self.spinner.set_visible(is_over);
        self.spinner.set_spinning(is_over);
        self.header.set_sensitive(!is_over);
        self.pause.set_icon_name(if is_recording {
            "media-playback-pause-symbolic"
        } else {
            "media-playback-start-symbolic"
        });
        widgets::named(self.pause.clone(), &wording.pause.replace('_', ""));
    }
}
