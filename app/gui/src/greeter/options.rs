//! How to record: the rows, and the settings that they make.

use std::time::Duration;

use adw::prelude::*;
use smolder_protocol::Options;
use smolder_record::{Command, SamplerChoice, Settings, Target, Unwind};

use super::form::{Form, group};
use super::target::TargetChooser;
use crate::i18n::{N_, gettext, gettext_f};
use crate::{text, widgets};

const MAX_SECONDS: u32 = 999_999;

/// A key, a title, a note, and the setting that it switches.
type Switch = (&'static str, &'static str, &'static str, fn(&mut Settings) -> &mut bool);

const WAITING: Switch =
    ("off-cpu", N_("Waiting"), N_("Where threads sleep or block, and for how long"), |it| {
        &mut it.off_cpu
    });
const SCHEDULER: Switch =
    ("scheduler", N_("Scheduler"), N_("What runs on each CPU, and what wakes it"), |it| {
        &mut it.scheduler
    });
const ALLOCATIONS: Switch =
    ("memory", N_("Allocations"), N_("A command’s heap use and leaks"), |it| &mut it.memory);
const COUNTERS: Switch =
    ("counters", N_("Counters"), N_("CPU, memory, disk, network and power"), |it| &mut it.counters);
const MARKS: Switch =
    ("marks", N_("Marks"), N_("A command’s own timings, such as GTK’s frames"), |it| {
        &mut it.marks
    });
const JOURNAL: Switch = ("journal", N_("Logs"), N_("The systemd journal"), |it| &mut it.journal);
const SESSION_BUS: Switch = ("session-bus", N_("Session Bus"), "", |it| &mut it.session_bus);
const SYSTEM_BUS: Switch = ("system-bus", N_("System Bus"), "", |it| &mut it.system_bus);
const BODIES: Switch =
    ("bus-bodies", N_("Message Contents"), N_("These can hold passwords"), |it| &mut it.bus_bodies);
const GJS: Switch =
    ("gjs", N_("JavaScript Stacks"), N_("For a command that runs on GJS"), |it| &mut it.gjs);
const SHELL: Switch =
    ("gnome-shell", N_("GNOME Shell"), N_("The compositor’s marks"), |it| &mut it.gnome_shell);
const KERNEL_ONLY: Switch =
    ("kernel-only", N_("Kernel Only"), N_("Leave out the stacks of programs"), |it| {
        &mut it.kernel_only
    });

const ANY_TARGET: [Switch; 9] =
    [WAITING, SCHEDULER, COUNTERS, JOURNAL, SESSION_BUS, SYSTEM_BUS, BODIES, SHELL, KERNEL_ONLY];
/// These work from inside a command that Smolder launches.
const COMMAND_ONLY: [Switch; 3] = [ALLOCATIONS, MARKS, GJS];

const UNWINDS: [(&str, &str, Unwind); 3] = [
    ("auto", N_("Automatic"), Unwind::Auto),
    ("fp", N_("Frame Pointers"), Unwind::FramePointers),
    ("dwarf", N_("Deepest Stacks"), Unwind::Dwarf),
];
const SAMPLERS: [(&str, &str, SamplerChoice); 5] = [
    ("auto", N_("Automatic"), SamplerChoice::Auto),
    ("embedded", N_("In This App"), SamplerChoice::Embedded),
    ("daemon", N_("System Service"), SamplerChoice::Daemon),
    ("helper", N_("Helper (pkexec)"), SamplerChoice::Helper),
    ("timer", N_("Timers (No perf)"), SamplerChoice::Timer),
];

pub fn rows(form: &Form, target: &TargetChooser) -> gtk::Box {
    let for_command = |row: adw::ActionRow| {
        target.command_button.bind_property("active", &row, "sensitive").sync_create().build();
        row
    };
    let switch = |(key, title, note, field): Switch| {
        let note = if note.is_empty() { String::new() } else { gettext(note) };
        let row = form.switch(key, *field(&mut Settings::default()), gettext(title), note);
        if COMMAND_ONLY.iter().any(|it| it.0 == key) { for_command(row) } else { row }
    };
    let more = expander(
        gettext("Desktop and Logs"),
        gettext("D-Bus, marks, JavaScript and the journal"),
        &[SESSION_BUS, SYSTEM_BUS, BODIES, MARKS, GJS, SHELL, JOURNAL]
            .map(|it| switch(it).upcast()),
    );
    let [waiting, allocations, scheduler, counters] =
        [WAITING, ALLOCATIONS, SCHEDULER, COUNTERS].map(switch);
    let sources =
        group(&gettext("Also Record"), &[&waiting, &allocations, &scheduler, &counters, &more]);

    let rate = (Options::DEFAULT_RATE, 1..=Options::MAX_RATE);
    let thinning = gettext("Bytes between recorded allocations; 0 records all");
    let thinning =
        form.number("memory-sample", (0, 0..=1 << 30), gettext("Sample Allocations"), thinning);
    let sampling = [
        form.number("rate", rate, gettext("Rate"), gettext("Samples a second on each CPU"))
            .upcast(),
        form.choice("unwind", gettext("Unwinding"), &UNWINDS).upcast(),
        form.choice("sampler", gettext("Sampler"), &SAMPLERS).upcast(),
        form.entry("events", gettext("Other Events, Such as page-faults")).upcast(),
        switch(KERNEL_ONLY).upcast(),
        for_command(thinning).upcast(),
    ];
    let sampling =
        expander(gettext("Sampling"), gettext("Rate, unwinding and other events"), &sampling);
    widgets::column(24, &[&sources, &group(&gettext("Options"), &[&timing(form), &sampling])])
}

fn timing(form: &Form) -> adw::ExpanderRow {
    let seconds = |key, title, note| form.number(key, (0, 0..=MAX_SECONDS), title, note).upcast();
    let limit = text::bytes(Settings::default().memory_limit as f64);
    let until_stopped = gettext_f(
        "Seconds; 0 runs until you stop it, or until {limit} in memory",
        &[("limit", &limit)],
    );
    let rows = [
        seconds("delay", gettext("Start After"), gettext("Seconds to wait before recording")),
        seconds("duration", gettext("Stop After"), until_stopped),
        seconds(
            "keep-last",
            gettext("Keep Only the Last"),
            gettext("Seconds, to catch a rare stutter; 0 keeps all"),
        ),
    ];
    expander(gettext("Timing"), gettext("Delay, duration and flight recorder"), &rows)
}

/// It starts open if something inside differs from its default, so that nothing is on unseen.
fn expander(title: String, note: String, rows: &[gtk::Widget]) -> adw::ExpanderRow {
    let expander = adw::ExpanderRow::builder().title(&title).subtitle(note).build();
    widgets::set_name(&expander, &title);
    rows.iter().for_each(|row| expander.add_row(row));
    expander.set_expanded(rows.iter().any(|row| row.has_css_class(super::form::CHANGED)));
    expander
}

pub fn settings(form: &Form, target: Target, command: Option<Command>) -> Settings {
    let seconds = |key| Some(Duration::from_secs(form.get(key))).filter(|it| !it.is_zero());
    let events = form.get::<String>("events").replace(',', " ");
    let mut settings = Settings {
        target,
        command,
        delay: seconds("delay"),
        duration: seconds("duration"),
        keep_last: seconds("keep-last"),
        rate: form.get("rate"),
        unwind: form.chosen("unwind", &UNWINDS),
        sampler: form.chosen("sampler", &SAMPLERS),
        events: events.split_whitespace().map(String::from).collect(),
        ..Settings::default()
    };
    let for_command = COMMAND_ONLY.iter().filter(|_| settings.command.is_some());
    for (key, _, _, field) in Vec::from_iter(ANY_TARGET.iter().chain(for_command)) {
        *field(&mut settings) = form.get(key);
    }
    settings.trace_descriptor = settings.marks;
    settings.memory_sample =
        Some(form.get("memory-sample")).filter(|it| settings.memory && *it > 0);
    settings
}
