//! The flags that `smolder record` and `smolder top` share: what to sample, and how.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{ArgGroup, ValueEnum};
use smolder_record::{Command, SamplerChoice, Settings, Target, Unwind};

#[derive(clap::Args)]
#[command(group(ArgGroup::new("target")))]
pub struct TargetArgs {
    /// Record the whole system, even with a command
    #[arg(short, long, group = "target", help_heading = "Target")]
    all: bool,
    /// Record running processes, with their threads and descendants: pids or names, with commas between
    #[arg(
        short,
        long,
        value_name = "PID|NAME",
        value_delimiter = ',',
        group = "target",
        help_heading = "Target"
    )]
    pid: Vec<String>,
    /// Record a cgroup and those below it
    #[arg(long, value_name = "PATH", group = "target", help_heading = "Target")]
    cgroup: Option<PathBuf>,
    /// Record the cgroup that a process is in
    #[arg(long, value_name = "PID", group = "target", help_heading = "Target")]
    cgroup_of: Option<i32>,
    /// Record a systemd unit
    #[arg(long, value_name = "NAME", group = "target", help_heading = "Target")]
    unit: Option<String>,

    /// Launch this and, without a target, record it and its descendants
    #[arg(trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct SamplingArgs {
    /// Samples a second on each CPU
    #[arg(short = 'F', long, value_name = "HZ", default_value_t = Settings::default().rate, help_heading = "Sampling")]
    rate: u32,
    /// How to find callers
    #[arg(long, default_value = "auto", help_heading = "Sampling")]
    unwind: UnwindArg,
    /// Who takes the samples
    #[arg(long, default_value = "auto", help_heading = "Sampling")]
    sampler: SamplerArg,
    /// Keep only kernel stacks
    #[arg(long, help_heading = "Sampling")]
    kernel_only: bool,
    /// Also look for debug files here; may be repeated
    #[arg(long = "debug-dir", value_name = "DIR", help_heading = "Sampling")]
    debug_directories: Vec<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum UnwindArg {
    /// Walk each stack in the kernel, and copy those that cannot be walked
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

impl TargetArgs {
    pub fn apply(self, settings: &mut Settings) {
        settings.target = self.target();
        settings.command = (!self.command.is_empty())
            .then(|| Command { arguments: self.command, ..Command::default() });
    }

    fn target(&self) -> Target {
        let chosen = [
            (!self.pid.is_empty())
                .then(|| Target::Named(self.pid.iter().flat_map(|it| words(it)).collect())),
            self.cgroup.clone().map(Target::Cgroup),
            self.cgroup_of.map(Target::CgroupOf),
            self.unit.clone().map(Target::Unit),
        ];
        let fallback =
            if self.all || self.command.is_empty() { Target::System } else { Target::Command };
        chosen.into_iter().flatten().next().unwrap_or(fallback)
    }
}

/// `pidof` and `pgrep` list pids with spaces or lines between, but a name may hold spaces too.
fn words(text: &str) -> Vec<String> {
    let pids = Vec::from_iter(text.split_whitespace().map(String::from));
    let is_list = !pids.is_empty() && pids.iter().all(|word| word.parse::<i32>().is_ok());
    if is_list { pids } else { vec![text.trim().into()] }
}

impl SamplingArgs {
    pub fn apply(self, settings: &mut Settings) {
        settings.rate = self.rate;
        settings.unwind = match self.unwind {
            UnwindArg::Auto => Unwind::Auto,
            UnwindArg::Fp => Unwind::FramePointers,
            UnwindArg::Dwarf => Unwind::Dwarf,
        };
        settings.sampler = match self.sampler {
            SamplerArg::Auto => SamplerChoice::Auto,
            SamplerArg::Embedded => SamplerChoice::Embedded,
            SamplerArg::Daemon => SamplerChoice::Daemon,
            SamplerArg::Helper => SamplerChoice::Helper,
            SamplerArg::Timer => SamplerChoice::Timer,
        };
        settings.kernel_only = self.kernel_only;
        settings.debug_directories = self.debug_directories;
    }
}
