//! What the preload library and the recorder say to each other. This crate never knows a recording,
//! a symbol, or what either end does with a record.
//!
//! The recorder listens on an abstract socket and puts a [`Config`] in the command's environment.
//! Each process makes a sealed memfd, sends it there with the [`Config::greeting`], and closes both
//! descriptors. From then on it only writes [`Record`]s to the [`Ring`] in that memory.
//!
//! The writing side neither allocates nor locks, so signal handlers may use it. The reading side
//! trusts nothing that it finds in the memory.

mod config;
mod record;
mod ring;

pub use config::Config;
pub use record::{Bypass, CallStack, MAX_DEPTH, Name, REGISTERS, Record, STACK_BUFFERS, Stamp};
pub use ring::{Damaged, Header, Reader, Ring, Share, Slot};

/// The unit of a ring: a `u64` in native byte order.
pub type Word = [u8; 8];
