//! Builds an index: first a tree of the paths, then the list of them in order.

use super::{Call, Packed, PathColumns, PathIndex};
use crate::branches::Branches;
use crate::{Definitions, Id, Samples, StackId, StackPages, ThreadId};

#[derive(Clone, Copy)]
struct Node {
    parent: u32,
    call: Call,
    /// Its place in a walk down the tree, once that is worked out.
    order: u32,
}

/// A new path mostly adds a chain of nodes, each straight after its parent. Those are found by
/// position, so only the first node of a chain needs hashing.
pub struct PathTree {
    nodes: Vec<Node>,
    branches: Branches,
}

impl Default for PathTree {
    fn default() -> Self {
        let root = Node { parent: Self::ROOT, call: Call::default(), order: 0 };
        Self { nodes: vec![root], branches: Branches::default() }
    }
}

impl PathTree {
    /// The path without frames.
    pub const ROOT: u32 = 0;

    #[inline]
    pub fn child(&mut self, parent: u32, call: Call) -> u32 {
        let nodes = &mut self.nodes;
        let next = nodes.get(parent as usize + 1).map(|next| (next.parent, next.call));
        let mut add = || {
            nodes.push(Node { parent, call, order: 0 });
            nodes.len() as u32 - 1
        };
        match next {
            None => add(),
            Some(next) if next == (parent, call) => parent + 1,
            Some(_) => self.branches.child(parent, call.0, add),
        }
    }

    /// A node and those above it, each with its call.
    pub fn upwards(&self, mut node: u32) -> impl Iterator<Item = (u32, Call)> + '_ {
        std::iter::from_fn(move || {
            let row = (node != Self::ROOT).then(|| self.nodes[node as usize])?;
            Some((std::mem::replace(&mut node, row.parent), row.call))
        })
    }

    /// Takes each sample's thread, node and position in its block.
    pub fn into_index(self, samples: impl Iterator<Item = (ThreadId, u32, usize)>) -> PathIndex {
        let nodes = self.into_ordered_nodes();
        let place = |(thread, node, row): (ThreadId, u32, usize)| {
            (u64::from(thread.0) << 32 | u64::from(nodes[node as usize].order), node, row as u32)
        };
        let mut samples: Vec<_> = samples.map(place).collect();
        samples.sort_by_key(|sample| sample.0);

        let mut list = PathList::default();
        for same in samples.chunk_by(|a, b| a.0 == b.0) {
            let (key, node, _) = same[0];
            list.push(&nodes, ThreadId((key >> 32) as u32), node);
            list.rows.extend(same.iter().map(|sample| sample.2));
        }
        list.finish()
    }

    fn into_ordered_nodes(self) -> Vec<Node> {
        let mut nodes = self.nodes;
        drop(self.branches);
        // First each node's number of descendants, and then the place of its next child.
        let mut counts = vec![0u32; nodes.len()];
        for id in (1..nodes.len()).rev() {
            counts[nodes[id].parent as usize] += counts[id] + 1;
        }
        counts[0] = 1;
        for id in 1..nodes.len() {
            let parent = nodes[id].parent as usize;
            let order = counts[parent];
            counts[parent] += counts[id] + 1;
            counts[id] = order + 1;
            nodes[id].order = order;
        }
        nodes
    }
}

#[derive(Default)]
struct PathList {
    calls: Vec<Call>,
    /// By call: its code plus one, or 0.
    code_of: Vec<u32>,
    threads: Vec<(ThreadId, u32)>,
    shared: Vec<u32>,
    first_code: Vec<u32>,
    first_row: Vec<u32>,
    codes: Vec<u32>,
    rows: Vec<u32>,
    /// The places of the nodes on the last path, outermost first.
    last: Vec<u32>,
    own: Vec<Node>,
}

impl PathList {
    fn push(&mut self, nodes: &[Node], thread: ThreadId, node: u32) {
        if self.threads.last().is_none_or(|last| last.0 != thread) {
            self.threads.push((thread, self.shared.len() as u32));
            self.last.clear();
        }
        // A node above this path is also above the last one if the walk reached it no later.
        let last_order = self.last.last().copied().unwrap_or(0);
        let mut node = nodes[node as usize];
        while node.order > last_order {
            self.own.push(node);
            node = nodes[node.parent as usize];
        }
        self.last.truncate(self.last.partition_point(|&order| order <= node.order));

        self.shared.push(self.last.len() as u32);
        self.first_code.push(self.codes.len() as u32);
        self.first_row.push(self.rows.len() as u32);
        while let Some(node) = self.own.pop() {
            let code = self.code(node.call);
            self.codes.push(code);
            self.last.push(node.order);
        }
    }

    #[inline]
    fn code(&mut self, call: Call) -> u32 {
        if self.code_of.len() <= call.0 as usize {
            self.code_of.resize(call.0 as usize + 1, 0);
        }
        let code = &mut self.code_of[call.0 as usize];
        if *code == 0 {
            self.calls.push(call);
            *code = self.calls.len() as u32;
        }
        *code - 1
    }

    fn finish(mut self) -> PathIndex {
        self.first_code.push(self.codes.len() as u32);
        self.first_row.push(self.rows.len() as u32);
        PathIndex::new(PathColumns {
            calls: self.calls,
            threads: self.threads,
            shared: Packed::new(&self.shared),
            first_code: Packed::new(&self.first_code),
            first_row: Packed::new(&self.first_row),
            codes: Packed::new(&self.codes),
            rows: Packed::new(&self.rows),
        })
    }
}

/// The stacks of some samples and all above them, numbered in the order of their ids.
struct UsedStacks {
    bits: Vec<u64>,
    /// How many are in earlier words of `bits`.
    earlier: Vec<u32>,
}

impl UsedStacks {
    fn new(stacks: &StackPages, leaves: &[StackId]) -> Self {
        let highest = leaves.iter().max().map_or(0, |id| id.index());
        let mut bits = vec![0u64; highest / 64 + 1];
        bits[0] = 1;
        for &(mut id) in leaves {
            while bits[id.index() / 64] >> (id.0 % 64) & 1 == 0 {
                bits[id.index() / 64] |= 1 << (id.0 % 64);
                id = stacks[id].parent;
            }
        }
        let mut count = 0;
        let count_word = |word: &u64| {
            let earlier = count;
            count += word.count_ones();
            earlier
        };
        let earlier = bits.iter().map(count_word).collect();
        Self { bits, earlier }
    }

    #[inline]
    fn number(&self, id: StackId) -> usize {
        let below = self.bits[id.index() / 64] & !(u64::MAX << (id.0 % 64));
        (self.earlier[id.index() / 64] + below.count_ones()) as usize
    }

    fn ids(&self) -> impl Iterator<Item = StackId> + '_ {
        self.bits.iter().enumerate().flat_map(|(number, &(mut word))| {
            std::iter::from_fn(move || {
                let bit = (word != 0).then(|| word.trailing_zeros() as usize)?;
                word &= word - 1;
                Some(StackId::from_index(number * 64 + bit))
            })
        })
    }
}

impl PathIndex {
    /// With every frame, inlined ones too.
    pub fn of_samples(definitions: &Definitions, samples: &Samples) -> Self {
        let stacks = definitions.stacks.pages();
        let used = UsedStacks::new(stacks, samples.stacks());
        let mut tree = PathTree::default();
        let mut nodes = vec![PathTree::ROOT];
        let mut last = (StackId::EMPTY, PathTree::ROOT);
        used.ids().skip(1).for_each(|id| {
            let stack = stacks[id];
            let mut node =
                if stack.parent == last.0 { last.1 } else { nodes[used.number(stack.parent)] };
            for (depth, frame) in definitions.frames(stack.location).iter().enumerate() {
                node = tree.child(node, Call::new(frame.function, depth > 0));
            }
            nodes.push(node);
            last = (id, node);
        });
        let rows = samples.threads().iter().zip(samples.stacks()).enumerate();
        tree.into_index(
            rows.map(|(row, (&thread, &stack))| (thread, nodes[used.number(stack)], row)),
        )
    }
}
