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
    /// The closed folds that some of the matches belong to.
    pub fn folds_hiding(&self, matches: &Matches) -> BTreeSet<Fold> {
        let view = self.view();
        let functions = view.profile().functions.ids().filter(|&it| matches.contains(it));
        let folds = functions.filter_map(|function| view.folder()?.own_fold(function));
        folds.filter(|fold| !view.query().shape.opened.contains(fold)).collect()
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
