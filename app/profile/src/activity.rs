//! What happened beside the samples: marks, logs, counters, D-Bus traffic and scheduling.
//!
//! Sources outside the kernel know only a pid, which is 0 when unknown. A pid and a time
//! together find the [`Process`](crate::Process).

use crate::{Nanos, StringId, ThreadId};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Mark {
    /// When it began, which can be before the recording did.
    pub time: Nanos,
    pub duration: Nanos,
    pub pid: i32,
    pub group: StringId,
    pub name: StringId,
    pub message: StringId,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Severity {
    Debug,
    #[default]
    Info,
    Message,
    Warning,
    Critical,
    Error,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Log {
    pub time: Nanos,
    pub pid: i32,
    pub severity: Severity,
    pub domain: StringId,
    pub message: StringId,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counter {
    pub category: StringId,
    pub name: StringId,
    pub description: StringId,
    /// A symbol such as `%`, `B`, `B/s`, `Hz` or `W`; empty for a plain number.
    pub unit: StringId,
    /// The program that defined it; 0 for the machine's own.
    pub pid: i32,
    pub points: Vec<CounterPoint>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CounterPoint {
    pub time: Nanos,
    pub value: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Bus {
    #[default]
    Other,
    System,
    Session,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum BusMessageKind {
    #[default]
    MethodCall,
    MethodReturn,
    Error,
    Signal,
}

/// A D-Bus message's header, as it was sent.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct BusMessage {
    /// When the bus had it, at the latest.
    pub time: Nanos,
    /// How much earlier that may have been; 0 if `time` is true.
    pub slack: Nanos,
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
}

/// From `time` on, `name` (unique or well known) belongs to the connection `owner`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct BusName {
    pub time: Nanos,
    pub bus: Bus,
    pub name: StringId,
    /// A unique name; empty once `name` is released.
    pub owner: StringId,
    /// The owner's process.
    pub pid: i32,
}

/// A thread's uninterrupted stay on one CPU.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Run {
    pub time: Nanos,
    pub duration: Nanos,
    pub cpu: u16,
    pub thread: ThreadId,
    /// How long it had been runnable before it got the CPU; 0 when unknown.
    pub delay: Nanos,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Waker {
    Thread(ThreadId),
    /// A timer, a device or another cause outside any thread, as text.
    Interrupt(StringId),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wakeup {
    pub time: Nanos,
    /// The CPU that the woken thread went on to run on.
    pub cpu: u16,
    pub thread: ThreadId,
    pub waker: Waker,
    /// That CPU had been idle.
    pub from_idle: bool,
    /// How many wakeups this stands for: above 1 only where they were thinned.
    pub count: u32,
}
