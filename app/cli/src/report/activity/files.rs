//! The time, calls and bytes of each file, socket and pipe.

use std::io::Write;

use serde_json::{Value, json};
use smolder_analysis::activity::{FileFigures, call_id};
use smolder_analysis::text;

use super::{Report, count_cell, milliseconds};
use crate::table::Column::{Number, Text};
use crate::table::Table;
use crate::terminal;

pub fn write(report: &Report, out: &mut dyn Write) -> anyhow::Result<()> {
    let profile = report.profile();
    let activity = report.activity();
    let recorded = profile.tables.file_uses.len();
    let scope = report.scope_for(recorded, None, "files; record with --syscalls");
    let files = activity.file_summaries(&scope, &report.args.activity.words);
    if activity.are_file_sums_cut(&scope) {
        terminal::say("sums reach beyond the selected time, so their counts are upper bounds");
    }
    if report.args.json {
        return report.write_json(out, files, |file| {
            let mut object =
                with_figures(json!({"path": profile.strings[file.path]}), file.figures);
            object["slowest_id"] = json!(file.slowest.map(|index| call_id(profile, index as u32)));
            for (call, figures) in file.by_call {
                object["by_call"][&profile.strings[call]] = with_figures(json!({}), figures);
            }
            object
        });
    }
    let columns = [
        Number("Time"),
        Number("Max"),
        Number("Calls"),
        Number("Opens"),
        Number("Errors"),
        Number("Read"),
        Number("Written"),
        Text("Mostly"),
        Text("File"),
    ];
    let bytes = |count: u64| if count == 0 { String::new() } else { text::bytes(count as f64) };
    let table = Table::new(&columns).rows(files, report.limit(), |file| {
        let figures = file.figures;
        [
            text::duration(figures.total),
            text::duration(figures.max),
            count_cell(figures.calls as usize),
            count_cell(figures.opens as usize),
            count_cell(figures.errors as usize),
            bytes(figures.bytes_read),
            bytes(figures.bytes_written),
            file.by_call.first().map_or("", |(call, _)| &profile.strings[*call]).into(),
            profile.strings[file.path].into(),
        ]
    });
    // A path's end says the most, so it is never cut off.
    Ok(table.uncut().write(out)?)
}

fn with_figures(mut object: Value, figures: FileFigures) -> Value {
    object["calls"] = figures.calls.into();
    object["bytes_read"] = figures.bytes_read.into();
    object["bytes_written"] = figures.bytes_written.into();
    object["total_ms"] = milliseconds(figures.total).into();
    object["max_ms"] = milliseconds(figures.max).into();
    object["opens"] = figures.opens.into();
    object["errors"] = figures.errors.into();
    object["not_found"] = figures.not_found.into();
    object
}
