//! Finds the node of one tree in another, whose folds may be open or closed differently.

use std::collections::VecDeque;

use super::{CallTree, Node, NodeId};
use crate::Label;

impl CallTree {
    /// Follows labels down from the root as far as they lead. Where they end at a fold that is open
    /// here, this gives the last frame of its heaviest run.
    pub fn follow(&self, labels: impl IntoIterator<Item = Label>) -> Node {
        let mut node = self.node(NodeId::ROOT);
        let mut passed = None;
        for label in labels {
            match self.find_below(node, label, passed.is_some()) {
                Some(child) => {
                    node = child;
                    passed = None;
                }
                None if self.shows_otherwise(label) => passed = Some(label),
                None => return node,
            }
        }
        while passed.and_then(Label::fold).is_some()
            && let Some(child) = self.children(node.id).into_iter().find(|it| self.is_unfolded(it))
        {
            node = child;
        }
        node
    }

    /// Whether a label's frames can be in this tree without that label.
    fn shows_otherwise(&self, label: Label) -> bool {
        let shape = &self.view.query().shape;
        match label {
            Label::Fold(fold) => !shape.simplify || shape.opened.contains(&fold),
            _ => shape.simplify && self.can_fold(label),
        }
    }

    fn can_fold(&self, label: Label) -> bool {
        match label {
            Label::Function(function) => self.view.analysis().own_fold(function).is_some(),
            _ => label.fold().is_some(),
        }
    }

    fn is_unfolded(&self, node: &Node) -> bool {
        node.label.fold().is_none() && self.can_fold(node.label)
    }

    /// The nearest node of this label: a child, or with `passes_folds` one beyond foldable frames.
    fn find_below(&self, from: Node, label: Label, passes_folds: bool) -> Option<Node> {
        let mut waiting = VecDeque::from([from.id]);
        while let Some(id) = waiting.pop_front() {
            for child in self.children(id) {
                if child.label == label {
                    return Some(child);
                }
                if passes_folds && self.can_fold(child.label) {
                    waiting.push_back(child.id);
                }
            }
        }
        None
    }
}
