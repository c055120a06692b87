//! `smolder report`: one view of a recording, as text or JSON.

mod activity;
mod callgraph;
mod functions;
mod lines;
mod processes;
mod samples;
mod summary;
mod totals;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use smolder_analysis::{Analysis, Cancel, Code, Query, Share, Topic, View, Weight, text};
use smolder_export::Bounded;
use smolder_export::listing::PathMapping;
use smolder_model::{Snapshot, Unit};

use crate::filters::{self, Filters};
use crate::{input, table, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// A recording in any format, or - for standard input [default: the latest .smolder file here]
    file: Option<PathBuf>,
    /// What to show
    #[arg(long, value_enum, default_value = "summary")]
    view: Kind,
    /// Write JSON
    #[arg(long)]
    json: bool,
    /// Show at most this many rows; 0 for all [default: 40 on a terminal, otherwise all]
    #[arg(long, value_name = "ROWS")]
    limit: Option<usize>,
    /// Order rows by their own cost, or with what they call
    #[arg(long, value_enum, default_value = "self")]
    sort: Order,
    /// Say what share passes through the functions that match; the functions view lists only them
    #[arg(long, value_name = "REGEX")]
    search: Option<String>,
    /// The subject of the callers, lines and instructions views
    #[arg(long, value_name = "CODE")]
    function: Option<String>,
    /// Look under NEW for sources that were compiled under OLD (may repeat)
    #[arg(long, value_name = "OLD=NEW")]
    source_map: Vec<PathMapping>,
    /// List processes that have no samples too
    #[arg(long)]
    idle: bool,
    /// Start the callgraph from the functions that were running
    #[arg(long)]
    bottom_up: bool,
    /// Leave smaller branches out of the callgraph [default: 0.5, or 0 with --json]
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    min_percent: Option<f64>,
    #[command(flatten)]
    activity: activity::Options,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    binaries: input::Binaries,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Kind {
    /// Findings, and the heaviest processes and functions
    Summary,
    /// The call tree
    Callgraph,
    /// Self and total cost by function
    Functions,
    /// The callers and callees of --function
    Callers,
    /// Cost by source line; with --function, beside its source
    Lines,
    /// Cost by instruction, beside the disassembly of --function
    Instructions,
    /// Cost by executable and library
    Libraries,
    /// Cost by kind of work, such as layout or locks
    Categories,
    /// The tree of processes, with their lifetimes and cost
    Processes,
    /// Cost by thread
    Threads,
    /// Cost by cgroup
    Cgroups,
    /// Each sample with its stack
    Samples,
    /// Each mark, then their summary
    Marks,
    /// Count and duration of marks by name, and late frames
    MarkSummary,
    /// Late frames and stalls of the main loop, and what they did that other frames did not
    Frames,
    /// Count and duration of traced functions and system calls, by name
    Calls,
    /// Each call that was timed, slowest first
    SlowestCalls,
    /// Each D-Bus message, then their summary
    Dbus,
    /// Count and latency of D-Bus calls by method
    DbusSummary,
    /// The machine's counters, and those that programs define
    Counters,
    /// Which threads queued for locks, and who released them
    Locks,
    /// Time running, runnable, blocked and idle, and run-queue delay, by thread
    Scheduler,
    /// Which processes wake the machine, and what wakes them
    Wakeups,
    /// The chain of threads that --call, --mark, --thread or the command waited for
    CriticalPath,
    /// Time, calls and bytes by file, socket and pipe
    Files,
    /// The journal and programs' logs
    Logs,
}

impl Kind {
    fn topic(self) -> Topic {
        use Kind::*;
        match self {
            Summary | Callgraph => Topic::Tree,
            Functions | Callers | Lines | Instructions | Libraries | Categories | Processes
            | Threads | Cgroups | Samples => Topic::Costs,
            Marks | MarkSummary | Frames | Dbus | DbusSummary | Logs => Topic::ProcessEvents,
            Calls | SlowestCalls | Files => Topic::Calls,
            Counters => Topic::Counters,
            Locks | Scheduler | Wakeups | CriticalPath => Topic::Scheduler,
        }
    }
}

impl Args {
    /// Says which of the options that belong to some views were given to another.
    fn say_unused_options(&self) {
        let view = self.view;
        let has_stacks = matches!(view.topic(), Topic::Tree | Topic::Costs);
        let has_subject = matches!(view, Kind::Callers | Kind::Lines | Kind::Instructions);
        let has_words = matches!(view.topic(), Topic::ProcessEvents | Topic::Calls);
        let is_sortable = matches!(
            view,
            Kind::Functions
                | Kind::Lines
                | Kind::Libraries
                | Kind::Categories
                | Kind::Processes
                | Kind::Threads
                | Kind::Cgroups
        );
        let options = [
            ("--search", self.search.is_some(), has_stacks),
            ("--function", self.function.is_some(), has_subject),
            ("--match", !self.activity.words.is_empty(), has_words),
            ("--sort", self.sort == Order::Total, is_sortable),
            ("--idle", self.idle, view == Kind::Processes),
            ("--bottom-up", self.bottom_up, view == Kind::Callgraph),
            ("--min-percent", self.min_percent.is_some(), view == Kind::Callgraph),
        ];
        for (option, is_given, applies) in options {
            if is_given && !applies {
                terminal::say(format_args!("{option}: This option does not apply to this view."));
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Order {
    #[value(name = "self")]
    SelfWeight,
    Total,
}

pub fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).parse().ok();
    number.filter(|it: &f64| it.is_finite() && *it >= 0.0).ok_or("expected a percentage, such as 5")
}

/// What every view starts from.
struct Report {
    args: Args,
    file: PathBuf,
    analysis: Analysis,
    query: Query,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let file = input::named_or_latest(args.file.as_deref())?;
    let analysis = input::open(&file, &args.binaries)?;
    if let Some(budget) = args.activity.frame_budget {
        analysis.activity().set_frame_budget(budget);
    }
    let mut query = args.filters.query(&analysis)?;
    if args.view == Kind::CriticalPath && query.weight == Weight::Critical {
        query.weight = Weight::default_for(analysis.profile());
    }
    args.filters.say_unapplied(args.view.topic(), analysis.profile(), &query);
    if args.view == Kind::CriticalPath {
        query.weight = Weight::Critical;
    }
    args.say_unused_options();
    let write = match args.view {
        Kind::Summary => summary::write,
        Kind::Callgraph => callgraph::write,
        Kind::Functions => functions::write,
        Kind::Callers => functions::write_callers,
        Kind::Lines => lines::write,
        Kind::Instructions => lines::write_instructions,
        Kind::Libraries => totals::write_libraries,
        Kind::Categories => totals::write_categories,
        Kind::Processes => processes::write,
        Kind::Threads => totals::write_threads,
        Kind::Cgroups => totals::write_cgroups,
        Kind::Samples => samples::write,
        Kind::Marks => activity::marks::write,
        Kind::MarkSummary => activity::marks::write_summary,
        Kind::Frames => activity::frames::write,
        Kind::Calls => activity::calls::write,
        Kind::SlowestCalls => activity::calls::write_slowest,
        Kind::Dbus => activity::bus::write,
        Kind::DbusSummary => activity::bus::write_summary,
        Kind::Counters => activity::counters::write,
        Kind::Locks => activity::locks::write,
        Kind::Scheduler => activity::scheduler::write,
        Kind::Wakeups => activity::scheduler::write_wakeups,
        Kind::CriticalPath => activity::critical_path::write,
        Kind::Files => activity::files::write,
        Kind::Logs => activity::logs::write,
    };
    let mut out = Bounded::new(analysis.profile(), terminal::stdout());
    write(&Report { args, file, analysis, query }, &mut out)?;
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

impl Report {
    fn profile(&self) -> &Snapshot {
        self.analysis.profile()
    }

    /// The selected samples. Says on stderr how far they can be trusted.
    fn view(&self) -> anyhow::Result<View> {
        let view = self.analysis.view(&self.query, &Cancel::new())?;
        input::say_caveats(&view);
        if view.idle_time() > 0 {
            let idle = text::duration(view.idle_time());
            terminal::say(format_args!("{idle} of idle time is set aside"));
        }
        self.say_matched_share(&view)?;
        Ok(view)
    }

    fn say_matched_share(&self, view: &View) -> anyhow::Result<()> {
        if let Some(pattern) = &self.args.search {
            let share = Share::new(view.search(pattern)?.share, view.effective_samples());
            terminal::say(format_args!(
                "{share} of the total passes through functions that match `{pattern}`"
            ));
        }
        Ok(())
    }

    /// The most rows to write.
    fn limit(&self) -> usize {
        table::row_limit(self.args.limit, self.args.json)
    }

    /// The code that `--function` names.
    fn subject(&self) -> anyhow::Result<Code> {
        let name = self.args.function.as_ref().context("this view needs --function NAME")?;
        filters::code(self.profile(), name)
    }
}

/// The heading of a column of weights.
fn weight_heading(view: &View) -> &'static str {
    match view.unit() {
        Unit::Samples => "Samples",
        Unit::Count => "Count",
        Unit::Nanoseconds | Unit::Microseconds => "Time",
        Unit::Bytes => "Bytes",
    }
}

/// A weight as a percentage. Nothing at all is left blank, so that the rest stands out.
fn share_cell(view: &View, weight: f64) -> String {
    if weight == 0.0 { String::new() } else { text::percent(view.share(weight)) }
}

fn weight_cell(view: &View, weight: f64) -> String {
    if weight == 0.0 { String::new() } else { text::weight(weight, view.unit()) }
}
