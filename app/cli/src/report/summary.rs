//! The first thing to read: findings, and the heaviest processes and functions.

use std::io::{self, Write};

use serde_json::{Value, json};
use smolder_analysis::{
    Cancel, Finding, FunctionRow, Label, Page, Split, Total, View, is_overhead, text,
};
use smolder_model::NANOS_PER_SECOND;

use super::{Order, Report, functions, totals};
use crate::table::Column::Text;
use crate::terminal::{self, Style};
use crate::{filters, input, json};

const TOP_FUNCTIONS: usize = 10;
const TOP_PROCESSES: usize = 5;

pub(super) fn write(report: &Report, out: &mut dyn Write) -> anyhow::Result<()> {
    let view = report.analysis.view(&report.query, &Cancel::new())?;
    report.say_matched_share(&view)?;
    let findings = view.findings();
    let mut functions = view.functions();
    functions.retain(|row| row.self_weight != 0.0);
    functions.truncate(if report.args.limit.is_some() { report.limit() } else { TOP_FUNCTIONS });
    if report.args.json {
        return Ok(json::write(out, &to_json(report, &view, &findings, &functions))?);
    }

    writeln!(out, "{}", Style::Bold.paint(&terminal::safe(&input::name(&report.file))))?;
    terminal::write_paragraph(out, "", &headline(&view))?;
    write_findings(report, out, &findings)?;
    let processes = processes(&view);
    if processes.len() > 1 {
        writeln!(out)?;
        totals::table(&view, &processes, &[(Text("Process"), "title")], usize::MAX).write(out)?;
    }
    if !functions.is_empty() {
        writeln!(out)?;
        functions::table(&view, &functions, Order::SelfWeight, usize::MAX).write(out)?;
    }
    Ok(())
}

fn headline(view: &View) -> String {
    let mut parts = vec![view.headline().to_string()];
    if !view.is_empty() {
        parts.push(format!("{} of stacks complete", text::percent(view.complete_stacks())));
    }
    parts.push(format!("{} lost", text::count(view.lost() as f64)));
    parts.join(", ")
}

fn processes(view: &View) -> Vec<Total<Value>> {
    let split =
        if view.query().shape.processes == Split::ById { Split::ById } else { Split::ByName };
    let rows = view.processes(split).into_iter().take(TOP_PROCESSES);
    let describe = |row: Total<_>| {
        let label = Label::Process(row.key);
        row.with_key(json!({
            "title": view.name(label),
            "name": view.plain_name(label),
            "overhead": is_overhead(view.profile(), row.key),
        }))
    };
    rows.map(describe).collect()
}

fn write_findings(report: &Report, out: &mut dyn Write, findings: &[Finding]) -> io::Result<()> {
    if !findings.is_empty() {
        let has_intervals =
            findings.iter().filter_map(|it| it.share).any(|share| share.low < share.high);
        terminal::write_heading(
            out,
            if has_intervals { "Findings (with 95% intervals)" } else { "Findings" },
        )?;
    }
    for finding in findings {
        terminal::write_paragraph(
            out,
            if finding.kind.is_caveat() { "! " } else { "• " },
            &finding.text(),
        )?;
        if let Some(arguments) = link(report, finding) {
            let file = report.file.to_string_lossy();
            let words = ["smolder", "report", &file]
                .into_iter()
                .chain(arguments.iter().map(String::as_str));
            let command = shlex::try_join(words).unwrap_or_default();
            writeln!(out, "  {}", Style::Dim.paint(&terminal::safe(&command)))?;
        }
    }
    Ok(())
}

/// The arguments, after the file, of the report that shows a finding.
fn link(report: &Report, finding: &Finding) -> Option<Vec<String>> {
    let (page, query) = finding.link.as_ref()?;
    let view: &[&str] = match page {
        Page::Callgraph => &["callgraph"],
        Page::BottomUp => &["callgraph", "--bottom-up"],
        Page::Samples => &["samples"],
        Page::Frames => &["frames"],
        Page::Bus => &["dbus"],
        Page::Calls => &["slowest-calls"],
        Page::Files => &["files"],
        Page::Locks => &["locks"],
        Page::Wakeups => &["wakeups"],
        Page::CriticalPath => &["critical-path"],
    };
    let view = ["--view"].iter().chain(view).map(|word| word.to_string());
    Some(view.chain(filters::arguments(report.profile(), query)).collect())
}

fn to_json(report: &Report, view: &View, findings: &[Finding], functions: &[FunctionRow]) -> Value {
    let profile = view.profile();
    let findings = findings.iter().map(|finding| {
        json!({
            "kind": finding.kind.name(),
            "text": finding.text(),
            "share": finding.share.map(|share| share.value),
            "interval": finding.share.map(|share| [share.low, share.high]),
            "arguments": link(report, finding),
        })
    });
    let processes = processes(view).into_iter();
    let processes =
        processes.map(|row| json!({"name": row.key["name"], "total": json::number(row.total), "overhead": row.key["overhead"]}));
    let runs = view.runs().map(|runs| {
        json!({
            "count": runs.count(),
            "elapsed_s": json::spread(runs.elapsed(), 1.0 / NANOS_PER_SECOND as f64),
            "total": json::spread(runs.total(), 1.0),
        })
    });
    json!({
        "weight": view.query().weight.name(profile),
        "unit": text::unit_name(view.unit()),
        "total": json::number(view.total()),
        "duration_s": profile.seconds(profile.end),
        "selected_s": view.span() as f64 / NANOS_PER_SECOND as f64,
        "complete_stacks": view.complete_stacks(),
        "lost": view.lost(),
        "runs": runs,
        "findings": Vec::from_iter(findings),
        "processes": Vec::from_iter(processes),
        "functions": Vec::from_iter(functions::to_json(view, functions)),
        "warnings": profile.warning_texts(),
    })
}
