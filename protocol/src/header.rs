//! The first message of a stream.

use std::fmt;

use crate::Nanos;

structs! {
    /// The events are open. A launched child may now be let go.
    pub struct Header = 1 {
        pub version: u32,
        pub architecture: Architecture,
        pub start: Nanos,
        /// Indexed by [`Sample::event`](crate::Sample::event).
        pub events: Vec<EventInfo>,
        /// Those online at the start.
        pub cpus: Vec<u32>,
        /// The most bytes of stack that a sample carries.
        pub stack_size: u32,
        /// Samples have kernel chains.
        pub kernel: bool,
        /// Switches say whether the CPU was idle, and wakeups say what caused them.
        pub scheduler: bool,
        /// Sentences for the user about what this recording will lack.
        pub notices: Vec<String>,
        /// The kernel can walk stacks, given tables of this [`FORMAT`](crate::table::FORMAT).
        pub table_format: Option<u32>,
        /// Why it cannot, if it was asked to: the end of a sentence.
        pub walk_obstacle: Option<String>,
    }

    pub struct EventInfo {
        pub name: String,
        pub kind: EventKind,
        /// The CPU time that a sample of an [`EventKind::Cpu`] event stands for; otherwise 0.
        pub period: Nanos,
    }

    /// Why a recording did not start.
    pub struct Failure = 2 {
        pub kind: FailureKind,
        /// Whole sentences that name the cause and say what to do.
        pub message: String,
    }
}

enums! {
    pub enum Architecture {
        #[default]
        Other = 0,
        X86_64 = 1,
        Aarch64 = 2,
    }

    pub enum EventKind {
        /// A sample stands for [`period`](crate::Sample::period) occurrences.
        #[default]
        Count = 0,
        /// A sample stands for one period of CPU time, on whichever type of core.
        Cpu = 1,
        /// A sample stands for [`period`](crate::Sample::period) nanoseconds.
        Nanoseconds = 2,
        /// A sample is the stack of a thread that is leaving its CPU or is off it. It has no
        /// weight: [`Switch`](crate::Switch) records say how long the thread waits.
        Waiting = 3,
    }

    pub enum FailureKind {
        #[default]
        Other = 0,
        /// A more privileged collector could do it.
        NotPermitted = 1,
        /// The kernel has no perf events.
        Unavailable = 2,
        InvalidOptions = 3,
        /// No such process or cgroup.
        NoTarget = 4,
        /// The machine lacks an event that was asked for.
        NoEvent = 5,
        /// Locked memory, descriptors or a quota ran out.
        Limit = 6,
    }
}

impl Architecture {
    pub const NATIVE: Self = if cfg!(target_arch = "x86_64") {
        Self::X86_64
    } else if cfg!(target_arch = "aarch64") {
        Self::Aarch64
    } else {
        Self::Other
    };

    /// The general registers, as bits numbered like the kernel's `PERF_REG_*`.
    pub const fn general_registers(self) -> u64 {
        match self {
            // ax, bx, cx, dx, si, di, bp, sp, ip; then r8 to r15.
            Self::X86_64 => 0x00ff_01ff,
            // x0 to x30, sp, pc.
            Self::Aarch64 => (1 << 33) - 1,
            Self::Other => 0,
        }
    }

    /// The `PERF_REG_*` numbers of the stack pointer and the program counter.
    pub const fn sp_and_pc(self) -> Option<(u32, u32)> {
        match self {
            Self::X86_64 => Some((7, 8)),
            Self::Aarch64 => Some((31, 32)),
            Self::Other => None,
        }
    }
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}
