//! What to record: the whole system, a process, a command or a cgroup.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use adw::prelude::*;
use gtk::glib;
use smolder_record::{Command, Streams, Target};

use super::form::Form;
use super::processes::ProcessPicker;
use crate::dialogs::{self, Choose};
use crate::i18n::{gettext, gettext_f};
use crate::widgets::{self, Template};

/// The names to remember them by, which are also their buttons' ids. The first is the default.
const KINDS: [&str; 4] = ["system", "process", "command", "cgroup"];

pub struct TargetChooser {
    pub root: gtk::Box,
    /// Down while a command is to be launched.
    pub command_button: gtk::ToggleButton,
    form: Form,
    processes: Rc<ProcessPicker>,
}

impl TargetChooser {
    pub fn new(form: &Form) -> Self {
        let processes = ProcessPicker::new();
        let ui = Template::new(include_str!("target.ui"));
        let machine = form.entry("ssh", gettext("Another Machine, Such as me@server"));
        ui.get::<adw::PreferencesGroup>("machine").add(&machine);
        add_process_choice(form, &ui.get("process-details"), &processes, &machine);
        add_command_rows(form, &ui.get("command-details"));
        let cgroup = form.entry("cgroup", gettext("Unit, Cgroup Path or PID"));
        ui.get::<adw::PreferencesGroup>("cgroup-details").add(&cgroup);

        let remembered = form.recall("target", String::new());
        for kind in KINDS {
            let button: gtk::ToggleButton = ui.get(kind);
            let form = form.clone();
            button.connect_toggled(move |button| {
                if button.is_active() {
                    form.set("target", kind);
                }
            });
            button.set_active(kind == KINDS[0] || kind == remembered);
            let fields: gtk::Widget = ui.get(&format!("{kind}-details"));
            button.connect_clicked(move |_| {
                if fields.focus_child().is_none() {
                    fields.child_focus(gtk::DirectionType::TabForward);
                }
            });
        }
        let command_button = ui.get("command");
        Self { root: ui.get("root"), command_button, form: form.clone(), processes }
    }

    /// The machine to record through ssh, unless it is this one.
    pub fn machine(&self) -> Option<String> {
        Some(self.form.get::<String>("ssh").trim().to_owned()).filter(|it| !it.is_empty())
    }

    /// The error says what is missing.
    pub fn chosen(&self) -> Result<(Target, Option<Command>), String> {
        let form = &self.form;
        let is_remote = self.machine().is_some();
        // On another machine, a command starts in the home directory.
        let home = if is_remote { ".".into() } else { glib::home_dir() };
        Ok(match form.get::<String>("target").as_str() {
            "process" if is_remote => {
                let names = form.get::<String>("remote-processes").replace(',', " ");
                let names = Vec::from_iter(names.split_whitespace().map(String::from));
                if names.is_empty() {
                    return Err(gettext("Enter the name or the PID of a process."));
                }
                (Target::Named(names), None)
            }
            "process" => {
                let process =
                    self.processes.chosen().ok_or(gettext("Choose a process from the list."));
                (Target::Processes(vec![process?.pid]), None)
            }
            "command" => {
                let target =
                    if form.get("command-and-system") { Target::System } else { Target::Command };
                let command = parse_command(&form.get::<String>("command"), &home)?;
                let directory = form.get::<String>("directory");
                let directory = Some(directory.trim())
                    .filter(|it| !it.is_empty())
                    .map(|it| expand_home(it, &home));
                (target, Some(Command { directory, ..command }))
            }
            "cgroup" => (parse_cgroup(form.get::<String>("cgroup").trim())?, None),
            _ => (Target::System, None),
        })
    }
}

/// The list has only this machine's processes, so those of another are typed in.
fn add_process_choice(
    form: &Form,
    place: &adw::Bin,
    picker: &ProcessPicker,
    machine: &adw::EntryRow,
) {
    let typed = adw::PreferencesGroup::new();
    typed.add(&form.entry("remote-processes", gettext("Process Name or PID")));
    let picker = picker.widget().clone();
    place.set_child(Some(&widgets::column(0, &[&picker, &typed])));
    let update = move |machine: &adw::EntryRow| {
        let is_remote = !machine.text().trim().is_empty();
        picker.set_visible(!is_remote);
        typed.set_visible(is_remote);
    };
    update(machine);
    machine.connect_changed(update);
}

fn add_command_rows(form: &Form, group: &adw::PreferencesGroup) {
    let command = form.entry("command", gettext("Command Line"));
    let directory = form.entry("directory", gettext("Working Directory"));
    add_browse_button(&command, gettext("Choose Program"), false);
    add_browse_button(&directory, gettext("Choose Folder"), true);
    let system = form.switch(
        "command-and-system",
        false,
        gettext("Record the Whole System Too"),
        gettext("For as long as the command runs"),
    );
    group.add(&command);
    group.add(&directory);
    group.add(&system);
}

fn add_browse_button(row: &adw::EntryRow, title: String, is_folder: bool) {
    let button = gtk::Button::builder().icon_name("document-open-symbolic").has_frame(false);
    let button = widgets::named(button.valign(gtk::Align::Center).build(), &title);
    let weak = row.downgrade();
    button.connect_clicked(move |button| {
        let row = weak.clone();
        let what = if is_folder { Choose::Folder } else { Choose::File };
        dialogs::choose(button, &title, what, move |path| {
            let path = path.to_string_lossy();
            let text =
                if is_folder { path.clone() } else { shlex::try_quote(&path).unwrap_or_default() };
            if let Some(row) = row.upgrade() {
                row.set_text(&text);
            }
        });
    });
    row.add_suffix(&button);
}

fn parse_cgroup(text: &str) -> Result<Target, String> {
    match text.parse() {
        _ if text.is_empty() => Err(gettext("Enter a unit, a cgroup’s path or a PID.")),
        Ok(pid) => Ok(Target::CgroupOf(pid)),
        Err(_) if text.contains('/') => Ok(Target::Cgroup(text.into())),
        Err(_) => Ok(Target::Unit(text.into())),
    }
}

/// Splits a line as a shell would. Words like `NAME=value` at its start set variables.
fn parse_command(line: &str, home: &Path) -> Result<Command, String> {
    let words =
        shlex::split(line).ok_or(gettext("The command line has a quote that is not closed."))?;
    if let Some(operator) =
        line.split_whitespace().find(|it| ["|", "&&", "||", ">", "<"].contains(it))
        && words.iter().any(|word| word == operator)
    {
        let advice = gettext_f(
            "{operator} needs a shell. Put the line inside sh -c '…'.",
            &[("operator", &operator)],
        );
        return Err(advice);
    }
    let is_name =
        |name: &str| !name.is_empty() && name.chars().all(|it| it.is_alphanumeric() || it == '_');
    let variables =
        words.iter().map_while(|word| word.split_once('=').filter(|(name, _)| is_name(name)));
    let environment: Vec<_> = variables.map(|(name, value)| (name.into(), value.into())).collect();
    let arguments: Vec<_> =
        words[environment.len()..].iter().map(|it| expand_home(it, home).into()).collect();
    if arguments.is_empty() {
        return Err(gettext("Enter the command to run."));
    }
    Ok(Command { arguments, directory: None, environment, streams: Streams::Copied })
}

fn expand_home(word: &str, home: &Path) -> PathBuf {
    match word.strip_prefix("~/") {
        Some(rest) => home.join(rest),
        None if word == "~" => home.into(),
        None => word.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_line_is_split_as_a_shell_would() {
        let command =
            parse_command(" A=1 B='x y'\t./run --level=2 'a | b' ", "/".as_ref()).unwrap();
        assert_eq!(command.environment, [("A".into(), "1".into()), ("B".into(), "x y".into())]);
        assert_eq!(command.arguments, ["./run", "--level=2", "a | b"]);
        for bad in ["", "  ", "A=1", "echo 'open", "yes | head"] {
            assert!(parse_command(bad, "/".as_ref()).is_err(), "{bad:?}");
        }
    }

    #[test]
    fn one_entry_tells_units_paths_and_pids_apart() {
        assert_eq!(parse_cgroup("sshd.service"), Ok(Target::Unit("sshd.service".into())));
        assert_eq!(parse_cgroup("/user.slice"), Ok(Target::Cgroup("/user.slice".into())));
        assert_eq!(parse_cgroup("42"), Ok(Target::CgroupOf(42)));
    }
}
