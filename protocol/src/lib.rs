//! What a collector and its client agree on: D-Bus names, [`Options`] and the stream. This crate
//! never knows how samples are taken or what is made of them.
//!
//! A recording is one `SEQPACKET` socket. The collector writes a [`Header`] (or a [`Failure`]),
//! then [`Record`]s in time order, then an [`End`]. The client writes [`Control`]s. Both ends run
//! on one machine, so numbers are in its byte order and times are `CLOCK_MONOTONIC` nanoseconds.
//!
//! The stream is a released interface. Kinds of record may be added, and fields at the end of a
//! record; readers skip what they do not know. `docs/protocol.md` gives the layout.

#[macro_use]
mod wire;

pub mod bus;
mod clock;
mod control;
mod header;
mod options;
mod probes;
mod receiver;
mod records;
mod sender;
pub mod service;
mod syscalls;
#[cfg(test)]
mod tests;

use std::io;
use std::os::fd::OwnedFd;

use rustix::net::{AddressFamily, SocketFlags, SocketType};

pub use clock::{clock_offset, now, own_clock_offset};
pub use control::{Control, Controller};
pub use header::{Architecture, EventInfo, EventKind, Failure, FailureKind, Header};
pub use options::{BusCapture, Options, Target, Unwind};
pub use probes::{Probe, ProbeSite, ProbeWord};
pub use receiver::{Batch, Receiver, StreamError};
pub use records::*;
pub use sender::Sender;
pub use smolder_walk::{Walk, table};
pub use syscalls::{FileCalls, SlowSyscall, SyscallSum};
pub use wire::Encode;

pub const BUS_NAME: &str = "org.smolder.Profiler1";
pub const INTERFACE: &str = "org.smolder.Profiler1";
pub const OBJECT_PATH: &str = "/org/smolder/Profiler1";
pub const POLKIT_ACTION: &str = "org.smolder.profile";
/// Probes change the code of a process, which is more than reading it.
pub const POLKIT_TRACE_ACTION: &str = "org.smolder.trace";

/// Changes only when an older reader could no longer skip what is new.
pub const VERSION: u32 = 1;

/// No message is longer, in bytes.
pub const MAX_MESSAGE: usize = 192_000;

/// No message carries more descriptors.
pub const MAX_DESCRIPTORS: usize = 16;

/// `CLOCK_MONOTONIC` outside any time namespace, in nanoseconds.
pub type Nanos = u64;

/// The two ends of a new stream. They are alike.
pub fn socket_pair() -> io::Result<(OwnedFd, OwnedFd)> {
    let (family, flags) = (AddressFamily::UNIX, SocketFlags::CLOEXEC);
    Ok(rustix::net::socketpair(family, SocketType::SEQPACKET, flags, None)?)
}
