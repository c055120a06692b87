//! The differential flamegraph.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};

use super::noise::{Measured, Test};
use super::{Change, Comparison, change};
use crate::{CallTree, Direction, Label, NodeId, Split, View};

/// A box is as wide as its cost in both recordings together, so that code which has gone shows too.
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

/// The nodes of both trees that have the same names on their paths.
struct Merged<'a> {
    name: Cow<'a, str>,
    nodes: [Vec<NodeId>; 2],
    cost: Measured,
}

impl Merged<'_> {
    fn weight(&self) -> f64 {
        self.cost.weights[0] + self.cost.weights[1]
    }
}

impl Comparison {
    /// The boxes at least `min_width` wide, each parent before its children.
    pub fn flame(&self, direction: Direction, min_width: f64) -> Vec<ChangeBox> {
        let trees = self.views_to_merge().map(|view| view.tree(direction));
        let root = Merged {
            name: "all".into(),
            nodes: [vec![NodeId::ROOT], vec![NodeId::ROOT]],
            cost: self.whole,
        };
        let full = root.weight();
        let (mut boxes, mut costs) = (Vec::new(), Vec::new());
        let mut pending = Vec::from_iter((full > 0.0).then_some((root, 0, 0.0)));
        while let Some((parent, depth, left)) = pending.pop() {
            let (siblings, mut next) = (pending.len(), left);
            for child in self.children(&trees, &parent) {
                let width = child.weight() / full;
                if width < min_width || width <= 0.0 {
                    break;
                }
                pending.push((child, depth + 1, next));
                next += width;
            }
            pending[siblings..].reverse();
            let (width, change) = (parent.weight() / full, Change::default());
            boxes.push(ChangeBox { name: parent.name.into_owned(), depth, left, width, change });
            costs.push(parent.cost);
        }
        let test = Test::new(&costs);
        boxes.iter_mut().zip(&costs).for_each(|(it, cost)| it.change = change(cost, &test));
        boxes
    }

    /// Ids never match between recordings, and nor do the names of `old-build` and `new-build`.
    fn views_to_merge(&self) -> [View; 2] {
        let [before, after] = self.views.each_ref().map(|view| {
            let (profile, processes) = (view.profile(), view.processes(Split::ByName).into_iter());
            processes
                .map(|row| &profile.strings[profile.processes[row.key].name])
                .collect::<FxHashSet<_>>()
        });
        let by_name = |split| match split {
            Split::ByName | Split::ById if !before.is_disjoint(&after) => Split::ByName,
            _ => Split::Merged,
        };
        self.views.each_ref().map(|view| {
            let shape = &view.query().shape;
            view.regrouped(by_name(shape.processes), by_name(shape.threads))
        })
    }

    fn children<'a>(&'a self, trees: &'a [CallTree; 2], parent: &Merged) -> Vec<Merged<'a>> {
        let mut children = FxHashMap::<Cow<str>, Merged>::default();
        for (side, tree) in trees.iter().enumerate() {
            for node in parent.nodes[side].iter().flat_map(|&id| tree.children(id)) {
                let (name, grains) = match node.label {
                    Label::Function(function) => {
                        let name = self.names.of_function[side][function];
                        (self.names.names[name].as_str().into(), self.totals[name].grains)
                    }
                    label => (tree.view().plain_name(label), self.whole.grains),
                };
                let child = children.entry(name).or_insert_with_key(|name| {
                    let cost = Measured { weights: [0.0; 2], grains };
                    Merged { name: name.clone(), nodes: Default::default(), cost }
                });
                child.nodes[side].push(node.id);
                child.cost.weights[side] += node.total * self.scales[side];
            }
        }
        let mut children: Vec<_> = children.into_values().collect();
        children
            .sort_by(|a, b| b.weight().total_cmp(&a.weight()).then_with(|| a.name.cmp(&b.name)));
        children
    }
}
