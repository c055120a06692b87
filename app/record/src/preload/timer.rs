//! The stacks and weights of the timer's samples.
//!
//! The kernel checks CPU timers only at its tick, so signals come less often than was asked. Each
//! sample therefore weighs as many periods as its thread has really run since the one before.

use smolder_channel::Word;
use smolder_profile::{
    CodeKind, EventId, EventKind, Nanos, ProfileBuilder, Sample, StackId, ThreadId, UNKNOWN_CPU,
    Unit,
};
use smolder_stacks::{Architecture, RawStack, Registers, UserState};

use super::code::Code;
use super::translator::Common;
use crate::state::State;

/// Far more than can pass between two ticks, unless the signal was blocked.
const MAX_CPU_TIME: u64 = 1 << 42;
/// A thread that runs for this many periods and ticks without a sample has lost its signals.
const MAX_TAIL_PERIODS: u64 = 2;
const LONGEST_TICK: u64 = 10_000_000;

/// Where and when a sample was taken.
pub struct Place {
    pub time: Nanos,
    pub thread: ThreadId,
    pub stack: StackId,
    pub cpu: u16,
}

/// One thread's CPU time.
#[derive(Default)]
pub struct Account {
    used: u64,
    /// The periods that its samples add up to.
    weighed: u64,
    /// With the profile's generation.
    last_stack: Option<(StackId, u64)>,
}

pub struct Timer {
    event: EventId,
    period: u64,
}

impl Timer {
    pub fn new(period: u64, builder: &mut ProfileBuilder) -> Self {
        let event =
            builder.add_event("cpu-timer", EventKind::Cpu, Unit::Samples, Some(period as Nanos));
        Self { event, period }
    }

    pub fn add_sample(
        &mut self,
        state: &mut State,
        account: &mut Account,
        cpu_time: u64,
        place: Place,
    ) {
        let (Place { time, thread, stack, cpu }, cpu_time) = (place, cpu_time.min(MAX_CPU_TIME));
        account.last_stack = Some((stack, state.generation));
        let weight = account.charge(cpu_time, self.period) as f64;
        if weight > 0.0 {
            state.sampled_time.add(time, (weight * self.period as f64) as Nanos);
            state.builder.add_sample(self.event, Sample { time, thread, stack, cpu, weight });
        }
    }

    /// A thread's last moments are charged to its last sample, if that was recent.
    pub fn close(
        &mut self,
        state: &mut State,
        account: &mut Account,
        cpu_time: u64,
        time: Nanos,
        thread: ThreadId,
    ) {
        let is_recent = cpu_time <= MAX_TAIL_PERIODS * self.period.max(LONGEST_TICK);
        let last = account.last_stack.filter(|last| is_recent && last.1 == state.generation);
        if let Some((stack, _)) = last {
            let place = Place { time, thread, stack, cpu: UNKNOWN_CPU };
            self.add_sample(state, account, cpu_time, place);
        }
    }
}

impl Account {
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
    code: &mut Code,
    common: &mut Common,
    state: &mut State,
    time: Nanos,
) -> StackId {
    let (architecture, mask) =
        (Architecture::NATIVE, smolder_protocol::Architecture::NATIVE.general_registers());
    let registers =
        Registers::from_perf(architecture, mask, registers.iter().copied().map(u64::from_ne_bytes));
    let user = UserState { architecture, registers: registers.as_ref(), stack, chain: &[] };
    let State { builder, assembler, .. } = state;
    let unwound =
        assembler.unwind(builder, RawStack { time, space: &code.space, kernel: &[], user });
    if code.may_reread(time)
        && is_cut(builder, unwound)
        && code.reread(&mut common.binaries, assembler, time)
    {
        return assembler.unwind(builder, RawStack { time, space: &code.space, kernel: &[], user });
    }
    unwound
}

fn is_cut(builder: &ProfileBuilder, stack: StackId) -> bool {
    let profile = builder.profile();
    let root = profile.walk(stack).last().and_then(|root| profile.frames(root).first());
    root.is_some_and(|frame| profile.functions[frame.function].kind == CodeKind::Truncated)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weights_are_whole_and_add_up_to_the_time_used() {
        let mut account = Account::default();
        assert_eq!([14, 14, 14, 2, 6].map(|time| account.charge(time, 10)), [1, 2, 1, 0, 1]);
    }
}
