//! Log messages.

use std::io::Write;

use serde_json::json;
use smolder_model::Severity;

use super::{Report, known_pid};
use crate::table::Column::{Number, Text};
use crate::table::Table;

pub fn write(report: &Report, out: &mut dyn Write) -> anyhow::Result<()> {
    let profile = report.profile();
    let activity = report.activity();
    let scope = report.scope_for(profile.tables.logs.len(), None, "logs; record with --journal");
    let selected = activity.logs(&scope, Severity::Debug, &report.args.activity.words);
    let logs = selected.into_iter().map(|index| &profile.tables.logs[index as usize]);
    if report.args.json {
        return report.write_json(out, logs, |log| {
            json!({
                "time_s": profile.seconds(log.time),
                "pid": known_pid(log.pid),
                "severity": severity_name(log.severity),
                "domain": profile.strings[log.domain],
                "message": profile.strings[log.message],
            })
        });
    }
    let columns =
        [Number("Time"), Text("Severity"), Text("Process"), Text("Domain"), Text("Message")];
    let table = Table::new(&columns).uncut().rows(logs, report.limit(), |log| {
        [
            report.time_cell(log.time),
            severity_name(log.severity).into(),
            activity.describe_pid(log.pid, log.time),
            profile.strings[log.domain].into(),
            profile.strings[log.message].trim_end().into(),
        ]
    });
    Ok(table.write(out)?)
}

fn severity_name(severity: Severity) -> &'static str {
    match severity {
        Severity::Debug => "debug",
        Severity::Info => "info",
        Severity::Message => "message",
        Severity::Warning => "warning",
        Severity::Critical => "critical",
        Severity::Error => "error",
    }
}
