//! Checks that a segment from outside refers only to what has been defined.

use crate::segment::Counts;
use crate::*;

/// Times and durations beyond this (73 years) are damage, and sums of a few could overflow.
const MAX_TIME: u64 = 1 << 61;

/// It refers to something that no segment has defined, or has an impossible time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BadSegment;

/// Takes the segments of a builder that is elsewhere, restarts included. What has passed can be
/// used like the segments of one's own.
pub struct SegmentChecker(Counts);

impl Default for SegmentChecker {
    fn default() -> Self {
        Self(Counts::initial())
    }
}

impl SegmentChecker {
    pub fn check(&mut self, segment: &mut Segment) -> Result<(), BadSegment> {
        let Some(carried) = segment.restart.take() else {
            self.0 = self.0.check(segment).ok_or(BadSegment)?;
            return Ok(());
        };
        let after = Counts::initial().check(segment).ok_or(BadSegment)?;
        let is_carried_whole = |&kind: &IdKind| {
            let count = carried.pairs(kind).map(|(_, new)| u64::from(new) + 1).max().unwrap_or(0);
            count == after[kind].into() && carried.pairs(kind).all(|(old, _)| old < self.0[kind])
        };
        if !IdKind::ALL.iter().all(is_carried_whole) {
            return Err(BadSegment);
        }
        segment.restart = Some(carried);
        self.0 = after;
        Ok(())
    }
}

struct Check<'a> {
    counts: &'a Counts,
    is_sound: bool,
}

impl Visitor for Check<'_> {
    #[inline]
    fn id(&mut self, kind: IdKind, id: &mut u32) {
        self.is_sound &= *id < self.counts[kind];
    }

    #[inline]
    fn nanos(&mut self, nanos: Nanos) {
        self.is_sound &= nanos.unsigned_abs() < MAX_TIME;
    }
}

impl Counts {
    /// The counts after `segment`, if it is sound and no restart.
    pub fn check(&self, segment: &mut Segment) -> Option<Counts> {
        let counts = self.after(segment)?;
        let mut check = Check { counts: &counts, is_sound: segment.restart.is_none() };
        segment.visit(&mut check);
        let mut stacks = (self[IdKind::Stack] as usize..).zip(&segment.stacks);
        let is_sound = check.is_sound
            && stacks.all(|(id, &stack)| place(stack, id).is_some())
            && is_in_turn(&segment.libraries, self)
            && is_in_turn(&segment.processes, self)
            && is_in_turn(&segment.threads, self);
        is_sound.then_some(counts)
    }
}

/// The stack with this `id`, or `None` if its parent does not come before it.
#[inline]
pub(crate) fn place(stack: NewStack, id: usize) -> Option<Stack> {
    let parent = id.checked_sub(stack.parent_distance as usize).filter(|&parent| parent < id)?;
    Some(Stack { parent: StackId::from_index(parent), location: stack.location })
}

/// Whether each row replaces an earlier one or is the next.
fn is_in_turn<I: Id, Row>(rows: &[(I, Row)], before: &Counts) -> bool {
    let mut count = before[I::KIND] as usize;
    rows.iter().all(|(id, _)| {
        count += usize::from(id.index() == count);
        id.index() < count
    })
}
