//! Why a recording failed, in sentences that say what to do.

use std::io;
use std::path::PathBuf;

use crate::{preload, sampler};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The settings contradict themselves, or name something that is not there.
    #[error("{0}")]
    Settings(String),

    #[error("The command {0} was not found. Check its spelling, or give its path.")]
    NoCommand(String),

    #[error("Cannot run {program}: {cause}.")]
    Launch { program: String, cause: io::Error },

    #[error("{} exists already. Choose another name, or overwrite it with --force.", .0.display())]
    Exists(PathBuf),

    #[error("Cannot write {}: {cause}. Choose another place for the recording.", .path.display())]
    Output { path: PathBuf, cause: io::Error },

    #[error(transparent)]
    Sampler(#[from] sampler::Error),

    #[error(transparent)]
    Preload(#[from] preload::Error),

    #[error("{perf}\n  timer: {timer}")]
    NoSampler { perf: sampler::Error, timer: preload::Error },

    #[error("The recording could not be copied: {0}.")]
    Snapshot(io::Error),

    #[error("The recording has ended.")]
    Ended,

    #[error("The recording could not be set up: {0}.")]
    Io(#[from] io::Error),
}

impl Error {
    pub fn is_cancelled(&self) -> bool {
        matches!(self, Self::Sampler(sampler::Error::Cancelled))
    }
}
