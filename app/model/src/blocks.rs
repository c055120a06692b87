//! An event's samples, in blocks that snapshots share.

use std::sync::{Arc, OnceLock};

use crate::paths::PathIndex;
use crate::{Definitions, LocationId, Sample, Samples};

/// A selection costs a pass over the blocks at its edges, and a node of a tree a step in each
/// block. This size keeps both to milliseconds at ten million samples.
pub const BLOCK_SAMPLES: usize = 1 << 18;

/// Samples in order of time. Blocks may overlap in time, since a wait is stored when it ends.
#[derive(Debug)]
pub struct Block {
    samples: Arc<Samples>,
    /// How many locations there were when it was made. Only those can be on its stacks.
    locations: usize,
    paths: OnceLock<Arc<PathIndex>>,
}

impl Block {
    pub fn new(mut samples: Samples, definitions: &Definitions) -> Self {
        samples.sort_by_time();
        let locations = definitions.locations.len();
        Self { samples: Arc::new(samples), locations, paths: OnceLock::new() }
    }

    pub fn samples(&self) -> &Samples {
        &self.samples
    }

    /// The first call builds the index, unless a file had it.
    pub fn paths(&self, definitions: &Definitions) -> &Arc<PathIndex> {
        self.paths.get_or_init(|| Arc::new(PathIndex::of_samples(definitions, &self.samples)))
    }

    pub fn has_paths(&self) -> bool {
        self.paths.get().is_some()
    }
}

#[derive(Clone, Debug, Default)]
pub struct EventSamples {
    blocks: Vec<Arc<Block>>,
    /// Those that are in no block yet. A snapshot has none.
    open: Samples,
    in_blocks: usize,
}

impl EventSamples {
    pub fn blocks(&self) -> &[Arc<Block>] {
        &self.blocks
    }

    pub fn len(&self) -> usize {
        self.in_blocks + self.open.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Block by block, and so not strictly in order of time.
    pub fn iter(&self) -> impl Iterator<Item = Sample> + '_ {
        let blocks = self.blocks.iter().map(|block| block.samples());
        blocks.chain([&self.open]).flat_map(Samples::iter)
    }

    pub fn total_weight(&self) -> f64 {
        let blocks = self.blocks.iter().map(|block| block.samples());
        let total = |samples: &Samples| match samples.weights() {
            Some(weights) => weights.iter().sum(),
            None => samples.len() as f64,
        };
        blocks.chain([&self.open]).fold(0.0, |sum, samples| sum + total(samples))
    }

    pub(crate) fn byte_size(&self) -> usize {
        let block_size = |block: &Arc<Block>| {
            block.samples.byte_size() + block.paths.get().map_or(0, |paths| paths.byte_size())
        };
        self.open.byte_size() + self.blocks.iter().map(block_size).sum::<usize>()
    }

    #[inline]
    pub fn push(&mut self, sample: Sample, definitions: &Definitions) {
        self.open.push(sample);
        if self.open.len() >= BLOCK_SAMPLES {
            self.close(BLOCK_SAMPLES, definitions);
        }
    }

    /// Leaves a whole block's worth open, since its index may still follow.
    pub(crate) fn append(&mut self, samples: &Samples, definitions: &Definitions) {
        self.open.append(samples);
        while self.open.len() > 2 * BLOCK_SAMPLES {
            self.close(BLOCK_SAMPLES, definitions);
        }
    }

    /// Makes a block of the samples that `paths` indexes, from the `first` on, if they are open.
    pub(crate) fn close_with(&mut self, first: usize, paths: PathIndex, definitions: &Definitions) {
        let count = paths.sample_count();
        if first < self.in_blocks || first.saturating_add(count) > self.len() || count == 0 {
            return;
        }
        self.close(first - self.in_blocks, definitions);
        self.close(count, definitions);
        if let Some(block) = self.blocks.last() {
            block.paths.get_or_init(|| Arc::new(paths));
        }
    }

    /// Puts all samples in blocks. A live view does this often, so small blocks are merged as the
    /// digits of a counter carry, which keeps them few and rebuilds each index rarely.
    pub fn close_all(&mut self, definitions: &Definitions) {
        while let Some(last) = self.blocks.pop_if(|last| {
            let size = last.samples.len();
            size <= self.open.len() && size + self.open.len() <= BLOCK_SAMPLES
        }) {
            self.in_blocks -= last.samples.len();
            let newer = std::mem::replace(&mut self.open, Samples::clone(&last.samples));
            self.open.append(&newer);
        }
        self.close(self.open.len(), definitions);
    }

    fn close(&mut self, mut count: usize, definitions: &Definitions) {
        while count > 0 {
            let samples = self.open.take_first(count.min(BLOCK_SAMPLES));
            count -= samples.len();
            self.in_blocks += samples.len();
            self.blocks.push(Arc::new(Block::new(samples, definitions)));
        }
    }

    /// Forgets the indexes that may hold the old name of this location, or of any later one.
    pub(crate) fn forget_paths_through(&mut self, renamed: LocationId) {
        for block in self.blocks.iter_mut().filter(|block| block.locations > renamed.0 as usize) {
            let samples = Arc::clone(&block.samples);
            *block =
                Arc::new(Block { samples, locations: block.locations, paths: OnceLock::new() });
        }
    }

    /// Keeps its memory, so that a recorder's next samples allocate nothing.
    pub(crate) fn take_all(&mut self) -> Samples {
        let mut all = Samples::default();
        self.blocks.drain(..).for_each(|block| all.append(&block.samples));
        all.append(&self.open);
        self.open.remove_first(self.open.len());
        self.in_blocks = 0;
        all
    }
}

/// Where the blocks begin makes no difference.
impl PartialEq for EventSamples {
    fn eq(&self, other: &Self) -> bool {
        let in_time_order = |samples: &Self| {
            let mut all: Samples = samples.iter().collect();
            all.sort_by_time();
            all
        };
        in_time_order(self) == in_time_order(other)
    }
}
