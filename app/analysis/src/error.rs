//! Why a question got no answer.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use smolder_model::{Explain, N_, Sentence};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{}", self.explain())]
pub enum Error {
    Cancelled,
    NoSuchWeight { name: String, option: Option<&'static str>, available: Vec<String> },
    BadPattern { pattern: String, reason: String },
    Incomparable { before: String, after: String },
    NoWaits,
    NoSubject,
    SubjectNotRecorded,
    BadCategories { line: usize, reason: &'static str },
}

impl Explain for Error {
    fn explain(&self) -> Sentence {
        match self {
            Self::Cancelled => Sentence::new(N_("cancelled")),
            Self::NoSuchWeight { name, option: None, available } => {
                Sentence::new(N_("this recording has no `{name}` weight; it has: {available}"))
                    .with("name", name)
                    .with("available", available.join(", "))
            }
            Self::NoSuchWeight { name, option: Some(option), available } => Sentence::new(N_(
                "this recording has no `{name}` weight (record with {option} for it); it has: \
                 {available}",
            ))
            .with("name", name)
            .with("option", option)
            .with("available", available.join(", ")),
            Self::BadPattern { pattern, reason } => {
                Sentence::new(N_("`{pattern}` is not a valid regular expression: {reason}"))
                    .with("pattern", pattern)
                    .with("reason", reason)
            }
            Self::Incomparable { before, after } => Sentence::new(N_(
                "`{before}` and `{after}` have different units, so only their shares can be \
                 compared",
            ))
            .with("before", before)
            .with("after", after),
            Self::NoWaits => {
                Sentence::new(N_("this recording has no waits; record with --off-cpu for them"))
            }
            Self::NoSubject => Sentence::new(N_(
                "a critical path needs a subject, and this recording launched no command; choose a \
                 D-Bus call, a mark or a thread",
            )),
            Self::SubjectNotRecorded => Sentence::new(N_(
                "the subject has no length, or its threads were not recorded; --all records them all",
            )),
            Self::BadCategories { line, reason } => Sentence::new(N_("line {line}: {reason}"))
                .with("line", line)
                .with_clause("reason", reason),
        }
    }
}

/// Stops long work from another thread. Clones share one flag.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    #[inline]
    pub(crate) fn check(&self) -> Result<(), Error> {
        if self.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }
}
