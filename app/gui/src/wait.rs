//! The screen that is shown during any wait.

use std::rc::Rc;

use adw::prelude::*;

use crate::i18n::gettext;
use crate::widgets;
use crate::window::{Screen, Window};

/// A progress bar and a Cancel button, which leads back to the greeter.
pub struct Wait {
    root: gtk::Box,
    bar: gtk::ProgressBar,
    cancel: Rc<dyn Fn()>,
}

impl Wait {
    pub fn new(window: &Rc<Window>, title: &str, note: &str, cancel: impl Fn() + 'static) -> Self {
        let cancel = Rc::new(cancel);
        let bar = gtk::ProgressBar::builder().width_request(320).build();
        widgets::set_name(&bar, title);
        let button = widgets::button(&gettext("_Cancel"), &["pill"]);
        button.set_halign(gtk::Align::Center);
        let weak = Rc::downgrade(window);
        let stop = cancel.clone();
        button.connect_clicked(move |_| {
            stop();
            if let Some(window) = weak.upgrade() {
                window.show_greeter();
            }
        });
        let controls = widgets::column(30, &[&bar, &button]);
        controls.set_halign(gtk::Align::Center);
        let page = widgets::empty_state(crate::identity::ID, title, note);
        page.remove_css_class("compact");
        page.set_child(Some(&controls));
        let header = adw::HeaderBar::builder().css_classes(["flat"]).build();
        Self { root: widgets::column(0, &[&header, &page]), bar, cancel }
    }

    /// Follows `fraction`, or pulses while that gives `None`.
    pub fn watch(&self, fraction: impl Fn() -> Option<f64> + 'static) {
        widgets::progress::follow(&self.bar, fraction);
    }
}

impl Screen for Wait {
    fn widget(&self) -> gtk::Widget {
        self.root.clone().upcast()
    }

    fn may_close(self: Rc<Self>) -> bool {
        (self.cancel)();
        true
    }
}
