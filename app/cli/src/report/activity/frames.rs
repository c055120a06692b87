//! Late frames and stalls, and what they did that other frames did not.

use std::cmp::Reverse;
use std::io::Write;

use serde_json::json;
use smolder_analysis::{FrameKind, FrameTime, FrameTimes, text};
use smolder_model::{FunctionId, LossKind};

use super::{Report, count_cell, milliseconds};
use crate::table::Column::{Number, Text};
use crate::table::Table;
use crate::terminal;

pub fn write(report: &Report, out: &mut dyn Write) -> anyhow::Result<()> {
    let profile = report.profile();
    let times = report.analysis.frame_times();
    let advice = "frames; GTK programs report them when `smolder record` launches them, and GNOME \
                  Shell does with --gnome-shell";
    let scope = report.scope_for(times.rows.len(), Some(LossKind::Marks), advice);
    if !times.sees_stuck_loops() {
        terminal::say(format_args!(
            "a main loop that is stuck shows as a stall only when --off-cpu was recorded"
        ));
    }
    let rows = Vec::from_iter(times.within(&scope));
    if report.args.json {
        return report.write_json(out, rows, |row| {
            let cause = times.cause(&report.analysis, row);
            json!({
                "id": row.id,
                "time_s": profile.seconds(row.span.start),
                "duration_ms": milliseconds(row.length()),
                "pid": row.pid,
                "kind": row.kind.name(),
                "late": row.is_late,
                "function": cause.function.map(|it| profile.function_name(it)),
                "reason": cause.reason.map(|it| it.name()),
            })
        });
    }
    if rows.is_empty() {
        return Ok(());
    }

    let frames = rows.iter().filter(|row| row.kind == FrameKind::Frame);
    let late = frames.clone().filter(|row| row.is_late).count();
    let frames = frames.count();
    let budget = text::duration(times.budget);
    let counts = [late, frames, rows.len() - frames];
    let [late, frames, stalls] = counts.map(|count| text::count(count as f64));
    writeln!(out, "{late} of {frames} frames took longer than {budget}. Stalls: {stalls}.")?;

    let mut slow = Vec::from_iter(rows.into_iter().filter(|row| row.is_late).cloned());
    slow.sort_by_key(|row| Reverse(row.length()));
    if let Some(worst) = slow.first() {
        writeln!(out)?;
        write_slow(report, &times, &slow, out)?;
        write_extra_work(report, &times, &slow, out)?;
        writeln!(out, "\n--view callgraph --mark {} shows all that ran in the longest.", worst.id)?;
    }
    Ok(())
}

fn write_slow(
    report: &Report,
    times: &FrameTimes,
    slow: &[FrameTime],
    out: &mut dyn Write,
) -> anyhow::Result<()> {
    let columns = [
        Number("Id"),
        Number("Time"),
        Number("Duration"),
        Text("Kind"),
        Text("Process"),
        Text("Mostly"),
        Text("Function"),
    ];
    let table = Table::new(&columns).rows(slow, report.limit(), |row| {
        let cause = times.cause(&report.analysis, row);
        [
            row.id.to_string(),
            report.time_cell(row.span.start),
            text::duration(row.length()),
            row.kind.name().into(),
            report.activity().describe_pid(row.pid, row.span.end),
            cause.reason.map_or("", |it| it.name()).into(),
            cause.function.map(|it| function_cell(report, it)).unwrap_or_default(),
        ]
    });
    Ok(table.write(out)?)
}

fn write_extra_work(
    report: &Report,
    times: &FrameTimes,
    slow: &[FrameTime],
    out: &mut dyn Write,
) -> anyhow::Result<()> {
    let extra = times.extra_work(&report.analysis, slow);
    if extra.is_empty() {
        return Ok(());
    }
    writeln!(out, "\nWhat they did that normal frames did not, estimated from samples:\n")?;
    let columns = [Number("Found in"), Number("Each"), Number("Normal frame"), Text("Function")];
    let table = Table::new(&columns).rows(extra, report.limit(), |work| {
        [
            count_cell(work.count),
            text::duration(work.slow),
            if work.normal == 0 { String::new() } else { text::duration(work.normal) },
            function_cell(report, work.function),
        ]
    });
    Ok(table.write(out)?)
}

fn function_cell(report: &Report, function: FunctionId) -> String {
    text::short_name(report.profile().function_name(function)).into()
}
