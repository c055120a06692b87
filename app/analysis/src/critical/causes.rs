//! Adds a path's time up by who spent it, and why.

use std::cmp::Reverse;
use std::hash::Hash;

use rustc_hash::FxHashMap;
use smolder_model::{Actor, FunctionId, Nanos, Snapshot, ThreadId};

use super::stacks::Part;
use super::{CriticalPath, Stretch};
use crate::labels::thread_name;
use crate::{FileAccess, Reason, State};

/// The time that threads of one name, in programs of one name, spent for one reason.
#[derive(Clone, Debug, PartialEq)]
pub struct PathCause {
    /// The one of them that spent most.
    pub thread: ThreadId,
    pub reason: Reason,
    /// Where they were blocked, or else the function that has at least half of the time.
    pub function: Option<FunctionId>,
    /// What they were blocked on, where that is one file throughout.
    pub access: Option<FileAccess>,
    /// As in a stretch, where three quarters of the time have the same.
    pub other: Actor,
    pub time: Nanos,
    /// Of the whole path.
    pub share: f64,
    /// A tenth or more of the time is an estimate.
    pub is_estimate: bool,
    /// Indices, in order of time.
    pub stretches: Vec<usize>,
}

impl CriticalPath {
    /// Of the stretches with these indices. The largest comes first.
    pub fn causes(
        &self,
        profile: &Snapshot,
        stretches: impl IntoIterator<Item = usize>,
    ) -> Vec<PathCause> {
        let mut groups: FxHashMap<_, Vec<&Part>> = FxHashMap::default();
        for part in self.parts_of(stretches) {
            let Stretch { thread, reason, .. } = self.stretches[part.stretch];
            let names = (profile.process_of(thread).name, thread_name(profile, thread));
            let place = part.function.filter(|_| reason.state() == State::Blocked);
            groups.entry((names, reason, place)).or_default().push(part);
        }
        let mut causes = Vec::new();
        for ((_, reason, _), parts) in groups {
            for (access, parts) in split_by_file(parts, reason) {
                causes.push(self.cause(&parts, access));
            }
        }
        causes.sort_by_key(|cause| (Reverse(cause.time), cause.stretches[0]));
        causes
    }

    fn cause(&self, parts: &[&Part], access: Option<FileAccess>) -> PathCause {
        let stretch = |part: &Part| &self.stretches[part.stretch];
        let time = total(parts);
        let in_function = largest(parts, |part| part.function);
        let mut stretches = Vec::from_iter(parts.iter().map(|part| part.stretch));
        stretches.dedup();
        PathCause {
            thread: stretch(largest(parts, |part| stretch(part).thread)[0]).thread,
            reason: stretch(parts[0]).reason,
            function: in_function[0].function.filter(|_| total(&in_function) >= time / 2),
            access,
            other: main_other(&self.stretches, parts),
            time,
            share: time as f64 / self.length as f64,
            is_estimate: is_estimate(&self.stretches, parts),
            stretches,
        }
    }
}

/// A file that has a tenth of a blocked time gets a cause of its own. The others stay together.
fn split_by_file(parts: Vec<&Part>, reason: Reason) -> FxHashMap<Option<FileAccess>, Vec<&Part>> {
    let mut times: FxHashMap<_, Nanos> = FxHashMap::default();
    for part in &parts {
        let time = times.entry(part.access).or_default();
        *time = time.saturating_add(part.length());
    }
    let notable = total(&parts) / 10;
    let mut split: FxHashMap<_, Vec<&Part>> = FxHashMap::default();
    for part in parts {
        let is_named = reason.state() == State::Blocked && times[&part.access] >= notable;
        split.entry(part.access.filter(|_| is_named)).or_default().push(part);
    }
    split
}

/// The waker or the rival of three quarters of the time, if there is one.
pub(super) fn main_other(stretches: &[Stretch], parts: &[&Part]) -> Actor {
    let other = |part: &Part| stretches[part.stretch].other;
    let of_one = largest(parts, other);
    if total(&of_one) >= total(parts) / 4 * 3 { other(of_one[0]) } else { Actor::Unknown }
}

pub(super) fn is_estimate(stretches: &[Stretch], parts: &[&Part]) -> bool {
    let estimates = parts.iter().copied().filter(|part| stretches[part.stretch].is_estimate);
    total(&Vec::from_iter(estimates)) > total(parts) / 10
}

/// The parts that share the key with the most time. Never empty unless `parts` is.
pub(super) fn largest<'a, K: Eq + Hash>(
    parts: &[&'a Part],
    key: impl Fn(&Part) -> K,
) -> Vec<&'a Part> {
    let mut groups: FxHashMap<K, Vec<&Part>> = FxHashMap::default();
    for part in parts {
        groups.entry(key(part)).or_default().push(part);
    }
    groups.into_values().max_by_key(|group| (total(group), group[0].span.start)).unwrap_or_default()
}

pub(super) fn total(parts: &[&Part]) -> Nanos {
    parts.iter().map(|part| part.length()).fold(0, Nanos::saturating_add)
}
