//! Lays a weighted tree out as a flamegraph, for the app's widget and for exports alike.

use std::collections::VecDeque;

use crate::{CallTree, Node, NodeId};

/// A graph with more boxes than this leaves out its narrowest.
const MAX_BOXES: usize = 250_000;
/// A graph on a screen doubles the width of its narrowest box each time it has gained this many.
const BOXES_PER_DOUBLING: usize = 40_000;

/// A tree whose nodes have numbers.
pub trait FlameTree {
    fn weight(&self, node: u32) -> f64;
    /// `None` for the root.
    fn parent(&self, node: u32) -> Option<u32>;
    /// Heaviest first.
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
    /// Whether `min_width` rises as the graph grows, which bounds it however deep the tree is.
    coarsens: bool,
    box_count: usize,
    /// The boxes whose children have yet to be placed: their rows, and their places in them.
    pending: VecDeque<(usize, usize)>,
}

impl FlameLayout {
    /// Places `zoom` and its ancestors. [`Self::grow`] does the rest, and leaves out boxes under
    /// `min_width` with everything that they call. Far out in a huge graph, it leaves out more.
    pub fn new(tree: &dyn FlameTree, zoom: u32, width: f64, min_width: f64) -> Self {
        let full = |node| vec![PlacedNode { node, left: 0.0, width, parent: 0 }];
        let rows = Vec::from_iter(tree.path_to(zoom).into_iter().map(full));
        let zoom_row = rows.len() - 1;
        let width_per_weight = width / tree.weight(zoom);
        let mut pending = VecDeque::new();
        if width_per_weight.is_finite() {
            pending.push_back((zoom_row, 0));
        }
        Self { rows, zoom_row, width_per_weight, min_width, coarsens: true, box_count: 0, pending }
    }

    /// A complete graph of width 1. An empty tree has no rows.
    pub(crate) fn complete(tree: &dyn FlameTree, zoom: u32, mut min_width: f64) -> Self {
        if tree.weight(zoom) <= 0.0 {
            return Self::default();
        }
        loop {
            let mut layout = Self { coarsens: false, ..Self::new(tree, zoom, 1.0, min_width) };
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
                if width < self.min_width || width == 0.0 {
                    break;
                }
                self.rows.resize_with(row + 1, Vec::new);
                self.pending.push_back((row, self.rows[row].len()));
                self.rows[row].push(PlacedNode { node, left, width, parent });
                left += width;
                self.box_count += 1;
                if self.coarsens && self.box_count.is_multiple_of(BOXES_PER_DOUBLING) {
                    self.min_width *= 2.0;
                }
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

    /// Where `count` rows must start to show the hot code: the rows in which most stacks end.
    /// It is `current` if that does nearly as well, so that a growing graph holds still.
    pub fn first_hot_row(&self, count: usize, current: usize) -> usize {
        let row_width = |row: &Vec<PlacedNode>| row.iter().map(|it| it.width).sum();
        let widths: Vec<f64> = self.rows.iter().map(row_width).collect();
        let width = |row: usize| widths.get(row).copied().unwrap_or(0.0);
        let ending = |first: usize| width(first) - width(first + count);
        let most = (0..widths.len()).map(ending).fold(0.0, f64::max);
        if ending(current) >= 0.75 * most {
            return current;
        }
        (0..widths.len()).find(|&first| ending(first) >= 0.95 * most).unwrap_or(0)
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
        self.child_ids(NodeId(node)).collect()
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

#[cfg(test)]
mod tests {
    use super::*;

    /// `towers` chains of equal weight on the root, each `height` nodes high.
    struct Towers {
        towers: u32,
        height: u32,
    }

    impl FlameTree for Towers {
        fn weight(&self, node: u32) -> f64 {
            if node == 0 { self.towers.into() } else { 1.0 }
        }

        fn parent(&self, node: u32) -> Option<u32> {
            (node > 0).then(|| node.saturating_sub(self.towers))
        }

        fn children(&self, node: u32) -> Vec<u32> {
            if node == 0 {
                return (1..=self.towers).collect();
            }
            Vec::from_iter(Some(node + self.towers).filter(|&it| it <= self.towers * self.height))
        }
    }

    fn laid_out(towers: u32, height: u32) -> FlameLayout {
        let tree = Towers { towers, height };
        let mut layout = FlameLayout::new(&tree, 0, 1000.0, 1.0);
        layout.grow(&tree, || true);
        layout
    }

    #[test]
    fn no_tree_is_too_deep_or_too_wide() {
        let boxes = |layout: FlameLayout| layout.rows.iter().map(Vec::len).sum::<usize>();
        assert_eq!(boxes(laid_out(100, 300)), 30_001);
        assert_eq!(boxes(laid_out(1_000_000, 100)), 1);
        assert_eq!(boxes(laid_out(1000, 1_000_000)), BOXES_PER_DOUBLING + 1);
        // Ten doublings make a pixel wider than the graph.
        assert_eq!(boxes(laid_out(1, 1_000_000_000)), 10 * BOXES_PER_DOUBLING + 1);
    }

    #[test]
    fn the_hot_rows_are_those_in_which_stacks_end() {
        assert_eq!(laid_out(2, 20).first_hot_row(30, 0), 0);
        let tall = laid_out(2, 100);
        assert_eq!(tall.first_hot_row(30, 0), 71);
        assert_eq!(tall.first_hot_row(30, 80), 80);
        assert_eq!(tall.first_hot_row(30, 500), 71);
    }
}
