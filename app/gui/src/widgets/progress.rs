//! Signs of long work, and the buttons that cancel it.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use adw::prelude::*;
use gtk::glib::{self, ControlFlow};

use super::name_buttons;
use crate::i18n::gettext;

const UPDATE_INTERVAL: Duration = Duration::from_millis(100);
/// Work that ends sooner shows nothing, so that the window does not flicker.
const LONG_WORK: Duration = Duration::from_millis(300);

/// Makes `bar` follow `fraction` for as long as it exists, or pulse while that gives `None`.
pub fn follow(bar: &gtk::ProgressBar, fraction: impl Fn() -> Option<f64> + 'static) {
    let bar = bar.downgrade();
    glib::timeout_add_local(UPDATE_INTERVAL, move || {
        let Some(bar) = bar.upgrade() else { return ControlFlow::Break };
        match fraction() {
            Some(fraction) => bar.set_fraction(fraction),
            None => bar.pulse(),
        }
        ControlFlow::Continue
    });
}

/// A spinner and a Cancel button for a toolbar, for work whose length is unknown.
pub struct BusyIndicator {
    pub root: gtk::Box,
    pub cancel: gtk::Button,
    /// Lives as long as the work, so that a timer can tell whether that is still going on.
    work: Cell<Option<Rc<()>>>,
}

impl BusyIndicator {
    pub fn new() -> Self {
        let spinner = gtk::Spinner::builder().spinning(true).build();
        let cancel = super::button(&gettext("_Cancel"), &["flat"]);
        cancel.set_valign(gtk::Align::Center);
        let root = super::row(6, &[&spinner, &cancel]);
        root.set_visible(false);
        Self { root, cancel, work: Cell::default() }
    }

    pub fn set_busy(&self, is_busy: bool) {
        let earlier = self.work.take();
        if !is_busy {
            return self.root.set_visible(false);
        }
        let work = earlier.unwrap_or_default();
        let ongoing = Rc::downgrade(&work);
        self.work.set(Some(work));
        let root = self.root.clone();
        glib::timeout_add_local_once(LONG_WORK, move || {
            if ongoing.upgrade().is_some() {
                root.set_visible(true);
            }
        });
    }
}

/// A message with a Cancel button, which is kept up to date until this is dropped.
pub struct ProgressToast {
    toast: Rc<adw::Toast>,
    is_shown: Rc<Cell<bool>>,
}

impl ProgressToast {
    /// `describe` gives plain text.
    pub fn new(
        parent: &impl IsA<gtk::Widget>,
        describe: impl Fn() -> String + 'static,
        cancel: impl Fn() + 'static,
    ) -> Self {
        let toast = Rc::new(adw::Toast::new(""));
        toast.set_timeout(0);
        toast.set_priority(adw::ToastPriority::High);
        toast.set_button_label(Some(&gettext("_Cancel")));
        toast.connect_button_clicked(move |_| cancel());
        let is_shown = Rc::new(Cell::new(false));
        let shown = is_shown.clone();
        toast.connect_dismissed(move |_| shown.set(false));

        let overlay = parent.ancestor(adw::ToastOverlay::static_type());
        let mut overlay = overlay.and_downcast::<adw::ToastOverlay>();
        let ongoing = Rc::downgrade(&toast);
        let shown = is_shown.clone();
        glib::timeout_add_local(LONG_WORK, move || {
            let Some(toast) = ongoing.upgrade() else { return ControlFlow::Break };
            toast.set_title(&glib::markup_escape_text(&describe()));
            if let Some(overlay) = overlay.take() {
                shown.set(true);
                overlay.add_toast(adw::Toast::clone(&toast));
                name_buttons(&overlay);
            }
            ControlFlow::Continue
        });
        Self { toast, is_shown }
    }
}

impl Drop for ProgressToast {
    fn drop(&mut self) {
        if self.is_shown.get() {
            self.toast.dismiss();
        }
    }
}
