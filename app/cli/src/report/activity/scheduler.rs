//! Threads' dealings with the scheduler, and who wakes the machine.

use std::io::Write;

use serde_json::json;
use smolder_analysis::activity::Cause;
use smolder_analysis::{Scope, is_overhead, text};
use smolder_model::ProcessId;

use super::{Report, count_cell, duration_cells, milliseconds, with_durations};
use crate::table::Column::{Number, Text};
use crate::table::Table;

/// How many of a process's wakers its line names.
const NAMED_CAUSES: usize = 3;

pub fn write(report: &Report, out: &mut dyn Write) -> anyhow::Result<()> {
    let profile = report.profile();
    let schedules = report.activity().thread_schedules(&scope(report));
    if report.args.json {
        return report.write_json(out, schedules, |row| {
            let thread = &profile.threads[row.thread];
            let process = profile.process_of(row.thread);
            let object = json!({
                "tid": thread.tid,
                "name": profile.strings[thread.name],
                "pid": process.pid,
                "process": profile.strings[process.name],
                "running_ms": milliseconds(row.running),
                "runs": row.delays.count,
                "migrations": row.migrations,
            });
            with_durations(object, "delay_", row.delays)
        });
    }
    let numbers =
        ["Running", "Runs", "Migrations", "Queued", "Median", "p99", "Max", "TID"].map(Number);
    let columns = [&numbers[..], &[Text("Thread"), Text("Process")]].concat();
    let table = Table::new(&columns).rows(schedules, report.limit(), |row| {
        let thread = &profile.threads[row.thread];
        let runs =
            [text::duration(row.running), count_cell(row.delays.count), count_cell(row.migrations)];
        let names = [profile.strings[thread.name].to_owned(), process_cell(report, thread.process)];
        runs.into_iter()
            .chain(duration_cells(row.delays))
            .chain([thread.tid.to_string()])
            .chain(names)
    });
    Ok(table.write(out)?)
}

pub fn write_wakeups(report: &Report, out: &mut dyn Write) -> anyhow::Result<()> {
    let profile = report.profile();
    let activity = report.activity();
    let summaries = activity.wakeup_summaries(&scope(report));
    if report.args.json {
        let waker = |&(cause, count): &(Cause, usize)| {
            let pid = match cause {
                Cause::Process(process) => Some(profile.processes[process].pid),
                Cause::Interrupt(_) => None,
            };
            json!({"name": activity.cause_name(cause), "pid": pid, "count": count})
        };
        return report.write_json(out, summaries, |row| {
            let process = &profile.processes[row.process];
            json!({
                "pid": process.pid,
                "name": profile.strings[process.name],
                "wakeups": row.wakeups,
                "from_idle": row.from_idle,
                "per_second": row.per_second,
                "wakers": row.causes.iter().map(waker).collect::<Vec<_>>(),
            })
        });
    }
    let numbers = ["From idle", "Wakeups", "Per second", "PID"].map(Number);
    let columns = [&numbers[..], &[Text("Process"), Text("Woken by")]].concat();
    let table = Table::new(&columns).rows(summaries, report.limit(), |row| {
        let process = &profile.processes[row.process];
        [
            text::count(row.from_idle as f64),
            count_cell(row.wakeups),
            format!("{:.1}", row.per_second),
            process.pid.to_string(),
            process_cell(report, row.process),
            activity.describe_causes(&row, NAMED_CAUSES),
        ]
    });
    Ok(table.write(out)?)
}

fn process_cell(report: &Report, process: ProcessId) -> String {
    let profile = report.profile();
    let name = &profile.strings[profile.processes[process].name];
    if is_overhead(profile, process) { format!("{name} [overhead]") } else { name.into() }
}

fn scope(report: &Report) -> Scope {
    let recorded = report.profile().tables.runs.len() + report.profile().tables.wakeups.len();
    report.scope_for(recorded, None, "scheduler events; record with --scheduler")
}
