//! `smolder diff`: what changed between two recordings, or two sets of runs.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use serde_json::{Value, json};
use smolder_analysis::{
    Basis, Cancel, Change, Comparison, Direction, FindingKind, FunctionChange, Spread, Topic,
    Verdict, View, Weight, text,
};
use smolder_export::flamegraph::{Graph, write_html, write_svg};
use smolder_export::markdown;

use crate::filters::Filters;
use crate::output::{FileId, Output, format_by_name};
use crate::table::Column::{Number, Text};
use crate::table::{Table, row_limit};
use crate::{input, json, report, terminal};

const THRESHOLD_CROSSED: u8 = 1;
/// How many of the costs that crossed the threshold are named on stderr.
const REGRESSIONS_NAMED: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    /// The older recording and the newer one, in any format; - is standard input
    #[arg(value_name = "BEFORE AFTER", required_unless_present_any = ["before", "after"])]
    pair: Vec<PathBuf>,
    /// Several older recordings, whose runs are taken together
    #[arg(long, value_name = "FILE", num_args = 1.., requires = "after", conflicts_with = "pair")]
    before: Vec<PathBuf>,
    /// Several newer recordings
    #[arg(long, value_name = "FILE", num_args = 1.., requires = "before", conflicts_with = "pair")]
    after: Vec<PathBuf>,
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
    /// Write a differential flamegraph, or a table for a pull request
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Start the flamegraph from the functions that were running
    #[arg(long)]
    bottom_up: bool,
    /// Write here and not to standard output; an ending of .svg, .html or .md gives the format
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Show at most this many rows; 0 for all [default: 40 on a terminal, 15 in markdown, otherwise all]
    #[arg(long, value_name = "ROWS")]
    limit: Option<usize>,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    binaries: input::Binaries,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// A picture
    Svg,
    /// An interactive report in one file
    Html,
    /// A table for a pull request
    Markdown,
}

const ENDINGS: [(&str, Format); 4] = [
    (".svg", Format::Svg),
    (".html", Format::Html),
    (".htm", Format::Html),
    (".md", Format::Markdown),
];

impl Args {
    fn sides(&self) -> anyhow::Result<[&[PathBuf]; 2]> {
        match self.pair.len() {
            0 => Ok([&self.before, &self.after]),
            2 => Ok([&self.pair[..1], &self.pair[1..]]),
            _ => bail!(
                "give two recordings, BEFORE and AFTER, or several a side with \
                 --before FILE... --after FILE..."
            ),
        }
    }

    fn is_graph(&self) -> bool {
        matches!(self.format, Some(Format::Svg | Format::Html))
    }
}

pub fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    if let (None, false, Some(output)) = (args.format, args.json, &args.output) {
        let format = format_by_name(output, &ENDINGS);
        args.format = Some(format.context("say what to write there with --format or --json")?);
    }
    ensure!(!args.bottom_up || args.is_graph(), "--bottom-up needs --format svg or html");
    let sides = args.sides()?;
    let recordings = Vec::from_iter(sides.into_iter().flatten().map(PathBuf::as_path));
    let from_stdin = recordings.iter().filter(|&&path| path == Path::new("-")).count();
    ensure!(from_stdin <= 1, "only one recording can come from standard input");
    sides.into_iter().try_for_each(refuse_repeats)?;
    let output = Output::new(args.output.as_deref(), &recordings, args.binaries.program())?;
    let mut views = Vec::new();
    for side in sides {
        let mut said = Vec::new();
        for path in side {
            views.push(open(&args, path, &mut said)?);
        }
    }
    // A mistyped filter must not pass a check, but to leak nothing twice is a fair result.
    let may_be_empty = matches!(views[0].query().weight, Weight::Leaked | Weight::Temporary);
    ensure!(
        !views.iter().all(View::is_empty) || may_be_empty,
        "the filters leave no samples to compare"
    );
    let topic = if args.is_graph() { Topic::Tree } else { Topic::Costs };
    args.filters.say_unapplied(topic, views[0].profile(), views[0].query());
    let basis = if args.shares { Basis::Shares } else { Basis::Absolute };
    let (before, after) = views.split_at(sides[0].len());
    let comparison = Comparison::of_all([before, after], basis, &Cancel::new())?;
    let verdict = args.fail_above.map(|percent| comparison.verdict(percent / 100.0));

    let title = format!("{} → {}", title(sides[0]), title(sides[1]));
    let written = output.write(|out| write(&args, &title, &comparison, verdict.as_ref(), out));
    // The verdict stands even when nobody reads the table to its end.
    if !terminal::stdout_is_closed() {
        written?;
    }
    let Some(verdict) = verdict else { return Ok(ExitCode::SUCCESS) };
    say_verdict(&comparison, &verdict);
    Ok(if verdict.has_failed() { THRESHOLD_CROSSED.into() } else { ExitCode::SUCCESS })
}

/// A file that counted twice would make runs look steadier than they are.
fn refuse_repeats(side: &[PathBuf]) -> anyhow::Result<()> {
    let mut seen = Vec::new();
    for path in side {
        let Some(file) = FileId::at(path) else { continue };
        ensure!(!seen.contains(&file), "{} is given twice on one side", path.display());
        seen.push(file);
    }
    Ok(())
}

fn title(side: &[PathBuf]) -> String {
    match side.len() {
        1 => input::title(&side[0]),
        count => format!("{} and {} more", input::title(&side[0]), count - 1),
    }
}

/// Leaves out the kinds of caveat that were `said` of another file, since runs are much alike.
fn open(args: &Args, path: &Path, said: &mut Vec<FindingKind>) -> anyhow::Result<View> {
    let analysis = input::open(path, &args.binaries)?;
    let name = input::name(path);
    let query = args.filters.query(&analysis).context(name.clone())?;
    let view = analysis.view(&query, &Cancel::new())?;
    let is_blank =
        analysis.profile().sample_count() == 0 && analysis.profile().tables.heap.is_empty();
    ensure!(!is_blank, "{name} has no samples to compare");
    let mut caveats = view.caveats();
    caveats.retain(|caveat| caveat.is_grave || !said.contains(&caveat.kind));
    for caveat in caveats {
        terminal::say(format_args!("{name}: {}", caveat.text()));
        said.push(caveat.kind);
    }
    Ok(view)
}

fn say_verdict(comparison: &Comparison, verdict: &Verdict) {
    for regression in verdict.regressions.iter().take(REGRESSIONS_NAMED) {
        let name = regression.function.map_or("the total".into(), |name| format!("`{name}`"));
        let rise = text::percent(comparison.relative(regression.change));
        terminal::say(format_args!(
            "{name} rose by {rise} of the total before, which is above the limit"
        ));
    }
    terminal::say(format_args!("{} {}", verdict.sentence(), comparison.sensitivity()));
    if let Some(doubt) = verdict.doubt() {
        terminal::say(format_args!("warning: {doubt}"));
    }
}

fn write(
    args: &Args,
    title: &str,
    comparison: &Comparison,
    verdict: Option<&Verdict>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let direction = if args.bottom_up { Direction::BottomUp } else { Direction::TopDown };
    let graph = Graph::of_comparison(comparison, direction, title);
    let limit = row_limit(args.limit, args.json);
    match args.format {
        Some(Format::Svg) => write_svg(&graph, out),
        Some(Format::Html) => write_html(&graph, out),
        Some(Format::Markdown) => {
            let rows = if args.limit.is_some() { limit } else { markdown::USUAL_ROWS };
            markdown::write_comparison(comparison, verdict, rows, out)
        }
        None if args.json => json::write(out, &to_json(comparison, verdict, limit)),
        None => {
            terminal::write_paragraph(out, "", &comparison.headline().to_string())?;
            // A verdict says this itself.
            if verdict.is_none() {
                terminal::write_paragraph(out, "", &comparison.sensitivity().to_string())?;
            }
            write_table(out, comparison, limit)
        }
    }
}

fn write_table(out: &mut dyn Write, comparison: &Comparison, limit: usize) -> io::Result<()> {
    let legend = if comparison.has_runs() {
        "Costs are medians, with the range of the runs in brackets. Changes are percentages of the \
         total before; ~ marks those within the noise between runs."
    } else {
        "Changes are percentages of the total before; ~ marks those within sampling noise."
    };
    terminal::write_paragraph(out, "", legend)?;
    writeln!(out)?;
    let cost = |Spread { median, min, max }| {
        let [least, most] = [min, max].map(|end| (end / median - 1.0) * 100.0);
        match comparison.text(median) {
            text if min == max => text,
            text if median == 0.0 => format!("{text} (to {})", comparison.text(max)),
            text => format!("{text} ({least:+.0}% {most:+.0}%)"),
        }
    };
    let cells = |change: Change| {
        let noise = if change.significant { "" } else { "~" };
        let [before, after] = change.spreads.map(cost);
        let cells = [before, after, format!("{noise}{}", comparison.relative_text(change))];
        if change.is_nothing() { Default::default() } else { cells }
    };
    let numbers = ["Self before", "after", "change", "Total before", "after", "change"].map(Number);
    let table = Table::new(&[&numbers[..], &[Text("Function")]].concat());
    let row = |row: &FunctionChange| {
        cells(row.self_weight).into_iter().chain(cells(row.total)).chain([row.name.clone()])
    };
    table.rows(comparison.functions(), limit, row).write(out)
}

fn to_json(comparison: &Comparison, verdict: Option<&Verdict>, limit: usize) -> Value {
    let change = |change: Change| {
        let mut object = json!({
            "before": json::number(change.before),
            "after": json::number(change.after),
            "change_percent": comparison.relative(change) * 100.0,
            "significant": change.significant,
        });
        if comparison.has_runs() {
            for (key, spread) in ["before_range", "after_range"].into_iter().zip(change.spreads) {
                object[key] = json!([json::number(spread.min), json::number(spread.max)]);
            }
        }
        object
    };
    let functions = comparison.functions().iter().take(limit).map(|row| {
        json!({"name": row.name, "library": row.library, "self": change(row.self_weight), "total": change(row.total)})
    });
    let regressions = verdict.iter().flat_map(|verdict| &verdict.regressions);
    let [before, after] = comparison.run_counts();
    json!({
        "unit": comparison.unit().map_or("share", text::unit_name),
        "total": change(comparison.total()),
        "runs": {"before": before, "after": after},
        "smallest_change_percent": comparison.smallest_change() * 100.0,
        "can_tell": verdict.map(Verdict::can_tell),
        "runs_needed": verdict.and_then(Verdict::runs_needed),
        "failed": verdict.is_some_and(Verdict::has_failed),
        "regressions": Vec::from_iter(regressions.filter_map(|regression| regression.function)),
        "functions": Vec::from_iter(functions),
    })
}
