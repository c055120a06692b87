//! Opening a file.

use std::rc::Rc;

use smolder_session::Opening;

use smolder_import::{Error, OpenOptions};

use crate::analyzer::{self, Origin};
use crate::dialogs::{self, Choose};
use crate::i18n::{gettext, gettext_f};
use crate::timings::Start;
use crate::wait::Wait;
use crate::window::{Request, Window};
use crate::{files, preferences};

/// A file that is being read.
pub struct Loading {
    request: Request,
    opening: Opening,
}

impl Loading {
    /// Needs no window, nor GTK to have started.
    pub fn start(request: Request) -> Self {
        let options = OpenOptions { binary: request.binary.clone(), ..OpenOptions::default() };
        let opening = Opening::start(request.path.clone(), options);
        Self { request, opening }
    }

    pub fn show_in(self, window: &Rc<Window>) {
        let Self { request, opening } = self;
        let name = crate::text::printable(&files::file_name(&request.path));
        let title = gettext_f("Opening {file}", &[("file", &name)]);
        let watched = opening.progress();
        let cancelled = opening.progress();
        let wait = Wait::new(window, &title, "", move || cancelled.cancel());
        wait.watch(move || Some(watched.fraction()));
        window.show(Rc::new(wait));

        let window = window.clone();
        opening.then(move |result| match result {
            Ok(prepared) => {
                preferences::add_recent_file(&request.path);
                let origin = Origin::File(request.path);
                analyzer::show(&window, prepared, origin, request.page.as_deref(), request.asked);
            }
            Err(error) => {
                window.show_greeter();
                explain(window, request, &name, &error);
            }
        });
    }
}

fn explain(window: Rc<Window>, request: Request, name: &str, error: &Error) {
    let parent = window.widget.clone();
    if !matches!(error, Error::NeedsBinary) {
        let heading = gettext_f("Could Not Open {file}", &[("file", &name)]);
        return dialogs::error(&parent, &heading, &crate::text::error(error));
    }
    let heading = gettext("Which Program Was Profiled?");
    let body = gettext_f(
        "{file} holds addresses but no names. Choose the program that wrote it.",
        &[("file", &name)],
    );
    let choices = [("choose", gettext("Choose _Program…"), adw::ResponseAppearance::Suggested)];
    dialogs::ask(&parent, (&heading, &body), &choices, move |answer| {
        if answer == dialogs::CANCEL {
            return;
        }
        let parent = &window.widget;
        let window = window.clone();
        let request = request.clone();
        dialogs::choose(parent, &gettext("Choose Program"), Choose::File, move |binary| {
            window.open(Request { binary: Some(binary), asked: Start::now(), ..request });
        });
    });
}
