//! Each counter's range and course.

use std::io::Write;

use serde_json::json;
use smolder_analysis::Scope;
use smolder_analysis::activity::{CounterSummary, counter_text};

use super::{Report, known_pid};
use crate::table::Column::{Number, Text};
use crate::table::Table;
use crate::{json, terminal};

const PLOT_WIDTH: usize = 16;
const PLOT_LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

pub fn write(report: &Report, out: &mut dyn Write) -> anyhow::Result<()> {
    let profile = report.profile();
    let activity = report.activity();
    let scope = report.scope_for(profile.counters.len(), None, "counters");
    let summaries =
        activity.counters(&scope).into_iter().filter_map(|id| activity.counter_summary(&scope, id));
    if report.args.json {
        return report.write_json(out, summaries, |row| {
            let counter = &profile.counters[row.counter];
            let points = activity.counter_points(&scope, row.counter);
            let points =
                points.map(|point| json!([profile.seconds(point.time), json::number(point.value)]));
            json!({
                "category": profile.strings[counter.category],
                "name": profile.strings[counter.name],
                "description": profile.strings[counter.description],
                "unit": profile.strings[counter.unit],
                "pid": known_pid(counter.pid),
                "min": json::number(row.extent.min),
                "mean": json::number(row.mean),
                "max": json::number(row.extent.max),
                "last": json::number(row.last),
                "points": points.collect::<Vec<_>>(),
            })
        });
    }
    let columns =
        [Number("Min"), Number("Mean"), Number("Max"), Text(""), Text("Category"), Text("Counter")];
    let table = Table::new(&columns).rows(summaries, report.limit(), |row| {
        let counter = &profile.counters[row.counter];
        let values = [row.extent.min, row.mean, row.extent.max];
        let values = values.map(|value| counter_text(value, &profile.strings[counter.unit]));
        let names = [counter.category, counter.name].map(|it| profile.strings[it].to_owned());
        values.into_iter().chain([plot(report, &scope, row)]).chain(names)
    });
    Ok(table.write(out)?)
}

/// The peak of each equal share of the points. Only a terminal gets it.
fn plot(report: &Report, scope: &Scope, row: CounterSummary) -> String {
    if terminal::width().is_none() {
        return String::new();
    }
    let floor = row.extent.min.min(0.0);
    let mut peaks = vec![floor; PLOT_WIDTH.min(row.points)];
    for (index, point) in report.activity().counter_points(scope, row.counter).enumerate() {
        let column = index * peaks.len() / row.points;
        peaks[column] = peaks[column].max(point.value);
    }
    let top = PLOT_LEVELS.len() - 1;
    let level =
        |peak: f64| ((peak - floor) / (row.extent.max - floor) * top as f64).round() as usize;
    peaks.into_iter().map(|peak| PLOT_LEVELS[level(peak).min(top)]).collect()
}
