//! Processes under their parents, each with a bar over the time that it lived.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use smolder_analysis::activity::{ProcessNode, ProcessSummary};
use smolder_analysis::is_overhead;
use smolder_model::{Nanos, ProcessId};
use smolder_session::{Event, Session};

use super::columns::Columns;
use super::listing::Question;
use crate::i18n::gettext;
use crate::text;
use crate::widgets::table::{Branch, Cell, Column, Table};
use crate::widgets::{add_shortcut, colors};

const CHART_COLUMN: u32 = 5;

#[derive(Clone)]
pub struct Row {
    pub node: ProcessNode,
    /// Of its last program, with the CPU time of all.
    pub summary: ProcessSummary,
    name: String,
    /// It is listed only for its descendants.
    is_ancestor: bool,
    branch: Branch,
}

pub struct ProcessTree {
    pub table: Rc<Table<Row>>,
    rows: RefCell<Vec<Row>>,
    /// By their first programs.
    collapsed: RefCell<HashSet<ProcessId>>,
}

impl ProcessTree {
    pub fn new(session: &Rc<Session>) -> Rc<Self> {
        let table = Table::new(&gettext("Process tree"), columns(session));
        table.keep_selection_by(|a, b| a.node.images[0] == b.node.images[0]);
        let tree = Rc::new(Self { table, rows: RefCell::default(), collapsed: RefCell::default() });
        let weak = Rc::downgrade(&tree);
        tree.table.connect_expander_clicked(move |row| {
            if let Some(tree) = weak.upgrade() {
                tree.set_expanded(row, row.branch.expanded == Some(false));
            }
        });
        for (key, is_expanded) in [("Left", false), ("Right", true)] {
            let weak = Rc::downgrade(&tree);
            add_shortcut(tree.table.widget(), key, move || {
                let Some(tree) = weak.upgrade() else { return };
                if let Some(row) = tree.table.selected() {
                    tree.set_expanded(&row, is_expanded);
                }
            });
        }
        tree.show_axis(session);
        let shown = Rc::downgrade(session);
        session.listen(&tree, move |tree, event| {
            if let (Event::Moved | Event::Replaced, Some(session)) = (event, shown.upgrade()) {
                tree.show_axis(&session);
            }
        });
        tree
    }

    pub fn show(&self, rows: Vec<Row>) {
        self.rows.replace(rows);
        self.show_expanded_rows();
    }

    fn set_expanded(&self, row: &Row, is_expanded: bool) {
        if is_expanded {
            self.collapsed.borrow_mut().remove(&row.node.images[0]);
        } else {
            self.collapsed.borrow_mut().insert(row.node.images[0]);
        }
        self.show_expanded_rows();
    }

    fn show_expanded_rows(&self) {
        let mut shown = Vec::new();
        let mut hidden_below = usize::MAX;
        for row in self.rows.borrow().iter() {
            if row.node.depth > hidden_below {
                continue;
            }
            let is_expanded = !self.collapsed.borrow().contains(&row.node.images[0]);
            hidden_below = if is_expanded { usize::MAX } else { row.node.depth };
            let expanded = row.node.has_children.then_some(is_expanded);
            shown.push(Row { branch: Branch { expanded, ..row.branch }, ..row.clone() });
        }
        self.table.set_rows(shown);
    }

    /// The bars span the time that the timeline has in sight.
    fn show_axis(&self, session: &Session) {
        let axis = session.viewport().range();
        let [from, to] = [axis.start, axis.end].map(|time| text::moment(&session.profile(), time));
        self.table.set_column_title(CHART_COLUMN, &format!("{from} – {to}"));
        self.table.redraw();
    }
}

pub fn rows(asked: &Question) -> Vec<Row> {
    let profile = asked.analysis.profile();
    let activity = asked.analysis.activity();
    let mut summaries = activity.process_summaries(&asked.scope, &asked.words);
    // The recorder of a command is known only for having woken it.
    summaries.retain(|it| it.cpu_time > Some(0) || !is_overhead(profile, it.process));
    let summaries: HashMap<ProcessId, ProcessSummary> =
        summaries.into_iter().map(|summary| (summary.process, summary)).collect();
    let nodes = activity.process_tree(summaries.keys().copied());
    let deepest = nodes.iter().map(|node| node.depth).max().unwrap_or(0) as f32;
    let row = |node: ProcessNode| {
        let listed = Vec::from_iter(node.images.iter().filter_map(|id| summaries.get(id)));
        let summary = ProcessSummary {
            process: node.process(),
            threads: listed.last().map_or(0, |it| it.threads),
            cpu_time: listed.iter().filter_map(|it| it.cpu_time).reduce(Nanos::saturating_add),
        };
        Row {
            name: activity.node_name(&node, |id| asked.analysis.process_name(id)),
            is_ancestor: listed.is_empty(),
            branch: Branch { depth: node.depth as f32, deepest, expanded: None },
            summary,
            node,
        }
    };
    nodes.into_iter().map(row).collect()
}

fn columns(session: &Rc<Session>) -> Vec<Column<Row>> {
    let make = Columns(session.current().clone());
    let name = |row: &Row| Cell {
        branch: Some(row.branch),
        dim: row.is_ancestor,
        ..Cell::text(&row.name)
    };
    let current = session.current().clone();
    let arguments = move |row: &Row| {
        let analysis = current.get();
        let profile = analysis.profile();
        let command_line = &profile.strings[profile.processes[row.node.process()].command_line];
        Cell::text(command_line.split_once(' ').map_or("", |(_, arguments)| arguments)).dim()
    };
    let duration = |row: &Row| match text::duration(row.node.duration()) {
        whole if row.node.is_whole => Cell::number(whole),
        part => Cell::number(format!("≥ {part}")).dim(),
    };
    let shown = Rc::downgrade(session);
    let bar = move |row: &Row| {
        let Some(axis) = shown.upgrade().map(|it| it.viewport().range()) else {
            return Cell::default();
        };
        let is_in_sight = row.node.life.start <= axis.end && axis.start <= row.node.life.end;
        // A process that spends its life waiting, as for its children, is pale.
        let cpu_time = row.summary.cpu_time.unwrap_or(0) as f32;
        let busy = (cpu_time / row.node.duration().max(1) as f32).min(1.0);
        let color = colors::BLUE.with_alpha(0.3 + 0.7 * busy.sqrt());
        let spans = is_in_sight.then(|| (row.node.place_on(&axis), color));
        Cell { spans: spans.into_iter().collect(), ..Cell::default() }
    };
    let cpu_time = make
        .duration(gettext("CPU Time"), |_, row: &Row| row.summary.cpu_time.filter(|&it| it > 0));
    let pid =
        make.id(gettext("PID"), |it, row: &Row| it.profile().processes[row.node.process()].pid);
    vec![
        Column::new(gettext("Process"), 190, name),
        Column::new(gettext("Arguments"), 200, arguments).optional(),
        pid.unsorted().optional(),
        cpu_time.unsorted().optional(),
        Column::new(gettext("Duration"), 84, duration),
        Column::new(String::new(), 170, bar).expand(),
    ]
}
