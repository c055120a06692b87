//! Cost by library, category, thread and cgroup.

use std::collections::HashMap;
use std::io::Write;

use serde_json::{Value, json};
use smolder_analysis::{ThreadState, Total, View, is_overhead, text};
use smolder_model::Nanos;

use super::activity::milliseconds;
use super::activity::scheduler::{STATE_KEYS, state_cell};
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

pub(super) fn write_threads(report: &Report, out: &mut dyn Write) -> anyhow::Result<()> {
    let view = report.view()?;
    let profile = report.profile();
    let splits: HashMap<_, _> = report.analysis.time_splits(view.scope()).into_iter().collect();
    let rows = view.threads().into_iter().map(|row| {
        let thread = &profile.threads[row.key];
        let process = profile.process_of(row.key);
        let mut object = json!({
            "tid": thread.tid,
            "name": profile.strings[thread.name],
            "pid": process.pid,
            "process": profile.strings[process.name],
            "overhead": is_overhead(profile, thread.process),
        });
        for (state, key) in ThreadState::ALL.into_iter().zip(STATE_KEYS) {
            object[key] = json!(splits.get(&row.key).map(|split| milliseconds(split.of(state))));
        }
        row.with_key(object)
    });
    let mut columns =
        Vec::from_iter(ThreadState::ALL.map(|it| Number(it.title())).into_iter().zip(STATE_KEYS));
    columns.extend([
        (Number("PID"), "pid"),
        (Text("Process"), "process"),
        (Text(""), "overhead"),
        (Number("TID"), "tid"),
        (Text("Thread"), "name"),
    ]);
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
            time if column.1.ends_with("_ms") => {
                state_cell(time.as_f64().map(|milliseconds| (milliseconds * 1e6) as Nanos))
            }
            other => other.to_string(),
        }));
        cells
    })
}
