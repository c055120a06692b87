//! Call trees that grow as they are looked at.
//!
//! A node holds its share of the view's paths until it is opened, and then hands them on to its
//! children. Only the nodes that somebody asks for ever exist.

mod bottom_up;
mod follow;
mod node;
mod pieces;
mod top_down;

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use bottom_up::Callers;
pub use node::{Direction, Node, NodeId};
use top_down::Callees;

use crate::{CategoryId, Label, View};

/// Can be shared between threads. Top down, opening a node takes a step for each block and thread
/// that it has samples in, and a fold takes one for each frame inside it. Bottom up, it takes one for each distinct path.
pub struct CallTree {
    view: View,
    direction: Direction,
    slots: Mutex<Vec<(Node, Below)>>,
}

enum Below {
    Callees(Callees),
    Callers(Callers),
    Children(Range<u32>),
}

impl View {
    pub fn tree(&self, direction: Direction) -> CallTree {
        let mut root = Node {
            id: NodeId::ROOT,
            parent: None,
            depth: 0,
            label: Label::All,
            inlined: false,
            category: CategoryId::OTHER,
            self_weight: 0.0,
            total: self.total(),
            has_children: false,
        };
        let below = match direction {
            Direction::TopDown => Below::Callees(Callees::of_root(self, &mut root)),
            Direction::BottomUp => Below::Callers(Callers::of_root(self, &mut root)),
        };
        let tree =
            CallTree { view: self.clone(), direction, slots: Mutex::new(vec![(root, below)]) };
        tree.children(NodeId::ROOT);
        tree
    }
}

impl CallTree {
    pub fn view(&self) -> &View {
        &self.view
    }

    pub fn direction(&self) -> Direction {
        self.direction
    }

    pub fn node(&self, id: NodeId) -> Node {
        self.slots()[id.0 as usize].0
    }

    /// Heaviest first.
    pub fn children(&self, id: NodeId) -> Vec<Node> {
        let mut slots = self.slots();
        let children = self.open(&mut slots, id);
        children.map(|child| slots[child as usize].0).collect()
    }

    /// The ids of [`children`](Self::children), which costs nothing however many there are.
    pub(crate) fn child_ids(&self, id: NodeId) -> Range<u32> {
        self.open(&mut self.slots(), id)
    }

    /// The nodes from the root's child down to this one.
    pub fn path(&self, id: NodeId) -> Vec<Node> {
        let up = std::iter::successors(Some(self.node(id)), |node| Some(self.node(node.parent?)));
        let mut path: Vec<Node> = up.filter(|node| node.id != NodeId::ROOT).collect();
        path.reverse();
        path
    }

    /// From the root's heaviest child down, until a node's own weight beats that of every child.
    pub fn hottest_path(&self) -> Vec<Node> {
        let heaviest = |node: &Node| {
            let child = *self.children(node.id).first()?;
            let goes_on = self.direction == Direction::BottomUp || child.total >= node.self_weight;
            (goes_on || !node.label.is_frame()).then_some(child)
        };
        std::iter::successors(heaviest(&self.node(NodeId::ROOT)), heaviest).collect()
    }

    fn slots(&self) -> MutexGuard<'_, Vec<(Node, Below)>> {
        self.slots.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn open(&self, slots: &mut Vec<(Node, Below)>, id: NodeId) -> Range<u32> {
        let (parent, below) = &slots[id.0 as usize];
        let mut children: Vec<(Node, Below)> = match below {
            Below::Children(children) => return children.clone(),
            Below::Callees(callees) => {
                let children = callees.open(&self.view, parent).into_iter();
                children.map(|(node, callees)| (node, Below::Callees(callees))).collect()
            }
            Below::Callers(callers) => {
                let children = callers.open(&self.view, parent).into_iter();
                children.map(|(node, callers)| (node, Below::Callers(callers))).collect()
            }
        };
        children.sort_by(|(a, _), (b, _)| b.total.total_cmp(&a.total).then(a.label.cmp(&b.label)));

        let ids = slots.len() as u32..(slots.len() + children.len()) as u32;
        for ((child, _), id) in children.iter_mut().zip(ids.clone()) {
            child.id = NodeId(id);
        }
        slots.extend(children);
        slots[id.0 as usize].1 = Below::Children(ids.clone());
        ids
    }
}
