//! The index of a block's samples by thread and call path.
//!
//! Stacks tell call sites apart; paths know only functions. Each thread's distinct paths are listed
//! in the order of a walk down their tree, so those that share a beginning are neighbours, and each
//! is stored as the number of frames that it shares with the one before and the frames that follow.
//! A node of any call tree is then a range of paths, and its number of samples is a subtraction.

mod packed;
mod tree;

use std::ops::Range;

pub use packed::Packed;
pub use tree::PathTree;

use crate::{FunctionId, References, ThreadId, Visitor};

/// How many paths each entry of [`PathIndex::least_shared`] covers.
const GROUP: usize = 64;

/// A function, and whether it was inlined into its caller.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Call(pub u32);

impl Call {
    #[inline]
    pub fn new(function: FunctionId, inlined: bool) -> Self {
        Self(function.0 << 1 | u32::from(inlined))
    }

    #[inline]
    pub fn function(self) -> FunctionId {
        FunctionId(self.0 >> 1)
    }

    #[inline]
    pub fn inlined(self) -> bool {
        self.0 & 1 == 1
    }
}

impl References for Call {
    fn visit(&mut self, visitor: &mut impl Visitor) {
        *self = Self::new(self.function().visited(visitor), self.inlined());
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct PathColumns {
    /// What each code stands for.
    pub calls: Vec<Call>,
    /// Each thread with its first path.
    pub threads: Vec<(ThreadId, u32)>,
    /// For each path, how many frames it shares with the one before.
    pub shared: Packed,
    /// For each path and one more, where its own frames begin in `codes`.
    pub first_code: Packed,
    /// For each path and one more, where its samples begin in `rows`.
    pub first_row: Packed,
    pub codes: Packed,
    /// Positions in the block.
    pub rows: Packed,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PathIndex {
    columns: PathColumns,
    /// Lets a search for the end of a node skip whole groups of paths.
    least_shared: Vec<u32>,
}

impl References for PathIndex {
    fn visit(&mut self, visitor: &mut impl Visitor) {
        self.columns.calls.visit(visitor);
        self.columns.threads.visit(visitor);
    }
}

impl PathIndex {
    fn new(columns: PathColumns) -> Self {
        let count = columns.shared.len();
        let least = |first| columns.shared.range(first..count.min(first + GROUP)).min();
        let least_shared = (0..count).step_by(GROUP).filter_map(least).collect();
        Self { columns, least_shared }
    }

    /// Checks columns from a file, which cover all samples of their block.
    pub fn from_columns(columns: PathColumns) -> Option<Self> {
        let PathColumns { calls, threads, shared, first_code, first_row, codes, rows } = &columns;
        let count = shared.len();
        let divides = |firsts: &Packed, whole: &Packed| {
            firsts.len() == count + 1
                && firsts.get(0) == 0
                && firsts.get(count) as usize == whole.len()
                && firsts.range(0..count + 1).is_sorted()
        };
        let has_shape = divides(first_code, codes)
            && divides(first_row, rows)
            && codes.are_all_below(calls.len())
            && rows.are_all_below(rows.len())
            && threads.first().is_some_and(|first| first.1 == 0)
            && threads.last().is_some_and(|last| (last.1 as usize) < count)
            && threads.is_sorted_by(|a, b| a.1 < b.1);
        let index = has_shape.then(|| Self::new(columns))?;
        let branches_off = |path| {
            index.shared(path) <= index.depth(path - 1) && index.shared(path) < index.depth(path)
        };
        let is_tree = index.threads().all(|(_, paths)| {
            index.shared(paths.start) == 0 && (paths.start + 1..paths.end).all(branches_off)
        });
        is_tree.then_some(index)
    }

    pub fn columns(&self) -> &PathColumns {
        &self.columns
    }

    pub fn path_count(&self) -> usize {
        self.columns.shared.len()
    }

    pub fn sample_count(&self) -> usize {
        self.columns.rows.len()
    }

    /// By code.
    pub fn calls(&self) -> &[Call] {
        &self.columns.calls
    }

    /// Each thread with its paths.
    pub fn threads(&self) -> impl Iterator<Item = (ThreadId, Range<usize>)> + '_ {
        let threads = &self.columns.threads;
        threads.iter().enumerate().map(|(number, &(thread, first))| {
            let end = threads.get(number + 1).map_or(self.path_count(), |next| next.1 as usize);
            (thread, first as usize..end)
        })
    }

    /// How many frames a path shares with the one before; 0 for a thread's first.
    #[inline]
    pub fn shared(&self, path: usize) -> usize {
        self.columns.shared.get(path) as usize
    }

    #[inline]
    pub fn depth(&self, path: usize) -> usize {
        self.shared(path) + self.own_frames(path).len()
    }

    /// The codes of the frames that follow the shared ones, outermost first.
    #[inline]
    pub fn codes(
        &self,
        path: usize,
    ) -> impl DoubleEndedIterator<Item = u32> + ExactSizeIterator + '_ {
        self.columns.codes.range(self.own_frames(path))
    }

    /// The frame that has `depth` frames above it. It must not be one of the shared ones.
    #[inline]
    pub fn call_at(&self, path: usize, depth: usize) -> Call {
        let position = self.own_frames(path).start + depth - self.shared(path);
        self.columns.calls[self.columns.codes.get(position) as usize]
    }

    /// The path that holds the frame with `depth` frames above it: this one or an earlier one.
    pub fn holder(&self, mut path: usize, depth: usize) -> usize {
        while self.shared(path) > depth {
            let is_group_end = path % GROUP == GROUP - 1;
            let skips = is_group_end && self.least_shared[path / GROUP] as usize > depth;
            path -= if skips { GROUP } else { 1 };
        }
        path
    }

    /// The first of `paths` that shares no more than `depth` frames, or else their end.
    pub fn next_fork(&self, paths: Range<usize>, depth: usize) -> usize {
        let mut path = paths.start;
        while path < paths.end {
            if self.least_shared[path / GROUP] as usize > depth {
                path = (path / GROUP + 1) * GROUP;
            } else if self.shared(path) > depth {
                path += 1;
            } else {
                return path;
            }
        }
        paths.end
    }

    /// How many samples these paths have.
    #[inline]
    pub fn count(&self, paths: Range<usize>) -> usize {
        (self.columns.first_row.get(paths.end) - self.columns.first_row.get(paths.start)) as usize
    }

    /// The positions in the block of these paths' samples.
    #[inline]
    pub fn rows(&self, paths: Range<usize>) -> impl Iterator<Item = usize> + '_ {
        let first = |path| self.columns.first_row.get(path) as usize;
        self.columns.rows.range(first(paths.start)..first(paths.end)).map(|row| row as usize)
    }

    pub fn byte_size(&self) -> usize {
        let PathColumns { calls, threads, shared, first_code, first_row, codes, rows } =
            &self.columns;
        let packed = [shared, first_code, first_row, codes, rows].map(|it| it.to_bytes().1.len());
        size_of_val(&calls[..]) + size_of_val(&threads[..]) + packed.iter().sum::<usize>()
    }

    #[inline]
    fn own_frames(&self, path: usize) -> Range<usize> {
        let first = |path| self.columns.first_code.get(path) as usize;
        first(path)..first(path + 1)
    }
}
