//! Calls of traced functions and of the kernel: their counts, durations and outliers.
//!
//! A call is either a span or a part of a sum. A span is taken as a sum of one, so that both go
//! through the same arithmetic.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use smolder_model::{Call, CallKind, CallSum, FunctionId, Nanos, Snapshot, StringId};

use super::spans::{Lane, Span, stack_in_lanes};
use super::{Activity, Durations, Search};
use crate::Scope;

/// The calls of one name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CallSummary {
    pub name: StringId,
    pub kind: CallKind,
    /// With those that failed or never returned.
    pub count: usize,
    pub errors: usize,
    pub unfinished: usize,
    /// Of those that returned.
    pub durations: Durations,
    /// Some were only summed, so the median and the 99th percentile are estimates.
    pub is_estimate: bool,
    /// A sum reaches beyond the selected time, so the counts are upper bounds.
    pub is_cut: bool,
    /// The index of the longest of those that were kept as spans.
    pub slowest: Option<u32>,
}

/// One bar of a histogram.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DurationBin {
    pub durations: Range<Nanos>,
    pub count: u64,
}

/// Users know a call by a number that no mark or D-Bus message of the recording has.
pub fn call_id(profile: &Snapshot, index: u32) -> usize {
    profile.tables.marks.len().max(profile.tables.bus_messages.len()) + index as usize
}

pub fn call_index(profile: &Snapshot, id: usize) -> Option<usize> {
    id.checked_sub(call_id(profile, 0)).filter(|&index| index < profile.tables.calls.len())
}

pub fn has_calls(profile: &Snapshot) -> bool {
    !profile.tables.calls.is_empty() || !profile.tables.call_sums.is_empty()
}

fn as_sum(call: &Call) -> CallSum {
    let duration = if call.is_unfinished { 0 } else { call.duration.max(0) };
    CallSum {
        time: call.time,
        duration: call.duration,
        thread: call.thread,
        name: call.name,
        kind: call.kind,
        count: 1,
        errors: u64::from(call.error != 0),
        unfinished: u64::from(call.is_unfinished),
        total: duration,
        min: duration,
        max: duration,
    }
}

fn finished(sum: &CallSum) -> u64 {
    sum.count.saturating_sub(sum.unfinished)
}

fn mean(sum: &CallSum) -> Nanos {
    (sum.total.max(0) as u64 / finished(sum).max(1)) as Nanos
}

fn add_up(counts: impl Iterator<Item = u64>) -> usize {
    counts.fold(0, u64::saturating_add) as usize
}

/// A percentile that falls inside a sum is that sum's mean.
fn durations(mut sums: Vec<CallSum>) -> Durations {
    sums.retain(|sum| finished(sum) > 0);
    sums.sort_unstable_by_key(mean);
    let count = add_up(sums.iter().map(finished));
    if count == 0 {
        return Durations::default();
    }
    let at = |rank: usize| {
        let mut seen = 0u64;
        let holder = sums.iter().find(|sum| {
            seen = seen.saturating_add(finished(sum));
            seen > rank as u64
        });
        holder.map_or(0, mean)
    };
    Durations {
        count,
        total: sums.iter().fold(0, |total, sum| total.saturating_add(sum.total)),
        min: sums.iter().map(|sum| sum.min).min().unwrap_or(0),
        median: at((count - 1) / 2).midpoint(at(count / 2)),
        p99: at(count - count / 100 - 1),
        max: sums.iter().map(|sum| sum.max).max().unwrap_or(0),
    }
}

impl Activity {
    /// Indices of the spans in `scope` that match `query`, in order of time.
    pub fn calls(&self, scope: &Scope, query: &str) -> Vec<u32> {
        let mut search = Search::new(&self.profile.strings, query);
        super::indices(&self.profile.tables.calls, |_, call| {
            scope.overlaps(call.time, call.duration)
                && scope.has_thread(call.thread)
                && search.matches(&[call.name, call.file])
        })
    }

    /// The same, longest first.
    pub fn slowest_calls(&self, scope: &Scope, query: &str) -> Vec<u32> {
        let mut calls = self.calls(scope, query);
        calls.sort_by_key(|&index| Reverse(self.call(index).duration));
        calls
    }

    pub fn call(&self, index: u32) -> &Call {
        &self.profile.tables.calls[index as usize]
    }

    /// The functions that led to a call, innermost first, without the called one itself.
    pub fn callers(&self, call: &Call) -> impl Iterator<Item = FunctionId> + '_ {
        let profile = &*self.profile;
        let own_frames = usize::from(call.kind == CallKind::Function);
        let locations = profile.walk(call.stack).skip(own_frames);
        locations.flat_map(|id| profile.frames(id).iter().rev().map(|frame| frame.function))
    }

    fn call_sums<'a>(&'a self, scope: &'a Scope) -> impl Iterator<Item = &'a CallSum> {
        let sums = self.profile.tables.call_sums.iter();
        sums.filter(|sum| scope.overlaps(sum.time, sum.duration) && scope.has_thread(sum.thread))
    }

    /// Those that took the most time come first.
    pub fn call_summaries(&self, scope: &Scope, query: &str) -> Vec<CallSummary> {
        let mut by_name: BTreeMap<_, (Vec<u32>, Vec<CallSum>)> = BTreeMap::new();
        for index in self.calls(scope, query) {
            let call = self.call(index);
            by_name.entry((call.kind, call.name)).or_default().0.push(index);
        }
        let mut search = Search::new(&self.profile.strings, query);
        for sum in self.call_sums(scope).filter(|sum| search.matches(&[sum.name])) {
            by_name.entry((sum.kind, sum.name)).or_default().1.push(*sum);
        }

        let mut summaries = Vec::new();
        for ((kind, name), (spans, mut sums)) in by_name {
            let is_estimate = sums.iter().any(|sum| sum.min != sum.max);
            let is_covered =
                |sum: &CallSum| scope.covers(sum.time..sum.time.saturating_add(sum.duration));
            let is_cut = sums.iter().any(|sum| sum.count > 0 && !is_covered(sum));
            sums.extend(spans.iter().map(|&index| as_sum(self.call(index))));
            let returned = spans.into_iter().filter(|&index| !self.call(index).is_unfinished);
            summaries.push(CallSummary {
                name,
                kind,
                count: add_up(sums.iter().map(|sum| sum.count)),
                errors: add_up(sums.iter().map(|sum| sum.errors)),
                unfinished: add_up(sums.iter().map(|sum| sum.unfinished)),
                durations: durations(sums),
                is_estimate,
                is_cut,
                slowest: returned.max_by_key(|&index| self.call(index).duration),
            });
        }
        summaries.sort_by_key(|row| (Reverse(row.durations.total), Reverse(row.count)));
        summaries
    }

    /// At most `most_bins` bars of equal width on a logarithmic scale, from the shortest call that
    /// returned to the longest.
    pub fn call_histogram(
        &self,
        scope: &Scope,
        (kind, name): (CallKind, StringId),
        most_bins: u32,
    ) -> Vec<DurationBin> {
        let spans = self.calls(scope, "").into_iter().map(|index| as_sum(self.call(index)));
        let rows = spans.chain(self.call_sums(scope).copied());
        let rows = rows.filter(|sum| (sum.kind, sum.name) == (kind, name) && finished(sum) > 0);
        let rows = Vec::from_iter(rows.map(|sum| (mean(&sum), finished(&sum))));
        let means = || rows.iter().map(|row| row.0);
        let (Some(shortest), Some(longest)) = (means().min(), means().max()) else {
            return Vec::new();
        };
        let edges = logarithmic_edges(shortest..longest.saturating_add(1), most_bins);
        let bin = |pair: &[Nanos]| DurationBin { durations: pair[0]..pair[1], count: 0 };
        let mut bins = Vec::from_iter(edges.windows(2).map(bin));
        for (duration, count) in rows {
            let index = bins.partition_point(|bin| bin.durations.end <= duration);
            if let Some(bin) = bins.get_mut(index) {
                bin.count = bin.count.saturating_add(count);
            }
        }
        bins
    }

    /// The spans of each kind, nested in up to `depth` lanes. None is flagged, since system calls
    /// return errors all the time, such as a timeout or a file that is looked for.
    pub fn call_lanes(&self, scope: &Scope, depth: usize) -> Vec<(CallKind, Vec<Lane>)> {
        let mut by_kind: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for item in self.calls(scope, "") {
            let call = self.call(item);
            let span = Span { start: call.time, end: call.end(), item, flagged: false };
            by_kind.entry(call.kind).or_default().push(span);
        }
        by_kind.into_iter().map(|(kind, spans)| (kind, stack_in_lanes(spans, depth))).collect()
    }
}

/// Rising edges that enclose `range`. Each power of ten is one, where there is room for that.
fn logarithmic_edges(range: Range<Nanos>, most_bins: u32) -> Vec<Nanos> {
    const MOST_PER_DECADE: f64 = 20.0;
    let first = (range.start.max(1) as f64).log10().floor();
    let decades = ((range.end as f64).log10().ceil() - first).max(1.0);
    let per_decade = (f64::from(most_bins) / decades).floor().clamp(1.0, MOST_PER_DECADE);
    let steps = 0..=(decades * per_decade) as u32;
    let edge = |step: u32| 10f64.powf(first + f64::from(step) / per_decade).round() as Nanos;
    let mut edges = Vec::from_iter(steps.map(edge));
    edges[0] = edges[0].min(range.start);
    edges.dedup();
    edges
}
