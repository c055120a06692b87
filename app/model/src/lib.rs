//! What a recording holds. This crate never knows where data comes from, how a file is laid out,
//! or what is asked of it, and it does no I/O.
//!
//! A [`Builder`] takes rows and seals them into immutable [`Segment`]s, which can go to a file, a
//! pipe or a window. An [`Accumulator`] or a [`History`] adds segments up to a [`Snapshot`], which
//! is what analysis reads. In a snapshot every id is in range, every location has a frame and every
//! timed table is sorted, so readers index without checking.

mod accumulator;
mod advice;
mod blocks;
mod branches;
mod builder;
mod checker;
mod code;
mod coded;
mod copier;
mod date;
mod definitions;
mod history;
mod ids;
mod indexer;
mod joiner;
mod listed_name;
pub mod paths;
mod references;
mod runs;
mod sampler;
mod samples;
mod script;
mod segment;
mod sentence;
mod short_name;
mod snapshot;
mod stacks;
mod strings;
mod tables;
mod tasks;
mod timed;
mod warning;

pub use accumulator::Accumulator;
pub use advice::{Advice, AdviceKind};
pub use blocks::{BLOCK_SAMPLES, Block, EventSamples};
pub use builder::{Builder, StackRow};
pub use checker::{BadSegment, SegmentChecker};
pub use code::*;
pub use definitions::*;
pub use history::History;
pub use ids::*;
pub use indexer::{FEWEST_INDEXED_SAMPLES, Indexer};
pub use joiner::Joiner;
pub use listed_name::ListedName;
pub use references::{References, Renumbering, Visitor};
pub use runs::MAX_RUNS;
pub use sampler::Sampler;
pub use samples::*;
pub use script::{ScriptCall, ScriptLocations};
pub use segment::{IndexedSamples, Names, NewStack, Segment, Span};
pub use sentence::{Explain, N_, Sentence};
pub use short_name::short_name;
pub use snapshot::Snapshot;
pub use stacks::{StackPages, Stacks};
pub use strings::Strings;
pub use tables::*;
pub use tasks::*;
pub use timed::{TableVisitor, Timed};
pub use warning::{Warning, WarningKind, fill_template};

/// A moment on the recording's one clock (`CLOCK_MONOTONIC`), or a duration, in nanoseconds.
pub type Nanos = i64;

pub const NANOS_PER_SECOND: Nanos = 1_000_000_000;

/// Keeps a time or a duration from an untrusted source within 36 years, so that sums of a few
/// cannot overflow.
#[inline]
pub fn clamp_time(time: Nanos) -> Nanos {
    time.clamp(-(1 << 60), 1 << 60)
}
