//! Opens recordings, Smolder's own and those of other profilers, with a module for each format.
//! This crate never knows what is asked of a recording or how one is made: no analysis, no
//! recorder, and it writes no format.
//!
//! [`open`] turns a file of any supported format into a snapshot, recognising it by content. Every
//! input is untrusted: readers keep what precedes damage and add a warning, refuse what passes the
//! [`limits`], and never panic.

mod advice;
mod bpftrace;
mod code;
mod error;
pub mod folded;
mod gmon;
mod input;
mod json;
pub mod limits;
mod open;
mod perf;
mod perf_script;
pub mod pprof;
mod progress;
mod syscap;

pub use error::Error;
pub use open::{OpenOptions, open, open_bytes, open_file, open_stream, recording_file};
pub use progress::Progress;
