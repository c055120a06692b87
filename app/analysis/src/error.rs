//! Why a question got no answer.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("cancelled")]
    Cancelled,
    #[error("this recording has no `{name}` weight{advice}; it has: {}", available.join(", "))]
    NoSuchWeight { name: String, advice: &'static str, available: Vec<String> },
    #[error("`{pattern}` is not a valid regular expression: {reason}")]
    BadPattern { pattern: String, reason: String },
    #[error("`{before}` and `{after}` have different units, so only their shares can be compared")]
    Incomparable { before: String, after: String },
    #[error("this recording has no waits; record with --off-cpu for them")]
    NoWaits,
    #[error(
        "a critical path needs a subject, and this recording launched no command; choose a D-Bus \
         call, a mark or a thread"
    )]
    NoSubject,
    #[error("the subject has no length, or its threads were not recorded; --all records them all")]
    SubjectNotRecorded,
    #[error("line {line}: {reason}")]
    BadCategories { line: usize, reason: &'static str },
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
