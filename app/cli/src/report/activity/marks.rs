//! Marks one by one, and by name.

use std::io::{self, Write};

use serde_json::json;
use smolder_analysis::text;
use smolder_model::LossKind;

use super::{DURATION_COLUMNS, Report, count_cell, duration_cells, milliseconds, with_durations};
use crate::table::Column::{Number, Text};
use crate::table::Table;

pub fn write(report: &Report, out: &mut dyn Write) -> anyhow::Result<()> {
    let profile = report.profile();
    let activity = report.activity();
    let selected = selected(report);
    let marks = selected.iter().map(|&index| (index, &profile.tables.marks[index as usize]));
    if report.args.json {
        return report.write_json(out, marks, |(index, mark)| {
            json!({
                "time_s": profile.seconds(mark.time),
                "duration_ms": milliseconds(mark.duration),
                "pid": mark.pid,
                "group": profile.strings[mark.group],
                "name": profile.strings[mark.name],
                "message": profile.strings[mark.message],
                "id": index,
                "late": activity.is_late_frame(mark),
            })
        });
    }
    let columns = [
        Number("Id"),
        Number("Time"),
        Number("Duration"),
        Text(""),
        Text("Process"),
        Text("Group"),
        Text("Name"),
        Text("Message"),
    ];
    let table = Table::new(&columns).rows(marks, report.limit(), |(index, mark)| {
        let facts = [
            index.to_string(),
            report.time_cell(mark.time),
            text::duration(mark.duration),
            if activity.is_late_frame(mark) { "late".into() } else { String::new() },
            activity.describe_pid(mark.pid, mark.time.saturating_add(mark.duration)),
        ];
        facts
            .into_iter()
            .chain([mark.group, mark.name, mark.message].map(|it| profile.strings[it].into()))
    });
    table.write(out)?;
    if !selected.is_empty() {
        writeln!(out)?;
    }
    Ok(write_summary_text(report, &selected, out)?)
}

pub fn write_summary(report: &Report, out: &mut dyn Write) -> anyhow::Result<()> {
    let strings = &report.profile().strings;
    let selected = selected(report);
    if !report.args.json {
        return Ok(write_summary_text(report, &selected, out)?);
    }
    report.write_json(out, report.activity().mark_summaries(&selected), |row| {
        let object = json!({
            "group": strings[row.group],
            "name": strings[row.name],
            "count": row.durations.count,
            "late": row.late,
            "longest_id": row.longest,
        });
        with_durations(object, "", row.durations)
    })
}

fn write_summary_text(report: &Report, selected: &[u32], out: &mut dyn Write) -> io::Result<()> {
    let profile = report.profile();
    let activity = report.activity();
    let columns =
        [&[Number("Count"), Number("Late")], &DURATION_COLUMNS[..], &[Text("Group"), Text("Name")]];
    let summaries = activity.mark_summaries(selected);
    let table = Table::new(&columns.concat()).rows(summaries, report.limit(), |row| {
        let counts = [row.durations.count, row.late].map(count_cell);
        let names = [row.group, row.name].map(|it| profile.strings[it].to_owned());
        counts.into_iter().chain(duration_cells(row.durations)).chain(names)
    });
    table.write(out)?;

    let frames = activity.frames(selected);
    if let Some(&worst) = frames.late.first() {
        let [late, all] = [frames.late.len(), frames.count].map(count_cell);
        let [budget, longest] =
            [activity.frame_budget(), profile.tables.marks[worst as usize].duration]
                .map(text::duration);
        writeln!(out, "\n{late} of {all} frames took longer than {budget}.")?;
        writeln!(
            out,
            "The longest took {longest}; --view callgraph --mark {worst} shows what ran."
        )?;
    }
    Ok(())
}

fn selected(report: &Report) -> Vec<u32> {
    let advice = "marks; instrumented programs send them when `smolder record` launches them";
    let scope =
        report.scope_for(report.profile().tables.marks.len(), Some(LossKind::Marks), advice);
    report.activity().marks(&scope, &report.args.activity.words)
}
