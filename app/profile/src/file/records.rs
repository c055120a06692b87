//! The records of format version 1.
//!
//! Saved files depend on these layouts: never change one. New data goes in a record of a new
//! kind, which older readers skip.

use serde::{Deserialize, Serialize};

use crate::{Bus, BusMessageKind, CodeKind, EventKind, LossKind, Severity, Unit};

pub mod kind {
    pub const END: u32 = 0;
    pub const SPAN: u32 = 1;
    pub const DETAILS: u32 = 2;
    pub const WARNINGS: u32 = 3;
    pub const LOSSES: u32 = 4;
    pub const STRINGS: u32 = 5;
    pub const LIBRARIES: u32 = 6;
    pub const FUNCTIONS: u32 = 7;
    pub const LOCATIONS: u32 = 8;
    pub const NAMES: u32 = 9;
    pub const STACKS: u32 = 10;
    pub const PROCESSES: u32 = 11;
    pub const THREADS: u32 = 12;
    pub const EVENTS: u32 = 13;
    pub const SAMPLES: u32 = 14;
    pub const HEAP: u32 = 15;
    pub const CALL_COUNTS: u32 = 16;
    pub const MARKS: u32 = 17;
    pub const LOGS: u32 = 18;
    pub const COUNTERS: u32 = 19;
    pub const COUNTER_POINTS: u32 = 20;
    pub const BUS_MESSAGES: u32 = 21;
    pub const BUS_NAMES: u32 = 22;
    pub const RUNS: u32 = 23;
    pub const WAKEUPS: u32 = 24;
    /// Rows of an event and its period, as `(u32, Option<i64>)`.
    pub const PERIODS: u32 = 25;
    /// Rows of `(u32, i64)`: a row of the next record of bus messages, and its slack.
    pub const BUS_SLACK: u32 = 26;
    /// An `i64`: when the clock read 0, in nanoseconds since 1970.
    pub const CLOCK_ORIGIN: u32 = 27;
    /// Rows as in `LOSSES`, which the first release would take for lost samples.
    pub const UNSAMPLED_TIME: u32 = 28;
}

/// An enum that is stored as its position in a list. Values from a later release read as the
/// variant that says least.
pub trait Coded: Copy + PartialEq + 'static {
    const CODES: &'static [Self];
    const UNKNOWN: Self;

    fn code(self) -> u8 {
        Self::CODES.iter().position(|listed| *listed == self).unwrap_or(0xff) as u8
    }

    fn from_code(code: u8) -> Self {
        Self::CODES.get(usize::from(code)).copied().unwrap_or(Self::UNKNOWN)
    }
}

macro_rules! coded {
    ($($name:ident: $($variant:ident),* ; else $unknown:ident)*) => {$(
        impl Coded for $name {
            const CODES: &'static [Self] = &[$(Self::$variant),*];
            const UNKNOWN: Self = Self::$unknown;
        }
    )*};
}

coded! {
    CodeKind: User, Kernel, Jit, Truncated; else User
    EventKind: Cpu, Blocked, Runnable, Other; else Other
    Unit: Samples, Count, Nanoseconds, Microseconds, Bytes; else Count
    LossKind: Samples, StackCopies, Thinned, Allocations, BusMessages, Marks, CpuTime; else Samples
    Severity: Debug, Info, Message, Warning, Critical, Error; else Info
    Bus: Other, System, Session; else Other
    BusMessageKind: MethodCall, MethodReturn, Error, Signal; else Signal
}

macro_rules! records {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Default, Serialize, Deserialize)]
        pub struct $name { $(pub $field: $type),* }
    )*};
}

// Fields called `step` or `steps` hold differences from the row before, starting from 0.
records! {
    Span { start: i64, end: i64, sampler: String }
    Detail { section: String, key: String, value: String }
    Loss { time: i64, kind: u8, count: u64 }
    Library { id: u32, name: u32, path: u32, build_id: u32, kind: u8, advice: u32, by_file_offset: bool }
    Function { name: u32, library: Option<u32>, kind: u8, identity: u64, unnamed: bool }
    Locations { libraries: Vec<Option<u32>>, address_steps: Vec<i64> }
    /// The last three columns have `depths[n]` entries for location `n`.
    Names {
        location_steps: Vec<i64>,
        depths: Vec<u32>,
        functions: Vec<u32>,
        files: Vec<u32>,
        lines: Vec<u32>,
    }
    /// A parent is given as its distance below the stack's own id.
    Stacks { parent_distances: Vec<u32>, locations: Vec<u32> }
    Process {
        id: u32,
        pid: i32,
        parent_pid: i32,
        name: u32,
        command_line: u32,
        cgroup: u32,
        start: Option<i64>,
        end: Option<i64>,
    }
    Thread { id: u32, process: u32, tid: i32, name: u32, start: Option<i64>, end: Option<i64> }
    Event { name: u32, kind: u8, unit: u8, period: Option<i64> }
    /// One of the two columns of weights is empty.
    Samples {
        event: u32,
        time_steps: Vec<i64>,
        threads: Vec<u32>,
        stack_steps: Vec<i64>,
        cpus: Vec<u16>,
        whole_weights: Vec<i64>,
        fractional_weights: Vec<f64>,
    }
    Heap {
        time_steps: Vec<i64>,
        threads: Vec<u32>,
        stacks: Vec<u32>,
        address_steps: Vec<i64>,
        bytes: Vec<u64>,
        counts: Vec<u32>,
    }
    CallCount { caller: Option<u32>, callee: u32, count: u64 }
    Mark { time_step: i64, duration: i64, pid: i32, group: u32, name: u32, message: u32 }
    Log { time_step: i64, pid: i32, severity: u8, domain: u32, message: u32 }
    Counter { category: u32, name: u32, description: u32, unit: u32, pid: i32 }
    CounterPoints { counter: u32, time_steps: Vec<i64>, values: Vec<f64> }
    BusMessage {
        time_step: i64,
        bus: u8,
        kind: u8,
        serial: u32,
        reply_serial: u32,
        sender: u32,
        destination: u32,
        path: u32,
        interface: u32,
        member: u32,
        error_name: u32,
        signature: u32,
        size: u32,
        body: u32,
    }
    BusName { time_step: i64, bus: u8, name: u32, owner: u32, pid: i32 }
    Run { time_step: i64, duration: i64, cpu: u16, thread: u32, delay: i64 }
    /// `waker` is a thread or, for an interrupt, a string.
    Wakeup {
        time_step: i64, cpu: u16, thread: u32, by_interrupt: bool, waker: u32, from_idle: bool,
        count: u32
    }
}

/// Turns a run of values into differences, and back.
#[derive(Default)]
pub struct Steps(i64);

impl Steps {
    #[inline]
    pub fn to(&mut self, value: i64) -> i64 {
        value.wrapping_sub(std::mem::replace(&mut self.0, value))
    }

    #[inline]
    pub fn take(&mut self, step: i64) -> i64 {
        self.0 = self.0.wrapping_add(step);
        self.0
    }

    pub fn column(values: impl Iterator<Item = i64>) -> Vec<i64> {
        let mut steps = Self::default();
        values.map(|value| steps.to(value)).collect()
    }
}
