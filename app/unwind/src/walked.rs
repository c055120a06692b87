//! Chooses between the kernel's walk of a stack and the copy that came with it.

use smolder_model::{LocationId, StackCount, StackSource};
use smolder_symbols::unwind::{Ending, ExecutableMemory, follow_walk, unwind, unwind_noting};

use crate::RawStack;
use crate::walk_tables::note_cut_stack;

/// How one sample's user stack came about.
#[derive(Clone, Copy)]
pub(crate) struct Unwound {
    pub ending: Ending,
    /// `None` if it has no user stack.
    source: Option<StackSource>,
    /// If it had both a walk and a copy: whether they agree as far as both are sure.
    agrees: Option<bool>,
}

/// Appends a sample's user frames, leaf first. Those of a walk with script frames are always the
/// walk's own, so they line up with its stack pointers.
pub(crate) fn user_stack(
    raw: RawStack,
    memory: &mut impl ExecutableMemory<Frame = LocationId>,
    to: &mut Vec<LocationId>,
) -> Unwound {
    let alone = |ending, source| Unwound { ending, source, agrees: None };
    let has_copy = !raw.user.stack.is_empty();
    if raw.walk.frames.is_empty() {
        if raw.user.registers.is_none() && raw.user.chain.is_empty() {
            return alone(
                if raw.kernel.is_empty() { Ending::Truncated } else { Ending::Complete },
                None,
            );
        }
        let source = if has_copy { StackSource::Copy } else { StackSource::FramePointers };
        return alone(unwind(raw.user, memory, to), Some(source));
    }

    let start = to.len();
    let walk_ending = follow_walk(raw.walk, memory, to);
    let has_more = has_copy || raw.user.chain.len() > 1;
    if !has_more || !raw.walk.script.is_empty() {
        return alone(walk_ending, Some(StackSource::Walk));
    }
    let middle = to.len();
    let copy_ending = unwind(raw.user, memory, to);
    let (walked, copied) = to[start..].split_at(middle - start);
    let shared = walked.iter().zip(copied).take_while(|(one, other)| one == other).count();
    let guess = raw.walk.native_frames().position(|frame| frame.is_caller_guessed);
    let sure = walked.len().min(guess.map_or(usize::MAX, |position| position + 1));
    let agrees = has_copy.then_some(shared >= sure.min(copied.len()));
    if agrees == Some(false) {
        tracing::debug!(shared, frames = ?raw.walk.frames, "a walk differs from its copy");
    }
    if copy_ending == Ending::Truncated && walk_ending == Ending::Truncated && guess.is_none() {
        note_cut_stack();
    }
    // The copy's unwinder knows more kinds of code, so the walk only ever continues its frames.
    let goes_further =
        shared == copied.len() && (walked.len() > shared || walk_ending == Ending::Complete);
    if copy_ending == Ending::Truncated && (goes_further || (!has_copy && sure > copied.len())) {
        to.truncate(middle);
        return Unwound { ending: walk_ending, source: Some(StackSource::Walk), agrees };
    }
    to.drain(start..middle);
    let source = if has_copy { StackSource::Copy } else { StackSource::FramePointers };
    Unwound { ending: copy_ending, source: Some(source), agrees }
}

/// Where a walk with script frames has stopped for want of a table, appends the rest from its copy.
/// Gives the stack pointers of all frames from `first` on, if that made the stack whole.
pub(crate) fn finish_by_copy(
    raw: RawStack,
    memory: &mut impl ExecutableMemory<Frame = LocationId>,
    to: &mut Vec<LocationId>,
    first: usize,
) -> Option<Vec<u64>> {
    if raw.walk.is_complete || raw.user.stack.is_empty() {
        return None;
    }
    let walked = raw.walk.stack_pointers.get(..to.len() - first)?;
    let last = (to.last()?, walked.last()?);
    let mut copied = Vec::new();
    let mut pointers = Vec::new();
    let ending = unwind_noting(raw.user, memory, &mut copied, |pointer| pointers.push(pointer));
    if ending != Ending::Complete || pointers.len() != copied.len() {
        return None;
    }
    let next = 1 + copied.iter().zip(&pointers).position(|frame| frame == last)?;
    to.extend_from_slice(&copied[next..]);
    Some([walked, &pointers[next..]].concat())
}

/// How many stacks came from each source, in the order of their codes.
#[derive(Default)]
pub(crate) struct Tally([u64; 5]);

impl Tally {
    #[inline]
    pub fn add(&mut self, unwound: Unwound) {
        let comparison = unwound
            .agrees
            .map(|agrees| if agrees { StackSource::Confirmed } else { StackSource::Disputed });
        for source in [unwound.source, comparison].into_iter().flatten() {
            self.0[source as usize] += 1;
        }
    }

    pub fn take(&mut self, time: i64) -> impl Iterator<Item = StackCount> {
        let counts = (0..).zip(std::mem::take(&mut self.0)).filter(|(_, count)| *count > 0);
        counts.map(move |(code, count): (u8, _)| StackCount { time, source: code.into(), count })
    }
}
