//! Showing the result of a recording, or a snapshot of it.

use std::fs::File;
use std::rc::Rc;
use std::sync::Arc;

use smolder_import::{OpenOptions, Progress};
use smolder_record::{Ending, Launched, Output, Recording, Settings, Target};
use smolder_session::{Event, Prepared, jobs};

use super::command_bar::{self, Offer};
use super::handover::{self, Instance};
use crate::analyzer::{self, Analyzer, Origin};
use crate::i18n::{gettext, gettext_f};
use crate::timings::Start;
use crate::widgets::progress::ProgressToast;
use crate::window::Window;
use crate::{dialogs, preferences, text};

/// What was asked for, and how to ask for something like it.
pub struct Order {
    pub settings: Settings,
    pub start: fn(&Rc<Window>, Settings),
}

pub struct Outcome {
    result: Result<Prepared, String>,
    ending: Ending,
    command: Option<Launched>,
    /// The one that the command handed its work over to.
    instance: Option<Instance>,
}

impl Outcome {
    /// Ends the recording. Runs on another thread.
    pub fn new(recording: Recording) -> Self {
        let finished = recording.stop();
        let result = match finished.snapshot {
            Some(profile) => Ok(Prepared::new(profile)),
            None => read(finished.file, &Progress::new()),
        };
        let mut instance = None;
        if let (Ok(prepared), Some(command), Ending::TargetExited) =
            (&result, &finished.command, &finished.ending)
        {
            instance = handover::find(prepared.view.analysis(), command.pid());
            let survivor = finished.status.survivor;
            instance = instance.or(survivor.map(|it| Instance { pid: it.pid, name: it.name }));
        }
        Self { result, ending: finished.ending, command: finished.command, instance }
    }

    /// The analyzer that the user has `explored` meanwhile stays as it is, with the whole recording.
    pub fn show(
        self,
        window: &Rc<Window>,
        explored: Option<&Rc<Analyzer>>,
        order: &Order,
        asked: Start,
    ) {
        let prepared = match self.result {
            Ok(prepared) => prepared,
            Err(cause) => {
                window.show_greeter();
                let heading = gettext("Could Not Read the Recording");
                return dialogs::error(&window.widget, &heading, &cause);
            }
        };
        let origin = match &order.settings.output {
            Output::File { path, .. } => {
                preferences::add_recent_file(path);
                Origin::File(path.clone())
            }
            _ => Origin::Memory,
        };
        let analyzer = match explored {
            Some(analyzer) => {
                complete(analyzer, &prepared, origin);
                analyzer.clone()
            }
            None => {
                let page = (!order.settings.trace.is_empty()).then_some("calls");
                analyzer::show(window, prepared, origin, page, asked)
            }
        };
        analyzer.set_settings(&order.settings);
        gtk::prelude::GtkWindowExt::present(&window.widget);
        if let Some(command) = &self.command {
            let instance = self.instance.filter(|_| order.settings.ssh.is_none());
            let offer = instance.map(|instance| offer(instance, order));
            analyzer.add_bar(command_bar::after_recording(command, offer).as_ref());
        }
        explain_ending(window, self.ending, &order.settings);
    }
}

/// It can be saved only once it holds the whole recording.
fn complete(analyzer: &Rc<Analyzer>, prepared: &Prepared, origin: Origin) {
    let whole = Arc::downgrade(prepared.view.analysis().profile());
    analyzer.session().listen(analyzer, move |analyzer, event| {
        let is_whole = whole.as_ptr() == Arc::as_ptr(&analyzer.session().profile());
        if *event == Event::Replaced && is_whole {
            analyzer.set_origin(origin.clone());
        }
    });
    analyzer.session().advance(prepared.view.analysis().clone(), None);
}

fn offer(instance: Instance, order: &Order) -> Offer {
    let settings = Settings {
        target: Target::Processes(vec![instance.pid]),
        command: None,
        output: Output::Memory,
        memory: false,
        memory_sample: None,
        gjs: false,
        ..order.settings.clone()
    };
    let start = order.start;
    Offer { name: instance.name, accept: Box::new(move || start(&Window::new(), settings.clone())) }
}

fn explain_ending(window: &Window, ending: Ending, settings: &Settings) {
    let reason = match ending {
        Ending::Failed(reason) => reason,
        Ending::MemoryLimit => gettext_f(
            "It reached the limit of {limit} in memory. For longer ones, record to a file or keep only the last seconds.",
            &[("limit", &text::bytes(settings.memory_limit as f64))],
        ),
        Ending::Stopped | Ending::Duration | Ending::TargetExited => return,
    };
    let body = format!("{reason}\n\n{}", gettext("Everything recorded until then has been kept."));
    dialogs::error(&window.widget, &gettext("The Recording Ended Early"), &body);
}

/// Opens what there is so far in a window of its own.
pub fn show_snapshot(recording: &Recording, parent: &gtk::Widget) {
    let pending = recording.snapshot(Output::Memory);
    let asked = Start::now();
    let progress = Arc::new(Progress::new());
    let cancelled = progress.clone();
    let describe = || gettext("Taking a snapshot…");
    let toast = ProgressToast::new(parent, describe, move || cancelled.cancel());
    let reported = progress.clone();
    let work = move || read(pending.wait().map_err(|error| error.to_string())?, &reported);
    let parent = parent.clone();
    jobs::spawn(work, move |result| {
        drop(toast);
        match result {
            _ if progress.is_cancelled() => {}
            Ok(ready) => drop(analyzer::show(&Window::new(), ready, Origin::Snapshot, None, asked)),
            Err(cause) => dialogs::error(&parent, &gettext("Could Not Take a Snapshot"), &cause),
        }
    });
}

fn read(file: File, progress: &Progress) -> Result<Prepared, String> {
    let profile = smolder_import::open_file(file, &OpenOptions::default(), progress);
    profile.map(Prepared::new).map_err(|error| error.to_string())
}
