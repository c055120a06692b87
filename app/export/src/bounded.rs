//! Keeps output in proportion to the recording.
//!
//! A recording stores each stack and each name once, and most formats spell them out for every
//! use. Depth, samples and the length of names then multiply.

use std::io::{self, Write};

use smolder_analysis::WeightedStack;
use smolder_import::limits::{self, EXPANSION_RATIO, FREE_OUTPUT_BYTES};
use smolder_model::{Id, Snapshot};

/// What shaping one frame of one stack counts for, whether or not it is then written.
const BYTES_PER_FRAME: u64 = 8;

/// A writer that fails once it has been given more than a profile can account for.
pub struct Bounded<W> {
    output: W,
    limit: u64,
    written: u64,
}

impl<W: Write> Bounded<W> {
    pub fn new(profile: &Snapshot, output: W) -> Self {
        Self { output, limit: limit(profile), written: 0 }
    }

    pub(crate) fn into_inner(self) -> W {
        self.output
    }
}

impl<W: Write> Write for Bounded<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        check(self.written + bytes.len() as u64, self.limit)?;
        let count = self.output.write(bytes)?;
        self.written += count as u64;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

/// For output that walks each of these stacks. Refuses at once if that alone is too much.
pub(crate) fn check_stacks(
    profile: &Snapshot,
    stacks: impl Iterator<Item = WeightedStack>,
) -> io::Result<()> {
    let depths = limits::stack_depths(profile);
    let frames: u64 = stacks.map(|it| u64::from(depths[it.stack.index()])).sum();
    check(frames.saturating_mul(BYTES_PER_FRAME), limit(profile))
}

fn limit(profile: &Snapshot) -> u64 {
    FREE_OUTPUT_BYTES + profile.byte_size() as u64 * EXPANSION_RATIO
}

/// For output that is built in memory first, which gets a tenth of the room that a stream does.
pub(crate) fn memory_limit(profile: &Snapshot) -> u64 {
    FREE_OUTPUT_BYTES + profile.byte_size() as u64 * EXPANSION_RATIO / 10
}

pub(crate) fn check(bytes: u64, limit: u64) -> io::Result<()> {
    if bytes <= limit {
        return Ok(());
    }
    Err(io::Error::other(format!(
        "the output would pass its limit of {} for this recording, whose stacks are very deep or \
         whose names are very long; select less of it",
        limits::describe(limit)
    )))
}
