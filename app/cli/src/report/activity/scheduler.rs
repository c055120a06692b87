//! Threads' dealings with the scheduler, and who wakes the machine.

use std::collections::HashMap;
use std::io::Write;

use serde_json::{Value, json};
use smolder_analysis::activity::{Cause, ThreadTimes, WakeupSummary};
use smolder_analysis::{Scope, ThreadState, is_overhead, text};
use smolder_model::{Nanos, ProcessId, Waker};

use super::{Report, count_cell, duration_cells, milliseconds, with_durations};
use crate::table::Column::{Number, Text};
use crate::table::Table;

/// How many of a process's wakers its line names.
const NAMED_CAUSES: usize = 3;

/// In the order of [`ThreadState::ALL`].
pub const STATE_KEYS: [&str; 4] = ["running_ms", "runnable_ms", "blocked_ms", "idle_ms"];

pub fn state_cell(time: Option<Nanos>) -> String {
    time.filter(|&time| time > 0).map(text::duration).unwrap_or_default()
}

pub fn write(report: &Report, out: &mut dyn Write) -> anyhow::Result<()> {
    let profile = report.profile();
    let scope = if report.analysis.has_thread_states() {
        report.analysis.scope(&report.query.selection)
    } else {
        scope(report)
    };
    let rows = report.analysis.thread_times(&scope);
    let has_runs = !profile.tables.runs.is_empty();
    let delays = |row: &ThreadTimes| row.schedule.map(|it| it.delays).unwrap_or_default();
    let migrations = |row: &ThreadTimes| row.schedule.map_or(0, |it| it.migrations);
    if report.args.json {
        return report.write_json(out, rows, |row| {
            let thread = &profile.threads[row.thread];
            let process = profile.process_of(row.thread);
            let mut object = json!({
                "tid": thread.tid,
                "name": profile.strings[thread.name],
                "pid": process.pid,
                "process": profile.strings[process.name],
                "runs": has_runs.then(|| delays(&row).count),
                "migrations": has_runs.then(|| migrations(&row)),
            });
            for (state, key) in ThreadState::ALL.into_iter().zip(STATE_KEYS) {
                object[key] = json!(row.time(state).map(milliseconds));
            }
            with_durations(object, "delay_", delays(&row))
        });
    }
    let states = ThreadState::ALL.map(|state| Number(state.title()));
    let numbers = ["Runs", "Migrations", "Median delay", "p99", "Max", "TID"].map(Number);
    let columns = [&states[..], &numbers, &[Text("Thread"), Text("Process")]].concat();
    let table = Table::new(&columns).rows(rows, report.limit(), |row| {
        let thread = &profile.threads[row.thread];
        let [_, median, p99, max] = duration_cells(delays(&row));
        ThreadState::ALL.map(|state| state_cell(row.time(state))).into_iter().chain([
            count_cell(delays(&row).count),
            count_cell(migrations(&row)),
            median,
            p99,
            max,
            thread.tid.to_string(),
            profile.strings[thread.name].to_owned(),
            process_cell(report, thread.process),
        ])
    });
    Ok(table.write(out)?)
}

pub fn write_wakeups(report: &Report, out: &mut dyn Write) -> anyhow::Result<()> {
    let profile = report.profile();
    let activity = report.activity();
    let summaries = activity.wakeup_summaries(&scope(report));
    if report.args.json {
        return report.write_json(out, summaries, |row| {
            let process = &profile.processes[row.process];
            json!({
                "pid": process.pid,
                "name": profile.strings[process.name],
                "wakeups": row.wakeups,
                "from_idle": row.from_idle,
                "per_second": row.per_second,
                "wakers": wakers(report, &row),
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

/// Each waking process with its threads, and each interrupt.
fn wakers(report: &Report, row: &WakeupSummary) -> Vec<Value> {
    let profile = report.profile();
    let mut threads: HashMap<Cause, Vec<Value>> = HashMap::new();
    for &(waker, count) in &row.wakers {
        if let Waker::Thread(id) = waker {
            let thread = &profile.threads[id];
            let object =
                json!({"tid": thread.tid, "name": profile.strings[thread.name], "count": count});
            threads.entry(Cause::Process(thread.process)).or_default().push(object);
        }
    }
    let describe = |&(cause, count): &(Cause, usize)| {
        let pid = match cause {
            Cause::Process(process) => Some(profile.processes[process].pid),
            Cause::Interrupt(_) => None,
        };
        let name = report.activity().cause_name(cause);
        let threads = threads.remove(&cause).unwrap_or_default();
        json!({"name": name, "pid": pid, "count": count, "threads": threads})
    };
    row.causes.iter().map(describe).collect()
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
