//! What became of the functions that the user asked to time.

use smolder_model::CallKind;

use super::{Finding, FindingKind, Page};
use crate::activity::CallSummary;
use crate::{Marks, N_, Query, Selection, Sentence, View, Weight, text};

const MOST_FUNCTIONS: usize = 3;

pub(super) fn findings(view: &View) -> Vec<Finding> {
    if view.query().selection.marks.is_some() {
        return Vec::new();
    }
    let summaries = view.analysis().activity().call_summaries(view.scope(), "");
    let traced = summaries.iter().filter(|summary| summary.kind == CallKind::Function);
    traced.filter_map(|summary| timed_function(view, summary)).take(MOST_FUNCTIONS).collect()
}

fn timed_function(view: &View, summary: &CallSummary) -> Option<Finding> {
    let marks = Some(Marks::Call(summary.slowest? as usize));
    let statement = if summary.count == 1 {
        N_("`{function}` was called once, and took {slowest}.")
    } else {
        N_("`{function}` was called {count} times, and took up to {slowest} (median {median}).")
    };
    let statement = Sentence::new(statement)
        .with_function("function", &view.profile().strings[summary.name])
        .with("count", text::count(summary.count as f64))
        .with("slowest", text::duration(summary.durations.max))
        .with("median", text::duration(summary.durations.median));
    let finding = Finding::new(FindingKind::TimedFunction, statement);
    let selection = Selection { marks, ..Selection::default() };
    let Ok(path) = view.analysis().critical_path(&selection) else {
        return Some(finding.see(Page::Calls, view.query().clone()));
    };
    let cause = Sentence::new(N_("In the slowest call, {cause}"));
    let query = Query { selection, weight: Weight::Critical, ..view.query().clone() };
    Some(finding.and(cause.with_part("cause", path.cause.clone())).see(Page::CriticalPath, query))
}
