//! The stacks and weights of the timer's samples.
//!
//! The kernel checks CPU timers only at its tick, so signals come less often than was asked. Each
//! sample therefore weighs as many periods as its thread has really run since the one before.

use smolder_channel::Word;
use smolder_model::{
    Builder, CodeKind, EventId, EventKind, Nanos, Sample, StackId, ThreadId, UNKNOWN_CPU, Unit,
    Warning, WarningKind,
};
use smolder_unwind::{Architecture, RawStack, Registers, UserState, Walk};

use super::code::{Binaries, ProcessCode};
use crate::state::State;

/// Far more than can pass between two ticks, unless the signal was blocked.
const MAX_CPU_TIME: u64 = 1 << 42;
/// A thread that runs for this many periods and ticks without a sample has lost its signals.
const MAX_TAIL_PERIODS: u64 = 2;
const LONGEST_TICK: u64 = 10_000_000;
/// With less CPU time than this, chance outweighs any bias.
const BIAS_NANOSECONDS: u64 = 250_000_000;

/// Where and when a sample was taken.
pub struct Place {
    pub time: Nanos,
    pub thread: ThreadId,
    pub stack: StackId,
    pub cpu: u16,
}

/// One thread's CPU time.
#[derive(Default)]
pub struct ThreadTime {
    used: u64,
    /// The periods that its samples add up to.
    weighed: u64,
    /// With its time, and the profile's generation.
    last_stack: Option<(StackId, Nanos, u64)>,
}

pub struct Timer {
    event: EventId,
    period: u64,
    /// The CPU time that all samples cover.
    sampled: u64,
}

impl Timer {
    pub fn new(period: u64, builder: &mut Builder) -> Self {
        let event =
            builder.add_event("cpu-timer", EventKind::Cpu, Unit::Samples, Some(period as Nanos));
        Self { event, period, sampled: 0 }
    }

    pub fn add_sample(
        &mut self,
        state: &mut State,
        thread_time: &mut ThreadTime,
        cpu_time: u64,
        place: Place,
    ) {
        let Place { time, thread, stack, cpu } = place;
        let cpu_time = cpu_time.min(MAX_CPU_TIME);
        self.sampled = self.sampled.saturating_add(cpu_time);
        thread_time.last_stack = Some((stack, time, state.generation));
        let weight = thread_time.charge(cpu_time, self.period) as f64;
        if weight > 0.0 {
            state.sampled_time.add(time, (weight * self.period as f64) as Nanos);
            state.builder.add_sample(self.event, Sample { time, thread, stack, cpu, weight });
        }
    }

    /// A thread's last moments are charged to its last sample, if that was recent.
    pub fn close(
        &mut self,
        state: &mut State,
        thread_time: &mut ThreadTime,
        cpu_time: u64,
        thread: ThreadId,
    ) {
        let is_recent = cpu_time <= MAX_TAIL_PERIODS * self.period.max(LONGEST_TICK);
        let last = thread_time.last_stack.filter(|last| is_recent && last.2 == state.generation);
        if let Some((stack, time, _)) = last {
            let place = Place { time, thread, stack, cpu: UNKNOWN_CPU };
            self.add_sample(state, thread_time, cpu_time, place);
        }
    }

    /// The samples cannot show whether this has happened. A timer on any other clock could fire
    /// between ticks, but would interrupt the program's sleeps.
    pub fn warn_of_lockstep(&self, builder: &mut Builder) {
        if self.sampled >= BIAS_NANOSECONDS {
            builder.warn(Warning::new(
                WarningKind::Inexact,
                "The timer sampler fires only at the kernel's tick, so it may fall in step with a \
                 periodic loop that a clock paces. The shares within such a loop can be far off.",
            ));
        }
    }
}

impl ThreadTime {
    /// The whole periods that `cpu_time` adds. What rounding leaves goes to the next sample.
    fn charge(&mut self, cpu_time: u64, period: u64) -> u64 {
        self.used = self.used.saturating_add(cpu_time);
        let periods = self.used.saturating_add(period / 2) / period;
        periods - std::mem::replace(&mut self.weighed, periods)
    }
}

pub fn unwind(
    registers: &[Word],
    stack: &[u8],
    code: &mut ProcessCode,
    binaries: &mut Binaries,
    state: &mut State,
    time: Nanos,
) -> StackId {
    let architecture = Architecture::NATIVE;
    let mask = smolder_protocol::Architecture::NATIVE.general_registers();
    let registers =
        Registers::from_perf(architecture, mask, registers.iter().copied().map(u64::from_ne_bytes));
    let user = UserState { architecture, registers: registers.as_ref(), stack, chain: &[] };
    let State { builder, assembler, .. } = state;
    let unwound = assembler.unwind(
        builder,
        RawStack { time, space: &code.space, kernel: &[], user, walk: Walk::default() },
    );
    if code.may_reread(time) && is_cut(builder, unwound) && code.reread(binaries, assembler, time) {
        return assembler.unwind(
            builder,
            RawStack { time, space: &code.space, kernel: &[], user, walk: Walk::default() },
        );
    }
    unwound
}

fn is_cut(builder: &Builder, stack: StackId) -> bool {
    let profile = builder.definitions();
    let root = profile.walk(stack).last().and_then(|root| profile.frames(root).first());
    root.is_some_and(|frame| profile.functions[frame.function].kind == CodeKind::Truncated)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weights_are_whole_and_add_up_to_the_time_used() {
        let mut thread_time = ThreadTime::default();
        assert_eq!([14, 14, 14, 2, 6].map(|time| thread_time.charge(time, 10)), [1, 2, 1, 0, 1]);
    }
}
