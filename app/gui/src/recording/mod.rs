//! A recording from its start to its result.

mod command_bar;
mod controls;
mod finish;
mod follower;
mod handover;
mod live;
mod pad;
mod wording;

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use smolder_model::Builder;
use smolder_record::{Recording, Settings};
use smolder_session::{Prepared, jobs};

use crate::dialogs;
use crate::i18n::gettext;
use crate::wait::Wait;
use crate::window::Window;

/// Waits for authorization in `window`, and then shows the recording there as it grows.
pub fn start(window: &Rc<Window>, settings: Settings) {
    let cancel = Arc::new(AtomicBool::new(false));
    let cancelling = cancel.clone();
    let cancelled = cancel.clone();
    let note =
        gettext("If you are asked for a password, the recording starts once you have given it.");
    let stop = move || cancelling.store(true, Ordering::Relaxed);
    let wait = Wait::new(window, &gettext("Starting to Record"), &note, stop);
    wait.watch(|| None);
    window.show(Rc::new(wait));

    let window = window.clone();
    let settings = Settings { live: true, ..settings };
    let order = finish::Order { settings: settings.clone(), start };
    let work = move || {
        let empty = Prepared::new(Builder::new().finish());
        Recording::start(settings, &cancel).map(|recording| (recording, empty))
    };
    jobs::spawn(work, move |started| match started {
        Ok((recording, _)) if cancelled.load(Ordering::Relaxed) => {
            jobs::spawn(move || recording.stop().command.map(|it| it.terminate()), drop);
        }
        Ok((recording, empty)) => live::show(&window, recording, empty, order),
        Err(_) if cancelled.load(Ordering::Relaxed) => {}
        Err(error) => {
            window.show_greeter();
            dialogs::error(&window.widget, &gettext("Could Not Record"), &error.to_string());
        }
    });
}
