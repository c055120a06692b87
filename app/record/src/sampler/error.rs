//! Why a recording did not start, in sentences that say what to do.

use smolder_model::{Explain, N_, Sentence};
use smolder_protocol::{Failure, FailureKind, POLKIT_ACTION, POLKIT_TRACE_ACTION, StreamError};

use super::Sampler;

const WITHOUT_AUTHORIZATION: &str =
    N_("A command of your own can be recorded without authorization: \
    choose the embedded or the timer sampler.");

#[derive(Debug, thiserror::Error)]
#[error("{}", self.explain())]
pub enum Error {
    Cancelled,
    Refused,
    Dismissed,
    NoAgent,
    /// The chosen sampler is not installed or does not run.
    Missing(Box<Sentence>),
    /// No sampler can open perf events, and nobody refused: only then may timers stand in.
    PerfUnavailable(Vec<(Sampler, Error)>),
    #[error(transparent)]
    Collector(Failure),
    Failed(Box<Sentence>),
}

impl Explain for Error {
    fn explain(&self) -> Sentence {
        match self {
Self::Cancelled => Sentence::new(N_("Cancelled before the recording started.")),
Self::Refused => Sentence::new(N_("Not authorized to record: polkit refused. It takes an administrator's password, or \
                 a rule that allows {action}. {alternative}")).with("action", POLKIT_ACTION).with_clause("alternative", WITHOUT_AUTHORIZATION),
Self::Dismissed => Sentence::new(N_("Not authorized to record: the password prompt was dismissed.")),
Self::NoAgent => Sentence::new(N_("Not authorized to record: polkit needs a password and has no agent to ask for it. \
                 Try again in a terminal or a desktop session, or as root. {alternative}")).with_clause("alternative", WITHOUT_AUTHORIZATION),
Self::Missing(sentence) | Self::Failed(sentence) => (**sentence).clone(),
Self::PerfUnavailable(reasons) => {
with_reasons(Sentence::new(N_("Perf events are unavailable.")), reasons)
}
Self::Collector(failure) => Sentence::verbatim(failure),
        }
    }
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

    /// The same for a recording of system calls, for which no sampler without privilege will do.
    pub(crate) fn about_syscalls(self) -> Self {
        match self {
            Self::Refused | Self::NoAgent => {
                let sentence = Sentence::new(N_(
                    "Not authorized to count system calls. That takes root, an administrator's \
                     password in a terminal or a desktop session, or a polkit rule that allows \
                     {action}.",
                ));
                Self::failed(sentence.with("action", POLKIT_ACTION))
            }
            Self::PerfUnavailable(reasons) => {
                let statement =
                    N_("Counting system calls needs BPF, and either root or Smolder's service.");
                Self::failed(with_reasons(Sentence::new(statement), &reasons))
            }
            other => other,
        }
    }

    /// The same for a recording with probes, for which no sampler without privilege will do.
    pub(crate) fn about_probes(self) -> Self {
        match self {
            Self::Refused | Self::NoAgent => {
                let sentence = Sentence::new(N_(
                    "Not authorized to place probes. That takes root, an administrator's password \
                     in a terminal or a desktop session, or a polkit rule that allows {action}.",
                ));
                Self::failed(sentence.with("action", POLKIT_TRACE_ACTION))
            }
            Self::PerfUnavailable(reasons) => {
                let statement = Sentence::new(N_(
                    "Tracing functions, and following the heap of a running process, need BPF and \
                     either root or Smolder's service.",
                ));
                Self::failed(with_reasons(statement, &reasons))
            }
            other => other,
        }
    }

    pub(super) fn missing(sentence: Sentence) -> Self {
        Self::Missing(Box::new(sentence))
    }

    pub(super) fn failed(sentence: Sentence) -> Self {
        Self::Failed(Box::new(sentence))
    }

    pub(super) fn no_polkit(cause: Sentence) -> Self {
        let advice = Sentence::new(N_("{cause} Install and start polkit, or record as root."));
        Self::missing(advice.with_part("cause", cause))
    }
}

impl From<StreamError> for Error {
    fn from(error: StreamError) -> Self {
        match error {
            StreamError::Failed(failure) => Self::Collector(failure),
            error => Self::failed(Sentence::verbatim(error)),
        }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::failed(
            Sentence::new(N_("The recording could not be set up: {cause}.")).with("cause", error),
        )
    }
}

fn with_reasons(statement: Sentence, reasons: &[(Sampler, Error)]) -> Sentence {
    let add = |text, (sampler, error): &(Sampler, Error)| {
        with_reason(text, sampler.name(), error.explain())
    };
    reasons.iter().fold(statement, add)
}

/// Adds a line that says why one sampler cannot record.
pub(crate) fn with_reason(text: Sentence, sampler: &str, reason: Sentence) -> Sentence {
    let lines = Sentence::new("{text}\n  {sampler}: {reason}").with("sampler", sampler);
    lines.with_part("text", text).with_part("reason", reason)
}
