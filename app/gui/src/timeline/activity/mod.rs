//! The tracks of marks, D-Bus traffic, logs, counters and the scheduler.

mod bands;
pub mod counters;
pub mod marks;
mod messages;
pub mod runs;

use smolder_analysis::{Analysis, Scope};

use crate::timeline::track::Track;

/// From top to bottom. They cover all time, and the processes and threads of `scope`.
pub fn tracks(analysis: &Analysis, scope: &Scope) -> Vec<Box<dyn Track>> {
    let sources = [marks::tracks, messages::tracks, runs::tracks, counters::tracks];
    sources.into_iter().flat_map(|source| source(analysis, scope)).collect()
}
