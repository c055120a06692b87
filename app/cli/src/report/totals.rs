//! Cost by library, category, process, thread and cgroup.

use std::collections::{HashMap, HashSet};
use std::io::Write;

use serde_json::{Value, json};
use smolder_analysis::{Split, Total, View, is_overhead, text};
use smolder_model::{NANOS_PER_SECOND, ProcessId};

use super::{Order, Report, share_cell, weight_cell, weight_heading};
use crate::json;
use crate::table::Column::{self, Number, Text};
use crate::table::{Table, bar};

const UNKNOWN: &str = "[unknown]";

pub(super) fn write_libraries(report: &Report, out: &mut dyn Write) -> anyhow::Result<()> {
    let view = report.view()?;
    let profile = report.profile();
    let rows = view.libraries().into_iter().map(|row| {
        let library = row.key.map(|id| profile.libraries[id]).unwrap_or_default();
        let name = row.key.map_or(UNKNOWN, |_| &profile.strings[library.name]);
        let path = &profile.strings[library.path];
        let build_id = &profile.strings[library.build_id];
        row.with_key(json!({"name": name, "path": path, "build_id": build_id}))
    });
    write(report, &view, out, rows, &[(Text("Library"), "name"), (Text("Path"), "path")])
}

pub(super) fn write_categories(report: &Report, out: &mut dyn Write) -> anyhow::Result<()> {
    let view = report.view()?;
    let categories = report.analysis.categories();
    let rows = view.categories().into_iter();
    let rows = rows.map(|row| row.with_key(json!({"name": categories.get(row.key).name})));
    write(report, &view, out, rows, &[(Text("Category"), "name")])
}

pub(super) fn write_processes(report: &Report, out: &mut dyn Write) -> anyhow::Result<()> {
    let view = report.view()?;
    let profile = report.profile();
    let alive = report.analysis.activity().process_summaries(view.scope(), "");
    let mut rows = view.processes(Split::ById);
    if report.args.idle {
        let busy: HashSet<ProcessId> = rows.iter().map(|row| row.key).collect();
        let idle = alive.iter().map(|summary| summary.process).filter(|id| !busy.contains(id));
        rows.extend(idle.map(|key| Total { key, self_weight: 0.0, total: 0.0 }));
    }
    let cpu_times = cpu_times(&view);
    let rows = rows.into_iter().map(|row| {
        let process = &profile.processes[row.key];
        row.with_key(json!({
            "pid": process.pid,
            "name": profile.strings[process.name],
            "command_line": profile.strings[process.command_line],
            "cgroup": profile.strings[process.cgroup],
            "start_s": process.start.map(|time| profile.seconds(time)),
            "end_s": process.end.map(|time| profile.seconds(time)),
            "cpu_time_s": cpu_times.get(&row.key).map(|time| time / NANOS_PER_SECOND as f64),
            "overhead": is_overhead(profile, row.key),
        }))
    });
    let columns = [
        (Number("CPU time"), "cpu_time_s"),
        (Number("Started"), "start_s"),
        (Number("Ended"), "end_s"),
        (Number("PID"), "pid"),
        (Text("Process"), "name"),
        (Text(""), "overhead"),
        (Text("Command"), "command_line"),
    ];
    write(report, &view, out, rows, &columns)
}

/// In nanoseconds and under the view's filters, for each process that was watched.
fn cpu_times(view: &View) -> HashMap<ProcessId, f64> {
    let Some(view) = view.by_cpu() else { return HashMap::new() };
    let Some(period) = view.nanos_per_unit() else { return HashMap::new() };
    let watched = view.profile().threads.iter().map(|thread| (thread.process, 0.0));
    let busy = view.processes(Split::ById).into_iter().map(|row| (row.key, row.total * period));
    watched.chain(busy).collect()
}

pub(super) fn write_threads(report: &Report, out: &mut dyn Write) -> anyhow::Result<()> {
    let view = report.view()?;
    let profile = report.profile();
    let rows = view.threads().into_iter().map(|row| {
        let thread = &profile.threads[row.key];
let process = profile.process_of(row.key);
        let name = &profile.strings[thread.name];
let process_name = &profile.strings[process.name];
        let overhead = is_overhead(profile, thread.process);
        row.with_key(
            json!({"tid": thread.tid, "name": name, "pid": process.pid, "process": process_name, "overhead": overhead}),
        )
    });
    let columns = [
        (Number("PID"), "pid"),
        (Text("Process"), "process"),
        (Text(""), "overhead"),
        (Number("TID"), "tid"),
        (Text("Thread"), "name"),
    ];
    write(report, &view, out, rows, &columns)
}

pub(super) fn write_cgroups(report: &Report, out: &mut dyn Write) -> anyhow::Result<()> {
    let view = report.view()?;
    let rows = view.cgroups().into_iter().map(|row| {
        let path = &report.profile().strings[row.key];
        row.with_key(json!({"name": if path.is_empty() { UNKNOWN } else { path }}))
    });
    write(report, &view, out, rows, &[(Text("Cgroup"), "name")])
}

/// A row's key is its JSON object, of which `columns` picks the fields that text shows.
fn write(
    report: &Report,
    view: &View,
    out: &mut dyn Write,
    rows: impl Iterator<Item = Total<Value>>,
    columns: &[(Column, &str)],
) -> anyhow::Result<()> {
    let mut rows = Vec::from_iter(rows);
    if report.args.sort == Order::Total {
        rows.sort_by(|a, b| b.total.total_cmp(&a.total));
    }
    if report.args.json {
        let objects =
            rows.into_iter().take(report.limit()).map(|Total { mut key, self_weight, total }| {
                (key["self"], key["total"]) = (json::number(self_weight), json::number(total));
                key
            });
        return Ok(json::write_rows(out, objects)?);
    }
    Ok(table(view, &rows, columns, report.limit()).write(out)?)
}

pub(super) fn table(
    view: &View,
    rows: &[Total<Value>],
    columns: &[(Column, &str)],
    limit: usize,
) -> Table {
    // Nothing calls a process or a thread, so for them one share says it all.
    let has_totals = rows.iter().any(|row| row.total != row.self_weight);
    let own = Number(if has_totals { "Self" } else { "Share" });
    let mut all = vec![Number("Total"), own, Number(weight_heading(view)), Text("")];
    all.extend(columns.iter().map(|column| column.0));
    Table::new(&all).rows(rows, limit, |row| {
        let mut cells = vec![
            if has_totals { text::percent(view.share(row.total)) } else { String::new() },
            share_cell(view, row.self_weight),
            weight_cell(view, row.self_weight),
            bar(view.share(row.self_weight)),
        ];
        cells.extend(columns.iter().map(|column| match &row.key[column.1] {
            Value::String(text) => text.clone(),
            Value::Null | Value::Bool(false) => String::new(),
            Value::Bool(true) => format!("[{}]", column.1),
            time if column.1.ends_with("_s") => format!("{:.3} s", time.as_f64().unwrap_or(0.0)),
            other => other.to_string(),
        }));
        cells
    })
}
