//! How to record: the rows, and the settings that they make.

use std::time::Duration;

use adw::prelude::*;
use smolder_protocol::Options;
use smolder_record::{Command, SamplerChoice, Settings, Target, Unwind};

use super::form::{CHANGED, Form};
use super::target::TargetChooser;
use crate::i18n::{N_, gettext, gettext_f};
use crate::text;
use crate::widgets::{self, Template};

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
const SYSCALLS: Switch =
    ("syscalls", N_("System Calls and Files"), N_("Exact counts and times, with paths"), |it| {
        &mut it.syscalls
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
const SESSION_BUS: Switch =
    ("session-bus", N_("Session Bus"), N_("D-Bus calls among your programs"), |it| {
        &mut it.session_bus
    });
const SYSTEM_BUS: Switch =
    ("system-bus", N_("System Bus"), N_("D-Bus calls to the system’s services"), |it| {
        &mut it.system_bus
    });
const BODIES: Switch =
    ("bus-bodies", N_("D-Bus Message Contents"), N_("These can hold passwords"), |it| {
        &mut it.bus_bodies
    });
const GJS: Switch =
    ("gjs", N_("JavaScript Stacks"), N_("For a command that runs on GJS"), |it| &mut it.gjs);
const SHELL: Switch =
    ("gnome-shell", N_("GNOME Shell"), N_("The compositor’s marks"), |it| &mut it.gnome_shell);
const KERNEL_ONLY: Switch =
    ("kernel-only", N_("Kernel Only"), N_("Leave out the stacks of programs"), |it| {
        &mut it.kernel_only
    });

const ANY_TARGET: [Switch; 10] = [
    WAITING,
    SCHEDULER,
    SYSCALLS,
    COUNTERS,
    JOURNAL,
    SESSION_BUS,
    SYSTEM_BUS,
    BODIES,
    SHELL,
    KERNEL_ONLY,
];
/// These work from inside a command that Smolder launches.
const COMMAND_ONLY: [Switch; 3] = [ALLOCATIONS, MARKS, GJS];

const UNWINDS: [(&str, &str, Unwind); 3] = [
    ("auto", N_("Automatic"), Unwind::Auto),
    ("fp", N_("Frame Pointers"), Unwind::FramePointers),
    ("dwarf", N_("Stack Copies"), Unwind::Dwarf),
];
const SAMPLERS: [(&str, &str, SamplerChoice); 5] = [
    ("auto", N_("Automatic"), SamplerChoice::Auto),
    ("embedded", N_("In This App"), SamplerChoice::Embedded),
    ("daemon", N_("System Service"), SamplerChoice::Daemon),
    ("helper", N_("Helper (pkexec)"), SamplerChoice::Helper),
    ("timer", N_("Timers (No perf)"), SamplerChoice::Timer),
];

/// One click must be enough to tell what a program waited for, and which service was slow.
fn defaults() -> Settings {
    Settings {
        off_cpu: true,
        session_bus: true,
        system_bus: true,
        skip_unavailable: true,
        ..Settings::default()
    }
}

pub fn rows(form: &Form, target: &TargetChooser) -> gtk::Box {
    let for_command = |row: adw::ActionRow| {
        target.command_button.bind_property("active", &row, "sensitive").sync_create().build();
        row
    };
    let switch = |(key, title, note, field): Switch| {
        let row = form.switch(key, *field(&mut defaults()), gettext(title), gettext(note));
        if COMMAND_ONLY.iter().any(|it| it.0 == key) { for_command(row) } else { row }
    };
    let ui = Template::new(include_str!("options.ui"));
    let sources: adw::PreferencesGroup = ui.get("sources");
    for source in [WAITING, SESSION_BUS, SYSTEM_BUS, SYSCALLS, ALLOCATIONS] {
        sources.add(&switch(source));
    }
    let more = [SCHEDULER, COUNTERS, MARKS, GJS, SHELL, JOURNAL, BODIES];
    sources.add(&fill(ui.get("more"), &more.map(|it| switch(it).upcast())));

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
    fill(ui.get("sampling"), &sampling);
    fill(ui.get("timing"), &timing_rows(form));
    ui.get("root")
}

fn timing_rows(form: &Form) -> [gtk::Widget; 3] {
    let seconds = |key, title, note| form.number(key, (0, 0..=MAX_SECONDS), title, note).upcast();
    let limit = text::bytes(defaults().memory_limit as f64);
    let until_stopped = gettext_f(
        "Seconds; 0 runs until you stop it, or until {limit} in memory",
        &[("limit", &limit)],
    );
    [
        seconds("delay", gettext("Start After"), gettext("Seconds to wait before recording")),
        seconds("duration", gettext("Stop After"), until_stopped),
        seconds(
            "keep-last",
            gettext("Keep Only the Last"),
            gettext("Seconds, to catch a rare stutter; 0 keeps all"),
        ),
    ]
}

/// It starts open if something inside differs from its default, so that nothing is on unseen.
fn fill(expander: adw::ExpanderRow, rows: &[gtk::Widget]) -> adw::ExpanderRow {
    widgets::set_name(&expander, &expander.title());
    rows.iter().for_each(|row| expander.add_row(row));
    expander.set_expanded(rows.iter().any(|row| row.has_css_class(CHANGED)));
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
        ..defaults()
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
