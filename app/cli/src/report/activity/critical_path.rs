//! The chain of threads that a call, a mark, a thread or a command waited for.

use std::cmp::Reverse;
use std::io::Write;
use std::ops::Range;

use serde_json::json;
use smolder_analysis::{
    Cancel, CriticalPath, PathCause, Scope, State, Stretch, own_function, text,
};
use smolder_model::{Actor, Nanos};

use super::Report;
use crate::table::Column::{Number, Text};
use crate::table::Table;
use crate::terminal;

const LISTED_CAUSES: usize = 10;
const LISTED_STEPS: usize = 30;
/// Without `--limit`, text leaves out the steps and calls that are less than this part of the path.
const NOTABLE_PART: Nanos = 200;

pub fn write(report: &Report, out: &mut dyn Write) -> anyhow::Result<()> {
    let profile = report.profile();
    let path = report.analysis.critical_path(&report.query.selection)?;
    let view = report.analysis.view(&report.query, &Cancel::new())?;
    let scope = view.scope();
    if report.args.json {
        return report.write_json(out, &selected_stretches(&path, scope), |stretch| {
            let function = own_function(profile, stretch.stack);
            let thread = &profile.threads[stretch.thread];
            let process = profile.process_of(stretch.thread);
            let other = report.analysis.waits().actor_name(stretch.other);
            let middle = stretch.span.start.midpoint(stretch.span.end);
            let access = report.analysis.waits().file_at(stretch.thread, middle);
            let access = access.filter(|_| stretch.state() == State::Blocked);
            json!({
                "from_s": profile.seconds(stretch.span.start),
                "to_s": profile.seconds(stretch.span.end),
                "pid": process.pid,
                "tid": thread.tid,
                "process": profile.strings[process.name],
                "thread": profile.strings[thread.name],
                "state": stretch.state().name(),
                "reason": stretch.reason.name(),
                "function": function.map(|id| profile.function_name(id)),
                "file": access.map(|access| &profile.strings[access.file]),
                "other": Some(other).filter(|name| !name.is_empty()),
                "estimate": stretch.is_estimate,
            })
        });
    }
    writeln!(out, "{}\n", terminal::safe(&path.sentence.to_string()))?;
    write_causes(report, &path, scope, out)?;
    write_calls(report, &path, out)?;
    write_steps(report, &path, scope, out)?;
    if path.causes(profile, 0..path.stretches.len()).iter().any(|cause| cause.is_estimate) {
        let why = "switches were thinned or lost, or the waker is not known";
        writeln!(out, "≈ marks an estimate: {why}.")?;
    }
    Ok(())
}

/// Cut down to the selected time.
fn selected_stretches(path: &CriticalPath, scope: &Scope) -> Vec<Stretch> {
    let mut selected = Vec::new();
    for stretch in path.stretches.iter().filter(|stretch| is_selected(stretch, scope)) {
        for range in scope.ranges_within(stretch.span.clone()) {
            let span = range.start.max(stretch.span.start)..range.end.min(stretch.span.end);
            selected.push(Stretch { span, ..stretch.clone() });
        }
    }
    selected
}

fn write_causes(
    report: &Report,
    path: &CriticalPath,
    scope: &Scope,
    out: &mut dyn Write,
) -> anyhow::Result<()> {
    let profile = report.profile();
    let selected = (0..path.stretches.len()).filter(|&it| is_selected(&path.stretches[it], scope));
    let columns = [
        Number("Share"),
        Number("Time"),
        Text("Process"),
        Text("Thread"),
        Text("Reason"),
        Text("Function"),
    ];
    let limit = if report.args.limit.is_some() { report.limit() } else { LISTED_CAUSES };
    let table = Table::new(&columns).rows(path.causes(profile, selected), limit, |cause| {
        [
            text::percent(cause.share),
            time(cause.time, cause.is_estimate),
            report.analysis.process_name(profile.threads[cause.thread].process).into(),
            report.analysis.thread_name(cause.thread).into(),
            reason(report, &cause),
            cause.function.map_or("", |id| profile.function_name(id)).into(),
        ]
    });
    table.write(out)?;
    Ok(writeln!(out)?)
}

fn write_calls(report: &Report, path: &CriticalPath, out: &mut dyn Write) -> anyhow::Result<()> {
    let activity = report.activity();
    let mut calls = Vec::from_iter(&path.calls);
    if report.args.limit.is_none() {
        let notable = path.length() / NOTABLE_PART;
        calls.retain(|call| call.length() >= notable);
    }
    if calls.is_empty() {
        return Ok(());
    }
    let columns =
        [Number("ID"), Number("From"), Number("Time"), Text("Service"), Text("D-Bus call")];
    let table = Table::new(&columns).rows(calls, report.limit(), |call| {
        let delivery = activity.delivery(call.call);
        let method = activity.method_name(delivery.message.interface, delivery.message.member);
        [
            call.call.to_string(),
            report.time_cell(call.span.start),
            text::duration(call.length()),
            activity.peer_name(delivery.destination, call.span.end).into(),
            "  ".repeat(call.depth.min(LISTED_CAUSES)) + &method,
        ]
    });
    table.write(out)?;
    Ok(writeln!(out)?)
}

/// The longest stays with one thread, in order of time, each with its largest cause.
fn write_steps(
    report: &Report,
    path: &CriticalPath,
    scope: &Scope,
    out: &mut dyn Write,
) -> anyhow::Result<()> {
    let profile = report.profile();
    let length = |step: &Range<usize>| {
        path.stretches[step.end - 1].span.end.saturating_sub(path.stretches[step.start].span.start)
    };
    let mut steps = Vec::from_iter(path.steps());
    steps.retain(|step| path.stretches[step.clone()].iter().any(|it| is_selected(it, scope)));
    let count = steps.len();
    steps.sort_by_key(|step| Reverse(length(step)));
    steps.truncate(report.limit());
    if report.args.limit.is_none() {
        let notable = path.length() / NOTABLE_PART;
        steps.truncate(LISTED_STEPS);
        steps.retain(|step| length(step) >= notable);
    }
    steps.sort_by_key(|step| step.start);

    let columns = [
        Number("From"),
        Number("Time"),
        Number("TID"),
        Text("Thread"),
        Text("Largest cause"),
        Text("Function"),
    ];
    let table = Table::new(&columns).rows(&steps, usize::MAX, |step| {
        let cause = &path.causes(profile, step.clone())[0];
        let thread = &profile.threads[cause.thread];
        let share = text::percent(cause.time as f64 / length(step) as f64);
        [
            report.time_cell(path.stretches[step.start].span.start),
            time(length(step), cause.is_estimate),
            thread.tid.to_string(),
            report.analysis.thread_name(cause.thread).into(),
            format!("{share:>6} {}", reason(report, cause)),
            cause.function.map_or("", |id| profile.function_name(id)).into(),
        ]
    });
    if !steps.is_empty() {
        table.write(out)?;
    }
    if steps.len() < count {
        let shorter = text::count((count - steps.len()) as f64);
        writeln!(out, "Shorter steps left out: {shorter}. --limit 0 lists them.")?;
    }
    Ok(())
}

fn is_selected(stretch: &Stretch, scope: &Scope) -> bool {
    scope.has_thread(stretch.thread) && scope.overlaps(stretch.span.start, stretch.length())
}

fn time(length: Nanos, is_estimate: bool) -> String {
    format!("{}{}", if is_estimate { "≈ " } else { "" }, text::duration(length))
}

fn reason(report: &Report, cause: &PathCause) -> String {
    let reason = cause.reason.name();
    if let Some(access) = cause.access {
        return format!("{reason}: {}", access.label(report.profile()));
    }
    match cause.other {
        Actor::Thread(_) | Actor::Outside(_) => {
            format!("{reason}: {}", report.analysis.waits().actor_name(cause.other))
        }
        Actor::Unknown | Actor::Interrupt(_) => reason.into(),
    }
}
