//! The flags of `smolder record`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, ValueEnum};
use smolder_record::{Command, Output, SamplerChoice, Settings, Target, Unwind};

#[derive(clap::Args)]
#[command(group(ArgGroup::new("target")))]
pub struct Args {
    /// Where to write, or - for standard output [default: capture.smolder, or the next free capture-N.smolder]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Overwrite FILE
    #[arg(short, long)]
    pub force: bool,

    /// Record the whole system, even with a command
    #[arg(short, long, group = "target", help_heading = "Target")]
    all: bool,
    /// Record a running process, with its threads and descendants; may be repeated
    #[arg(short, long, group = "target", help_heading = "Target")]
    pid: Vec<i32>,
    /// Record a cgroup and those below it
    #[arg(long, value_name = "PATH", group = "target", help_heading = "Target")]
    cgroup: Option<PathBuf>,
    /// Record the cgroup that a process is in
    #[arg(long, value_name = "PID", group = "target", help_heading = "Target")]
    cgroup_of: Option<i32>,
    /// Record a systemd unit
    #[arg(long, value_name = "NAME", group = "target", help_heading = "Target")]
    unit: Option<String>,

    /// Stop after this long
    #[arg(short, long, value_name = "SECONDS", value_parser = seconds, help_heading = "Time")]
    duration: Option<Duration>,
    /// Wait this long before recording
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "Time")]
    delay: Option<Duration>,
    /// Keep only the recent past
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "Time")]
    keep_last: Option<Duration>,
    /// Leave the command running if the recording ends first, instead of sending it SIGTERM
    #[arg(long, requires = "command", help_heading = "Time")]
    pub leave_running: bool,

    /// Samples a second on each CPU
    #[arg(long, value_name = "HZ", default_value_t = Settings::default().rate, help_heading = "Sampling")]
    rate: u32,
    /// How to find callers
    #[arg(long, default_value = "auto", help_heading = "Sampling")]
    unwind: UnwindArg,
    /// Who takes the samples
    #[arg(long, default_value = "auto", help_heading = "Sampling")]
    sampler: SamplerArg,
    /// Also sample this event, such as page-faults or sched:sched_switch; may be repeated
    #[arg(short, long = "event", value_name = "NAME", help_heading = "Sampling")]
    events: Vec<String>,
    /// Keep only kernel stacks
    #[arg(long, help_heading = "Sampling")]
    kernel_only: bool,
    /// Also look for debug files here; may be repeated
    #[arg(long = "debug-dir", value_name = "DIR", help_heading = "Sampling")]
    debug_directories: Vec<PathBuf>,

    /// Record where threads wait, and for how long
    #[arg(long, help_heading = "Sources")]
    off_cpu: bool,
    /// Record which thread runs on which CPU, and what wakes it
    #[arg(long, help_heading = "Sources")]
    scheduler: bool,
    /// Record the command's allocations
    #[arg(long, help_heading = "Sources")]
    memory: bool,
    /// Record one allocation for about this many bytes, which is faster; implies --memory
    #[arg(long, value_name = "BYTES", value_parser = clap::value_parser!(u64).range(1..), help_heading = "Sources")]
    memory_sample: Option<u64>,
    /// Record the messages on the session bus
    #[arg(long, help_heading = "Sources")]
    session_bus: bool,
    /// Record the messages on the system bus
    #[arg(long, help_heading = "Sources")]
    system_bus: bool,
    /// Record the messages on another bus; may be repeated
    #[arg(long = "bus", value_name = "ADDRESS", help_heading = "Sources")]
    bus_addresses: Vec<String>,
    /// Keep the messages' arguments too, which can hold passwords
    #[arg(long, help_heading = "Sources")]
    bus_bodies: bool,
    /// Record the systemd journal
    #[arg(long, help_heading = "Sources")]
    journal: bool,
    /// Record the command's JavaScript stacks, if it runs on GJS
    #[arg(long, requires = "command", help_heading = "Sources")]
    gjs: bool,
    /// Record GNOME Shell's marks
    #[arg(long, help_heading = "Sources")]
    gnome_shell: bool,
    /// Leave out CPU use, memory, disk and the other counters
    #[arg(long, help_heading = "Sources")]
    no_counters: bool,
    /// Offer the command none of Sysprof's descriptors for marks, logs and counters
    #[arg(long, help_heading = "Sources")]
    no_marks: bool,

    /// Launch this and, without a target, record it and its descendants
    #[arg(trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, ValueEnum)]
enum UnwindArg {
    /// Copy as much of each stack as the machine can afford
    Auto,
    /// Follow frame pointers, and copy nothing
    Fp,
    /// Copy as much of each stack as the kernel will
    Dwarf,
}

#[derive(Clone, Copy, ValueEnum)]
enum SamplerArg {
    /// The first of these that works
    Auto,
    /// This process
    Embedded,
    /// The installed service
    Daemon,
    /// smolderd, run through pkexec
    Helper,
    /// CPU timers inside the command, where perf is forbidden
    Timer,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|value| Duration::try_from_secs_f64(value).ok());
    seconds.ok_or("give a number of seconds, such as 5 or 0.5")
}

impl Args {
    fn target(&self) -> Target {
        let chosen = [
            (!self.pid.is_empty()).then(|| Target::Processes(self.pid.clone())),
            self.cgroup.clone().map(Target::Cgroup),
            self.cgroup_of.map(Target::CgroupOf),
            self.unit.clone().map(Target::Unit),
        ];
        let fallback =
            if self.all || self.command.is_empty() { Target::System } else { Target::Command };
        chosen.into_iter().flatten().next().unwrap_or(fallback)
    }

    pub fn into_settings(self, output: Output) -> Settings {
        Settings {
            target: self.target(),
            command: (!self.command.is_empty())
                .then(|| Command { arguments: self.command, ..Command::default() }),
            output,
            delay: self.delay.filter(|delay| !delay.is_zero()),
            duration: self.duration,
            keep_last: self.keep_last,
            sampler: match self.sampler {
                SamplerArg::Auto => SamplerChoice::Auto,
                SamplerArg::Embedded => SamplerChoice::Embedded,
                SamplerArg::Daemon => SamplerChoice::Daemon,
                SamplerArg::Helper => SamplerChoice::Helper,
                SamplerArg::Timer => SamplerChoice::Timer,
            },
            rate: self.rate,
            unwind: match self.unwind {
                UnwindArg::Auto => Unwind::Auto,
                UnwindArg::Fp => Unwind::FramePointers,
                UnwindArg::Dwarf => Unwind::Dwarf,
            },
            events: self.events,
            kernel_only: self.kernel_only,
            off_cpu: self.off_cpu,
            scheduler: self.scheduler,
            debug_directories: self.debug_directories,
            memory: self.memory || self.memory_sample.is_some(),
            memory_sample: self.memory_sample,
            session_bus: self.session_bus,
            system_bus: self.system_bus,
            bus_addresses: self.bus_addresses,
            bus_bodies: self.bus_bodies,
            counters: !self.no_counters,
            marks: !self.no_marks,
            trace_descriptor: !self.no_marks,
            gjs: self.gjs,
            gnome_shell: self.gnome_shell,
            journal: self.journal,
            ..Settings::default()
        }
    }
}
