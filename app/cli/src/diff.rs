//! `smolder diff`: what changed between two recordings.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use serde_json::{Value, json};
use smolder_analysis::{
    Basis, Cancel, Change, Comparison, Direction, FunctionChange, Topic, View, Weight, text,
};
use smolder_export::flamegraph::{Graph, write_html, write_svg};

use crate::filters::Filters;
use crate::output::Output;
use crate::table::Column::{Number, Text};
use crate::table::{Table, row_limit};
use crate::{input, json, report, terminal};

const THRESHOLD_CROSSED: u8 = 1;
/// How many of the costs that crossed the threshold are named on stderr.
const REGRESSIONS_NAMED: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    /// The older recording, in any format, or - for standard input
    before: PathBuf,
    /// The newer recording
    after: PathBuf,
    /// Exit with 1 if the total or any function rises, beyond noise, by more than this percentage
    /// of the total before
    #[arg(long, value_name = "PERCENT", value_parser = report::percent, allow_negative_numbers = true)]
    fail_above: Option<f64>,
    /// Compare each function's share of its recording, for runs that did different amounts of work
    #[arg(long)]
    shares: bool,
    /// Write JSON
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// Write a differential flamegraph
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Start the flamegraph from the functions that were running
    #[arg(long, requires = "format")]
    bottom_up: bool,
    /// Write here and not to standard output
    #[arg(short, long, value_name = "OUT", requires = "format")]
    output: Option<PathBuf>,
    /// Show at most this many rows; 0 for all [default: 40 on a terminal, otherwise all]
    #[arg(long, value_name = "ROWS")]
    limit: Option<usize>,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    binaries: input::Binaries,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A picture
    Svg,
    /// An interactive report in one file
    Html,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let is_stdin = |path: &Path| path == Path::new("-");
    ensure!(
        !(is_stdin(&args.before) && is_stdin(&args.after)),
        "only one recording can come from standard input"
    );
    let recordings = [&*args.before, &*args.after];
    let output = Output::new(args.output.as_deref(), &recordings, args.binaries.program())?;
    let before = open(&args, &args.before)?;
    let after = open(&args, &args.after)?;
    // A mistyped filter must not pass a check, but to leak nothing twice is a fair result.
    let may_be_empty = matches!(before.query().weight, Weight::Leaked | Weight::Temporary);
    ensure!(
        !before.is_empty() || !after.is_empty() || may_be_empty,
        "the filters leave no samples to compare"
    );
    let topic = if args.format.is_some() { Topic::Tree } else { Topic::Costs };
    args.filters.say_unapplied(topic, before.profile(), before.query());
    let basis = if args.shares { Basis::Shares } else { Basis::Absolute };
    let comparison = Comparison::new(&before, &after, basis)?;
    let regressions = args
        .fail_above
        .map(|percent| regressions(&comparison, percent / 100.0))
        .unwrap_or_default();

    let written = output.write(|out| write(&args, &comparison, &regressions, out));
    // The verdict stands even when nobody reads the table to its end.
    if !terminal::stdout_is_closed() {
        written?;
    }
    for (name, change) in regressions.iter().take(REGRESSIONS_NAMED) {
        let name = name.map_or("the total".into(), |name| format!("`{name}`"));
        let rise = text::percent(comparison.relative(*change));
        terminal::say(format_args!(
            "{name} rose by {rise} of the total before, which is above the limit"
        ));
    }
    Ok(if regressions.is_empty() { ExitCode::SUCCESS } else { THRESHOLD_CROSSED.into() })
}

fn open(args: &Args, path: &Path) -> anyhow::Result<View> {
    let analysis = input::open(path, &args.binaries)?;
    let name = input::name(path);
    let query = args.filters.query(&analysis).context(name.clone())?;
    let view = analysis.view(&query, &Cancel::new())?;
    let is_blank =
        analysis.profile().sample_count() == 0 && analysis.profile().tables.heap.is_empty();
    ensure!(!is_blank, "{name} has no samples to compare");
    view.caveats()
        .iter()
        .for_each(|caveat| terminal::say(format_args!("{name}: {}", caveat.text())));
    Ok(view)
}

/// The total, as `None`, and the functions whose own or total cost rose above the threshold.
fn regressions(comparison: &Comparison, share: f64) -> Vec<(Option<&str>, Change)> {
    let risen =
        |changes: &[Change]| changes.iter().copied().find(|&it| comparison.rose_above(it, share));
    let functions = comparison.functions().iter();
    let functions =
        functions.filter_map(|row| Some((Some(&*row.name), risen(&[row.self_weight, row.total])?)));
    risen(&[comparison.total()]).map(|change| (None, change)).into_iter().chain(functions).collect()
}

fn write(
    args: &Args,
    comparison: &Comparison,
    regressions: &[(Option<&str>, Change)],
    out: &mut dyn Write,
) -> io::Result<()> {
    let title = format!("{} → {}", input::title(&args.before), input::title(&args.after));
    let direction = if args.bottom_up { Direction::BottomUp } else { Direction::TopDown };
    let graph = Graph::of_comparison(comparison, direction, &title);
    let limit = row_limit(args.limit, args.json);
    match args.format {
        Some(Format::Svg) => write_svg(&graph, out),
        Some(Format::Html) => write_html(&graph, out),
        None if args.json => json::write(out, &to_json(comparison, regressions, limit)),
        None => write_text(out, comparison, limit),
    }
}

fn write_text(out: &mut dyn Write, comparison: &Comparison, limit: usize) -> io::Result<()> {
    terminal::write_paragraph(out, "", &comparison.headline().to_string())?;
    terminal::write_paragraph(
        out,
        "",
        "Changes are percentages of the total before; ~ marks those within sampling noise.",
    )?;
    writeln!(out)?;
    let cells = |change: Change| {
        let noise = if change.significant { "" } else { "~" };
        let moved = format!("{noise}{}", comparison.relative_text(change));
        let cells = [comparison.text(change.before), comparison.text(change.after), moved];
        if change.before == 0.0 && change.after == 0.0 { Default::default() } else { cells }
    };
    let numbers = ["Self before", "after", "change", "Total before", "after", "change"].map(Number);
    let table = Table::new(&[&numbers[..], &[Text("Function")]].concat());
    let row = |row: &FunctionChange| {
        cells(row.self_weight).into_iter().chain(cells(row.total)).chain([row.name.clone()])
    };
    table.rows(comparison.functions(), limit, row).write(out)
}

fn to_json(comparison: &Comparison, regressions: &[(Option<&str>, Change)], limit: usize) -> Value {
    let change = |change: Change| {
        json!({
            "before": json::number(change.before),
            "after": json::number(change.after),
            "change_percent": comparison.relative(change) * 100.0,
            "significant": change.significant,
        })
    };
    let functions = comparison.functions().iter().take(limit).map(|row| {
        json!({"name": row.name, "library": row.library, "self": change(row.self_weight), "total": change(row.total)})
    });
    json!({
        "unit": comparison.unit().map_or("share", text::unit_name),
        "total": change(comparison.total()),
        "failed": !regressions.is_empty(),
        "regressions": Vec::from_iter(regressions.iter().filter_map(|regression| regression.0)),
        "functions": Vec::from_iter(functions),
    })
}
