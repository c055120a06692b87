//! One recording: launching, sources and building the profile. This crate never knows what is asked
//! of a recording or who shows it: no analysis, no importer or exporter, and no toolkit.
//!
//! [`Recording::start`] gets a sampler, starts the other sources and launches the command. Each
//! source adds to one shared profile from its own thread, and a conductor thread writes that to
//! the output as it grows. Everything here runs as the user.

mod cgroup;
mod clock_offsets;
mod conductor;
mod cpu_time;
pub mod doctor;
mod error;
mod inner_pids;
mod launch;
mod mapped_file;
mod output;
mod perf;
mod preload;
mod recording;
pub mod sampler;
mod scheduler;
mod settings;
mod setup;
mod source;
mod sources;
mod state;
mod store;
mod waiting;

pub use cpu_time::Unsampled;
pub use error::Error;
pub use launch::Launched;
pub use output::save;
pub use recording::{Ending, Finished, PendingSnapshot, Phase, Recording, Status};
pub use settings::{Command, Output, SamplerChoice, Settings, Target};
pub use smolder_protocol::Unwind;
pub use store::Totals;

/// Starts the diagnostic log, which is silent unless `SMOLDER_LOG` is set.
pub fn start_log() {
    smolder_collector::log::start(tracing::level_filters::LevelFilter::OFF);
}
