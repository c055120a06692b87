//! A comparison as a table for a pull request.

use std::io::{self, Write};

use smolder_analysis::{Change, Comparison, FunctionChange, Verdict, text};

/// How many functions a reviewer will read.
pub const USUAL_ROWS: usize = 15;
const LONGEST_NAME: usize = 120;

/// Writes the total and at most `rows` functions, first those that failed the `verdict`.
pub fn write_comparison(
    comparison: &Comparison,
    verdict: Option<&Verdict>,
    rows: usize,
    out: &mut dyn Write,
) -> io::Result<()> {
    if let Some(verdict) = verdict {
        writeln!(out, "**{}**\n", verdict.sentence())?;
    }
    writeln!(out, "{} {}\n", comparison.headline(), comparison.sensitivity())?;
    if let Some(doubt) = verdict.and_then(Verdict::doubt) {
        writeln!(out, "> **Warning:** {doubt}\n")?;
    }

    writeln!(out, "| Function | Self before | Self after | Self change | Total change |")?;
    writeln!(out, "|:--|--:|--:|--:|--:|")?;
    write_row(comparison, "All together", [comparison.total(); 2], out)?;
    let has_failed = |row: &FunctionChange| {
        let mut regressions = verdict.iter().flat_map(|verdict| &verdict.regressions);
        regressions.any(|regression| regression.function == Some(&row.name))
    };
    let mut functions = Vec::from_iter(comparison.functions());
    functions.sort_by_cached_key(|row| !has_failed(row));
    for row in functions.iter().take(rows) {
        write_row(comparison, &code(&row.name), [row.self_weight, row.total], out)?;
    }

    write!(out, "\nChanges are percentages of the total before. Bold ones are beyond noise.")?;
    if comparison.has_runs() {
        write!(out, " Costs are medians, with the range of the runs in brackets.")?;
    }
    if functions.len() > rows {
        write!(out, " Functions left out: {}.", text::count((functions.len() - rows) as f64))?;
    }
    writeln!(out)
}

fn write_row(
    comparison: &Comparison,
    name: &str,
    [own, total]: [Change; 2],
    out: &mut dyn Write,
) -> io::Result<()> {
    let [before, after] = comparison.texts_with_ranges(own).map(|cost| cost.to_string());
    let [own, total] = [own, total].map(|change| match comparison.relative_text(change) {
        text if change.significant => format!("**{text}**"),
        text => text,
    });
    writeln!(out, "| {name} | {before} | {after} | {own} | {total} |")
}

/// A code span, in which no name can be markup, a link or a mention, or can end its cell.
fn code(name: &str) -> String {
    let short = text::short_name(name);
    let mut name: String = short.chars().take(LONGEST_NAME).collect();
    if name.len() < short.len() {
        name.push('…');
    }
    // Readers differ on whether a backslash before an escaped bar undoes the escape.
    let name = name.replace(char::is_control, " ").replace("\\|", "\\ |").replace('|', "\\|");
    let longest_run = name.split(|it| it != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    let padding = if longest_run > 0 || name.is_empty() { " " } else { "" };
    format!("{fence}{padding}{name}{padding}{fence}")
}
