//! Cost by source line and by instruction.

use std::io::Write;
use std::path::Path;

use serde_json::json;
use smolder_analysis::{Cancel, Code, View};
use smolder_export::listing::{Routine, SourceFile, Sources, routines};

use super::{Order, Report, share_cell, weight_cell, weight_heading};
use crate::json;
use crate::table::Column::{Number, Text};
use crate::table::Table;
use crate::terminal::{self, Style};

/// Past this many, warnings about source files would bury the report.
const MAX_WARNINGS: usize = 5;

pub(super) fn write(report: &Report, out: &mut dyn Write) -> anyhow::Result<()> {
    let code = report.args.function.is_some().then(|| report.subject()).transpose()?;
    let view = report.view()?;
    let mut sources = Sources::new(view.profile(), &report.args.source_map);
    let mut notes = Notes::default();
    match &code {
        Some(code) if !report.args.json => {
            write_listings(out, &view, code, &mut sources, &mut notes)?
        }
        _ => write_table(report, out, &view, code.as_ref(), &mut sources, &mut notes)?,
    }
    out.flush()?;
    notes.say(&view);
    Ok(())
}

/// What there is to say about the files that were shown.
#[derive(Default)]
struct Notes {
    has_lines: bool,
    stale: Vec<String>,
    /// Only the first, since the sources of system libraries are nearly always absent.
    missing: Option<String>,
}

impl Notes {
    fn add(&mut self, file: &SourceFile) {
        self.has_lines = true;
        let Some(warning) = file.warning.as_ref().map(ToString::to_string) else { return };
        if !file.is_found() {
            self.missing.get_or_insert(warning);
        } else if self.stale.len() < MAX_WARNINGS && !self.stale.contains(&warning) {
            self.stale.push(warning);
        }
    }

    fn say(&self, view: &View) {
        self.stale.iter().for_each(terminal::say);
        if let Some(missing) = &self.missing {
            terminal::say(format_args!(
                "{missing} If sources have moved, use --source-map OLD=NEW."
            ));
        }
        if !self.has_lines && !view.is_empty() {
            terminal::say(
                "no source lines are known here; they need a program built with -g, or its debug files",
            );
        }
    }
}

fn write_table(
    report: &Report,
    out: &mut dyn Write,
    view: &View,
    code: Option<&Code>,
    sources: &mut Sources,
    notes: &mut Notes,
) -> anyhow::Result<()> {
    let profile = view.profile();
    let mut lines = view.lines(code, &Cancel::new())?;
    if report.args.sort == Order::Total {
        lines.sort_by(|a, b| b.total.total_cmp(&a.total));
    }
    let mut text = |frame| {
        let file = sources.file(frame);
        notes.add(file);
        file.line(frame.line).map(str::to_owned)
    };
    if report.args.json {
        let rows = lines.iter().take(report.limit()).map(|line| {
            json!({
                "file": profile.strings[line.key.file],
                "line": line.key.line,
                "function": profile.function_name(line.key.function),
                "library": view.library_name(line.key.function),
                "self": json::number(line.self_weight),
                "total": json::number(line.total),
                "text": text(line.key),
            })
        });
        return Ok(json::write_rows(out, rows)?);
    }
    let weight = Number(weight_heading(view));
    let table = Table::new(&[
        Number("Total"),
        Number("Self"),
        weight,
        Text("Function"),
        Text("Line"),
        Text("Source"),
    ]);
    let table = table.rows(&lines, report.limit(), |line| {
        [
            share_cell(view, line.total),
            share_cell(view, line.self_weight),
            weight_cell(view, line.self_weight),
            profile.function_name(line.key.function).into(),
            place(&profile.strings[line.key.file], line.key.line),
            text(line.key).unwrap_or_default().trim().into(),
        ]
    });
    Ok(table.write(out)?)
}

fn place(file: &str, line: u32) -> String {
    let name = Path::new(file).file_name().unwrap_or_default().display();
    if line == 0 { String::new() } else { format!("{name}:{line}") }
}

fn write_title(out: &mut dyn Write, number: usize, title: &str) -> std::io::Result<()> {
    writeln!(
        out,
        "{}{}",
        if number == 0 { "" } else { "\n" },
        Style::Bold.paint(&terminal::safe(title))
    )
}

fn write_listings(
    out: &mut dyn Write,
    view: &View,
    code: &Code,
    sources: &mut Sources,
    notes: &mut Notes,
) -> anyhow::Result<()> {
    for (number, listing) in sources.listings(view, code, &Cancel::new())?.into_iter().enumerate() {
        notes.add(&listing.file);
        write_title(out, number, &listing.file.path.to_string_lossy())?;
        let mut table =
            Table::new(&[Number("Total"), Number("Self"), Number("Line"), Text("Source")]).uncut();
        let mut previous = None;
        for row in listing.rows {
            if previous.replace(row.number).is_some_and(|it| it + 1 != row.number)
                && listing.file.is_found()
            {
                table.row(["", "", "⋮"].map(String::from));
            }
            table.row([
                share_cell(view, row.total),
                share_cell(view, row.self_weight),
                row.number.to_string(),
                row.text,
            ]);
        }
        table.write(out)?;
    }
    Ok(())
}

pub(super) fn write_instructions(report: &Report, out: &mut dyn Write) -> anyhow::Result<()> {
    let code = report.subject()?;
    let view = report.view()?;
    let routines = routines(&view, &code, &report.args.binaries.options(), &Cancel::new())?;
    routines
        .iter()
        .filter_map(|routine| routine.warning.as_ref())
        .take(MAX_WARNINGS)
        .for_each(terminal::say);
    if routines.is_empty() && !view.is_empty() {
        terminal::say(format_args!(
            "no sampled addresses are known in `{}`",
            code.name(view.profile())
        ));
    }
    if report.args.json {
        let rows = routines.iter().flat_map(|routine| instructions_json(&view, routine));
        return Ok(json::write_rows(out, rows.take(report.limit()))?);
    }
    for (number, routine) in routines.iter().enumerate() {
        let name = view.profile().function_name(routine.function);
        let library = view.library_name(routine.function);
        write_title(out, number, &format!("{name} in {library}"))?;
        let table = Table::new(&[
            Number("Total"),
            Number("Self"),
            Text("Line"),
            Number("Address"),
            Text("Instruction"),
        ]);
        let mut previous = String::new();
        let table = table.uncut().rows(&routine.rows, usize::MAX, |row| {
            let place = place(&row.file, row.line);
            let new_place = if std::mem::replace(&mut previous, place.clone()) == place {
                String::new()
            } else {
                place
            };
            let total = share_cell(&view, row.total);
            let own = share_cell(&view, row.self_weight);
            [total, own, new_place, format!("{:#x}", row.address), row.text.clone()]
        });
        table.write(out)?;
    }
    Ok(())
}

fn instructions_json(view: &View, routine: &Routine) -> impl Iterator<Item = serde_json::Value> {
    routine.rows.iter().map(|row| {
        json!({
            "function": view.profile().function_name(routine.function),
            "library": view.library_name(routine.function),
            "address": format!("{:#x}", row.address),
            "text": (!row.text.is_empty()).then_some(&row.text),
            "file": row.file,
            "line": row.line,
            "self": json::number(row.self_weight),
            "total": json::number(row.total),
        })
    })
}
