//! D-Bus messages one by one, and calls by method.

use std::io::{self, Write};

use serde_json::{Value, json};
use smolder_analysis::text;
use smolder_model::{Bus, BusMessageKind, LossKind};

use super::{
    DURATION_COLUMNS, Report, count_cell, duration_cells, known_pid, milliseconds, with_durations,
};
use crate::table::Column::{Number, Text};
use crate::table::Table;

pub fn write(report: &Report, out: &mut dyn Write) -> anyhow::Result<()> {
    let selected = selected(report);
    if report.args.json {
        return report.write_json(out, selected, |index| object(report, index));
    }
    let columns = [
        Number("Id"),
        Number("Time"),
        Text("Bus"),
        Text("Type"),
        Number("Latency"),
        Text("Sender"),
        Text("Destination"),
        Text("Message"),
    ];
    Table::new(&columns)
        .rows(&selected, report.limit(), |&index| cells(report, index))
        .write(out)?;
    if selected.iter().any(|&index| report.activity().delivery(index).is_call()) {
        writeln!(out)?;
    }
    Ok(write_summary_text(report, &selected, out)?)
}

fn object(report: &Report, index: u32) -> Value {
    let (profile, activity) = (report.profile(), report.activity());
    let (delivery, strings) = (activity.delivery(index), &profile.strings);
    let (message, from, to) = (delivery.message, delivery.sender, delivery.destination);
    let mut object = json!({
        "time_s": profile.seconds(message.time),
        "bus": bus_name(message.bus),
        "type": match message.kind {
            BusMessageKind::MethodCall => "method_call",
            BusMessageKind::MethodReturn => "method_return",
            BusMessageKind::Error => "error",
            BusMessageKind::Signal => "signal",
        },
        "sender": strings[message.sender],
        "destination": strings[message.destination],
        "sender_pid": known_pid(from.pid),
        "destination_pid": known_pid(to.pid),
        "path": strings[message.path],
        "interface": strings[message.interface],
        "member": strings[message.member],
        "id": index,
        "sender_service": strings[from.service],
        "destination_service": strings[to.service],
        "sender_process": activity.name_of_pid(from.pid, message.time),
        "destination_process": activity.name_of_pid(to.pid, message.time),
        "signature": strings[message.signature],
        "size": message.size,
    });
    let partner_key = if delivery.is_call() { "reply_id" } else { "call_id" };
    let body = &strings[message.body];
    let bounds = delivery.latency_bounds();
    let optional = [
        ("earliest_s", (message.slack > 0).then(|| json!(profile.seconds(delivery.earliest())))),
        ("latency_at_least_ms", bounds.map(|(least, _)| json!(milliseconds(least)))),
        ("latency_at_most_ms", bounds.map(|(_, most)| json!(milliseconds(most)))),
        ("latency_ms", delivery.latency().map(|latency| json!(milliseconds(latency)))),
        (partner_key, delivery.partner.map(|(partner, _)| json!(partner))),
        ("error", delivery.error().map(|error| json!(strings[error.error_name]))),
        ("body", (!body.is_empty()).then(|| json!(body))),
    ];
    for (key, value) in optional {
        if let Some(value) = value {
            object[key] = value;
        }
    }
    object
}

fn cells(report: &Report, index: u32) -> [String; 8] {
    let (strings, activity) = (&report.profile().strings, report.activity());
    let delivery = activity.delivery(index);
    let (message, subject) = (delivery.message, delivery.subject());
    let kind = match message.kind {
        BusMessageKind::MethodCall => "call",
        BusMessageKind::MethodReturn => "return",
        BusMessageKind::Error => "error",
        BusMessageKind::Signal => "signal",
    };
    let method = activity.method_name(subject.interface, subject.member);
    let parts = [&method, &strings[message.error_name], &strings[message.body]];
    [
        index.to_string(),
        format!("{}{}", if message.slack > 0 { "≤ " } else { "" }, report.time_cell(message.time)),
        bus_name(message.bus).into(),
        kind.into(),
        delivery.latency_text(text::duration).unwrap_or_default(),
        activity.peer_name(delivery.sender, message.time).into(),
        activity.peer_name(delivery.destination, message.time).into(),
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" "),
    ]
}

pub fn write_summary(report: &Report, out: &mut dyn Write) -> anyhow::Result<()> {
    let (strings, selected) = (&report.profile().strings, selected(report));
    if !report.args.json {
        return Ok(write_summary_text(report, &selected, out)?);
    }
    report.write_json(out, report.activity().method_summaries(&selected), |row| {
        let object = json!({
            "interface": strings[row.interface],
            "member": strings[row.member],
            "count": row.calls,
            "answered": row.latencies.count + row.bounded,
            "bounded": row.bounded,
            "errors": row.errors,
            "slowest_id": row.slowest,
        });
        with_durations(object, "", row.latencies)
    })
}

fn write_summary_text(report: &Report, selected: &[u32], out: &mut dyn Write) -> io::Result<()> {
    let activity = report.activity();
    let summaries = activity.method_summaries(selected);
    let columns = [
        &[Number("Calls"), Number("Errors")],
        &DURATION_COLUMNS[..],
        &[Number("Slowest"), Text("Method")],
    ];
    let table = Table::new(&columns.concat()).rows(&summaries, report.limit(), |row| {
        let slowest = if row.latencies.count > 0 { row.slowest.to_string() } else { String::new() };
        let method = activity.method_name(row.interface, row.member);
        let counts = [row.calls, row.errors].map(count_cell);
        counts.into_iter().chain(duration_cells(row.latencies)).chain([slowest, method])
    });
    table.write(out)?;
    if let bounded @ 1.. = summaries.iter().map(|row| row.bounded).sum() {
        writeln!(
            out,
            "\nThese times leave out {} of the calls, for which only bounds are known. A recording \
             with privilege has the kernel's times.",
            count_cell(bounded)
        )?;
    }
    if let Some(row) = summaries.first().filter(|row| row.latencies.count > 0) {
        writeln!(
            out,
            "\n--view callgraph --call {} shows what ran to serve that call.",
            row.slowest
        )?;
    }
    Ok(())
}

fn selected(report: &Report) -> Vec<u32> {
    let advice = "D-Bus messages; record with --session-bus or --system-bus";
    let recorded = report.profile().tables.bus_messages.len();
    let scope = report.scope_for(recorded, Some(LossKind::BusMessages), advice);
    report.activity().messages(&scope, &report.args.activity.words)
}

fn bus_name(bus: Bus) -> &'static str {
    match bus {
        Bus::System => "system",
        Bus::Session => "session",
        Bus::Other => "other",
    }
}
