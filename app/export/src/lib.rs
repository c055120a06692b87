//! Writes a view of a recording for other tools and for people, with a module for each format.
//! This crate never knows how a recording was made or where the output goes: its callers choose
//! the file and replace it safely.
//!
//! The names and numbers of a format that Smolder also reads come from its reader, so that the two
//! cannot disagree.

mod bounded;
mod date;
pub mod firefox;
pub mod flamegraph;
pub mod folded;
pub mod listing;
pub mod markdown;
pub mod perfetto;
pub mod pprof;
pub mod syscap;
mod whole_samples;

pub use bounded::Bounded;
