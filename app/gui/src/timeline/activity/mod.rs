//! The tracks of frames, marks, D-Bus traffic, logs, counters and the scheduler.

mod bands;
mod calls;
pub mod counters;
pub mod frames;
pub mod marks;
mod messages;
pub mod runs;
pub mod states;

use smolder_analysis::{Analysis, Scope};

use crate::timeline::track::{Extent, Ranked};

/// They cover all time, and the processes and threads of `scope`.
pub fn tracks(analysis: &Analysis, scope: &Scope, extent: Extent) -> Vec<Ranked> {
    let mut tracks = marks::tracks(analysis, scope);
    tracks.extend(frames::track(analysis, scope));
    tracks.extend(calls::tracks(analysis, scope));
    tracks.extend(messages::bus_track(analysis, scope));
    if extent == Extent::All {
        tracks.extend(messages::log_track(analysis, scope));
        tracks.extend(runs::tracks(analysis, scope));
        tracks.extend(counters::tracks(analysis, scope));
    }
    tracks
}
