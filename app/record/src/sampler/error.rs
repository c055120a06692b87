//! Why a recording did not start, in sentences that say what to do.

use smolder_protocol::{Failure, FailureKind, POLKIT_ACTION, StreamError};

use super::Sampler;

const WITHOUT_AUTHORIZATION: &str = "A command of your own can be recorded without authorization: \
    choose the embedded or the timer sampler.";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Cancelled before the recording started.")]
    Cancelled,

    #[error(
        "Not authorized to record: polkit refused. It takes an administrator's password, or a rule \
         that allows {POLKIT_ACTION}. {WITHOUT_AUTHORIZATION}"
    )]
    Refused,

    #[error("Not authorized to record: the password prompt was dismissed.")]
    Dismissed,

    #[error(
        "Not authorized to record: polkit needs a password and has no agent to ask for it. Try \
         again in a terminal or a desktop session, or as root. {WITHOUT_AUTHORIZATION}"
    )]
    NoAgent,

    /// The chosen sampler is not installed or does not run.
    #[error("{0}")]
    Missing(String),

    /// No sampler can open perf events, and nobody refused: only then may timers stand in.
    #[error("Perf events are unavailable.{}", list(.0))]
    PerfUnavailable(Vec<(Sampler, Error)>),

    #[error(transparent)]
    Collector(Failure),

    #[error("{0}")]
    Failed(String),
}

impl Error {
    pub(super) fn leaves_other_samplers(&self) -> bool {
        use FailureKind::{NotPermitted, Unavailable};
        matches!(
            self,
            Self::Missing(_) | Self::Collector(Failure { kind: NotPermitted | Unavailable, .. })
        )
    }

    pub(crate) fn is_lack_of_privilege(&self) -> bool {
        self.leaves_other_samplers()
            || matches!(
                self,
                Self::Refused | Self::Dismissed | Self::NoAgent | Self::PerfUnavailable(_)
            )
    }

    pub(super) fn no_polkit(cause: &str) -> Self {
        Self::Missing(format!("{cause} Install and start polkit, or record as root."))
    }
}

impl From<StreamError> for Error {
    fn from(error: StreamError) -> Self {
        match error {
            StreamError::Failed(failure) => Self::Collector(failure),
            error => Self::Failed(error.to_string()),
        }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Failed(format!("The recording could not be set up: {error}."))
    }
}

fn list(reasons: &[(Sampler, Error)]) -> String {
    reasons.iter().map(|(sampler, error)| format!("\n  {}: {error}", sampler.name())).collect()
}
