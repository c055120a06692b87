//! Lets another thread watch and cancel the opening of a file.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use crate::Error;

const STEPS: f64 = 1e6;

/// Use a new one for each file.
#[derive(Debug, Default)]
pub struct Progress {
    done: AtomicU32,
    cancelled: AtomicBool,
}

impl Progress {
    pub fn new() -> Self {
        Self::default()
    }

    /// From 0 to 1. It never decreases.
    pub fn fraction(&self) -> f64 {
        f64::from(self.done.load(Relaxed)) / STEPS
    }

    /// Makes the opening end soon with [`Error::Cancelled`].
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }

    pub(crate) fn whole(&self) -> Stage<'_> {
        Stage { progress: self, start: 0.0, width: 1.0 }
    }
}

/// One step's share of the whole.
#[derive(Clone, Copy)]
pub(crate) struct Stage<'a> {
    progress: &'a Progress,
    start: f64,
    width: f64,
}

impl Stage<'_> {
    pub fn part(self, share: Range<f64>) -> Self {
        let start = self.start + self.width * share.start;
        Self { start, width: self.width * (share.end - share.start), ..self }
    }

    /// Fails once the user has cancelled.
    pub fn report(self, done: u64, total: u64) -> Result<(), Error> {
        let share = (done as f64 / total.max(1) as f64).min(1.0);
        self.progress.done.fetch_max(((self.start + self.width * share) * STEPS) as u32, Relaxed);
        if self.progress.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }
}
