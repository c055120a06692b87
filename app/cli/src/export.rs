//! `smolder export`: a recording, filtered, in another tool's format.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use smolder_analysis::{Cancel, Direction, NodeId, Topic, View};
use smolder_export::flamegraph::{Graph, write_html, write_svg};
use smolder_export::{firefox, folded, pprof, syscap};

use crate::filters::Filters;
use crate::output::Output;
use crate::{input, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// A recording in any format, or - for standard input
    file: PathBuf,
    /// What to write
    #[arg(long, value_enum)]
    format: Format,
    /// Write here and not to standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Start a flamegraph from the functions that were running
    #[arg(long)]
    bottom_up: bool,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    binaries: input::Binaries,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// One line for each stack, as flamegraph tools read it
    Folded,
    /// A flamegraph as a picture
    Svg,
    /// An interactive report in one file
    Html,
    /// For pprof, Pyroscope and Parca, with every weight as a sample type
    Pprof,
    /// JSON for profiler.firefox.com, with threads, marks and counters
    Firefox,
    /// A capture for old and current Sysprof, with names included
    Syscap,
}

impl Format {
    fn is_text(self) -> bool {
        !matches!(self, Self::Pprof | Self::Syscap)
    }

    fn topic(self) -> Topic {
        match self {
            Self::Folded | Self::Svg | Self::Html => Topic::Tree,
            Self::Pprof | Self::Firefox | Self::Syscap => Topic::Costs,
        }
    }
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let output = Output::new(args.output.as_deref(), &[&args.file], args.binaries.program())?;
    ensure!(
        args.format.is_text() || !output.is_terminal(),
        "this format is not text; name a file with -o"
    );
    let analysis = input::open(&args.file, &args.binaries)?;
    let view = analysis.view(&args.filters.query(&analysis)?, &Cancel::new())?;
    say_unapplied(&args, &view);
    input::say_caveats(&view);
    output.write(|out| write(&args, &view, out))?;
    Ok(ExitCode::SUCCESS)
}

fn say_unapplied(args: &Args, view: &View) {
    let profile = view.profile();
    args.filters.say_unapplied(args.format.topic(), profile, view.query());
    if args.bottom_up && !matches!(args.format, Format::Svg | Format::Html) {
        terminal::say("--bottom-up: This option does not apply to this format.");
    }
    if view.query().shape.simplify && args.format.topic() != Topic::Tree {
        terminal::say("--simplify: This format keeps every frame and every name as recorded.");
    }
    if args.format == Format::Syscap
        && view.query().selects_stacks()
        && !profile.tables.heap.is_empty()
    {
        terminal::say("--focus, --root: This format keeps the allocations of all stacks.");
    }
}

fn write(args: &Args, view: &View, out: &mut dyn Write) -> io::Result<()> {
    let tree = || view.tree(if args.bottom_up { Direction::BottomUp } else { Direction::TopDown });
    let title = input::title(&args.file);
    match args.format {
        Format::Svg => write_svg(&Graph::of_tree(&tree(), NodeId::ROOT, &title), out),
        Format::Html => write_html(&Graph::of_tree(&tree(), NodeId::ROOT, &title), out),
        Format::Folded => folded::write(view, out),
        Format::Pprof => pprof::write(view, out),
        Format::Firefox => firefox::write(view, out),
        Format::Syscap => syscap::write(view, out),
    }
}
