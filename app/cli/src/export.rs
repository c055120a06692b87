//! `smolder export`: a recording, filtered, in another tool's format.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use smolder_analysis::{Cancel, Direction, NodeId, Topic, View};
use smolder_export::flamegraph::{Graph, write_html, write_svg};
use smolder_export::{firefox, folded, perfetto, pprof, syscap};

use crate::filters::Filters;
use crate::output::{Output, format_by_name};
use crate::{input, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// A recording in any format, or - for standard input [default: the latest .smolder file here]
    file: Option<PathBuf>,
    /// What to write [default: what the name of OUT says]
    #[arg(long, value_enum)]
    format: Option<Format>,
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
    /// A trace for ui.perfetto.dev, with thread states, marks, D-Bus calls and counters
    Perfetto,
    /// A capture for old and current Sysprof, with names included
    Syscap,
}

const ENDINGS: [(&str, Format); 11] = [
    (".folded", Format::Folded),
    (".collapsed", Format::Folded),
    (".svg", Format::Svg),
    (".html", Format::Html),
    (".htm", Format::Html),
    (".pprof", Format::Pprof),
    (".pb.gz", Format::Pprof),
    (".json", Format::Firefox),
    (".pftrace", Format::Perfetto),
    (".perfetto-trace", Format::Perfetto),
    (".syscap", Format::Syscap),
];

impl Format {
    fn is_text(self) -> bool {
        !matches!(self, Self::Pprof | Self::Perfetto | Self::Syscap)
    }

    fn topic(self) -> Topic {
        match self {
            Self::Folded | Self::Svg | Self::Html => Topic::Tree,
            Self::Pprof | Self::Firefox | Self::Perfetto | Self::Syscap => Topic::Costs,
        }
    }
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let format = args.format.or_else(|| format_by_name(args.output.as_deref()?, &ENDINGS));
    let format = format.with_context(|| {
        let endings = ENDINGS.map(|(ending, _)| ending).join(", ");
        format!("say what to write with --format, or with an -o that ends in one of {endings}")
    })?;
    let file = input::named_or_latest(args.file.as_deref())?;
    let output = Output::new(args.output.as_deref(), &[&file], args.binaries.program())?;
    ensure!(
        format.is_text() || !output.is_terminal(),
        "this format is not text; name a file with -o"
    );
    let analysis = input::open(&file, &args.binaries)?;
    let view = analysis.view(&args.filters.query(&analysis)?, &Cancel::new())?;
    say_unapplied(&args, format, &view);
    input::say_caveats(&view);
    output.write(|out| write(&args, format, &input::title(&file), &view, out))?;
    Ok(ExitCode::SUCCESS)
}

fn say_unapplied(args: &Args, format: Format, view: &View) {
    let profile = view.profile();
    args.filters.say_unapplied(format.topic(), profile, view.query());
    if args.bottom_up && !matches!(format, Format::Svg | Format::Html) {
        terminal::say("--bottom-up: This option does not apply to this format.");
    }
    if view.query().shape.simplify && format.topic() != Topic::Tree {
        terminal::say("--simplify: This format keeps every frame and every name as recorded.");
    }
    if format == Format::Syscap && view.query().selects_stacks() && !profile.tables.heap.is_empty()
    {
        terminal::say("--focus, --root: This format keeps the allocations of all stacks.");
    }
}

fn write(
    args: &Args,
    format: Format,
    title: &str,
    view: &View,
    out: &mut dyn Write,
) -> io::Result<()> {
    let tree = || view.tree(if args.bottom_up { Direction::BottomUp } else { Direction::TopDown });
    match format {
        Format::Svg => write_svg(&Graph::of_tree(&tree(), NodeId::ROOT, title), out),
        Format::Html => write_html(&Graph::of_tree(&tree(), NodeId::ROOT, title), out),
        Format::Folded => folded::write(view, out),
        Format::Pprof => pprof::write(view, out),
        Format::Firefox => firefox::write(view, out),
        Format::Perfetto => perfetto::write(view, out),
        Format::Syscap => syscap::write(view, out),
    }
}
