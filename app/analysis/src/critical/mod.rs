//! The critical path: the chain of threads that a call, a mark, a thread or a command waited for.

mod bus;
mod causes;
mod owner;
mod sentence;
mod stacks;
mod subject;
mod threads;
mod walk;

use std::ops::Range;

use smolder_model::{Actor, Nanos, Sample, StackId, ThreadId};

use crate::labels::thread_name;
use crate::{Analysis, Error, Reason, Sentence, State};
pub use causes::PathCause;
use stacks::Part;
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
    /// The largest cause alone, to follow another sentence.
    pub(crate) cause: Sentence,
    length: Nanos,
    /// In order of time.
    parts: Vec<Part>,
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

impl PathCall {
    pub fn length(&self) -> Nanos {
        self.span.end.saturating_sub(self.span.start)
    }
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
        let (mut stretches, mut calls) = walk.finish();
        if let Some(times) = subject.selected_times() {
            stretches = cut_to(&stretches, times);
            calls.retain(|call| overlapping(times, &call.span).next().is_some());
        }
        if stretches.is_empty() {
            return Err(Error::SubjectNotRecorded);
        }
        let parts = stacks::divide(analysis.profile(), analysis.waits(), &mut stretches);
        let length = length(&stretches);
        let (sentence, cause) = sentence::explain(analysis, subject, &stretches, &calls, &parts);
        Ok(Self { subject: subject.clone(), stretches, calls, sentence, cause, length, parts })
    }

    pub fn length(&self) -> Nanos {
        self.length
    }

    /// From the start of its first stretch to the end of its last.
    pub fn span(&self) -> Range<Nanos> {
        self.stretches[0].span.start..self.stretches[self.stretches.len() - 1].span.end
    }

    /// The indices of each run of stretches that stays with one thread.
    pub fn steps(&self) -> impl Iterator<Item = Range<usize>> + '_ {
        let stays = |a: &Stretch, b: &Stretch| a.thread == b.thread && a.span.end == b.span.start;
        self.stretches.chunk_by(stays).scan(0, |end, step| {
            *end += step.len();
            Some(*end - step.len()..*end)
        })
    }

    /// The weight `critical` of the stretches with these indices. Each sample lasts for its weight,
    /// as a wait does.
    pub(crate) fn samples(&self, stretches: impl IntoIterator<Item = usize>) -> Vec<Sample> {
        stacks::samples(self.span().start, self.parts_of(stretches))
    }

    fn parts_of(&self, stretches: impl IntoIterator<Item = usize>) -> impl Iterator<Item = &Part> {
        stretches.into_iter().flat_map(|index| {
            let later = &self.parts[self.parts.partition_point(|part| part.stretch < index)..];
            later.iter().take_while(move |part| part.stretch == index)
        })
    }
}

impl Analysis {
    /// The kernel cuts names short. A thread that bears its process's name gets the whole of it.
    pub fn thread_name(&self, thread: ThreadId) -> &str {
        let profile = self.profile();
        let name = thread_name(profile, thread);
        if name == profile.process_of(thread).name {
            return self.process_name(profile.threads[thread].process);
        }
        &profile.strings[name]
    }

    /// The call that was waiting for this one, if there is one.
    pub fn enclosing_call(&self, call: u32) -> Option<u32> {
        /// How many earlier messages are looked at, and how many calls among them are walked.
        const SEARCH: usize = 10_000;
        const WALKS: usize = 4;
        let inner = self.activity().delivery(call);
        let end = inner.span()?.end;
        let encloses = |&index: &u32| {
            let outer = self.activity().delivery(index);
            outer.destination.pid == inner.sender.pid
                && outer.span().is_some_and(|it| it.end >= end)
        };
        let mut candidates = (0..call).rev().take(SEARCH).filter(encloses).take(WALKS);
        candidates.find(|&outer| {
            let path = CriticalPath::new(self, &Subject::Call(outer));
            path.is_ok_and(|path| path.calls.iter().any(|nested| nested.call == call))
        })
    }
}

/// The parts of `span` that lie in `times`, which are sorted and apart.
fn overlapping(times: &[Range<Nanos>], span: &Range<Nanos>) -> impl Iterator<Item = Range<Nanos>> {
    let later = &times[times.partition_point(|time| time.end <= span.start)..];
    let within = later.iter().take_while(|time| time.start < span.end);
    within.map(|time| time.start.max(span.start)..time.end.min(span.end))
}

fn cut_to(stretches: &[Stretch], times: &[Range<Nanos>]) -> Vec<Stretch> {
    let mut kept = Vec::new();
    for stretch in stretches {
        let spans = overlapping(times, &stretch.span).filter(|span| !span.is_empty());
        kept.extend(spans.map(|span| Stretch { span, ..stretch.clone() }));
    }
    kept
}

fn length<'a>(stretches: impl IntoIterator<Item = &'a Stretch>) -> Nanos {
    stretches.into_iter().map(Stretch::length).fold(0, Nanos::saturating_add)
}
