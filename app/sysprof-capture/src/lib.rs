//! Sysprof's frames, as its captures hold them and as instrumented programs write them to rings.
//!
//! This crate never knows where frames come from or go to: no files, no rings, no symbols and no
//! analysis. Every frame is untrusted, and none makes it panic.

mod activity;
pub mod bundle;
pub mod conventions;
pub mod dbus;
mod encode;
mod frame;
mod merge;

pub use activity::Activity;
pub use encode::Encoder;
pub use frame::*;
pub use merge::{Drained, Merger};
pub use smolder_bytes::Endian;
