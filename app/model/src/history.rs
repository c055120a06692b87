//! A running recording's segments: all of them, or the recent ones.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::{Accumulator, Joiner, Nanos, Segment, Snapshot};

/// Takes one builder's segments in order, and gives a snapshot whenever asked.
pub struct History(Kept);

enum Kept {
    Everything(Box<Sum>),
    Recent(Ring),
}

#[derive(Default)]
struct Sum {
    joiner: Joiner,
    accumulator: Accumulator,
}

impl Sum {
    fn add(&mut self, segment: Segment) {
        let outcome = self.accumulator.append(self.joiner.join(segment));
        debug_assert!(outcome.is_ok(), "a builder's own segments are sound");
    }
}

/// It starts at a restart, and drops all before a later one once that is far enough in the past.
struct Ring {
    length: Nanos,
    segments: VecDeque<Arc<Segment>>,
}

impl History {
    /// With `keep_last`, memory stays flat as long as the builder restarts now and then.
    pub fn new(keep_last: Option<Nanos>) -> Self {
        Self(match keep_last {
            Some(length) => Kept::Recent(Ring { length, segments: VecDeque::new() }),
            None => Kept::Everything(Box::default()),
        })
    }

    pub fn push(&mut self, segment: Arc<Segment>) {
        match &mut self.0 {
            Kept::Everything(sum) => sum.add(Arc::unwrap_or_clone(segment)),
            Kept::Recent(ring) => ring.push(segment),
        }
    }

    /// When everything is kept, this copies no samples and no stacks.
    pub fn snapshot(&mut self) -> Snapshot {
        match &mut self.0 {
            Kept::Everything(sum) => sum.accumulator.snapshot(),
            Kept::Recent(ring) => ring.snapshot(),
        }
    }

    pub fn finish(self) -> Snapshot {
        match self.0 {
            Kept::Everything(sum) => sum.accumulator.finish(),
            Kept::Recent(ring) => ring.snapshot(),
        }
    }

    /// Roughly how much memory it takes.
    pub fn byte_size(&self) -> usize {
        match &self.0 {
            Kept::Everything(sum) => sum.accumulator.byte_size(),
            Kept::Recent(ring) => ring.segments.iter().map(|segment| segment.byte_size()).sum(),
        }
    }
}

impl Ring {
    fn cutoff(&self) -> Nanos {
        let latest = self.segments.iter().rev().find_map(|segment| segment.span.as_ref());
        latest.map_or(Nanos::MIN, |span| span.end.saturating_sub(self.length))
    }

    fn push(&mut self, segment: Arc<Segment>) {
        self.segments.push_back(segment);
        let cutoff = self.cutoff();
        let is_early_restart = |segment: &Arc<Segment>| {
            segment.restart.is_some() && segment.span.as_ref().is_some_and(|it| it.end <= cutoff)
        };
        let first_needed = self.segments.iter().rposition(is_early_restart).unwrap_or(0);
        self.segments.drain(..first_needed);
    }

    fn snapshot(&self) -> Snapshot {
        let mut sum = Sum::default();
        for segment in &self.segments {
            sum.add(Segment::clone(segment));
        }
        sum.accumulator.finish().since(self.cutoff())
    }
}
