//! Smolder's data model and the `.smolder` file.
//!
//! Recorders and importers fill a [`ProfileBuilder`]; everything else reads the finished
//! [`Profile`]. In a finished profile every id is in range, every location has at least one
//! frame and every timed table is sorted by time, so readers index without checking.
//! Questions about a profile belong in `smolder-analysis`, not here.

mod activity;
mod branches;
mod builder;
mod code;
mod date;
pub mod file;
mod ids;
mod profile;
mod retain;
mod samples;
mod strings;
mod tasks;

pub use activity::*;
pub use branches::Branches;
pub use builder::ProfileBuilder;
pub use code::*;
pub use ids::*;
pub use profile::{Detail, Loss, LossKind, NOTABLE_UNSAMPLED_SHARE, Profile, RECORDER_DETAIL};
pub use retain::{IdMap, Renumbering};
pub use samples::*;
pub use strings::Strings;
pub use tasks::{Process, Thread};

/// A moment on the recording's one clock (`CLOCK_MONOTONIC`), or a duration, in nanoseconds.
pub type Nanos = i64;

pub const NANOS_PER_SECOND: Nanos = 1_000_000_000;
