//! The flags of `smolder record`.

use std::path::PathBuf;
use std::time::Duration;

use smolder_model::MAX_RUNS;
use smolder_record::{Output, Settings};

use super::common_args::{SamplingArgs, TargetArgs};
use crate::moment::duration;

#[derive(clap::Args)]
pub struct Args {
    /// Where to write, or - for standard output [default: capture.smolder, or the next free capture-N.smolder]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Overwrite FILE
    #[arg(short, long)]
    pub force: bool,

    /// Record another machine through ssh; it needs only the smolder command
    #[arg(long, value_name = "DESTINATION", help_heading = "Target")]
    ssh: Option<String>,
    #[command(flatten)]
    target: TargetArgs,

    /// Stop after this long, such as 5, 500ms or 2m
    #[arg(short, long, value_name = "SECONDS", value_parser = duration, help_heading = "Time")]
    duration: Option<Duration>,
    /// Wait this long before recording
    #[arg(long, value_name = "SECONDS", value_parser = duration, help_heading = "Time")]
    delay: Option<Duration>,
    /// Keep only the recent past
    #[arg(long, value_name = "SECONDS", value_parser = duration, help_heading = "Time")]
    keep_last: Option<Duration>,
    /// Leave the command running if the recording ends first, instead of sending it SIGTERM
    #[arg(long, requires = "command", help_heading = "Time")]
    pub leave_running: bool,
    /// Go on after the command has ended, for as long as any process that it started still runs
    #[arg(long, requires = "command", help_heading = "Time")]
    follow: bool,
    /// Run the command this many times into one file, so that reports and diff see how runs vary
    #[arg(
        long,
        value_name = "N",
        value_parser = clap::value_parser!(u16).range(1..=MAX_RUNS as i64),
        requires = "command",
        conflicts_with_all = ["keep_last", "leave_running"],
        help_heading = "Time"
    )]
    pub repeat: Option<u16>,

    #[command(flatten)]
    sampling: SamplingArgs,
    /// Also sample this event, such as page-faults or sched:sched_switch; may be repeated
    #[arg(short, long = "event", value_name = "NAME", help_heading = "Sampling")]
    events: Vec<String>,

    /// Record where threads wait, and for how long
    #[arg(long, help_heading = "Sources")]
    off_cpu: bool,
    /// Record which thread runs on which CPU, and what wakes it
    #[arg(long, help_heading = "Sources")]
    scheduler: bool,
    /// Count and time system calls, and the files, sockets and pipes that they use
    #[arg(long, help_heading = "Sources")]
    syscalls: bool,
    /// Time every call of this function, in which * stands for any text; may be repeated
    #[arg(long, value_name = "[LIBRARY:]FUNCTION", help_heading = "Sources")]
    trace: Vec<String>,
    /// Record the command's allocations, or those of a running target from now on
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
    /// Turn on GJS's own profiler in the command, for the weight script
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
}

impl Args {
    pub fn into_settings(self, output: Output) -> Settings {
        let mut settings = Settings {
            ssh: self.ssh,
            leave_running: self.leave_running,
            output,
            delay: self.delay.filter(|delay| !delay.is_zero()),
            duration: self.duration,
            keep_last: self.keep_last,
            follow: self.follow,
            events: self.events,
            off_cpu: self.off_cpu,
            scheduler: self.scheduler,
            syscalls: self.syscalls,
            trace: self.trace,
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
        };
        self.target.apply(&mut settings);
        self.sampling.apply(&mut settings);
        settings
    }
}
