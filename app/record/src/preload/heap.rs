//! The stacks and weights of allocations.

use smolder_channel::{CallStack, Damaged};
use smolder_model::{Builder, Nanos, StackId, Warning, WarningKind};
use smolder_unwind::RuntimeAddress;

use super::code::{Binaries, ProcessCode};
use crate::state::State;

/// No allocation that succeeded is larger, and sums of such sizes stay far from overflow.
const MAX_BYTES: u64 = 1 << 48;

/// Makes each sampled allocation stand for those that were skipped.
pub struct Weights {
    interval: u64,
    /// The part of an allocation that rounding has left over.
    remainder: f64,
}

impl Weights {
    pub fn new(interval: u64, builder: &mut Builder) -> Self {
        if interval > 1 {
            builder.add_detail(
                "Recording",
                "Allocation sampling",
                format!("one in {interval} bytes"),
            );
            let warning = Warning::new(
                WarningKind::Inexact,
                "Allocations smaller than {interval} bytes were sampled, so their totals are \
                 estimates.",
            );
            builder.warn(warning.with("interval", interval));
        }
        Self { interval, remainder: 0.0 }
    }

    /// The bytes and the number of allocations: the inverse of the chance of being picked.
    #[inline]
    pub fn of(&mut self, size: u64) -> (u64, u32) {
        if size.max(1) >= self.interval {
            return (size.min(MAX_BYTES), 1);
        }
        let count = self.interval as f64 / size.max(1) as f64 + self.remainder;
        self.remainder = count.fract();
        (if size == 0 { 0 } else { self.interval.min(MAX_BYTES) }, count as u32)
    }
}

/// The last stack that came from one of the library's buffers.
#[derive(Default)]
struct BufferedStack {
    complete: bool,
    /// Runtime addresses, outermost first.
    sites: Vec<u64>,
    /// The stack down to each site, as far as that has been worked out.
    stacks: Vec<StackId>,
}

/// The stack that a call site lately made of its caller's.
#[derive(Clone, Copy)]
struct Step {
    caller: StackId,
    site: u64,
    stack: StackId,
}

/// A program allocates from the same stacks again and again, and each step saves three lookups.
#[derive(Default)]
struct Steps(Vec<Option<Step>>);

impl Steps {
    const BITS: u32 = 13;

    #[inline]
    fn index(caller: StackId, site: u64) -> usize {
        let hash = (site ^ u64::from(caller.0) << 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (hash >> (u64::BITS - Self::BITS)) as usize
    }

    #[inline]
    fn get(&self, caller: StackId, site: u64) -> Option<StackId> {
        let step = (*self.0.get(Self::index(caller, site))?)?;
        ((step.caller, step.site) == (caller, site)).then_some(step.stack)
    }

    #[inline]
    fn put(&mut self, step: Step) {
        self.0.resize(1 << Self::BITS, None);
        self.0[Self::index(step.caller, step.site)] = Some(step);
    }
}

#[derive(Default)]
pub struct AllocationStacks {
    buffers: Vec<BufferedStack>,
    steps: Steps,
    /// The profile's generation and the code's version, for which the ids hold.
    valid_for: (u64, u64),
}

impl AllocationStacks {
    #[inline]
    pub fn update(&mut self, change: CallStack) -> Result<(), Damaged> {
        let index = usize::from(change.buffer);
        let kept = usize::from(change.kept);
        if self.buffers.len() <= index {
            self.buffers.resize_with(index + 1, BufferedStack::default);
        }
        let buffer = &mut self.buffers[index];
        if kept > buffer.sites.len() {
            return Err(Damaged);
        }
        buffer.sites.truncate(kept);
        buffer.sites.extend(change.added.iter().copied().map(u64::from_ne_bytes));
        let same_root = std::mem::replace(&mut buffer.complete, change.complete) == change.complete;
        buffer.stacks.truncate(if same_root { kept } else { 0 });
        Ok(())
    }

    /// The stack of a buffer that has been updated. Only frames that changed cost anything.
    #[inline]
    pub fn resolve(
        &mut self,
        index: u16,
        code: &mut ProcessCode,
        binaries: &mut Binaries,
        state: &mut State,
        time: Nanos,
    ) -> StackId {
        let index = usize::from(index);
        self.forget_stale(code, state);
        let stack = self.follow_steps(index, &mut state.builder);
        let BufferedStack { sites, stacks, .. } = &self.buffers[index];
        if stacks.len() == sites.len() {
            return stack;
        }
        let is_unmapped = |site: &u64| code.space.find(RuntimeAddress(*site)).is_none();
        if code.may_reread(time) && sites[stacks.len()..].iter().any(is_unmapped) {
            code.reread(binaries, &mut state.assembler, time);
            self.forget_stale(code, state);
        }

        let State { builder, assembler, .. } = state;
        let mut caller = self.follow_steps(index, builder);
        let BufferedStack { sites, stacks, .. } = &mut self.buffers[index];
        for &site in &sites[stacks.len()..] {
            let location = assembler.location_at(builder, &code.space, RuntimeAddress(site), time);
            let stack = builder.stack(caller, location);
            // Only an address in a binary keeps its meaning.
            if code.space.find(RuntimeAddress(site)).is_some_and(|mapping| mapping.module.is_some())
            {
                self.steps.put(Step { caller, site, stack });
            }
            caller = *stacks.push_mut(stack);
        }
        caller
    }

    #[inline]
    fn forget_stale(&mut self, code: &ProcessCode, state: &State) {
        if self.valid_for != (state.generation, code.version) {
            self.valid_for = (state.generation, code.version);
            self.buffers.iter_mut().for_each(|buffer| buffer.stacks.clear());
            self.steps.0.clear();
        }
    }

    /// Works out a buffer's stack as far as the known steps lead.
    #[inline]
    fn follow_steps(&mut self, index: usize, builder: &mut Builder) -> StackId {
        let buffer = &mut self.buffers[index];
        let mut stack = match buffer.stacks.last() {
            Some(&stack) => stack,
            None if buffer.complete && !buffer.sites.is_empty() => StackId::EMPTY,
            None => builder.truncated_root(),
        };
        for &site in &buffer.sites[buffer.stacks.len()..] {
            let Some(next) = self.steps.get(stack, site) else { break };
            stack = *buffer.stacks.push_mut(next);
        }
        stack
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_allocations_stand_for_the_interval_and_large_ones_for_themselves() {
        let mut weights = Weights::new(1000, &mut Builder::new());
        let weighed = [400, 400, 5000, 0].map(|size| weights.of(size));
        assert_eq!(weighed, [(1000, 2), (1000, 3), (5000, 1), (0, 1000)]);
        assert_eq!(Weights::new(1, &mut Builder::new()).of(0), (0, 1));
    }

    #[test]
    fn a_stack_cannot_keep_frames_that_were_never_sent() {
        let change = |kept, added| CallStack { buffer: 2, kept, complete: true, added };
        let mut buffers = AllocationStacks::default();
        assert_eq!(buffers.update(change(0, &[[1; 8], [2; 8]])), Ok(()));
        assert_eq!(buffers.update(change(2, &[])), Ok(()));
        assert_eq!(buffers.update(change(3, &[])), Err(Damaged));
    }
}
