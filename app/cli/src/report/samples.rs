//! Individual samples.

use std::io::{self, Write};

use serde_json::{Value, json};
use smolder_analysis::{SelectedSample, StackFrame, View, text};
use smolder_model::UNKNOWN_CPU;

use super::Report;
use crate::json;
use crate::terminal::{self, Style};

pub(super) fn write(report: &Report, out: &mut dyn Write) -> anyhow::Result<()> {
    let view = report.view()?;
    let samples = view.samples();
    let mut shown = samples.iter().take(report.limit());
    if report.args.json {
        return Ok(json::write_rows(out, shown.map(|sample| to_json(&view, sample)))?);
    }
    shown.try_for_each(|sample| write_text(out, &view, sample))?;
    if samples.len() > report.limit() {
        let more = text::count((samples.len() - report.limit()) as f64);
        writeln!(out, "… and {more} more (--limit 0 shows all)")?;
    }
    Ok(())
}

fn event_name(view: &View, selected: SelectedSample) -> &str {
    let profile = view.profile();
    selected.event.map_or("allocation", |id| &profile.strings[profile.events[id].name])
}

fn to_json(view: &View, selected: SelectedSample) -> Value {
    let profile = view.profile();
    let sample = selected.sample;
    let thread = &profile.threads[sample.thread];
    let process = profile.process_of(sample.thread);
    let frames =
        view.frames(sample.stack).into_iter().map(|StackFrame { frame, inlined, .. }| {
            json!({
                "name": profile.function_name(frame.function),
                "library": view.library_name(frame.function),
                "file": profile.strings[frame.file],
                "line": frame.line,
                "inlined": inlined,
            })
        });
    json!({
        "time_s": profile.seconds(sample.time),
        "event": event_name(view, selected),
        "weight": json::number(sample.weight),
        "pid": process.pid,
        "tid": thread.tid,
        "process": profile.strings[process.name],
        "thread": profile.strings[thread.name],
        "cpu": (sample.cpu != UNKNOWN_CPU).then_some(sample.cpu),
        "stack": Vec::from_iter(frames),
    })
}

fn write_text(out: &mut dyn Write, view: &View, selected: SelectedSample) -> io::Result<()> {
    let profile = view.profile();
    let sample = selected.sample;
    let thread = &profile.threads[sample.thread];
    let process = profile.process_of(sample.thread);
    let mut heading = format!("{:.6} s", profile.seconds(sample.time));
    if process.pid != 0 {
        heading += &format!("  {} {}/{}", &profile.strings[process.name], process.pid, thread.tid);
    }
    if sample.cpu != UNKNOWN_CPU {
        heading += &format!("  CPU {}", sample.cpu);
    }
    heading +=
        &format!("  {}: {}", event_name(view, selected), text::weight(sample.weight, view.unit()));
    writeln!(out, "{}", Style::Bold.paint(&terminal::safe(&heading)))?;

    for StackFrame { frame, inlined, .. } in view.frames(sample.stack).into_iter().rev() {
        let mut note = format!(
            "{}  {}",
            if inlined { " (inlined)" } else { "" },
            view.library_name(frame.function)
        );
        if frame.line != 0 {
            note += &format!("  {}:{}", &profile.strings[frame.file], frame.line);
        }
        let name = terminal::safe(profile.function_name(frame.function));
        writeln!(out, "  {name}{}", Style::Dim.paint(&terminal::safe(note.trim_end())))?;
    }
    writeln!(out)
}
