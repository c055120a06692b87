//! Bounds, without privilege, how long ago the bus passed on a message that is read now.
//!
//! The monitor sleeps only when its socket is empty, so whatever it reads came no earlier than
//! its last wakeup. That was as long ago as it has since run or waited for a CPU, and the kernel
//! counts those waits. The bus can lose its CPU between delivering a message and copying it, so
//! its waits count too.

use std::fs::File;
use std::os::unix::fs::FileExt;

use smolder_protocol::{Nanos, now};

/// A thread's `schedstat`.
#[derive(Clone, Copy, Default)]
struct Waits {
    /// How long it has waited for a CPU.
    delay: Nanos,
    /// How often it has got one.
    turns: u64,
}

impl Waits {
    fn read(file: Option<&File>) -> Option<Self> {
        let mut bytes = [0; 96];
        let length = file?.read_at(&mut bytes, 0).ok()?;
        let mut fields = str::from_utf8(&bytes[..length]).ok()?.split_whitespace().skip(1);
        Some(Self { delay: fields.next()?.parse().ok()?, turns: fields.next()?.parse().ok()? })
    }
}

pub(crate) struct Arrival {
    own: Option<File>,
    bus: Option<File>,
    /// Only then does a sleep mean that there is nothing to read.
    pub is_listening: bool,
    asleep: Option<(Nanos, Waits)>,
    bus_delay: Nanos,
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
            bus_delay: 0,
            earliest: now(),
            sleeps: 0,
        }
    }

    pub fn follow_bus(&mut self, pid: i32) {
        self.bus = File::open(format!("/proc/{pid}/schedstat")).ok();
        self.take_bus_delay();
    }

    pub fn before_sleep(&mut self) {
        if self.is_listening {
            self.asleep = Waits::read(self.own.as_ref()).map(|waits| (now(), waits));
        }
    }

    pub fn after_sleep(&mut self) {
        let time = now();
        let Some((since, before)) = self.asleep.take() else { return };
        let Some(after) = Waits::read(self.own.as_ref()) else { return };
        let bus_delay = self.take_bus_delay();
        let woken = match after.turns.saturating_sub(before.turns) {
            // There was more to read already.
            0 => {
                self.earliest = self.earliest.min(time.saturating_sub(bus_delay));
                return;
            }
            1 if after.delay > before.delay => {
                time.saturating_sub(after.delay - before.delay).max(since)
            }
            // The kernel counts no wait if it was stopped or frozen, or had not yet left the queue.
            _ => since,
        };
        self.earliest = woken.saturating_sub(bus_delay);
        self.sleeps += 1;
    }

    fn take_bus_delay(&mut self) -> Nanos {
        let total = Waits::read(self.bus.as_ref()).map_or(self.bus_delay, |waits| waits.delay);
        total.saturating_sub(std::mem::replace(&mut self.bus_delay, total))
    }
}
