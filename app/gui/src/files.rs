//! Naming files, and writing them in the background.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gtk::prelude::*;
use gtk::{gio, glib};
use smolder_session::{WriteProgress, jobs};

use crate::i18n::{gettext, gettext_f};
use crate::timings::Start;
use crate::widgets::progress::ProgressToast;
use crate::{dialogs, text, widgets};

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

pub fn new_file_stem() -> String {
    let now = glib::DateTime::now_local().and_then(|now| now.format("%F-%H%M%S"));
    format!("recording-{}", now.unwrap_or_default())
}

/// Writes a file on another thread, lets the user follow and cancel that, and says how it went.
pub fn write(
    parent: &impl IsA<gtk::Widget>,
    path: PathBuf,
    content: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send + 'static,
    written: impl FnOnce(PathBuf) + 'static,
) {
    // Closing the last window must not end the process halfway through.
    let hold = gio::Application::default().map(|app| app.hold());
    let asked = Start::now();
    let name = text::printable(&file_name(&path));
    let progress = Arc::new(WriteProgress::default());
    let toast = show_progress(parent, name.clone(), progress.clone());
    let target = path.clone();
    let reported = progress.clone();
    let work = move || replace_file(&target, |out| content(&mut reported.watch(out)));
    let parent = parent.clone();
    jobs::spawn(work, move |result| {
        drop(toast);
        match result {
            Ok(()) => {
                widgets::toast(&parent, &gettext_f("Saved {file}", &[("file", &name)]));
                asked.note("saved");
                written(path);
            }
            Err(_) if progress.is_cancelled() => {}
            Err(error) => {
                let heading = gettext_f("Could Not Save {file}", &[("file", &name)]);
                let body = gettext_f(
                    "The recording is still open, so you can try another place. The cause: {cause}",
                    &[("cause", &error)],
                );
                dialogs::error(&parent, &heading, &body);
            }
        }
        drop(hold);
    });
}

fn show_progress(
    parent: &impl IsA<gtk::Widget>,
    name: String,
    progress: Arc<WriteProgress>,
) -> ProgressToast {
    let cancelled = progress.clone();
    let describe = move || {
        let size = text::bytes(progress.bytes() as f64);
        gettext_f("Saving {file}… {size}", &[("file", &name), ("size", &size)])
    };
    ProgressToast::new(parent, describe, move || cancelled.cancel())
}

/// Leaves any earlier file untouched unless the new one is complete. Only its owner can read it.
fn replace_file(
    path: &Path,
    content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    // Opening a named pipe could wait for ever, beyond the reach of Cancel.
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return Err(io::Error::other(gettext("It is not a regular file")));
    }
    smolder_store::replace(path, smolder_store::Access::Private, content).map(drop)
}
