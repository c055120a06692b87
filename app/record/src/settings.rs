//! Everything that a user can ask of a recording.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use smolder_model::{Builder, N_, Nanos, Sentence};
use smolder_protocol::{self as protocol, BusCapture, Options, Unwind};

use crate::Error;

/// Looking at a recording takes a few times its size again.
const MEMORY_DIVISOR: u64 = 8;

/// A span on the recording's clock, bounded so that adding a few cannot overflow.
pub(crate) fn nanos(duration: Duration) -> Nanos {
    duration.as_nanos().min(1 << 60) as Nanos
}

fn machine_memory() -> u64 {
    let machine = rustix::system::sysinfo();
    machine.totalram as u64 * u64::from(machine.mem_unit)
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Target {
    #[default]
    System,
    /// [`Settings::command`] and its descendants.
    Command,
    /// Running processes, with their present and future threads and descendants.
    Processes(Vec<i32>),
    /// The same, each by its pid or its name.
    Named(Vec<String>),
    Cgroup(PathBuf),
    /// The cgroup that this process is in.
    CgroupOf(i32),
    /// The cgroup of a systemd unit.
    Unit(String),
}

/// A program to launch. It keeps the user's uid and limits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Command {
    /// The program, then its arguments.
    pub arguments: Vec<OsString>,
    pub directory: Option<PathBuf>,
    /// Added to this process's environment.
    pub environment: Vec<(OsString, OsString)>,
    #[serde(skip)]
    pub streams: Streams,
}

/// What becomes of a command's standard streams.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Streams {
    #[default]
    Inherited,
    /// Its output goes to our standard error, since our standard output carries a recording.
    Diverted,
    /// The end of its output is kept, and all of it is passed on to our standard output.
    Copied,
    /// The end of its output is kept, and it has no input. The terminal stays the caller's.
    Captured,
    /// The same, but all of its output is also passed on to our standard error.
    Forwarded,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Output {
    #[default]
    Memory,
    File {
        path: PathBuf,
        overwrite: bool,
    },
    /// A launched command's own output then goes to standard error.
    Stdout,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum SamplerChoice {
    #[default]
    Auto,
    Embedded,
    Daemon,
    Helper,
    Timer,
    /// Record only the other sources.
    None,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Unwind")]
enum UnwindName {
    Auto,
    FramePointers,
    Dwarf,
}

/// Another machine is sent these by their names, but for those that are skipped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// The machine to record, as `ssh` knows it. The target and the command are on that machine.
    #[serde(skip)]
    pub ssh: Option<String>,
    pub target: Target,
    /// The recording ends when it does, whatever the target is.
    pub command: Option<Command>,
    /// Wait for the processes that the command leaves running, too.
    pub follow: bool,
    /// Do not end the command when the connection to its machine is lost.
    pub leave_running: bool,
    #[serde(skip)]
    pub output: Output,
    /// Also keep the recording ready to be shown: see [`Live`](crate::Live).
    #[serde(skip)]
    pub live: bool,

    /// How long to wait before recording. A command runs meanwhile.
    pub delay: Option<Duration>,
    /// Counted from the end of the delay.
    pub duration: Option<Duration>,
    /// Keep only this much of the past.
    pub keep_last: Option<Duration>,
    /// A recording to memory stops when it takes this many bytes. One to a file goes on, but
    /// is no longer shown live.
    #[serde(skip)]
    pub memory_limit: u64,

    pub sampler: SamplerChoice,
    pub rate: u32,
    #[serde(with = "UnwindName")]
    pub unwind: Unwind,
    pub events: Vec<String>,
    pub kernel_only: bool,
    pub off_cpu: bool,
    pub scheduler: bool,
    pub syscalls: bool,
    /// Where privilege is lacking, go without waiting and the system bus, and say so.
    pub skip_unavailable: bool,
    /// Searched for debug files, besides the standard places.
    pub debug_directories: Vec<PathBuf>,

    /// Functions to time, each as `[LIBRARY:]FUNCTION` with `*` for any text.
    pub trace: Vec<String>,
    /// Record the allocations of the command or, without one, of the running target.
    pub memory: bool,
    /// Record one allocation for about this many bytes, instead of all.
    pub memory_sample: Option<u64>,

    pub session_bus: bool,
    pub system_bus: bool,
    /// Further buses to monitor, by address.
    pub bus_addresses: Vec<String>,
    pub bus_bodies: bool,
    pub counters: bool,
    /// Offer the command Sysprof's control descriptor.
    pub marks: bool,
    /// Offer the command `SYSPROF_TRACE_FD`.
    pub trace_descriptor: bool,
    pub gjs: bool,
    pub gnome_shell: bool,
    pub journal: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            ssh: None,
            target: Target::System,
            command: None,
            follow: false,
            leave_running: false,
            output: Output::Memory,
            live: false,
            delay: None,
            duration: None,
            keep_last: None,
            memory_limit: machine_memory() / MEMORY_DIVISOR,
            sampler: SamplerChoice::Auto,
            rate: Options::DEFAULT_RATE,
            unwind: Unwind::Auto,
            events: Vec::new(),
            kernel_only: false,
            off_cpu: false,
            scheduler: false,
            syscalls: false,
            skip_unavailable: false,
            debug_directories: Vec::new(),
            trace: Vec::new(),
            memory: false,
            memory_sample: None,
            session_bus: false,
            system_bus: false,
            bus_addresses: Vec::new(),
            bus_bodies: false,
            counters: true,
            marks: true,
            trace_descriptor: false,
            gjs: false,
            gnome_shell: false,
            journal: false,
        }
    }
}

impl Settings {
    /// How large the live view may grow, where nothing else bounds it.
    pub(crate) fn live_limit(&self) -> u64 {
        let is_bounded = self.output == Output::Memory || self.keep_last.is_some();
        if is_bounded { u64::MAX } else { self.memory_limit }
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        let has_command = self.command.as_ref().is_some_and(|c| !c.arguments.is_empty());
        let needs_command = [
            (self.target == Target::Command || self.command.is_some(), N_("This recording")),
            (self.memory && self.target == Target::System, N_("Recording allocations")),
            (self.memory && self.memory_sample.is_some(), N_("Sampling allocations")),
            (self.sampler == SamplerChoice::Timer, N_("The timer sampler")),
        ];
        if let Some((_, what)) = needs_command.iter().find(|(asked, _)| *asked && !has_command) {
            return Err(Error::settings(
                Sentence::new(N_("{what} needs a command to launch.")).with_clause("what", what),
            ));
        }
        let has_no_code = self.kernel_only || self.sampler == SamplerChoice::None;
        if self.uses_probes() && (self.target == Target::System || has_no_code) {
            return Err(Error::settings(Sentence::new(N_(
                "Functions can be traced only in a command, a process or a cgroup whose own code \
                 is sampled, and not in the whole system or the kernel.",
            ))));
        }
        if let (SamplerChoice::Timer, Some(what)) = (self.sampler, self.beyond_timer()) {
            return Err(Error::settings(
                Sentence::new(N_(
                    "The timer sampler cannot record {what}. That needs perf events.",
                ))
                .with_clause("what", what),
            ));
        }
        if [self.duration, self.keep_last].contains(&Some(Duration::ZERO)) {
            return Err(Error::settings(Sentence::new(N_(
                "A recording must last longer than 0 seconds.",
            ))));
        }
        let options = Options { probes: false, ..self.options(protocol::Target::System) };
        options.validate().map_err(|failure| Error::settings(Sentence::verbatim(failure.message)))
    }

    /// A library can be loaded only into a command that is launched.
    pub(crate) fn probes_heap(&self) -> bool {
        self.memory && self.command.is_none()
    }

    pub(crate) fn uses_probes(&self) -> bool {
        !self.trace.is_empty() || self.probes_heap()
    }

    /// Something that is asked for, and that the timer sampler cannot give.
    pub(crate) fn beyond_timer(&self) -> Option<&'static str> {
        let asked = [
            (self.target != Target::Command, N_("anything but a launched command")),
            (!self.events.is_empty(), N_("other events than CPU time")),
            (self.kernel_only, N_("the kernel")),
            (self.off_cpu && !self.skip_unavailable, N_("waiting")),
            (self.scheduler, N_("the scheduler")),
            (self.syscalls, N_("system calls")),
            (self.uses_probes(), N_("calls of functions")),
        ];
        asked.into_iter().find_map(|(is_asked, what)| is_asked.then_some(what))
    }

    /// The part that the collector serves.
    pub(crate) fn options(&self, target: protocol::Target) -> Options {
        Options {
            target,
            more_pids: match (target, &self.target) {
                (protocol::Target::Process(_), Target::Processes(pids)) => pids[1..].to_vec(),
                _ => Vec::new(),
            },
            rate: self.rate,
            unwind: self.unwind,
            events: self.events.clone(),
            kernel_only: self.kernel_only,
            off_cpu: self.off_cpu,
            scheduler: self.scheduler,
            syscalls: self.syscalls,
            system_bus: match (self.system_bus, self.bus_bodies) {
                (false, _) => BusCapture::Off,
                (true, false) => BusCapture::Headers,
                (true, true) => BusCapture::Bodies,
            },
            energy: self.counters,
            paused: self.delay.is_some(),
            probes: self.uses_probes(),
        }
    }

    /// Notes the settings in the recording. The command's environment is left out.
    pub(crate) fn describe(&self, builder: &mut Builder) {
        let mut note = |key: &str, value: String| builder.add_detail("Recording", key, value);
        note("Smolder version", env!("CARGO_PKG_VERSION").into());
        note(
            "Target",
            match &self.target {
                Target::System => "the whole system".into(),
                Target::Command => "a command".into(),
                Target::Processes(pids) => {
                    let noun = if pids.len() == 1 { "process" } else { "processes" };
                    let pids: Vec<_> = pids.iter().map(i32::to_string).collect();
                    format!("{noun} {}", pids.join(", "))
                }
                Target::Named(names) => names.join(", "),
                Target::Cgroup(path) => format!("cgroup {}", path.display()),
                Target::CgroupOf(pid) => format!("the cgroup of process {pid}"),
                Target::Unit(name) => format!("unit {name}"),
            },
        );
        if !matches!(self.target, Target::Command | Target::Processes(..)) {
            note(smolder_model::RECORDER_DETAIL, std::process::id().to_string());
        }
        if let Some(command) = &self.command {
            note("Command", command.arguments.join(" ".as_ref()).to_string_lossy().into());
        }
        note("Rate", format!("{} Hz", self.rate));
        let unwinding = match self.unwind {
            Unwind::FramePointers => "frame pointers",
            Unwind::Auto => "automatic",
            Unwind::Dwarf => "stack copies",
        };
        note("Unwinding", unwinding.into());
        if self.uses_probes() {
            let functions = self.trace.iter().map(String::as_str);
            let probed = functions.chain(self.probes_heap().then_some("the allocator"));
            note(smolder_model::PROBES_DETAIL, Vec::from_iter(probed).join(", "));
        }
        if let Some(span) = self.keep_last {
            note("Kept", format!("the last {} s", span.as_secs_f64()));
        }
        let switches = [
            (self.kernel_only, "kernel only"),
            (self.off_cpu, "waiting"),
            (self.scheduler, "scheduler"),
            (self.syscalls, "system calls"),
            (self.memory, "allocations"),
            (self.session_bus, "session bus"),
            (self.system_bus, "system bus"),
            (self.bus_bodies, "message bodies"),
            (self.counters, "counters"),
            (self.marks && self.command.is_some(), "marks"),
            (self.gjs, "GJS"),
            (self.gnome_shell, "GNOME Shell"),
            (self.journal, "journal"),
        ];
        let chosen: Vec<_> = switches.iter().filter(|(on, _)| *on).map(|(_, name)| *name).collect();
        if !chosen.is_empty() {
            note("Options", chosen.join(", "));
        }
    }
}
