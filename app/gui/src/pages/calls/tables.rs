//! The columns of the Calls page.

use smolder_analysis::Analysis;
use smolder_analysis::activity::CallSummary;
use smolder_analysis::text::short_name;
use smolder_model::{Call, CallKind, Nanos};
use smolder_session::CurrentAnalysis;

use crate::i18n::{gettext, ngettext_f};
use crate::pages::activity::columns::{self, Columns};
use crate::pages::code;
use crate::text;
use crate::widgets::table::{Cell, Column};

const NAMED_CALLERS: usize = 4;

pub fn summary(analysis: &CurrentAnalysis) -> Vec<Column<CallSummary>> {
    let make = Columns(analysis.clone());
    let current = analysis.clone();
    let name = move |row: &CallSummary| {
        let cell = code::name_cell(&current.get().profile().strings[row.name], true);
        Cell { tags: remarks(row), ..cell }
    };
    let count = |row: &CallSummary| Cell::number(text::count(row.count as f64));
    vec![
        make.text(gettext("Name"), 130, |it, row: &CallSummary| &it.profile().strings[row.name])
            .cell(name)
            .expand(),
        columns::count(gettext("Count"), |row: &CallSummary| row.count).cell(count),
        duration(gettext("Total"), false, |row| row.durations.total),
        duration(gettext("Median"), true, |row| row.durations.median),
        duration(gettext("p99"), true, |row| row.durations.p99).optional(),
        duration(gettext("Max"), false, |row| row.durations.max),
    ]
}

fn remarks(row: &CallSummary) -> Vec<String> {
    let mut remarks = Vec::new();
    if row.kind == CallKind::System {
        remarks.push(gettext("system"));
    }
    if row.errors > 0 {
        remarks.push(ngettext_f("{count} error", "{count} errors", row.errors as u64, &[]));
    }
    if row.unfinished > 0 {
        let count = row.unfinished as u64;
        remarks.push(ngettext_f("{count} unfinished", "{count} unfinished", count, &[]));
    }
    remarks
}

fn duration(
    title: String,
    is_percentile: bool,
    of: fn(&CallSummary) -> Nanos,
) -> Column<CallSummary> {
    let cell = move |row: &CallSummary| {
        if row.durations.count == 0 {
            return Cell::default();
        }
        let sign = if is_percentile && row.is_estimate { "~" } else { "" };
        Cell::number(format!("{sign}{}", text::duration(of(row))))
    };
    Column::new(title, 76, cell).sort_by_number(move |row| of(row) as f64)
}

/// A recording that keeps only its last seconds can lose a row that is still listed.
fn call(analysis: &Analysis, index: &u32) -> Call {
    analysis.profile().tables.calls.get(*index as usize).copied().unwrap_or_default()
}

pub fn slowest(analysis: &CurrentAnalysis) -> Vec<Column<u32>> {
    let make = Columns(analysis.clone());
    let current = analysis.clone();
    let origin = move |index: &u32| origin(&current.get(), &call(&current.get(), index));
    vec![
        make.duration(gettext("Duration"), |it, index| {
            Some(call(it, index))
                .filter(|it| !it.is_unfinished || it.duration > 0)
                .map(|it| it.duration)
        }),
        make.time(gettext("Time (s)"), |it, index| Some(call(it, index).time)).optional(),
        make.text(gettext("Thread"), 96, |it, index| it.thread_name(call(it, index).thread))
            .optional(),
        Column::new(gettext("Called From"), 160, origin).unsorted().expand(),
    ]
}

fn origin(analysis: &Analysis, call: &Call) -> Cell {
    let profile = analysis.profile();
    let callers = analysis.activity().callers(call).take(NAMED_CALLERS);
    let callers = Vec::from_iter(callers.map(|id| short_name(profile.function_name(id))));
    let mut cell = Cell::text(callers.join(" ← "));
    cell.tags.extend(Some(profile.strings[call.file].to_owned()).filter(|file| !file.is_empty()));
    if call.is_unfinished {
        cell.tags.push(gettext("unfinished"));
    }
    if call.error != 0 {
        cell.tags.push(std::io::Error::from_raw_os_error(call.error.into()).to_string());
    }
    cell
}
