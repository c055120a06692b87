//! Where in a call tree the functions that a search found are.

use std::collections::{BTreeSet, BinaryHeap};

use crate::{CallTree, Fold, Matches, NodeId};

/// A tree grows as it is searched, so a search stops when it has seen this many nodes.
const MAX_NODES: usize = 500_000;

pub struct MatchingNodes {
    /// Heaviest first. A match that another match calls is left out.
    pub nodes: Vec<NodeId>,
    /// Otherwise, the lightest are missing.
    pub is_complete: bool,
}

impl CallTree {
    /// The closed folds that hold any of the matches. This reads every selected stack.
    pub fn folds_hiding(&self, matches: &Matches) -> BTreeSet<Fold> {
        let view = self.view();
        let mut folds = BTreeSet::new();
        let Some(folder) = view.folder() else { return folds };
        for stack in view.stacks() {
            let mut caller = None;
            for frame in view.frames(stack.stack) {
                let function = frame.frame.function;
                let fold = folder.fold(caller, function);
                folds.extend(fold.filter(|_| matches.contains(function)));
                caller = Some((function, fold));
            }
        }
        folds.retain(|fold| !view.query().shape.opened.contains(fold));
        folds
    }

    pub fn matching_nodes(&self, matches: &Matches) -> MatchingNodes {
        let mut nodes = Vec::new();
        let mut missing_weight = matches.weight;
        let mut seen = 0;
        // The bits of positive numbers are in the same order as the numbers.
        let mut waiting = BinaryHeap::from([(0, NodeId::ROOT)]);
        while let Some((_, id)) = waiting.pop() {
            let node = self.node(id);
            if node.label.function().is_some_and(|function| matches.contains(function)) {
                nodes.push(id);
                missing_weight -= node.total;
            } else if seen < MAX_NODES {
                let children = self.children(id);
                seen += children.len();
                let drawn = children.iter().filter(|child| child.total > 0.0);
                waiting.extend(drawn.map(|child| (child.total.to_bits(), child.id)));
            }
            if missing_weight.abs() <= matches.weight.abs() * 1e-9 {
                return MatchingNodes { nodes, is_complete: true };
            }
        }
        MatchingNodes { nodes, is_complete: seen < MAX_NODES }
    }
}
