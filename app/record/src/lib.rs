//! One recording: launching, sources and building the profile. This crate never knows what is asked
//! of a recording or who shows it: no analysis, no importer or exporter, and no toolkit.
//!
//! [`Recording::start`] gets a sampler, starts the other sources and launches the command. Each
//! source reads on a thread of its own, and sends batches to the owner thread, which alone has the
//! builder. Twice a second the recording loop has the owner seal a segment, and hands it to the
//! output thread, which writes it and shows it to [`Live`]. Everything here runs as the user.

mod cgroup;
mod clock_offsets;
mod command_output;
mod cpu_time;
mod descendants;
pub mod doctor;
mod error;
mod gjs;
mod inner_pids;
mod launch;
mod live;
mod mapped_file;
mod output;
mod owner;
mod perf;
mod preload;
mod probes;
mod process_names;
mod recording;
mod recording_loop;
mod remote;
mod repeated;
mod request;
mod restarts;
pub mod sampler;
mod scheduler;
mod settings;
mod setup;
mod source;
mod sources;
mod state;
mod status;
mod totals;
mod waiting;

pub use command_output::CommandOutput;
pub use cpu_time::Unsampled;
pub use descendants::Survivor;
pub use error::Error;
pub use launch::{Launched, ignored_signals};
pub use live::Live;
pub use probes::function_in;
pub use recording::{Finished, PendingSnapshot, Recording};
pub use remote::server::serve;
pub use repeated::RepeatedOutput;
pub use settings::{Command, Output, SamplerChoice, Settings, Streams, Target};
pub use smolder_collector::keep_little_free_memory;
pub use smolder_protocol::Unwind;
pub use status::{Ending, Phase, Status};
pub use totals::Totals;

/// Starts the diagnostic log, which is silent unless `SMOLDER_LOG` is set.
pub fn start_log() {
    smolder_collector::log::start(tracing::level_filters::LevelFilter::OFF);
}
