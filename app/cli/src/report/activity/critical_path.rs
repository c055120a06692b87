//! The chain of threads that a call, a mark, a thread or a command waited for.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::Write;

use serde_json::json;
use smolder_analysis::{Cancel, CriticalPath, Stretch, own_function, text};
use smolder_model::{Actor, Nanos};

use super::Report;
use crate::table::Column::{Number, Text};
use crate::table::Table;
use crate::terminal;

const LISTED_CAUSES: usize = 10;
/// Without `--limit`, text leaves out the stretches that are less than this part of the path.
const NOTABLE_PART: Nanos = 200;

pub fn write(report: &Report, out: &mut dyn Write) -> anyhow::Result<()> {
    let profile = report.profile();
    let path = report.analysis.critical_path(&report.query.selection)?;
    let stretches = selected_stretches(report, &path)?;
    if report.args.json {
        return report.write_json(out, &stretches, |stretch| {
            let thread = &profile.threads[stretch.thread];
            let process = profile.process_of(stretch.thread);
            let other = report.analysis.waits().actor_name(stretch.other);
            json!({
                "from_s": profile.seconds(stretch.span.start),
                "to_s": profile.seconds(stretch.span.end),
                "pid": process.pid,
                "tid": thread.tid,
                "process": profile.strings[process.name],
                "thread": profile.strings[thread.name],
                "state": stretch.state().name(),
                "reason": stretch.reason.name(),
                "function": function(report, stretch),
                "other": Some(other).filter(|name| !name.is_empty()),
                "estimate": stretch.is_estimate,
            })
        });
    }
    writeln!(out, "{}\n", terminal::safe(&path.sentence.to_string()))?;
    write_causes(report, &stretches, path.length(), out)?;
    write_calls(report, &path, out)?;
    write_stretches(report, stretches, path.length(), out)
}

/// Cut down to the selected time.
fn selected_stretches(report: &Report, path: &CriticalPath) -> anyhow::Result<Vec<Stretch>> {
    let view = report.analysis.view(&report.query, &Cancel::new())?;
    let mut selected = Vec::new();
    for stretch in path.stretches.iter().filter(|it| view.scope().has_thread(it.thread)) {
        for range in view.scope().ranges_within(stretch.span.clone()) {
            let span = range.start.max(stretch.span.start)..range.end.min(stretch.span.end);
            selected.push(Stretch { span, ..stretch.clone() });
        }
    }
    Ok(selected)
}

fn write_causes(
    report: &Report,
    stretches: &[Stretch],
    whole: Nanos,
    out: &mut dyn Write,
) -> anyhow::Result<()> {
    let profile = report.profile();
    let mut totals: BTreeMap<_, Nanos> = BTreeMap::new();
    for stretch in stretches {
        let process = &profile.strings[profile.process_of(stretch.thread).name];
        // A run passes through many functions, which the weight `critical` tells apart.
        let is_blocked = stretch.state() == smolder_analysis::State::Blocked;
        let function = function(report, stretch).filter(|_| is_blocked);
        let total = totals.entry((process, stretch.reason, function)).or_default();
        *total = total.saturating_add(stretch.length());
    }
    let mut totals = Vec::from_iter(totals);
    totals.sort_by_key(|&(_, total)| Reverse(total));
    let columns =
        [Number("Share"), Number("Time"), Text("Process"), Text("Reason"), Text("Function")];
    let table =
        Table::new(&columns).rows(totals, LISTED_CAUSES, |((process, reason, function), total)| {
            [
                text::percent(total as f64 / whole as f64),
                text::duration(total),
                process.into(),
                reason.name().into(),
                function.unwrap_or_default().into(),
            ]
        });
    table.write(out)?;
    Ok(writeln!(out)?)
}

fn write_calls(report: &Report, path: &CriticalPath, out: &mut dyn Write) -> anyhow::Result<()> {
    let activity = report.activity();
    let mut calls = Vec::from_iter(&path.calls);
    if report.args.limit.is_none() {
        calls.retain(|call| {
            call.span.end.saturating_sub(call.span.start) >= path.length() / NOTABLE_PART
        });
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
            text::duration(call.span.end.saturating_sub(call.span.start)),
            activity.peer_name(delivery.destination, call.span.end).into(),
            "  ".repeat(call.depth.min(LISTED_CAUSES)) + &method,
        ]
    });
    table.write(out)?;
    Ok(writeln!(out)?)
}

/// The longest, in order of time.
fn write_stretches(
    report: &Report,
    mut stretches: Vec<Stretch>,
    whole: Nanos,
    out: &mut dyn Write,
) -> anyhow::Result<()> {
    let profile = report.profile();
    let count = stretches.len();
    stretches.sort_by_key(|stretch| Reverse(stretch.length()));
    stretches.truncate(report.limit());
    if report.args.limit.is_none() {
        stretches.retain(|stretch| stretch.length() >= whole / NOTABLE_PART);
    }
    stretches.sort_by_key(|stretch| stretch.span.start);

    let columns = [
        Number("From"),
        Number("Time"),
        Number("TID"),
        Text("Thread"),
        Text("Reason"),
        Text("Function"),
    ];
    let table = Table::new(&columns).rows(&stretches, usize::MAX, |stretch| {
        let thread = &profile.threads[stretch.thread];
        let estimate = if stretch.is_estimate { "≈ " } else { "" };
        let reason = match stretch.other {
            Actor::Thread(_) | Actor::Outside(_) => {
                format!(
                    "{}: {}",
                    stretch.reason.name(),
                    report.analysis.waits().actor_name(stretch.other)
                )
            }
            _ => stretch.reason.name().into(),
        };
        [
            report.time_cell(stretch.span.start),
            format!("{estimate}{}", text::duration(stretch.length())),
            thread.tid.to_string(),
            profile.strings[thread.name].into(),
            reason,
            function(report, stretch).unwrap_or_default().into(),
        ]
    });
    table.write(out)?;
    if stretches.len() < count {
        let shorter = text::count((count - stretches.len()) as f64);
        writeln!(out, "Shorter stretches left out: {shorter}. --limit 0 lists them.")?;
    }
    if stretches.iter().any(|stretch| stretch.is_estimate) {
        writeln!(
            out,
            "≈ is an estimate: switches were thinned or lost, or the waker is not known."
        )?;
    }
    Ok(())
}

fn function<'a>(report: &'a Report, stretch: &Stretch) -> Option<&'a str> {
    let profile = report.profile();
    own_function(profile, stretch.stack).map(|function| profile.function_name(function))
}
