//! Who queued for locks, and who released them.

use std::io::Write;

use serde_json::{Value, json};
use smolder_analysis::Release;
use smolder_model::{Actor, FunctionId};

use super::{DURATION_COLUMNS, Report, count_cell, duration_cells, milliseconds, with_durations};
use crate::table::Column::{Number, Text};
use crate::table::Table;

const NAMED_RELEASES: usize = 2;

pub fn write(report: &Report, out: &mut dyn Write) -> anyhow::Result<()> {
    let profile = report.profile();
    let analysis = &report.analysis;
    let recorded = usize::from(analysis.has_thread_states());
    let rows =
        analysis.lock_waits(&report.scope_for(recorded, None, "waits; record with --off-cpu"));
    if report.args.json {
        return report.write_json(out, rows, |row| {
            let mut object = describe(report, Actor::Thread(row.thread), row.function);
            object["waits"] = row.waits.count.into();
            let release = |release: &Release| {
                let mut object = describe(report, release.actor, release.function);
                object["total_ms"] = milliseconds(release.time).into();
                object
            };
            object["released_by"] = row.releases.iter().map(release).collect();
            with_durations(object, "", row.waits)
        });
    }
    let names = [Number("Waits"), Text("Thread"), Text("Function"), Text("Released by")];
    let columns = [&DURATION_COLUMNS[..], &names].concat();
    let table = Table::new(&columns).rows(rows, report.limit(), |row| {
        let in_function = |thread: &str, function: &str| format!("{thread} in {function}");
        duration_cells(row.waits).into_iter().chain([
            count_cell(row.waits.count),
            analysis.waits().actor_name(Actor::Thread(row.thread)),
            row.function.map_or("", |id| profile.function_name(id)).into(),
            analysis.describe_releases(&row, NAMED_RELEASES, in_function),
        ])
    });
    Ok(table.write(out)?)
}

/// What is not known is null.
fn describe(report: &Report, actor: Actor, function: Option<FunctionId>) -> Value {
    let profile = report.profile();
    let function = function.map(|id| profile.function_name(id));
    let mut object =
        json!({"pid": null, "tid": null, "process": null, "thread": null, "function": function});
    match actor {
        Actor::Thread(id) => {
            object["pid"] = profile.process_of(id).pid.into();
            object["tid"] = profile.threads[id].tid.into();
            object["process"] = json!(profile.strings[profile.process_of(id).name]);
            object["thread"] = json!(profile.strings[profile.threads[id].name]);
        }
        Actor::Outside(name) | Actor::Interrupt(name) => {
            object["process"] = json!(profile.strings[name]);
        }
        Actor::Unknown => {}
    }
    object
}
