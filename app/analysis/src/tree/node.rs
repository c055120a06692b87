//! What a call tree is made of.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::{CategoryId, Label};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Direction {
    /// From processes down to the functions that were running.
    #[default]
    TopDown,
    /// From the functions that were running up to their callers, and then their processes.
    BottomUp,
}

/// Valid in the tree that gave it out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub u32);

impl NodeId {
    pub const ROOT: Self = Self(0);
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Node {
    pub id: NodeId,
    pub parent: Option<NodeId>,
    /// 0 at the root.
    pub depth: u32,
    pub label: Label,
    /// The function was inlined into its caller.
    pub inlined: bool,
    pub category: CategoryId,
    /// Of the samples that were running here. Bottom up, only the first level has any.
    pub self_weight: f64,
    pub total: f64,
    pub has_children: bool,
}

impl Node {
    /// A child that has no weight and no id yet.
    pub(super) fn child(&self, label: Label) -> Self {
        Self {
            id: self.id,
            parent: Some(self.id),
            depth: self.depth + 1,
            label,
            inlined: false,
            category: CategoryId::OTHER,
            self_weight: 0.0,
            total: 0.0,
            has_children: false,
        }
    }
}

/// Brings items of equal key together. Both keys and items keep the order in which they came.
pub(super) fn group<Key: Copy + Eq + Hash, Item>(
    items: impl Iterator<Item = (Key, Item)>,
) -> Vec<(Key, Vec<Item>)> {
    let mut groups: Vec<(Key, Vec<Item>)> = Vec::new();
    let mut numbers = FxHashMap::default();
    items.for_each(|(key, item)| {
        let number = *numbers.entry(key).or_insert_with(|| {
            groups.push((key, Vec::new()));
            groups.len() - 1
        });
        groups[number].1.push(item);
    });
    groups
}
