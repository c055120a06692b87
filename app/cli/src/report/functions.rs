//! The function table, and the callers and callees of one function.

use std::collections::BTreeMap;
use std::io::Write;

use serde_json::{Value, json};
use smolder_analysis::{
    Cancel, FunctionRow, Label, Neighbor, View, WaitFiles, WaitReasons, describe_reasons, text,
};
use smolder_model::{FunctionId, StringId};

use super::{Order, Report, share_cell, weight_cell, weight_heading};
use crate::table::Column::{Number, Text};
use crate::table::{Table, bar};
use crate::{json, terminal};

/// Why functions waited, and for which files.
struct WaitCauses {
    reasons: WaitReasons,
    files: WaitFiles,
}

impl WaitCauses {
    fn of(view: &View) -> Self {
        Self { reasons: view.wait_reasons(), files: view.wait_files() }
    }

    fn reasons(&self, function: FunctionId) -> &[(&'static str, f64)] {
        self.reasons.get(&function).map_or(&[], Vec::as_slice)
    }

    /// For whatever reason. The largest weight is first.
    fn files(&self, function: FunctionId) -> Vec<(StringId, f64)> {
        let mut weights: BTreeMap<StringId, f64> = BTreeMap::new();
        for &(reason, _) in self.reasons(function) {
            for &(file, weight) in self.files.get(&(function, reason)).into_iter().flatten() {
                *weights.entry(file).or_default() += weight;
            }
        }
        let mut files = Vec::from_iter(weights);
        files.sort_by(|a, b| b.1.total_cmp(&a.1));
        files
    }
}

pub(super) fn write(report: &Report, out: &mut dyn Write) -> anyhow::Result<()> {
    let view = report.view()?;
    let mut rows = view.functions();
    if let Some(pattern) = &report.args.search {
        let matches = view.search(pattern)?;
        rows.retain(|row| matches.contains(row.function));
    }
    if report.args.sort == Order::Total {
        rows.sort_by(|a, b| b.total.total_cmp(&a.total));
    }
    if report.args.json {
        json::write_rows(out, to_json(&view, &rows).take(report.limit()))?;
    } else {
        table(&view, &rows, report.args.sort, report.limit()).write(out)?;
    }
    Ok(())
}

pub(super) fn to_json<'a>(view: &'a View, rows: &'a [FunctionRow]) -> impl Iterator<Item = Value> {
    let waits = WaitCauses::of(view);
    let spreads = view.runs().map(|runs| runs.functions()).unwrap_or_default();
    rows.iter().map(move |row| {
        let weights = [("self", row.self_weight), ("total", row.total)];
        let mut object = function_json(view, row.function, &weights, row.calls);
        for &(reason, weight) in waits.reasons(row.function) {
            object["reasons"][reason] = json::number(weight);
        }
        for (file, weight) in waits.files(row.function) {
            object["files"][&view.profile().strings[file]] = json::number(weight);
        }
        if let Some(&[own, total]) = spreads.get(&row.function) {
            object["runs"] =
                json!({"self": json::spread(own, 1.0), "total": json::spread(total, 1.0)});
        }
        object
    })
}

fn function_json(
    view: &View,
    function: FunctionId,
    weights: &[(&str, f64)],
    calls: Option<u64>,
) -> Value {
    let mut row = json!({"name": view.profile().function_name(function), "library": view.library_name(function)});
    weights.iter().for_each(|&(key, weight)| row[key] = json::number(weight));
    if let Some(calls) = calls {
        row["calls"] = calls.into();
    }
    row
}

fn calls_cell(calls: Option<u64>) -> String {
    calls.map(|calls| text::count(calls as f64)).unwrap_or_default()
}

pub(super) fn table(view: &View, rows: &[FunctionRow], order: Order, limit: usize) -> Table {
    let weight = Number(weight_heading(view));
    let columns = [
        Number("Total"),
        Number("Self"),
        weight,
        Text(""),
        Number("Median run"),
        Number("Range"),
        Number("Calls"),
        Text("Reason"),
        Text("File"),
        Text("Library"),
        Text("Function"),
    ];
    let waits = WaitCauses::of(view);
    let spreads = view.runs().map(|runs| runs.functions()).unwrap_or_default();
    let cost = |weight| text::weight(weight, view.unit());
    Table::new(&columns).rows(rows, limit, |row| {
        let spread = spreads.get(&row.function).map(|it| it[usize::from(order == Order::Total)]);
        let spread = spread.filter(|spread| spread.max != 0.0);
        let sorted_by = if order == Order::Total { row.total } else { row.self_weight };
        [
            share_cell(view, row.total),
            share_cell(view, row.self_weight),
            weight_cell(view, sorted_by),
            bar(view.share(sorted_by)),
            spread.map(|spread| cost(spread.median)).unwrap_or_default(),
            spread.map(|spread| spread.range(cost).to_string()).unwrap_or_default(),
            calls_cell(row.calls),
            describe_reasons(waits.reasons(row.function), row.self_weight, str::to_owned),
            view.describe_wait_files(&waits.files(row.function), row.self_weight),
            view.library_name(row.function).into(),
            view.name(Label::Function(row.function)).into(),
        ]
    })
}

pub(super) fn write_callers(report: &Report, out: &mut dyn Write) -> anyhow::Result<()> {
    let code = report.subject()?;
    let view = report.view()?;
    let [callers, callees] = view.callers_and_callees(&code)?;
    let functions = code.functions(view.profile())?;
    let own = view.functions().into_iter().filter(|row| functions[row.function]);
    let own = own.fold(0.0, |own, row| own + row.self_weight);
    let mut focused = report.query.clone();
    focused.shape.focus.push(code.clone());
    let name = code.name(view.profile());
    let total = report.analysis.view(&focused, &Cancel::new())?.total();

    if report.args.json {
        let rows = |rows: &[Neighbor]| {
            let row = |it: &Neighbor| {
                function_json(&view, it.function, &[("total", it.weight)], it.calls)
            };
            Vec::from_iter(rows.iter().take(report.limit()).map(row))
        };
        let own = json::number(own);
        let total = json::number(total);
        let answer = json!({"name": name, "self": own, "total": total, "callers": rows(&callers), "callees": rows(&callees)});
        return Ok(json::write(out, &answer)?);
    }
    let [total, own] = [total, own].map(|weight| text::percent(view.share(weight)));
    writeln!(out, "{}: {total} in total, {own} itself", terminal::safe(name))?;
    for (heading, rows) in [("Caller", callers), ("Callee", callees)] {
        let weight = Number(weight_heading(&view));
        let table = Table::new(&[
            Number("Total"),
            weight,
            Text(""),
            Number("Calls"),
            Text("Library"),
            Text(heading),
        ]);
        let cells = |row: &Neighbor| {
            [
                share_cell(&view, row.weight),
                weight_cell(&view, row.weight),
                bar(view.share(row.weight)),
                calls_cell(row.calls),
                view.library_name(row.function).into(),
                view.name(Label::Function(row.function)).into(),
            ]
        };
        if !rows.is_empty() {
            writeln!(out)?;
            table.rows(&rows, report.limit(), cells).write(out)?;
        }
    }
    Ok(())
}
