//! The differential flamegraph.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::noise::{Measured, Test};
use super::{Change, Comparison, Sides, change, map_runs};
use crate::{CallTree, Direction, FlameLayout, FlameTree, Label, NodeId, Split, View, text};

/// A box is as wide as its mean cost on both sides together, so that code which has gone shows too.
#[derive(Clone, Debug, PartialEq)]
pub struct ChangeBox {
    pub name: String,
    /// 0 at the root.
    pub depth: u32,
    /// Both as parts of the graph's width, from 0 to 1.
    pub left: f64,
    pub width: f64,
    pub change: Change,
}

/// The nodes of all trees that have the same names on their paths.
struct Merged<'a> {
    name: Cow<'a, str>,
    /// Each with its side and its run.
    nodes: Vec<(usize, usize, NodeId)>,
    cost: Measured,
    parent: Option<u32>,
    children: Option<Range<u32>>,
}

impl Merged<'_> {
    fn weight(&self) -> f64 {
        self.cost.means().iter().sum()
    }
}

/// All trees as one, whose nodes are made when they are first asked for.
struct MergedTree<'a> {
    comparison: &'a Comparison,
    trees: &'a Sides<CallTree>,
    nodes: RefCell<Vec<Merged<'a>>>,
}

impl FlameTree for MergedTree<'_> {
    fn weight(&self, node: u32) -> f64 {
        self.nodes.borrow()[node as usize].weight()
    }

    fn parent(&self, node: u32) -> Option<u32> {
        self.nodes.borrow()[node as usize].parent
    }

    fn children(&self, node: u32) -> Vec<u32> {
        let mut nodes = self.nodes.borrow_mut();
        if nodes[node as usize].children.is_none() {
            let first = nodes.len() as u32;
            let children = self.comparison.children(self.trees, &nodes[node as usize]);
            nodes.extend(children.into_iter().map(|child| Merged { parent: Some(node), ..child }));
            nodes[node as usize].children = Some(first..nodes.len() as u32);
        }
        nodes[node as usize].children.clone().unwrap_or_default().collect()
    }
}

impl Comparison {
    /// The boxes at least `min_width` wide, each parent before its children.
    pub fn flame(&self, direction: Direction, min_width: f64) -> Vec<ChangeBox> {
        self.flame_of(self.is_simplified(), direction, min_width)
    }

    /// The names of functions are whole all the same, and for whoever shows them to shorten.
    pub fn is_simplified(&self) -> bool {
        self.views[1][0].query().shape.simplify
    }

    /// The [`flame`](Self::flame) of stacks that are simplified or raw, whatever the query says.
    pub fn flame_of(&self, simplify: bool, direction: Direction, min_width: f64) -> Vec<ChangeBox> {
        let trees = map_runs(&self.views_to_merge(simplify), |view| view.tree(direction));
        let roots = |side: usize| (0..trees[side].len()).map(move |run| (side, run, NodeId::ROOT));
        let root = Merged {
            name: "all".into(),
            nodes: roots(0).chain(roots(1)).collect(),
            cost: self.whole.clone(),
            parent: None,
            children: None,
        };
        let tree = MergedTree { comparison: self, trees: &trees, nodes: RefCell::new(vec![root]) };
        let placed = FlameLayout::complete(&tree, 0, min_width).preorder();
        let nodes = tree.nodes.into_inner();
        let costs = placed.iter().map(|(_, it)| &nodes[it.node as usize].cost);
        let test = Test::new(self.test.order, &self.whole, costs);
        let boxes = placed.into_iter().map(|(row, placed)| {
            let node = &nodes[placed.node as usize];
            ChangeBox {
                name: text::abridged(&node.name).into_owned(),
                depth: row as u32,
                left: placed.left,
                width: placed.width,
                change: change(&node.cost, &test),
            }
        });
        boxes.collect()
    }

    /// Ids never match between recordings, and nor do the names of `old-build` and `new-build`.
    fn views_to_merge(&self, simplify: bool) -> Sides<View> {
        let views = map_runs(&self.views, |view| view.simplified(simplify));
        let names = map_runs(&views, |view| {
            let view = view.regrouped(Split::ByName, Split::Merged);
            let processes = view.processes(Split::ByName).into_iter();
            Vec::from_iter(
                processes.map(|row| view.plain_name(Label::Process(row.key)).into_owned()),
            )
        });
        let [before, after] = names.map(|runs| FxHashSet::from_iter(runs.into_iter().flatten()));
        let by_name = |split| match split {
            Split::ByName | Split::ById if !before.is_disjoint(&after) => Split::ByName,
            _ => Split::Merged,
        };
        map_runs(&views, |view| {
            let shape = &view.query().shape;
            view.regrouped(by_name(shape.processes), by_name(shape.threads))
        })
    }

    fn children<'a>(&'a self, trees: &'a Sides<CallTree>, parent: &Merged) -> Vec<Merged<'a>> {
        let mut children = FxHashMap::<Cow<str>, Merged>::default();
        for &(side, run, id) in &parent.nodes {
            let tree = &trees[side][run];
            for node in tree.children(id) {
                let (name, grains) = match node.label {
                    Label::Function(function) => {
                        let name = self.names.of_function[side][run][function];
                        (self.names.names[name].as_str().into(), self.totals[name].grains)
                    }
                    label => (tree.view().plain_name(label), self.whole.grains),
                };
                let child = children.entry(name).or_insert_with_key(|name| {
                    let cost = Measured { runs: map_runs(trees, |_| 0.0), grains };
                    Merged {
                        name: name.clone(),
                        nodes: Default::default(),
                        cost,
                        parent: None,
                        children: None,
                    }
                });
                child.nodes.push((side, run, node.id));
                child.cost.runs[side][run] += node.total * self.scales[side][run];
            }
        }
        let mut children: Vec<_> = children.into_values().collect();
        children
            .sort_by(|a, b| b.weight().total_cmp(&a.weight()).then_with(|| a.name.cmp(&b.name)));
        children
    }
}
