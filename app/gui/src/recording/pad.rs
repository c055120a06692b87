//! The small window that keeps a recording out of the way.

use std::rc::{Rc, Weak};

use adw::prelude::*;
use gtk::gio;
use smolder_record::Phase;

use super::wording::Wording;
use crate::widgets::{self, Template};
use crate::window::{Screen, Window};

pub struct Pad {
    window: Weak<Window>,
    actions: gio::SimpleActionGroup,
    root: gtk::Box,
    state: gtk::Label,
    dot: gtk::Image,
    clock: gtk::Label,
    totals: gtk::Label,
    warning: gtk::Label,
    pause: gtk::Button,
    buttons: gtk::Box,
}

impl Pad {
    /// `actions` are those of the recording.
    pub fn open(actions: &gio::SimpleActionGroup, wording: &Wording) -> Rc<Self> {
        let window = Window::compact();
        let ui = Template::new(include_str!("pad.ui"));
        let pad = Rc::new(Self {
            window: Rc::downgrade(&window),
            actions: actions.clone(),
            root: ui.get("root"),
            state: ui.get("state"),
            dot: ui.get("dot"),
            clock: ui.get("clock"),
            totals: ui.get("totals"),
            warning: ui.get("warning"),
            pause: ui.get("pause"),
            buttons: ui.get("buttons"),
        });
        let enlarge: gtk::Button = ui.get("enlarge");
        enlarge.set_visible(actions.is_action_enabled("pad"));
        pad.show(wording);
        window.show(pad.clone());
        ui.get::<gtk::Button>("stop").grab_focus();
        pad
    }

    pub fn show(&self, wording: &Wording) {
        self.clock.set_label(&wording.clock);
        self.totals.set_label(&wording.totals);
        self.warning.set_visible(wording.warning.is_some());
        self.warning.set_label(wording.warning.as_deref().unwrap_or_default());
        if self.state.label() == wording.state {
            return;
        }
        self.state.set_label(&wording.state);
        self.pause.set_label(&wording.pause);
        widgets::name_buttons(&self.buttons);
        self.dot.set_visible(wording.phase == Phase::Recording);
        self.buttons.set_sensitive(wording.phase != Phase::Over);
        if let Some(window) = self.window.upgrade() {
            window.widget.set_title(Some(&wording.state));
        }
    }

    pub fn close(&self) {
        if let Some(window) = self.window.upgrade() {
            window.close();
        }
    }
}

impl Screen for Pad {
    fn widget(&self) -> gtk::Widget {
        self.root.clone().upcast()
    }

    fn actions(&self) -> Option<gio::SimpleActionGroup> {
        Some(self.actions.clone())
    }

    /// Closing stops the recording and shows it, so that nothing is lost.
    fn may_close(self: Rc<Self>) -> bool {
        self.actions.activate_action("record", None);
        false
    }
}
