//! Calls of traced functions and system calls: by name, and the slowest one by one.

use std::io::{self, Write};

use serde_json::json;
use smolder_analysis::activity::{CallSummary, call_id, has_calls};
use smolder_analysis::{Scope, text};
use smolder_model::{Call, CallKind};

use super::{Report, count_cell, milliseconds, with_durations};
use crate::table::Column::{Number, Text};
use crate::table::Table;
use crate::terminal;

const NAMED_CALLERS: usize = 3;

pub fn write(report: &Report, out: &mut dyn Write) -> anyhow::Result<()> {
    let profile = report.profile();
    let rows = report.activity().call_summaries(&scope(report), &report.args.activity.words);
    if rows.iter().any(|row| row.is_cut) {
        terminal::say("sums reach beyond the selected time, so their counts are upper bounds");
    }
    if report.args.json {
        return report.write_json(out, rows, |row| {
            let object = json!({
                "name": profile.strings[row.name],
                "kind": kind_name(row.kind),
                "count": row.count,
                "errors": row.errors,
                "unfinished": row.unfinished,
                "slowest_id": row.slowest.map(|index| call_id(profile, index)),
                "estimated": row.is_estimate,
            });
            with_durations(object, "", row.durations)
        });
    }
    let numbers =
        ["Count", "Errors", "Unfinished", "Total", "Min", "Median", "p99", "Max", "Slowest id"];
    let columns = [&numbers.map(Number)[..], &[Text("Name")]].concat();
    let has_both_kinds = rows.iter().any(|row| row.kind != rows[0].kind);
    let table = Table::new(&columns).rows(&rows, report.limit(), |row| {
        let counts =
            [text::count(row.count as f64), count_cell(row.errors), count_cell(row.unfinished)];
        let id = row.slowest.map(|index| call_id(profile, index).to_string());
        let mut name = profile.strings[row.name].to_owned();
        if has_both_kinds && row.kind == CallKind::System {
            name += " (system call)";
        }
        counts.into_iter().chain(duration_cells(row)).chain([id.unwrap_or_default(), name])
    });
    table.write(out)?;
    if rows.iter().take(report.limit()).any(|row| row.is_estimate) {
        writeln!(out, "\n~ marks an estimate from a histogram.")?;
    }
    Ok(())
}

fn duration_cells(row: &CallSummary) -> [String; 5] {
    let all = row.durations;
    if all.count == 0 {
        return Default::default();
    }
    let [total, min, median, p99, max] =
        [all.total, all.min, all.median, all.p99, all.max].map(text::duration);
    let sign = if row.is_estimate { "~" } else { "" };
    [total, min, format!("{sign}{median}"), format!("{sign}{p99}"), max]
}

pub fn write_slowest(report: &Report, out: &mut dyn Write) -> anyhow::Result<()> {
    let profile = report.profile();
    let activity = report.activity();
    let slowest = activity.slowest_calls(&scope(report), &report.args.activity.words);
    let calls = slowest.iter().map(|&index| (call_id(profile, index), activity.call(index)));
    let callers = |call| activity.callers(call).map(|id| profile.function_name(id));
    if report.args.json {
        return report.write_json(out, calls, |(id, call)| {
            let process = profile.process_of(call.thread);
            let thread = &profile.threads[call.thread];
            json!({
                "id": id,
                "name": profile.strings[call.name],
                "kind": kind_name(call.kind),
                "time_s": profile.seconds(call.time),
                "duration_ms": milliseconds(call.duration),
                "unfinished": call.is_unfinished,
                "errno": (call.error != 0).then_some(call.error),
                "file": Some(&profile.strings[call.file]).filter(|file| !file.is_empty()),
                "pid": process.pid,
                "tid": thread.tid,
                "process": profile.strings[process.name],
                "thread": profile.strings[thread.name],
                "callers": Vec::from_iter(callers(call)),
            })
        });
    }
    let numbers = ["Id", "Time", "Duration"].map(Number);
    let texts = ["Name", "Outcome", "File", "Thread", "Called from"].map(Text);
    let columns = [&numbers[..], &texts].concat();
    let table = Table::new(&columns).rows(calls, report.limit(), |(id, call)| {
        let is_unknown = call.is_unfinished && call.duration == 0;
        let callers = Vec::from_iter(callers(call).take(NAMED_CALLERS).map(text::short_name));
        [
            id.to_string(),
            report.time_cell(call.time),
            if is_unknown { String::new() } else { text::duration(call.duration) },
            profile.strings[call.name].into(),
            outcome(call),
            profile.strings[call.file].into(),
            report.analysis.thread_name(call.thread).into(),
            callers.join(" ← "),
        ]
    });
    table.write(out)?;
    if let Some(&longest) = slowest.first() {
        let id = call_id(profile, longest);
        let view = if report.analysis.has_thread_states() { "critical-path" } else { "callgraph" };
        writeln!(out, "\n--view {view} --call {id} shows where the slowest spent its time.")?;
    }
    Ok(())
}

fn outcome(call: &Call) -> String {
    match call.error {
        _ if call.is_unfinished => "unfinished".into(),
        0 => String::new(),
        error => io::Error::from_raw_os_error(error.into()).to_string(),
    }
}

fn kind_name(kind: CallKind) -> &'static str {
    match kind {
        CallKind::Function => "function",
        CallKind::System => "syscall",
    }
}

fn scope(report: &Report) -> Scope {
    let recorded = usize::from(has_calls(report.profile()));
    report.scope_for(recorded, None, "calls; record with --trace FUNCTION or --syscalls")
}
