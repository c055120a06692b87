//! The call tree.

use std::io::{self, Write};

use serde_json::{Value, json};
use smolder_analysis::{CallTree, Direction, Label, Node, NodeId, text};
use unicode_width::UnicodeWidthStr;

use super::{Report, share_cell, weight_cell, weight_heading};
use crate::json;
use crate::terminal::{self, Style};

const TEXT_MIN_PERCENT: f64 = 0.5;
/// The numbers before each name take this many columns.
const NUMBERS_WIDTH: usize = 27;

/// A node, and where it stands among the siblings that are shown.
struct Row {
    node: Node,
    is_only: bool,
    is_last: bool,
}

pub(super) fn write(report: &Report, out: &mut dyn Write) -> anyhow::Result<()> {
    let args = &report.args;
    let tree =
        report.view()?.tree(if args.bottom_up { Direction::BottomUp } else { Direction::TopDown });
    let min_percent = args.min_percent.unwrap_or(if args.json { 0.0 } else { TEXT_MIN_PERCENT });
    let limit = args.limit.filter(|&limit| limit > 0).unwrap_or(usize::MAX);
    let rows = preorder(&tree, min_percent / 100.0).take(limit);
    if args.json {
        return Ok(json::write_rows(out, rows.map(|row| to_json(&tree, &row.node)))?);
    }
    if !tree.view().is_empty() {
        write_text(out, &tree, rows)?;
        if min_percent > 0.0 {
            let note = format!("Branches under {min_percent}% are left out (--min-percent).");
            writeln!(out, "{}", Style::Dim.paint(&note))?;
        }
    }
    Ok(())
}

fn preorder(tree: &CallTree, min_share: f64) -> impl Iterator<Item = Row> {
    let push_children = move |pending: &mut Vec<Row>, id| {
        let mut children = tree.children(id);
        children.retain(|child| tree.view().share(child.total).abs() >= min_share);
        let is_only = children.len() == 1;
        let rows = children.into_iter().rev().enumerate();
        pending.extend(rows.map(|(from_end, node)| Row { node, is_only, is_last: from_end == 0 }));
    };
    let mut pending = Vec::new();
    push_children(&mut pending, NodeId::ROOT);
    std::iter::from_fn(move || {
        pending.pop().inspect(|row| push_children(&mut pending, row.node.id))
    })
}

fn to_json(tree: &CallTree, node: &Node) -> Value {
    let view = tree.view();
    let kind = match node.label {
        Label::Function(_) => "function",
        Label::Fold(_) => "fold",
        Label::Thread(_) => "thread",
        Label::Process(_) | Label::All => "process",
    };
    let mut row = json!({
        "depth": node.depth - 1,
        "kind": kind,
        "name": view.plain_name(node.label),
        "library": view.library_name_of(node.label),
        "inlined": node.inlined,
        "self": json::number(node.self_weight),
        "total": json::number(node.total),
    });
    if view.query().shape.simplify && node.label.function().is_some() {
        row["whole_name"] = view.whole_name(node.label).into();
    }
    row
}

/// Only a fork indents: a lone callee stands straight under its caller, or real stacks would run
/// off the screen.
fn write_text(
    out: &mut dyn Write,
    tree: &CallTree,
    rows: impl Iterator<Item = Row>,
) -> io::Result<()> {
    let view = tree.view();
    let order = if tree.direction() == Direction::TopDown {
        "Callers above callees"
    } else {
        "Callees above callers"
    };
    let heading = format!("{:>6}  {:>6}  {:>9}  {order}", "Total", "Self", weight_heading(view));
    writeln!(out, "{}", Style::Bold.paint(&heading))?;

    let mut guides = String::new();
    // For each ancestor, the length of the guides under it, and its library.
    let mut above: Vec<(usize, &str)> = Vec::new();
    for Row { node, is_only, is_last } in rows {
        above.truncate(node.depth as usize - 1);
        let (guides_length, caller_library) = above.last().copied().unwrap_or_default();
        guides.truncate(guides_length);
        let (branch, below) = match (is_only, is_last) {
            (true, _) => ("", ""),
            (_, true) => ("└─ ", "   "),
            _ => ("├─ ", "│  "),
        };
        let library = node.label.function().map_or("", |function| view.library_name(function));
        let mut note = String::from(if node.inlined { " (inlined)" } else { "" });
        if !library.is_empty() && library != caller_library {
            note = format!("{note}  {}", terminal::safe(library));
        }

        let lines = format!("{guides}{branch}");
        let used = NUMBERS_WIDTH + lines.width() + note.width();
        let room = terminal::width().map_or(usize::MAX, |width| width.saturating_sub(used).max(30));
        writeln!(
            out,
            "{:>6}  {:>6}  {:>9}  {}{}{}",
            text::percent(view.share(node.total)),
            share_cell(view, node.self_weight),
            weight_cell(view, node.total),
            Style::Dim.paint(&lines),
            terminal::shorten(&terminal::safe(&view.name(node.label)), room),
            Style::Dim.paint(&note),
        )?;
        guides += below;
        above.push((guides.len(), library));
    }
    Ok(())
}
