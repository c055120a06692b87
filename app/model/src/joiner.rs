//! Gives the segments on both sides of a restart one numbering.

use crate::references::ByKind;
use crate::segment::Counts;
use crate::*;

/// A row that was carried over a restart keeps its joined id. One that was forgotten and then came
/// back gets a new id, and an [`Accumulator`] merges it with the old row where that matters.
pub struct Joiner {
    /// The joined id of each id since the last restart.
    ids: ByKind<Vec<u32>>,
    joined: Counts,
    has_begun: bool,
}

impl Default for Joiner {
    fn default() -> Self {
        let mut ids = ByKind::<Vec<u32>>::default();
        ids[IdKind::String].push(0);
        ids[IdKind::Stack].push(0);
        Self { ids, joined: Counts::initial(), has_begun: false }
    }
}

impl Joiner {
    /// Takes a builder's segments in order, from its first or from any restart on.
    pub fn join(&mut self, mut segment: Segment) -> Segment {
        let has_begun = std::mem::replace(&mut self.has_begun, true);
        if let Some(carried) = segment.restart.take().filter(|_| has_begun) {
            self.carry(&carried);
            return Segment::default();
        }

        let first_stack = self.ids[IdKind::Stack].len();
        self.add_ids(&segment);
        let stacks = &self.ids[IdKind::Stack];
        for (id, stack) in (first_stack..).zip(&mut segment.stacks) {
            stack.parent_distance = stacks[id] - stacks[id - stack.parent_distance as usize];
        }
        segment.visit(self);
        segment
    }

    fn carry(&mut self, carried: &Renumbering) {
        for &kind in IdKind::ALL {
            let count = carried.pairs(kind).map(|(_, new)| new as usize + 1).max().unwrap_or(0);
            let mut ids = vec![0; count];
            for (old, new) in carried.pairs(kind) {
                ids[new as usize] = self.ids[kind][old as usize];
            }
            self.ids[kind] = ids;
        }
    }

    fn add_ids(&mut self, segment: &Segment) {
        let mut before = Counts::default();
        for &kind in IdKind::ALL {
            before[kind] = self.ids[kind].len() as u32;
        }
        let after = before.after(segment).unwrap_or_else(|| before.clone());
        for &kind in IdKind::ALL {
            let first = self.joined[kind];
            self.joined[kind] = first.saturating_add(after[kind] - before[kind]);
            self.ids[kind].extend((0..after[kind] - before[kind]).map(|n| first.saturating_add(n)));
        }
    }

    /// Whether the joined ids have nearly run out, which takes four billion distinct frames.
    pub fn is_full(&self) -> bool {
        IdKind::ALL.iter().any(|&kind| self.joined[kind] > u32::MAX - (1 << 26))
    }
}

/// Turns the builder's present ids into joined ones.
impl Visitor for Joiner {
    #[inline]
    fn id(&mut self, kind: IdKind, id: &mut u32) {
        *id = self.ids[kind][*id as usize];
    }
}
