//! Lays a weighted tree out as a flamegraph, for the app's widget and for exports alike.

use std::collections::VecDeque;

use crate::{CallTree, Node, NodeId};

/// A graph with more boxes than this leaves out its narrowest.
const MAX_BOXES: usize = 250_000;

/// A tree whose nodes have numbers.
pub trait FlameTree {
    fn weight(&self, node: u32) -> f64;
    /// `None` for the root.
    fn parent(&self, node: u32) -> Option<u32>;
    /// From left to right.
    fn children(&self, node: u32) -> Vec<u32>;

    /// From the root to `node`.
    fn path_to(&self, node: u32) -> Vec<u32> {
        let mut path = Vec::from_iter(std::iter::successors(Some(node), |&it| self.parent(it)));
        path.reverse();
        path
    }
}

/// A node's box within its row, in the unit of the graph's width.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PlacedNode {
    pub node: u32,
    pub left: f64,
    pub width: f64,
    /// Where its parent is in the row before.
    parent: usize,
}

/// A graph is placed row by row, so that a screen can show it before it is complete.
#[derive(Default)]
pub struct FlameLayout {
    /// From the root outwards, each from left to right.
    pub rows: Vec<Vec<PlacedNode>>,
    /// The row of the node that fills the width; its ancestors are in the rows before.
    pub zoom_row: usize,
    width_per_weight: f64,
    min_width: f64,
    /// The boxes whose children have yet to be placed: their rows, and their places in them.
    pending: VecDeque<(usize, usize)>,
}

impl FlameLayout {
    /// Places `zoom` and its ancestors. [`Self::grow`] does the rest, and leaves out boxes under
    /// `min_width` with everything that they call.
    pub fn new(tree: &dyn FlameTree, zoom: u32, width: f64, min_width: f64) -> Self {
        let full = |node| vec![PlacedNode { node, left: 0.0, width, parent: 0 }];
        let rows = Vec::from_iter(tree.path_to(zoom).into_iter().map(full));
        let zoom_row = rows.len() - 1;
        let width_per_weight = width / tree.weight(zoom);
        let mut pending = VecDeque::new();
        if width_per_weight.is_finite() {
            pending.push_back((zoom_row, 0));
        }
        Self { rows, zoom_row, width_per_weight, min_width, pending }
    }

    /// A complete graph of width 1. An empty tree has no rows.
    pub(crate) fn complete(tree: &dyn FlameTree, zoom: u32, mut min_width: f64) -> Self {
        if tree.weight(zoom) <= 0.0 {
            return Self::default();
        }
        loop {
            let mut layout = Self::new(tree, zoom, 1.0, min_width);
            let mut count = 0;
            layout.grow(tree, || {
                count += 1;
                count < MAX_BOXES
            });
            if layout.pending.is_empty() {
                return layout;
            }
            min_width = (min_width * 4.0).max(1.0 / MAX_BOXES as f64);
        }
    }

    /// Places the children of one box after another, until all are placed or `go_on` says no.
    pub fn grow(&mut self, tree: &dyn FlameTree, mut go_on: impl FnMut() -> bool) {
        while let Some((parent_row, parent)) = self.pending.pop_front() {
            let row = parent_row + 1;
            let PlacedNode { node: parent_node, mut left, .. } = self.rows[parent_row][parent];
            for node in tree.children(parent_node) {
                let width = (tree.weight(node) * self.width_per_weight).max(0.0);
                if width >= self.min_width && width > 0.0 {
                    self.rows.resize_with(row + 1, Vec::new);
                    self.pending.push_back((row, self.rows[row].len()));
                    self.rows[row].push(PlacedNode { node, left, width, parent });
                }
                left += width;
            }
            if !go_on() {
                return;
            }
        }
    }

    /// The first row that may still gain boxes. `None` when the layout is complete.
    pub fn growing_row(&self) -> Option<usize> {
        self.pending.front().map(|(row, _)| row + 1)
    }

    pub fn at(&self, row: usize, x: f64) -> Option<PlacedNode> {
        let boxes = self.rows.get(row)?;
        let found = *boxes.get(boxes.partition_point(|it| it.left + it.width <= x))?;
        (found.left <= x).then_some(found)
    }

    /// A node's row and its box.
    pub fn find(&self, tree: &dyn FlameTree, node: u32) -> Option<(usize, PlacedNode)> {
        let row = tree.path_to(node).len() - 1;
        Some((row, *self.rows.get(row)?.iter().find(|it| it.node == node)?))
    }

    /// Every box with its row, each followed by its descendants.
    pub(crate) fn preorder(&self) -> Vec<(usize, PlacedNode)> {
        let mut boxes = Vec::new();
        // How many boxes of each row have been given.
        let mut given = vec![0; self.rows.len() + 1];
        let mut row = 0;
        loop {
            let next = self.rows.get(row).and_then(|boxes| boxes.get(given[row]));
            match next.filter(|it| row == 0 || it.parent + 1 == given[row - 1]) {
                Some(&child) => {
                    boxes.push((row, child));
                    given[row] += 1;
                    row += 1;
                }
                None if row == 0 => return boxes,
                None => row -= 1,
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FlameBox {
    /// Its `depth` is the box's row.
    pub node: Node,
    /// Both as parts of the graph's width, from 0 to 1.
    pub left: f64,
    pub width: f64,
}

impl FlameTree for CallTree {
    fn weight(&self, node: u32) -> f64 {
        self.node(NodeId(node)).total
    }

    fn parent(&self, node: u32) -> Option<u32> {
        self.node(NodeId(node)).parent.map(|parent| parent.0)
    }

    fn children(&self, node: u32) -> Vec<u32> {
        CallTree::children(self, NodeId(node)).iter().map(|child| child.id.0).collect()
    }
}

impl CallTree {
    /// The boxes at least `min_width` wide when `zoom` fills the graph, parents before their
    /// children and the heaviest on the left. The ancestors of `zoom` come first, at full width.
    pub fn flame(&self, zoom: NodeId, min_width: f64) -> Vec<FlameBox> {
        let boxes = FlameLayout::complete(self, zoom.0, min_width).preorder().into_iter();
        boxes
            .map(|(_, it)| FlameBox {
                node: self.node(NodeId(it.node)),
                left: it.left,
                width: it.width,
            })
            .collect()
    }
}
