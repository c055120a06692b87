//! The call paths that one shape makes of one weight's samples. No selection changes them.

use std::sync::{Arc, OnceLock};

use smolder_model::paths::{Call, PathIndex, PathTree};
use smolder_model::*;

use crate::costs::KnownCosts;
use crate::series::Series;
use crate::shaper::Shaper;
use crate::slice::Weights;
use crate::{Error, Shape};

pub(crate) struct Paths {
    pub shaper: Shaper,
    /// A path is kept only if it passes through a function of each of these.
    focus: Vec<Table<FunctionId, bool>>,
    /// For each part of the series, once a selection has reached it.
    blocks: Vec<OnceLock<Arc<ShapedBlock>>>,
}

/// One block's paths, and what is known of the block as a whole.
pub(crate) struct ShapedBlock {
    pub index: Arc<PathIndex>,
    pub weights: OnceLock<Weights>,
    pub costs: KnownCosts,
}

impl Paths {
    pub fn new(profile: &Snapshot, series: &Series, shape: &Shape) -> Result<Self, Error> {
        Ok(Self {
            shaper: Shaper::new(profile, shape)?,
            focus: shape
                .focus
                .iter()
                .map(|code| code.functions(profile))
                .collect::<Result<_, _>>()?,
            blocks: series.parts.iter().map(|_| OnceLock::new()).collect(),
        })
    }

    /// Whether some samples have no path.
    pub fn drops_samples(&self) -> bool {
        !self.focus.is_empty() || self.shaper.has_root()
    }

    pub fn is_ready(&self, part: usize) -> bool {
        self.blocks[part].get().is_some()
    }

    /// The first call for a part can take tens of milliseconds.
    pub fn block(&self, profile: &Snapshot, series: &Series, part: usize) -> &Arc<ShapedBlock> {
        self.blocks[part].get_or_init(|| {
            let recorded = series.parts[part].block.paths(profile);
            let index = if self.focus.is_empty() && self.shaper.keeps_every_frame() {
                Arc::clone(recorded)
            } else {
                Arc::new(self.reshape(recorded))
            };
            Arc::new(ShapedBlock { index, weights: OnceLock::new(), costs: KnownCosts::default() })
        })
    }

    fn reshape(&self, recorded: &PathIndex) -> PathIndex {
        let mut tree = PathTree::default();
        let mut samples = Vec::new();
        // For each depth of the recorded path, its shaped node. `None` is above the shape's root.
        let mut nodes = vec![(!self.shaper.has_root()).then_some(PathTree::ROOT)];
        // For each focus, the depth at which the recorded path first meets it.
        let mut met_at = vec![usize::MAX; self.focus.len()];
        for (thread, paths) in recorded.threads() {
            for path in paths {
                let shared = recorded.shared(path);
                nodes.truncate(shared + 1);
                met_at.iter_mut().filter(|at| **at >= shared).for_each(|at| *at = usize::MAX);
                for (depth, code) in (shared..).zip(recorded.codes(path)) {
                    let call = recorded.calls()[code as usize];
                    for (functions, at) in self.focus.iter().zip(&mut met_at) {
                        if functions[call.function()] {
                            *at = depth.min(*at);
                        }
                    }
                    nodes.push(self.step(&mut tree, nodes[depth], call));
                }
                if let Some(node) = nodes[nodes.len() - 1].filter(|_| !met_at.contains(&usize::MAX))
                {
                    samples.extend(recorded.rows(path..path + 1).map(|row| (thread, node, row)));
                }
            }
        }
        tree.into_index(samples.into_iter())
    }

    fn step(&self, tree: &mut PathTree, above: Option<u32>, call: Call) -> Option<u32> {
        let function = call.function();
        let above = above.or(self.shaper.is_root(function).then_some(PathTree::ROOT))?;
        if !self.shaper.shows(function, call.inlined()) {
            return Some(above);
        }
        if self.shaper.collapse_recursion
            && let Some((outer, _)) = tree.upwards(above).find(|it| it.1.function() == function)
        {
            return Some(outer);
        }
        Some(tree.child(above, call))
    }
}

/// For each stack, whether one of these functions is on it.
pub(crate) fn stacks_through(
    profile: &Snapshot,
    functions: &Table<FunctionId, bool>,
) -> Table<StackId, bool> {
    let holds = |id| profile.frames(id).iter().any(|frame| functions[frame.function]);
    let locations: Table<LocationId, bool> = profile.locations.ids().map(holds).collect();
    let mut passes: Table<StackId, bool> = vec![false; profile.stacks.count()].into();
    for (id, stack) in profile.stacks.pages().starting_at(1) {
        passes[id] = passes[stack.parent] | locations[stack.location];
    }
    passes
}
