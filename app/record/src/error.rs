//! Why a recording failed, in sentences that say what to do.

use std::io;
use std::path::PathBuf;

use smolder_model::{Explain, N_, Sentence};

use crate::{preload, probes, sampler};

#[derive(Debug, thiserror::Error)]
#[error("{}", self.explain())]
pub enum Error {
    /// The settings contradict themselves, or name something that is not there.
    Settings(Box<Sentence>),
    NoCommand(String),
    Launch {
        program: String,
        cause: io::Error,
    },
    Exists(PathBuf),
    Output {
        path: PathBuf,
        cause: io::Error,
    },
    #[error(transparent)]
    Sampler(#[from] sampler::Error),
    #[error(transparent)]
    Preload(#[from] preload::Error),
    #[error(transparent)]
    Probes(#[from] probes::Error),
    NoSampler {
        perf: sampler::Error,
        timer: preload::Error,
    },
    /// Another machine cannot be reached, or did not start to record.
    Remote(Box<Sentence>),
    Snapshot(io::Error),
    Write(io::Error),
    Ended,
    Io(#[from] io::Error),
}

impl Explain for Error {
    fn explain(&self) -> Sentence {
        match self {
            Self::Settings(sentence) | Self::Remote(sentence) => (**sentence).clone(),
            Self::NoCommand(program) => Sentence::new(N_(
                "The command {program} was not found. Check its spelling, or give its path.",
            ))
            .with("program", program),
            Self::Launch { program, cause } => Sentence::new(N_("Cannot run {program}: {cause}."))
                .with("program", program)
                .with("cause", cause),
            Self::Exists(path) => Sentence::new(N_(
                "{path} exists already. Choose another name, or overwrite it with --force.",
            ))
            .with("path", path.display()),
            Self::Output { path, cause } => Sentence::new(N_(
                "Cannot write {path}: {cause}. Choose another place for the recording.",
            ))
            .with("path", path.display())
            .with("cause", cause),
            Self::Sampler(error) => error.explain(),
            Self::Preload(error) => error.explain(),
            Self::Probes(error) => error.explain(),
            Self::NoSampler { perf, timer } => {
                sampler::with_reason(perf.explain(), "timer", timer.explain())
            }
            Self::Snapshot(cause) => {
                Sentence::new(N_("The recording could not be copied: {cause}."))
                    .with("cause", cause)
            }
            Self::Write(cause) => Sentence::new(N_(
                "Writing the recording failed: {cause}. What was written before is kept.",
            ))
            .with("cause", cause),
            Self::Ended => Sentence::new(N_("The recording has ended.")),
            Self::Io(cause) => Sentence::new(N_("The recording could not be set up: {cause}."))
                .with("cause", cause),
        }
    }
}

impl Error {
    pub(crate) fn settings(sentence: Sentence) -> Self {
        Self::Settings(Box::new(sentence))
    }

    pub(crate) fn remote(sentence: Sentence) -> Self {
        Self::Remote(Box::new(sentence))
    }

    pub fn is_cancelled(&self) -> bool {
        matches!(self, Self::Sampler(sampler::Error::Cancelled))
    }
}
