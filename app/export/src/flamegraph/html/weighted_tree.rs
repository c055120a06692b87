//! One raw call tree for all of a report's weights, with each node's weight over time.
//!
//! The page adds up, folds and inverts it. Where a recording has more than a file should hold, the
//! heaviest nodes stay, and each node's other children become one that stands for them all.

use std::collections::{BTreeMap, BinaryHeap};

use rustc_hash::FxHashSet;
use serde_json::Value;
use smolder_analysis::{CallTree, CategoryId, Label, Node, NodeId};

use super::frames::{Numbered, number};

const ROOT: usize = 0;

/// Smaller parts of a node's weight are errors of rounding.
const ROUNDING: f64 = 1e-9;

/// A node's parent, its label and whether it was inlined. No label stands for the small children.
type Key = (usize, Option<Label>, bool);

pub(super) struct SharedTree {
    nodes: Numbered<Key>,
    categories: Vec<CategoryId>,
}

/// One weight's part of a [`SharedTree`].
pub(super) struct Weighted {
    kept: FxHashSet<usize>,
    pub is_complete: bool,
    /// By node: the weight that ends there.
    runs: BTreeMap<usize, Vec<Run>>,
}

/// Neighbouring buckets of time with one weight each, as a long wait has them.
struct Run {
    first: usize,
    count: usize,
    weight: f64,
}

impl SharedTree {
    pub fn new() -> Self {
        let mut tree = Self { nodes: Numbered::new(), categories: Vec::new() };
        tree.add((ROOT, Some(Label::All), false), CategoryId::OTHER);
        tree
    }

    fn add(&mut self, key: Key, category: CategoryId) -> usize {
        let number = self.nodes.number(key);
        self.categories.resize(self.nodes.items.len(), category);
        number
    }

    /// Takes a tree's heaviest nodes, until they and their runs are likely to number `budget`.
    pub fn keep(&mut self, tree: &CallTree, buckets: usize, mut budget: f64) -> Weighted {
        let view = tree.view();
        let samples = view.sample_count() as f64;
        let runs_of = |weight: f64| (view.share(weight).abs() * samples).min(buckets as f64);
        let mut kept = FxHashSet::default();
        let mut waiting = BinaryHeap::new();
        let mut next = Some((NodeId::ROOT, ROOT));
        while let Some((id, number)) = next.take() {
            for (place, child) in tree.children(id).into_iter().enumerate() {
                // The bits of floats that are not negative are in the order of their values.
                waiting.push((child.total.abs().to_bits(), child.id, number, place > 0));
            }
            if budget > 0.0
                && let Some((_, id, parent, is_fork)) = waiting.pop()
            {
                let node = tree.node(id);
                budget -= 1.0 + runs_of(node.self_weight);
                if is_fork {
                    budget -= runs_of(node.total - node.self_weight);
                }
                let number = self.add(key(parent, &node), node.category);
                kept.insert(number);
                next = Some((id, number));
            }
        }
        Weighted { kept, is_complete: waiting.is_empty(), runs: BTreeMap::new() }
    }

    /// Adds the tree of one bucket of time. Buckets come in order.
    pub fn weigh(&mut self, weighted: &mut Weighted, tree: &CallTree, bucket: usize) {
        let mut waiting = vec![(tree.node(NodeId::ROOT), ROOT)];
        while let Some((node, number)) = waiting.pop() {
            let mut own = node.total;
            let mut left_out = 0.0;
            for child in tree.children(node.id) {
                own -= child.total;
                let shared = self.nodes.find(&key(number, &child));
                match shared.filter(|it| weighted.kept.contains(it)) {
                    Some(shared) => waiting.push((child, shared)),
                    None => left_out += child.total,
                }
            }
            if own.abs() > node.total.abs() * ROUNDING {
                weighted.add(number, bucket, own);
            }
            if left_out != 0.0 {
                let rest = self.add((number, None, false), node.category);
                weighted.add(rest, bucket, left_out);
            }
        }
    }

    /// Three numbers for each node after the root: how far back its parent is, twice its frame
    /// plus one if it was inlined, and its category.
    pub fn to_json(&self, frames: &mut Numbered<Option<Label>>) -> Vec<usize> {
        let nodes = self.nodes.items.iter().zip(&self.categories).enumerate().skip(1);
        let numbers = nodes.flat_map(|(number, (&(parent, label, inlined), category))| {
            [number - parent, frames.number(label) * 2 + usize::from(inlined), category.index()]
        });
        numbers.collect()
    }
}

fn key(parent: usize, node: &Node) -> Key {
    (parent, Some(node.label), node.inlined)
}

impl Weighted {
    fn add(&mut self, node: usize, bucket: usize, weight: f64) {
        let runs = self.runs.entry(node).or_default();
        match runs.last_mut() {
            Some(run) if run.first + run.count == bucket && run.weight == weight => run.count += 1,
            _ => runs.push(Run { first: bucket, count: 1, weight }),
        }
    }

    /// For each node that has weight: the node, and each run's first bucket, count and weight.
    pub fn to_json(&self) -> Vec<Value> {
        let row = |(&node, runs): (&usize, &Vec<Run>)| {
            let runs =
                runs.iter().flat_map(|it| [it.first.into(), it.count.into(), number(it.weight)]);
            Value::from_iter([Value::from(node)].into_iter().chain(runs))
        };
        self.runs.iter().map(row).collect()
    }
}
