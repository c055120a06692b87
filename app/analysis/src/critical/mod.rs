//! The critical path: the chain of threads that a call, a mark, a thread or a command waited for.

mod bus;
mod owner;
mod sentence;
mod stacks;
mod subject;
mod threads;
mod walk;

use std::ops::Range;

use rustc_hash::FxHashSet;
use smolder_model::{Actor, Nanos, Sample, StackId, ThreadId};

use crate::{Analysis, Error, Reason, Sentence, State};
pub use subject::Subject;
pub(crate) use subject::launched_command;
use threads::Threads;
use walk::Walk;

/// Every moment of its subject belongs to exactly one stretch.
#[derive(Clone, Debug, PartialEq)]
pub struct CriticalPath {
    pub subject: Subject,
    /// In order of time.
    pub stretches: Vec<Stretch>,
    /// The D-Bus calls that were waited for, in order of time. A subject that is a call is first.
    pub calls: Vec<PathCall>,
    /// How long the subject took, and the largest cause.
    pub sentence: Sentence,
    /// The weight `critical`. Each lasts for its weight, as a wait does.
    pub(crate) samples: Vec<Sample>,
}

/// A time in which the path stays with one thread, for one reason.
#[derive(Clone, Debug, PartialEq)]
pub struct Stretch {
    pub thread: ThreadId,
    pub span: Range<Nanos>,
    pub reason: Reason,
    /// Of a running thread, one in the function that it was found in most often.
    pub stack: StackId,
    /// Who had the CPU that it waited for, or the waker that the path could not follow.
    pub other: Actor,
    /// Switches were thinned or lost here, or the waker is not known.
    pub is_estimate: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PathCall {
    /// An index into the recording's messages.
    pub call: u32,
    pub span: Range<Nanos>,
    /// How many calls on the path it lies within.
    pub depth: usize,
}

impl Stretch {
    pub fn state(&self) -> State {
        self.reason.state()
    }

    pub fn length(&self) -> Nanos {
        self.span.end.saturating_sub(self.span.start)
    }
}

impl CriticalPath {
    pub(crate) fn new(analysis: &Analysis, subject: &Subject) -> Result<Self, Error> {
        let threads = Threads::new(analysis);
        let mut walk = Walk::new(analysis, &threads);
        if let Subject::Call(call) = subject {
            walk.follow_call(*call)?;
        }
        for (tid, span) in subject.spans(analysis, &threads).into_iter().rev() {
            walk.follow_thread(tid, span);
        }
        let (mut stretches, calls) = walk.finish();
        if stretches.is_empty() {
            return Err(Error::SubjectNotRecorded);
        }
        let parts = stacks::divide(analysis.profile(), &mut stretches);
        let sentence = sentence::explain(analysis, subject, &stretches, &calls, &parts);
        let samples = stacks::samples(&parts);
        Ok(Self { subject: subject.clone(), stretches, calls, sentence, samples })
    }

    pub fn length(&self) -> Nanos {
        length(&self.stretches)
    }

    /// In the order in which the path first reaches them.
    pub fn threads(&self) -> Vec<ThreadId> {
        let mut seen = FxHashSet::default();
        self.stretches.iter().map(|it| it.thread).filter(|&thread| seen.insert(thread)).collect()
    }
}

fn length<'a>(stretches: impl IntoIterator<Item = &'a Stretch>) -> Nanos {
    stretches.into_iter().map(Stretch::length).fold(0, Nanos::saturating_add)
}
