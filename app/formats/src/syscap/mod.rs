//! Sysprof's captures, and the frames that instrumented programs write in the same format.

mod activity;
mod bundle;
mod capture;
mod encode;
mod first_pass;
mod frame;
mod merge;
mod names;
mod read;
mod stacks;
mod tasks;
mod write;
mod write_activity;

pub(crate) use capture::is_capture;
pub use frame::{Addresses, Body, CounterDefinition, FRAME_HEADER_BYTES, Frame, Map, frame_length};
pub use merge::{Drained, Merger};
pub(crate) use read::read;
pub use write::{write, write_merged};
