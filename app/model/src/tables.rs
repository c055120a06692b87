//! The timed tables: what happened beside the samples.
//!
//! A row's fields are also its layout in saved files, so they never change: new data is a new
//! table. Sources outside the kernel know only a pid, which is 0 when unknown. A pid and a time
//! together find the [`Process`](crate::Process).

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::coded::coded;
use crate::timed::timed_tables;
use crate::{CounterId, Nanos, References, StackId, StringId, ThreadId, Visitor};

/// The key of the detail that says whether the kernel walked stacks: `on`, or `off, because …`.
pub const WALK_DETAIL: &str = "Unwinding in the kernel";

/// Above this part of all CPU time, [`LossKind::CpuTime`] is worth a caveat.
pub const NOTABLE_UNSAMPLED_SHARE: f64 = 0.1;

timed_tables! {
    /// Records that are missing or were merged.
    losses, record None;
    pub struct Loss {
        pub kind: LossKind,
        pub count: u64,
    }

    /// How many user stacks came from a source since its last row.
    stack_counts, record Some(40);
    pub struct StackCount {
        pub source: StackSource,
        pub count: u64,
    }

    /// An allocation or a free. A free belongs to the last allocation at its address in its process.
    heap, record None;
    pub struct HeapEvent {
        pub thread: ThreadId,
        /// Empty for a free.
        pub stack: StackId,
        pub address: u64,
        /// The size or, in a sampled recording, the bytes that this allocation stands for.
        pub bytes: u64,
        /// How many allocations this stands for: 0 for a free, above 1 only when sampled.
        pub count: u32,
    }

    /// A counter's value. A snapshot sorts these by counter first.
    counter_points, record None;
    pub struct CounterPoint {
        pub counter: CounterId,
        pub value: f64,
    }

    /// A span that a program reported. It can begin before the recording did.
    marks, record Some(17), lasting duration;
    pub struct Mark {
        pub duration: Nanos,
        pub pid: i32,
        pub group: StringId,
        pub name: StringId,
        pub message: StringId,
    }

    logs, record Some(18);
    pub struct Log {
        pub pid: i32,
        pub severity: Severity,
        pub domain: StringId,
        pub message: StringId,
    }

    /// A D-Bus message's header, as it was sent. Its time is when the bus had it, at the latest.
    bus_messages, record None;
    pub struct BusMessage {
        pub bus: Bus,
        pub kind: BusMessageKind,
        pub serial: u32,
        /// 0 unless it answers a call.
        pub reply_serial: u32,
        pub sender: StringId,
        pub destination: StringId,
        pub path: StringId,
        pub interface: StringId,
        pub member: StringId,
        pub error_name: StringId,
        pub signature: StringId,
        /// Of the whole message, in bytes.
        pub size: u32,
        /// The arguments as text; empty unless the user asked for bodies.
        pub body: StringId,
        /// How much earlier that may have been; 0 if `time` is true. It has a record of its own.
        #[serde(skip)]
        pub slack: Nanos,
    }

    /// From `time` on, `name` (unique or well known) belongs to the connection `owner`.
    bus_names, record Some(22);
    pub struct BusName {
        pub bus: Bus,
        pub name: StringId,
        /// A unique name; empty once `name` is released.
        pub owner: StringId,
        /// The owner's process.
        pub pid: i32,
    }

    /// The system calls of one name that a thread made on one file, within a fraction of a second.
    file_uses, record Some(70), lasting duration;
    pub struct FileUse {
        /// From the start of the first to the end of the last.
        pub duration: Nanos,
        pub thread: ThreadId,
        /// Or the description of a socket or a pipe.
        pub path: StringId,
        pub call: StringId,
        pub count: u64,
        /// How many of them opened it.
        pub opens: u64,
        pub not_found: u64,
        pub other_errors: u64,
        /// The time spent in them.
        pub total: Nanos,
        pub max: Nanos,
        pub bytes_read: u64,
        pub bytes_written: u64,
    }

    /// A thread's uninterrupted stay on one CPU.
    runs, record Some(23), lasting duration;
    pub struct Run {
        pub duration: Nanos,
        pub cpu: u16,
        pub thread: ThreadId,
        /// How long it had been runnable before it got the CPU; 0 when unknown.
        pub delay: Nanos,
    }

    wakeups, record Some(24);
    pub struct Wakeup {
        /// The CPU that the woken thread went on to run on.
        pub cpu: u16,
        pub thread: ThreadId,
        pub waker: Waker,
        /// That CPU had been idle.
        pub from_idle: bool,
        /// How many wakeups this stands for: above 1 only where they were thinned.
        pub count: u32,
    }

    /// A time that a thread spent off the CPU. A long one is stored in pieces, of which all but the
    /// last are [`WaitKind::Unfinished`].
    waits, record Some(33), lasting duration;
    pub struct Wait {
        /// Until it ran again.
        pub duration: Nanos,
        /// The last part of that, in which it only lacked a CPU.
        pub delay: Nanos,
        pub thread: ThreadId,
        pub stack: StackId,
        /// Stacks were thinned, so this is that of a like wait of the same thread.
        pub is_stack_borrowed: bool,
        pub kind: WaitKind,
        pub waker: Actor,
        /// Empty where none was taken.
        pub waker_stack: StackId,
        /// Who had the CPU during the delay.
        pub rival: Actor,
    }

    /// The time in which one run of a repeated command was recorded.
    command_runs, record Some(80), lasting duration;
    pub struct CommandRun {
        pub duration: Nanos,
    }

    /// A time in which switches were lost or the recording was paused, so waits may be wrong.
    wait_gaps, record Some(34), lasting duration;
    pub struct WaitGap {
        pub duration: Nanos,
    }

    /// One call of a traced function, or a slow system call. It is in no [`CallSum`].
    calls, record Some(60), lasting duration;
    pub struct Call {
        /// Of an unfinished call, how long it was seen to run; 0 if that is not known.
        pub duration: Nanos,
        pub thread: ThreadId,
        /// At its start. That of a function ends in the function itself.
        pub stack: StackId,
        pub name: StringId,
        pub kind: CallKind,
        /// It was not seen to return.
        pub is_unfinished: bool,
        /// The `errno` of a system call that failed, or 0.
        pub error: u16,
        /// The path, socket or pipe that it worked on, or empty.
        pub file: StringId,
    }

    /// Calls of like length that were only counted. The rows of one name make up its histogram.
    call_sums, record Some(61), lasting duration;
    pub struct CallSum {
        /// Of the interval in which they were counted.
        pub duration: Nanos,
        pub thread: ThreadId,
        pub name: StringId,
        pub kind: CallKind,
        /// With those that failed or never returned.
        pub count: u64,
        pub errors: u64,
        /// These have no part in the three durations.
        pub unfinished: u64,
        pub total: Nanos,
        pub min: Nanos,
        pub max: Nanos,
    }
}

coded! {
    pub enum WaitKind {
        #[default]
        Slept = 0,
        Preempted = 1,
        /// A new thread waited for its first run. Its waker created it.
        Forked = 2,
        /// It was still waiting when this was stored.
        Unfinished = 3,
        /// The sum of short waits that were too many to store, ending where the last did. It has a
        /// waker if all had the same.
        Merged = 4,
    } else Merged

    pub enum CallKind {
        #[default]
        Function = 0,
        System = 1,
    } else Function

    pub enum LossKind {
        /// Records that the kernel or an overloaded recorder dropped.
        #[default]
        Samples = 0,
        /// Samples that were kept without their stack copy.
        StackCopies = 1,
        /// Waits and runs that were merged with others to bound their cost.
        Thinned = 2,
        Allocations = 3,
        BusMessages = 4,
        /// Marks, logs and counter values that a program sent but that could not be read.
        Marks = 5,
        /// Nanoseconds that the kernel charged to the target, and that no sample stands for.
        CpuTime = 6,
    } else Samples

    pub enum StackSource {
        /// The kernel walked it.
        Walk = 0,
        /// It was unwound from a copy of the stack's top.
        #[default]
        Copy = 1,
        FramePointers = 2,
        /// Of the stacks above: it had both a walk and a copy, and they agree as far as both reach.
        Confirmed = 3,
        /// It had both, and they do not.
        Disputed = 4,
    } else Confirmed

    pub enum Severity {
        Debug = 0,
        #[default]
        Info = 1,
        Message = 2,
        Warning = 3,
        Critical = 4,
        Error = 5,
    } else Info

    pub enum Bus {
        #[default]
        Other = 0,
        System = 1,
        Session = 2,
    } else Other

    pub enum BusMessageKind {
        #[default]
        MethodCall = 0,
        MethodReturn = 1,
        Error = 2,
        Signal = 3,
    } else Signal
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Waker {
    Thread(ThreadId),
    /// A timer, a device or another cause outside any thread, as text.
    Interrupt(StringId),
}

impl Default for Waker {
    fn default() -> Self {
        Self::Interrupt(StringId::EMPTY)
    }
}

impl References for Waker {
    fn visit(&mut self, visitor: &mut impl Visitor) {
        match self {
            Self::Thread(thread) => thread.visit(visitor),
            Self::Interrupt(cause) => cause.visit(visitor),
        }
    }
}

/// What ended a wait, or had a CPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Actor {
    #[default]
    Unknown,
    Thread(ThreadId),
    /// The name of a process that was not recorded, or of a kernel thread.
    Outside(StringId),
    /// A timer or a device, as in [`Waker::Interrupt`].
    Interrupt(StringId),
}

impl Actor {
    /// Unknown if it has not outlived the restart.
    pub fn renumbered(self, ids: &crate::Renumbering) -> Self {
        let renumbered = match self {
            Self::Unknown => None,
            Self::Thread(thread) => ids.get(thread).map(Self::Thread),
            Self::Outside(name) => ids.get(name).map(Self::Outside),
            Self::Interrupt(name) => ids.get(name).map(Self::Interrupt),
        };
        renumbered.unwrap_or_default()
    }
}

impl References for Actor {
    fn visit(&mut self, visitor: &mut impl Visitor) {
        match self {
            Self::Unknown => {}
            Self::Thread(thread) => thread.visit(visitor),
            Self::Outside(name) | Self::Interrupt(name) => name.visit(visitor),
        }
    }
}

impl Wait {
    /// When it got a CPU again.
    pub fn end(&self) -> Nanos {
        self.time.saturating_add(self.duration)
    }

    /// When it could have gone on.
    pub fn woken(&self) -> Nanos {
        self.time.saturating_add(self.blocked())
    }

    pub fn blocked(&self) -> Nanos {
        self.duration.saturating_sub(self.delay).max(0)
    }
}

impl Call {
    pub fn end(&self) -> Nanos {
        self.time.saturating_add(self.duration.max(0))
    }
}

impl CommandRun {
    pub fn end(&self) -> Nanos {
        self.time.saturating_add(self.duration)
    }
}

impl HeapEvent {
    pub fn is_free(&self) -> bool {
        self.count == 0
    }
}

impl Tables {
    pub fn stacks_from(&self, source: StackSource) -> u64 {
        let rows = self.stack_counts.iter().filter(|row| row.source == source);
        rows.fold(0, |total, row| total.saturating_add(row.count))
    }

    pub fn lost(&self, kind: LossKind) -> u64 {
        let losses = self.losses.iter().filter(|loss| loss.kind == kind);
        losses.fold(0, |total, loss| total.saturating_add(loss.count))
    }
}

/// The names that still have an owner after these changes, which later messages need.
pub(crate) fn owned_names<'a>(changes: impl Iterator<Item = &'a BusName>) -> Vec<BusName> {
    let latest: FxHashMap<_, _> = changes.map(|row| ((row.bus, row.name), *row)).collect();
    let mut owned = Vec::from_iter(latest.into_values().filter(|row| row.owner != StringId::EMPTY));
    owned.sort_by_key(|row| (row.time, row.name));
    owned
}
