//! Bounds, without privilege, how long ago the bus passed on a message that is read now.
//!
//! The monitor sleeps only when its socket is empty, so whatever it reads came no earlier than
//! its last wakeup. That was as long ago as it has since run or waited for a CPU, and the kernel
//! counts both. Waits alone would not do: after a wakeup the scheduler can skip a reading of its
//! clock, and so charge up to a tick of the wait as running. The bus can lose its CPU between
//! delivering a message and copying it, so its times count too.

use std::fs::File;
use std::os::unix::fs::FileExt;

use rustix::time::{ClockId, clock_gettime};
use smolder_protocol::{Nanos, now};

/// A thread's `schedstat`.
#[derive(Clone, Copy, Default)]
struct Times {
    ran: Nanos,
    /// How long it has waited for a CPU.
    delay: Nanos,
    /// How often it has got one.
    turns: u64,
}

impl Times {
    fn read(file: Option<&File>) -> Option<Self> {
        let mut bytes = [0; 96];
        let length = file?.read_at(&mut bytes, 0).ok()?;
        let mut fields = str::from_utf8(&bytes[..length]).ok()?.split_whitespace();
        let mut next = || fields.next()?.parse().ok();
        Some(Self { ran: next()?, delay: next()?, turns: next()? })
    }

    fn read_own(file: Option<&File>) -> Option<Self> {
        // This brings the file up to date, which otherwise lags by up to a tick.
        let _ = clock_gettime(ClockId::ThreadCPUTime);
        Self::read(file)
    }

    fn awake(self) -> Nanos {
        self.ran + self.delay
    }

    /// The earliest that the thread can have been woken, given these times at `time` and those
    /// `before` at `since`. `None` if it may not have slept at all, but only lost its CPU.
    fn wakeup(self, time: Nanos, before: Self, since: Nanos) -> Option<Nanos> {
        let woken = time.saturating_sub(self.awake().saturating_sub(before.awake()));
        let turns = self.turns.saturating_sub(before.turns);
        if turns == 0 || woken <= since {
            return None;
        }
        // The kernel counts no wait if it was stopped or frozen, or had not yet left the queue.
        Some(if turns == 1 && self.delay > before.delay { woken } else { since })
    }
}

pub(crate) struct Arrival {
    own: Option<File>,
    bus: Option<File>,
    /// Only then does a sleep mean that there is nothing to read.
    pub is_listening: bool,
    asleep: Option<(Nanos, Times)>,
    bus_awake: Nanos,
    /// No message that is read now was passed on before this, unless the bus kept its copy back.
    pub earliest: Nanos,
    /// How often the socket has been found empty.
    pub sleeps: u64,
}

impl Arrival {
    /// For the calling thread.
    pub fn new() -> Self {
        Self {
            own: File::open("/proc/thread-self/schedstat").ok(),
            bus: None,
            is_listening: false,
            asleep: None,
            bus_awake: 0,
            earliest: now(),
            sleeps: 0,
        }
    }

    pub fn follow_bus(&mut self, pid: i32) {
        self.bus = File::open(format!("/proc/{pid}/schedstat")).ok();
        self.take_bus_awake();
    }

    pub fn before_sleep(&mut self) {
        if self.is_listening {
            self.asleep = Times::read_own(self.own.as_ref()).map(|times| (now(), times));
        }
    }

    pub fn after_sleep(&mut self) {
        let Some((since, before)) = self.asleep.take() else { return };
        let time = now();
        let Some(after) = Times::read_own(self.own.as_ref()) else { return };
        let bus_awake = self.take_bus_awake();
        let Some(woken) = after.wakeup(time, before, since) else {
            // There was more to read already.
            self.earliest = self.earliest.min(time.saturating_sub(bus_awake));
            return;
        };
        self.earliest = woken.saturating_sub(bus_awake);
        self.sleeps += 1;
    }

    fn take_bus_awake(&mut self) -> Nanos {
        let total = Times::read(self.bus.as_ref()).map_or(self.bus_awake, Times::awake);
        total.saturating_sub(std::mem::replace(&mut self.bus_awake, total))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_time_that_was_neither_run_nor_waited_is_sleep() {
        let before = Times::default();
        let wakeup = |ran, delay, turns| Times { ran, delay, turns }.wakeup(5_000, before, 1_000);
        assert_eq!(wakeup(100, 400, 1), Some(4_500));
        assert_eq!(wakeup(100, 400, 2), Some(1_000));
        assert_eq!(wakeup(100, 0, 1), Some(1_000));
        assert_eq!(wakeup(100, 0, 0), None);
        assert_eq!(wakeup(100, 3_900, 1), None);
        assert_eq!(wakeup(100, 3_950, 2), None);
    }
}
