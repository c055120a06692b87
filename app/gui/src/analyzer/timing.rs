//! Time This Function: records the same program again, with the function traced.

use adw::prelude::*;
use smolder_analysis::{Analysis, Cancel, Code, Query, Split, Weight};
use smolder_model::{FunctionId, Process, Snapshot};
use smolder_record::{Command, Output, Settings, Streams, Target, function_in};
use smolder_session::{Session, jobs};

use crate::i18n::{gettext, gettext_f};
use crate::window::Window;
use crate::{dialogs, text, widgets};

/// `earlier` made this recording; one from a file has none.
pub fn time(
    parent: gtk::Widget,
    session: &Session,
    earlier: Option<Settings>,
    function: FunctionId,
) {
    let analysis = session.analysis();
    let weight = session.query().weight;
    let profile = session.profile();
    let Some(library) = profile.functions[function].library else { return };
    let path = &profile.strings[profile.libraries[library].path];
    let pattern = function_in(path, profile.function_name(function));
    let find = move || running_users(&analysis, weight, function);
    jobs::spawn(find, move |pids| match earlier {
        Some(earlier) => again(&parent, earlier, pids, pattern),
        None => after_asking(&parent, &profile, pids, pattern),
    });
}

/// The processes that ran the function, and that still run.
fn running_users(analysis: &Analysis, weight: Weight, function: FunctionId) -> Vec<i32> {
    let profile = analysis.profile();
    let mut query = Query { weight, ..Query::default() };
    query.shape.focus.push(Code::Function(function));
    let view = analysis.view(&query, &Cancel::new());
    let users = view.map(|view| view.processes(Split::ById)).unwrap_or_default();
    let still_runs = |process: &&Process| {
        let name = std::fs::read_to_string(format!("/proc/{}/comm", process.pid));
        let is_same = |name: String| profile.strings[process.name].starts_with(name.trim_end());
        process.end.is_none() && name.is_ok_and(is_same)
    };
    let users = users.iter().filter(|row| row.total > 0.0).map(|row| &profile.processes[row.key]);
    users.filter(still_runs).map(|process| process.pid).collect()
}

fn again(parent: &gtk::Widget, earlier: Settings, pids: Vec<i32>, pattern: String) {
    let mut settings = Settings { output: Output::Memory, trace: vec![pattern], ..earlier };
    if !pids.is_empty() {
        settings = Settings {
            target: Target::Processes(pids),
            command: None,
            memory: false,
            memory_sample: None,
            gjs: false,
            ..settings
        };
    } else if settings.command.is_some() {
        settings.target = Target::Command;
    } else {
        return explain_absence(parent);
    }
    Window::new().record(settings);
}

/// A file may come from anyone, so nothing that it names is run or probed unasked.
fn after_asking(parent: &gtk::Widget, profile: &Snapshot, pids: Vec<i32>, pattern: String) {
    let command = profile.details.iter().find(|detail| detail.key == "Command");
    if pids.is_empty() && command.is_none() {
        return explain_absence(parent);
    }
    let entry = widgets::named(gtk::Entry::new(), &gettext("Command"));
    entry.set_text(&text::printable(command.map_or("", |detail| &detail.value)));
    entry.set_visible(pids.is_empty());
    let function = text::abridged(&pattern);
    let body = if pids.is_empty() {
        gettext_f("This command will be run, with {function} timed.", &[("function", &function)])
    } else {
        let pids = Vec::from_iter(pids.iter().map(i32::to_string)).join(", ");
        gettext_f(
            "{function} will be timed in the running program (PID {pids}).",
            &[("function", &function), ("pids", &pids)],
        )
    };
    let choices = [("record", gettext("_Record"), adw::ResponseAppearance::Suggested)];
    let line = entry.clone();
    let asker = parent.clone();
    let dialog =
        dialogs::ask(parent, (&gettext("Record Again?"), &body), &choices, move |answer| {
            if answer != "record" {
                return;
            }
            let words = shlex::split(&line.text()).unwrap_or_default();
            let arguments = words.into_iter().map(Into::into).collect();
            let command =
                Some(Command { arguments, streams: Streams::Copied, ..Command::default() });
            let settings = Settings { command, off_cpu: true, ..Settings::default() };
            again(&asker, settings, pids.clone(), pattern.clone());
        });
    dialog.set_extra_child(Some(&entry));
}

fn explain_absence(parent: &gtk::Widget) {
    let cause = gettext("The program that ran it has ended. Start it again, and record it.");
    dialogs::error(parent, &gettext("Could Not Time the Function"), &cause);
}
