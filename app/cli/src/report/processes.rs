//! The processes as a tree on the time axis.

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::ops::Range;

use serde_json::json;
use smolder_analysis::activity::ProcessNode;
use smolder_analysis::{Split, Total, View, is_overhead, text};
use smolder_model::{NANOS_PER_SECOND, Nanos, ProcessId, Unit};

use super::{Report, share_cell, weight_cell, weight_heading};
use crate::table::Column::{Number, Text};
use crate::table::Table;
use crate::{json, terminal};

const CHART_WIDTH: usize = 24;
const DEEPEST_INDENT: usize = 12;

pub(super) fn write(report: &Report, out: &mut dyn Write) -> anyhow::Result<()> {
    let view = report.view()?;
    let mut rows = view.processes(Split::ById);
    let busy: HashSet<ProcessId> = rows.iter().map(|row| row.key).collect();
    // A step that only sleeps still belongs in the chart of a build.
    let is_step = |id: ProcessId| {
        let has_started = report.profile().processes[id].start.is_some();
        has_started && !report.args.json && !report.query.selects_stacks()
    };
    let alive = report.analysis.activity().processes(view.scope(), "").into_iter();
    let idle = alive.filter(|&id| !busy.contains(&id) && (report.args.idle || is_step(id)));
    rows.extend(idle.map(|key| Total { key, self_weight: 0.0, total: 0.0 }));
    if report.args.json {
        write_json(report, &view, &rows, out)
    } else {
        write_tree(report, &view, &rows, out)
    }
}

/// A row for each program that a pid ran, heaviest first.
fn write_json(
    report: &Report,
    view: &View,
    rows: &[Total<ProcessId>],
    out: &mut dyn Write,
) -> anyhow::Result<()> {
    let profile = report.profile();
    let cpu_times = cpu_times(view);
    let tree = report.analysis.activity().process_tree(rows.iter().map(|row| row.key));
    let images = tree.iter().flat_map(|node| node.images.iter().map(move |&id| (id, node)));
    let nodes: HashMap<ProcessId, &ProcessNode> = images.collect();
    let objects = rows.iter().take(report.limit()).map(|row| {
        let process = &profile.processes[row.key];
        let node = nodes[&row.key];
        json!({
            "pid": process.pid,
            "parent_pid": (process.parent_pid > 0).then_some(process.parent_pid),
            "depth": node.depth,
            "name": profile.strings[process.name],
            "command_line": profile.strings[process.command_line],
            "cgroup": profile.strings[process.cgroup],
            "start_s": process.start.map(|time| profile.seconds(time)),
            "end_s": process.end.map(|time| profile.seconds(time)),
            "duration_s": node.is_whole.then(|| node.duration() as f64 / NANOS_PER_SECOND as f64),
            "cpu_time_s": cpu_times.get(&row.key).map(|time| time / NANOS_PER_SECOND as f64),
            "overhead": is_overhead(profile, row.key),
            "self": json::number(row.self_weight),
            "total": json::number(row.total),
        })
    });
    Ok(json::write_rows(out, objects)?)
}

fn write_tree(
    report: &Report,
    view: &View,
    rows: &[Total<ProcessId>],
    out: &mut dyn Write,
) -> anyhow::Result<()> {
    let profile = report.profile();
    let activity = report.analysis.activity();
    let weights: HashMap<ProcessId, f64> = rows.iter().map(|row| (row.key, row.total)).collect();
    let cpu_times = cpu_times(view);
    let whole_tree = activity.process_tree(rows.iter().map(|row| row.key));
    let tree = shortened(report, &whole_tree, &weights);

    let axis = view.scope().bounds(profile);
    let ruler = ruler(profile.seconds(axis.start), profile.seconds(axis.end));
    let mut table = Table::new(&[
        Number("Share"),
        Number(weight_heading(view)),
        Number("CPU time"),
        Number("Started"),
        Number("Duration"),
        Text(&ruler),
        Number("PID"),
        Text("Process"),
    ]);
    for node in &tree {
        let weight = sum(node, &weights);
        let cpu_time = sum(node, &cpu_times) as Nanos;
        let has_started = profile.processes[node.images[0]].start.is_some();
        let started = has_started.then(|| format!("{:.3} s", profile.seconds(node.life.start)));
        let has_times = !axis.is_empty();
        let at_least = if node.is_whole { "" } else { "≥ " };
        let duration = has_times.then(|| format!("{at_least}{}", text::duration(node.duration())));
        let shows_weight = view.unit() != Unit::Samples || cpu_times.is_empty();
        table.row([
            share_cell(view, weight),
            if shows_weight { weight_cell(view, weight) } else { String::new() },
            if cpu_time > 0 { text::duration(cpu_time) } else { String::new() },
            started.unwrap_or_default(),
            duration.unwrap_or_default(),
            if has_times { chart(node.place_on(&axis)) } else { String::new() },
            profile.processes[node.process()].pid.to_string(),
            title(report, node),
        ]);
    }
    table.write(out)?;
    if tree.len() < whole_tree.len() {
        let left_out = text::count((whole_tree.len() - tree.len()) as f64);
        let note = format!("… and {left_out} more (--limit 0 shows all)");
        writeln!(out, "{}", terminal::Style::Dim.paint(&note))?;
    }
    Ok(())
}

/// The heaviest and then the longest processes, with their ancestors.
fn shortened(
    report: &Report,
    tree: &[ProcessNode],
    weights: &HashMap<ProcessId, f64>,
) -> Vec<ProcessNode> {
    let mut nodes = Vec::from_iter(tree.iter().map(|node| (sum(node, weights), node)));
    nodes.sort_by(|a, b| b.0.total_cmp(&a.0).then(b.1.duration().cmp(&a.1.duration())));
    let kept = nodes.iter().take(report.limit()).map(|(_, node)| node.process());
    report.analysis.activity().process_tree(kept)
}

fn sum(node: &ProcessNode, values: &HashMap<ProcessId, f64>) -> f64 {
    node.images.iter().filter_map(|id| values.get(id)).sum()
}

/// Its name under its parent's, and its arguments.
fn title(report: &Report, node: &ProcessNode) -> String {
    let profile = report.profile();
    let mut title = "  ".repeat(node.depth.min(DEEPEST_INDENT));
    // An interpreter's script is among its arguments already.
    let name = |id| match report.analysis.process_name(id) {
        with_script if with_script.contains(' ') => &profile.strings[profile.processes[id].name],
        name => name,
    };
    title += &report.analysis.activity().node_name(node, name);
    if is_overhead(profile, node.process()) {
        title += " [overhead]";
    }
    let command_line = &profile.strings[profile.processes[node.process()].command_line];
    if let Some((_, arguments)) = command_line.split_once(' ') {
        title = format!("{title} {arguments}");
    }
    title
}

fn ruler(from: f64, to: f64) -> String {
    let from = format!("{from:.2} s");
    let width = CHART_WIDTH.saturating_sub(from.len());
    format!("{from}{:>width$}", format!("{to:.2} s"))
}

/// A bar over part of the axis, to the nearest half of a character.
fn chart(place: Range<f64>) -> String {
    let halves = 2 * CHART_WIDTH;
    let start = ((place.start * halves as f64).round() as usize).min(halves - 1);
    let covered = start..((place.end * halves as f64).round() as usize).max(start + 1);
    let character = |column: usize| {
        let left = usize::from(covered.contains(&(2 * column)));
        let right = usize::from(covered.contains(&(2 * column + 1)));
        [' ', '╸', '╺', '━'][left + 2 * right]
    };
    (0..CHART_WIDTH).map(character).collect()
}

/// In nanoseconds and under the view's filters, for each process that was watched.
fn cpu_times(view: &View) -> HashMap<ProcessId, f64> {
    let Some(view) = view.by_cpu() else { return HashMap::new() };
    let Some(period) = view.nanos_per_unit() else { return HashMap::new() };
    let watched = view.profile().threads.iter().map(|thread| (thread.process, 0.0));
    let busy = view.processes(Split::ById).into_iter().map(|row| (row.key, row.total * period));
    watched.chain(busy).collect()
}
