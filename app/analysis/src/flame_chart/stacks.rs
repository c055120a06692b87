//! Reads the frames of any shaped path in time proportional to its depth.

use std::sync::Arc;

use rayon::prelude::*;
use smolder_model::paths::PathIndex;

use crate::{Label, View};

/// A path of one block. The blocks of a chart's views are numbered one after another.
#[derive(Clone, Copy)]
pub struct StackRef {
    pub block: u32,
    pub path: u32,
}

pub struct Stacks {
    view: View,
    blocks: Vec<BlockPaths>,
}

struct BlockPaths {
    index: Arc<PathIndex>,
    /// For each path, the earlier one that holds the last of its shared frames.
    holders: Vec<u32>,
}

impl Stacks {
    pub fn new(views: &[View]) -> Self {
        let mut blocks = Vec::new();
        for view in views {
            blocks.par_extend((0..view.series.parts.len()).into_par_iter().map(|part| {
                BlockPaths::new(&view.paths.block(view.profile(), &view.series, part).index)
            }));
        }
        Self { view: views[0].clone(), blocks }
    }

    /// Outermost first.
    pub fn labels(&self, stack: StackRef) -> Vec<Label> {
        let BlockPaths { index, holders } = &self.blocks[stack.block as usize];
        let mut path = stack.path as usize;
        let mut depth = index.depth(path);
        let mut calls = Vec::with_capacity(depth);
        while depth > 0 {
            let shared = index.shared(path);
            let codes = index.codes(path).take(depth - shared).rev();
            calls.extend(codes.map(|code| index.calls()[code as usize]));
            depth = shared;
            path = holders[path] as usize;
        }
        self.view.folded(calls.into_iter().rev()).into_iter().map(|(label, _)| label).collect()
    }
}

impl BlockPaths {
    fn new(index: &Arc<PathIndex>) -> Self {
        let mut holders: Vec<u32> = Vec::with_capacity(index.path_count());
        for path in 0..index.path_count() {
            let shared = index.shared(path);
            let mut holder = path.saturating_sub(1);
            while shared > 0 && index.shared(holder) >= shared {
                holder = holders[holder] as usize;
            }
            holders.push(holder as u32);
        }
        Self { index: Arc::clone(index), holders }
    }
}

pub fn shared_frames(one: &[Label], other: &[Label]) -> usize {
    one.iter().zip(other).take_while(|(a, b)| a == b).count()
}
