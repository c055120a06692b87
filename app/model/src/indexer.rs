//! Indexes a running recording's samples block by block, so that its file opens at once.

use std::collections::VecDeque;

use crate::paths::PathIndex;
use crate::*;

/// A recording with fewer samples is indexed on opening in a few milliseconds.
pub const FEWEST_INDEXED_SAMPLES: usize = 1 << 15;

/// Follows one builder's segments, and gives indexes in that builder's present ids.
#[derive(Default)]
pub struct Indexer {
    /// Only the stacks and the frames, and only since the last restart.
    code: Builder,
    /// All locations before this one have their names.
    named: usize,
    events: Vec<Unindexed>,
    /// Each with the number of locations that must have names first.
    full_blocks: VecDeque<(usize, EventId, u64, Samples)>,
    sample_count: usize,
}

#[derive(Default)]
struct Unindexed {
    first: u64,
    samples: Samples,
}

impl Indexer {
    /// Call [`flush`](Self::flush) before adding a restart.
    pub fn add(&mut self, segment: &Segment) -> Vec<IndexedSamples> {
        if segment.restart.is_some() {
            self.code = Builder::new();
            self.named = 0;
        }
        self.add_code(segment);
        for (event, samples) in &segment.samples {
            self.events.resize_with(self.events.len().max(event.index() + 1), Unindexed::default);
            self.events[event.index()].samples.append(samples);
            self.sample_count += samples.len();
            while self.events[event.index()].samples.len() >= BLOCK_SAMPLES {
                self.close(*event, BLOCK_SAMPLES);
            }
        }
        let mut indexes = Vec::new();
        while let Some(block) = self.full_blocks.pop_front_if(|block| block.0 <= self.named) {
            self.index(block, &mut indexes);
        }
        indexes
    }

    /// Indexes all that is left. Samples that may still lack names are left for the reader.
    pub fn flush(&mut self) -> Vec<IndexedSamples> {
        for event in 0..self.events.len() {
            self.close(EventId::from_index(event), self.events[event].samples.len());
        }
        let mut indexes = Vec::new();
        while let Some(block) = self.full_blocks.pop_front() {
            if block.0 <= self.named && self.sample_count >= FEWEST_INDEXED_SAMPLES {
                self.index(block, &mut indexes);
            }
        }
        indexes
    }

    fn add_code(&mut self, segment: &Segment) {
        for _ in &segment.locations {
            self.code.add_location(None, 0);
        }
        for (location, frames) in segment.names.iter() {
            self.code.name_location(location, frames);
        }
        let code = &mut self.code.definitions;
        let stacks = code.stacks.pages_mut();
        for stack in &segment.stacks {
            let parent = StackId(stacks.count() as u32 - stack.parent_distance);
            stacks.push(Stack { parent, location: stack.location });
        }
        let unchecked = code.locations.ids().skip(self.named);
        self.named += unchecked.take_while(|&id| !code.frames(id).is_empty()).count();
    }

    fn close(&mut self, event: EventId, count: usize) {
        let Unindexed { first, samples } = &mut self.events[event.index()];
        if count > 0 {
            let locations = self.code.definitions.locations.len();
            self.full_blocks.push_back((locations, event, *first, samples.take_first(count)));
            *first += count as u64;
        }
    }

    fn index(&self, block: (usize, EventId, u64, Samples), to: &mut Vec<IndexedSamples>) {
        let (_, event, first, samples) = block;
        IndexedSamples::build(self.code.definitions(), event, first, &samples, to);
    }
}

impl IndexedSamples {
    /// One index must fit in one record of a file.
    pub const MAX_BYTES: usize = 12 << 20;

    /// Indexes samples that are in the order of their segments, in as many parts as it takes.
    pub fn build(
        definitions: &Definitions,
        event: EventId,
        first: u64,
        samples: &Samples,
        to: &mut Vec<Self>,
    ) {
        let paths =
            PathIndex::of_samples(definitions, Block::new(samples.clone(), definitions).samples());
        if paths.byte_size() <= Self::MAX_BYTES {
            to.push(Self { event, first, paths });
        } else if samples.len() > 1 {
            let half = samples.len() / 2;
            for rows in [0..half, half..samples.len()] {
                let first = first + rows.start as u64;
                Self::build(definitions, event, first, &samples.slice(rows), to);
            }
        }
    }
}
