//! Ending a recording and showing its result.

use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::rc::Rc;
use std::time::Duration;

use smolder_import::{OpenOptions, Progress};
use smolder_record::{Ending, Launched, Recording, Settings};
use smolder_session::{Prepared, jobs};

use crate::analyzer::{self, Origin};
use crate::i18n::{gettext, gettext_f};
use crate::timings::Start;
use crate::window::Window;
use crate::{dialogs, preferences, text};

/// Runs on another thread.
pub fn read(file: File) -> Result<Prepared, String> {
    let profile = smolder_import::open_file(file, &OpenOptions::default(), &Progress::new());
    profile.map(Prepared::new).map_err(|error| error.to_string())
}

/// Ends the recording, and puts its result in the place of `pad`.
pub fn stop(pad: Rc<Window>, recording: Recording, origin: Origin) {
    let asked = Start::now();
    let work = move || {
        let finished = recording.stop();
        (read(finished.file), finished.ending, finished.command)
    };
    jobs::spawn(work, move |(result, ending, command)| {
        let window = Window::new();
        match result {
            Ok(prepared) => {
                if let Origin::File(path) = &origin {
                    preferences::add_recent_file(path);
                }
                analyzer::show(&window, prepared, origin, None, asked);
                explain_ending(&window, ending);
                if let Some(command) = command {
                    report_on(&window, command);
                }
            }
            Err(cause) => {
                window.show_greeter();
                dialogs::error(&window.widget, &gettext("Could Not Read the Recording"), &cause);
            }
        }
        pad.close();
    });
}

fn explain_ending(window: &Window, ending: Ending) {
    let reason = match ending {
        Ending::Failed(reason) => reason,
        Ending::MemoryLimit => gettext_f(
            "It reached the limit of {limit} in memory. For longer ones, record to a file or keep only the last seconds.",
            &[("limit", &text::bytes(Settings::default().memory_limit as f64))],
        ),
        Ending::Stopped | Ending::Duration | Ending::TargetExited => return,
    };
    let body = format!("{reason}\n\n{}", gettext("Everything recorded until then has been kept."));
    dialogs::error(&window.widget, &gettext("The Recording Ended Early"), &body);
}

/// A command may hold unsaved work, so only the user ends it.
fn report_on(window: &Window, command: Launched) {
    let message = match command.wait(Duration::ZERO).map(|it| (it.code(), it.signal())) {
        Some((Some(0), _)) => return,
        Some((Some(code), _)) => {
            gettext_f("The command failed with status {code}", &[("code", &code)])
        }
        Some((None, signal)) => gettext_f(
            "The command was ended by signal {signal}",
            &[("signal", &signal.unwrap_or(0))],
        ),
        None => {
            let toast = adw::Toast::new(&gettext("The command is still running"));
            toast.set_button_label(Some(&gettext("_End It")));
            toast.set_timeout(10);
            toast.connect_button_clicked(move |_| command.terminate());
            window.toasts.add_toast(toast);
            return crate::widgets::name_buttons(&window.toasts);
        }
    };
    window.toasts.add_toast(adw::Toast::new(&message));
}
