//! A call tree with some of its nodes open, as the rows of a table.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use smolder_analysis::{CallTree, CategoryId, Direction, Label, Node, NodeId};
use smolder_model::FunctionId;
use smolder_session::Renames;

use crate::i18n::gettext;
use crate::pages::code;
use crate::widgets::colors;
use crate::widgets::table::{Branch, Cell};

/// An only child is indented less, since long chains of them would push every name out of sight.
const ONLY_CHILD_INDENT: f32 = 0.5;

/// The hot code is where the hottest path ends, or last has this much of its first step's weight.
const HOT_SHARE: f64 = 0.2;
/// A function is looked for among the nodes that have at least this share of the total.
const MIN_FOUND_SHARE: f64 = 1e-4;

#[derive(Clone)]
pub struct Outline {
    pub tree: Arc<CallTree>,
    open: HashSet<NodeId>,
}

#[derive(Clone)]
pub struct Row {
    pub tree: Arc<CallTree>,
    pub node: Node,
    pub branch: Branch,
}

impl Outline {
    pub fn new(tree: CallTree) -> Self {
        Self { tree: Arc::new(tree), open: HashSet::new() }
    }

    pub fn set_open(&mut self, node: NodeId, open: bool) {
        if open {
            self.open.insert(node)
        } else {
            self.open.remove(&node)
        };
    }

    /// Opens the paths that are open in `earlier`, a tree of an earlier state of the recording.
    pub fn open_like(&mut self, earlier: &Self, renames: &Renames) {
        let mut pending = vec![(NodeId::ROOT, NodeId::ROOT)];
        while let Some((old, new)) = pending.pop() {
            let children: HashMap<Label, NodeId> =
                self.tree.children(new).iter().map(|it| (it.label, it.id)).collect();
            for child in earlier.tree.children(old) {
                if earlier.open.contains(&child.id)
                    && let Some(&same) = children.get(&renames.label(child.label))
                {
                    self.open.insert(same);
                    pending.push((child.id, same));
                }
            }
        }
    }

    /// Opens everything above a node.
    pub fn reveal(&mut self, node: NodeId) {
        self.open.extend(self.tree.path(node).iter().filter_map(|step| step.parent));
    }

    /// Opens the tree down to its hot code, with what that calls, and gives the node to select.
    pub fn open_hot_code(&mut self) -> Option<Node> {
        let mut path = self.tree.hottest_path();
        let first = *path.iter().find(|node| node.label.is_frame()).or(path.last())?;
        path.retain(|node| node.total >= first.total * HOT_SHARE);
        let end = *path.last()?;
        self.reveal(end.id);
        self.set_open(end.id, true);
        if self.tree.direction() == Direction::TopDown {
            path.reverse();
        }
        // A fold has no callers to show beside it.
        Some(path.into_iter().find(|node| node.label.function().is_some()).unwrap_or(end))
    }

    /// Opens the heaviest child, and its heaviest child, down to the end. Returns that end.
    pub fn open_hottest(&mut self, from: NodeId) -> NodeId {
        let heaviest = |node: &NodeId| self.tree.children(*node).first().map(|child| child.id);
        let end = std::iter::successors(Some(from), heaviest).last().unwrap_or(from);
        self.reveal(end);
        end
    }

    pub fn rows(&self) -> Vec<Row> {
        let top = self.tree.children(NodeId::ROOT);
        let mut pending: Vec<(Node, f32)> = top.into_iter().rev().map(|node| (node, 0.0)).collect();
        let mut rows = Vec::new();
        let mut deepest = 0.0f32;
        while let Some((node, depth)) = pending.pop() {
            let expanded = node.has_children.then(|| self.open.contains(&node.id));
            let branch = Branch { depth, deepest, expanded };
            rows.push(Row { tree: self.tree.clone(), node, branch });
            deepest = deepest.max(depth);
            if expanded == Some(true) {
                let children = self.tree.children(node.id);
                let depth = depth + if children.len() == 1 { ONLY_CHILD_INDENT } else { 1.0 };
                pending.extend(children.into_iter().rev().map(|child| (child, depth)));
            }
        }
        rows.iter_mut().for_each(|row| row.branch.deepest = deepest);
        rows
    }
}

/// The place where a function costs the most.
pub fn costliest(tree: &CallTree, function: FunctionId) -> Option<Node> {
    let nodes = tree.flame(NodeId::ROOT, MIN_FOUND_SHARE).into_iter().map(|it| it.node);
    let nodes = nodes.filter(|node| node.label == Label::Function(function));
    nodes.max_by(|a, b| a.total.total_cmp(&b.total).then(b.depth.cmp(&a.depth)))
}

impl Row {
    pub fn name(&self) -> Cell {
        let view = self.tree.view();
        let node = self.node;
        let tagged =
            |tag| Cell { tags: vec![tag], ..Cell::text(code::label_name(view, node.label)) };
        let mut cell = match node.label {
            Label::Function(function) => {
                code::shaped_cell(view.profile(), function, view.query().shape.simplify)
            }
            Label::Fold(_) => Cell { is_link: true, dim: true, ..tagged(gettext("folded")) },
            Label::Thread(_) => tagged(gettext("thread")),
            _ => tagged(gettext("process")),
        };
        if node.inlined {
            cell.tags.insert(0, gettext("inlined"));
        }
        cell.swatch = node.label.is_frame().then(|| match node.category {
            CategoryId::OTHER => colors::GREY.with_alpha(0.3),
            category => code::category_color(view.analysis(), category),
        });
        Cell { branch: Some(self.branch), ..cell }
    }

    pub fn labels(&self) -> Vec<Label> {
        self.tree.path(self.node.id).iter().map(|step| step.label).collect()
    }

    /// One frame on each line, from this one back to the root.
    pub fn stack_text(&self) -> String {
        self.labels()
            .iter()
            .rev()
            .map(|&label| format!("{}\n", self.tree.view().whole_name(label)))
            .collect()
    }
}
