//! A recording from its start to its result.

mod finish;
mod pad;

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use smolder_record::{Output, Recording, Settings};
use smolder_session::jobs;

use crate::analyzer::Origin;
use crate::dialogs;
use crate::i18n::gettext;
use crate::wait::Wait;
use crate::window::Window;

/// Waits for authorization in `window`, and then puts the pad in that window's place.
pub fn start(window: &Rc<Window>, settings: Settings) {
    let origin = match &settings.output {
        Output::File { path, .. } => Origin::File(path.clone()),
        Output::Memory | Output::Stdout => Origin::Memory,
    };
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
    jobs::spawn(
        move || Recording::start(settings, &cancel),
        move |started| match started {
            Ok(recording) if cancelled.load(Ordering::Relaxed) => {
                jobs::spawn(move || recording.stop().command.map(|it| it.terminate()), drop);
            }
            Ok(recording) => {
                pad::show(recording, origin);
                window.close();
            }
            Err(_) if cancelled.load(Ordering::Relaxed) => {}
            Err(error) => {
                window.show_greeter();
                dialogs::error(&window.widget, &gettext("Could Not Record"), &error.to_string());
            }
        },
    );
}
