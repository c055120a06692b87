//! The arguments of Sysprof's `sysprof-cli`, old and current, and what they mean here.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use smolder_record::{Command, SamplerChoice, Settings, Target};

/// A capture is made from the whole recording, so that must fit in memory.
const MEMORY_LIMIT: u64 = 1 << 30;

#[derive(clap::Args)]
#[command(version, args_override_self = true)]
pub struct Args {
    /// The capture to write [default: capture.syscap], or with --merge those to read
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Launch this, and stop when it exits
    #[arg(last = true, value_name = "COMMAND")]
    arguments: Vec<OsString>,
    /// The same as one string, split as a shell would
    #[arg(short, long, value_name = "STRING", conflicts_with = "arguments")]
    command: Option<String>,
    /// Add to the command's environment (may repeat)
    #[arg(short, long, value_name = "VAR=VALUE")]
    env: Vec<String>,
    /// Overwrite FILE
    #[arg(short, long)]
    pub force: bool,
    /// Keep only this process and the command (may repeat)
    #[arg(short, long, value_parser = clap::value_parser!(i32).range(1..))]
    pub pid: Vec<i32>,
    /// Combine the FILEs onto standard output
    #[arg(long)]
    pub merge: bool,

    /// Take no samples
    #[arg(long)]
    no_perf: bool,
    /// Use your own privileges, and not the daemon
    #[arg(long)]
    no_sysprofd: bool,
    /// Record the command's allocations
    #[arg(long)]
    memprof: bool,
    /// Record when each thread runs
    #[arg(long)]
    scheduler: bool,
    /// Record the session bus
    #[arg(long)]
    session_bus: bool,
    /// Record the system bus
    #[arg(long)]
    system_bus: bool,
    /// Record the bus at this address (may repeat)
    #[arg(long, value_name = "ADDRESS")]
    monitor_bus: Vec<String>,
    /// Set SYSPROF_TRACE_FD for the command
    #[arg(long)]
    use_trace_fd: bool,
    /// Record the command's JavaScript stacks
    #[arg(long)]
    gjs: bool,
    /// Record GNOME Shell's marks
    #[arg(long)]
    gnome_shell: bool,
    /// Keep the energy counters
    #[arg(long)]
    rapl: bool,
    /// Leave out the CPU counters
    #[arg(long)]
    no_cpu: bool,
    /// Leave out the memory counters
    #[arg(long)]
    no_memory: bool,
    /// Leave out the disk counters
    #[arg(long)]
    no_disk: bool,
    /// Leave out the network counters
    #[arg(long)]
    no_network: bool,
    /// Leave out the battery counters
    #[arg(long)]
    no_battery: bool,

    #[command(flatten)]
    ignored: Ignored,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Accepted, with no effect")]
struct Ignored {
    /// Names are always included
    #[arg(long)]
    no_decode: bool,
    /// Smolder changes no power setting
    #[arg(long)]
    no_throttle: bool,
    /// Smolder changes no power setting
    #[arg(long, value_name = "NAME")]
    power_profile: Option<String>,
    /// GTK 4's marks are always recorded
    #[arg(long)]
    gtk: bool,
    /// smolder record --off-cpu shows blocking calls
    #[arg(long)]
    speedtrack: bool,
    /// Buffers are sized automatically
    #[arg(long, value_name = "PAGES")]
    buffer_size: Option<u64>,
    /// Stacks are always copied and unwound
    #[arg(long, value_name = "BYTES")]
    stack_size: Option<u64>,
    /// Recording never downloads anything
    #[arg(long)]
    no_debuginfod: bool,
}

impl Args {
    /// The flags that were given and do nothing, each with the reason.
    pub fn ignored(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let flags = &self.ignored;
        let rows = [
            (flags.no_decode, "--no-decode", "names are always included"),
            (flags.no_throttle, "--no-throttle", "Smolder changes no power setting"),
            (flags.power_profile.is_some(), "--power-profile", "Smolder changes no power setting"),
            (flags.gtk, "--gtk", "GTK 4's marks are always recorded"),
            (flags.speedtrack, "--speedtrack", "smolder record --off-cpu shows blocking calls"),
            (flags.buffer_size.is_some(), "--buffer-size", "buffers are sized automatically"),
            (flags.stack_size.is_some(), "--stack-size", "stacks are always copied and unwound"),
            (flags.no_debuginfod, "--no-debuginfod", "recording never downloads anything"),
        ];
        rows.into_iter().filter(|row| row.0).map(|(_, flag, reason)| (flag, reason))
    }

    /// Whether the machine's counters of this category were asked for.
    pub fn wants_counters(&self, category: &str) -> bool {
        match category {
            "CPU" | "CPU frequency" => !self.no_cpu,
            "Memory" => !self.no_memory,
            "Disk" => !self.no_disk,
            "Network" => !self.no_network,
            "Battery" => !self.no_battery,
            "Energy" => self.rapl,
            _ => true,
        }
    }

    pub fn settings(&self) -> anyhow::Result<Settings> {
        let command = self.launch()?;
        Ok(Settings {
            target: match self.pid[..] {
                [pid] if command.is_none() => Target::Processes(vec![pid]),
                _ => Target::System,
            },
            command,
            sampler: match (self.no_perf, self.no_sysprofd) {
                (true, _) => SamplerChoice::None,
                (false, true) => SamplerChoice::Embedded,
                (false, false) => SamplerChoice::Auto,
            },
            memory_limit: MEMORY_LIMIT,
            memory: self.memprof,
            scheduler: self.scheduler,
            session_bus: self.session_bus,
            system_bus: self.system_bus,
            bus_addresses: self.monitor_bus.clone(),
            trace_descriptor: self.use_trace_fd,
            gjs: self.gjs,
            gnome_shell: self.gnome_shell,
            journal: Path::new("/run/systemd/journal").exists(),
            ..Settings::default()
        })
    }

    fn launch(&self) -> anyhow::Result<Option<Command>> {
        let mut arguments = self.arguments.clone();
        if let Some(text) = &self.command {
            let words = shlex::split(text).context("--command has a quote that is not closed")?;
            ensure!(!words.is_empty(), "--command is empty");
            arguments = words.into_iter().map(OsString::from).collect();
        }
        let variable = |text: &String| {
            let pair = text.split_once('=').map(|(name, value)| (name.into(), value.into()));
            pair.with_context(|| format!("--env takes VAR=VALUE, not {text}"))
        };
        let environment = self.env.iter().map(variable).collect::<anyhow::Result<_>>()?;
        let command = Command { arguments, environment, ..Command::default() };
        Ok((!command.arguments.is_empty()).then_some(command))
    }
}
