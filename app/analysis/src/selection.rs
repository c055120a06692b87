//! Which part of a recording is being looked at.

use std::ops::Range;

use rustc_hash::FxHashSet;
use smolder_model::{
    Call, CallKind, Id, Mark, Nanos, ProcessId, Snapshot, StringId, Table, ThreadId,
};

use crate::activity::ServedCall;

const ALL_TIME: Range<Nanos> = Nanos::MIN..Nanos::MAX;

/// Each field that is set narrows the selection. An empty list selects nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    /// On the recording's clock, in any order.
    pub time: Option<Vec<Range<Nanos>>>,
    pub processes: Option<Vec<ProcessId>>,
    pub threads: Option<Vec<ThreadId>>,
    /// The time that these marks span, in every process; or these calls, in their threads.
    pub marks: Option<Marks>,
    /// The time that this D-Bus call took, in every process.
    pub call: Option<ServedCall>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marks {
    /// An index into the profile's marks.
    One(usize),
    Named(StringId),
    /// An index into the profile's calls.
    Call(usize),
    /// The calls of one name that took from `shortest` to `longest`.
    Calls {
        kind: CallKind,
        name: StringId,
        shortest: Nanos,
        longest: Nanos,
    },
}

/// A mark or a call.
pub(crate) struct MarkedSpan {
    pub span: Range<Nanos>,
    pub name: StringId,
    pub pid: i32,
    /// A mark has none.
    pub thread: Option<ThreadId>,
}

impl Marks {
    pub fn all_calls(kind: CallKind, name: StringId) -> Self {
        Self::Calls { kind, name, shortest: 0, longest: Nanos::MAX }
    }

    /// The time of a single mark or call.
    pub fn span(self, profile: &Snapshot) -> Option<Range<Nanos>> {
        let is_single = matches!(self, Self::One(_) | Self::Call(_));
        is_single.then(|| self.rows(profile).pop().map(|row| row.span))?
    }

    /// In order of time.
    pub(crate) fn rows(self, profile: &Snapshot) -> Vec<MarkedSpan> {
        let marks = &profile.tables.marks;
        let calls = &profile.tables.calls;
        let of_mark = |mark: &Mark| MarkedSpan {
            span: mark.time..mark.time.saturating_add(mark.duration),
            name: mark.name,
            pid: mark.pid,
            thread: None,
        };
        let of_call = |call: &Call| MarkedSpan {
            span: call.time..call.end(),
            name: call.name,
            pid: profile.process_of(call.thread).pid,
            thread: Some(call.thread),
        };
        match self {
            Self::One(index) => Vec::from_iter(marks.get(index).map(of_mark)),
            Self::Named(name) => marks.iter().filter(|it| it.name == name).map(of_mark).collect(),
            Self::Call(index) => Vec::from_iter(calls.get(index).map(of_call)),
            Self::Calls { kind, name, shortest, longest } => {
                let named = calls.iter().filter(|call| call.kind == kind && call.name == name);
                named
                    .filter(|it| (shortest..=longest).contains(&it.duration))
                    .map(of_call)
                    .collect()
            }
        }
    }

    pub fn are_calls(self) -> bool {
        matches!(self, Self::Call(_) | Self::Calls { .. })
    }

    pub(crate) fn spans(self, profile: &Snapshot) -> Vec<Range<Nanos>> {
        self.rows(profile).into_iter().map(|row| row.span).collect()
    }

    /// The threads that made these calls, under all their names. `None` for marks.
    fn threads(self, profile: &Snapshot) -> Option<Vec<ThreadId>> {
        if !self.are_calls() {
            return None;
        }
        let whole = profile.whole_threads();
        let callers = self.rows(profile).into_iter().filter_map(|row| row.thread);
        let callers: FxHashSet<ThreadId> = callers.map(|id| whole[id]).collect();
        Some(profile.threads.ids().filter(|&id| callers.contains(&whole[id])).collect())
    }
}

/// A selection in a form that is quick to test against.
#[derive(Clone, Debug)]
pub struct Scope {
    ranges: Vec<Range<Nanos>>,
    threads: Table<ThreadId, bool>,
    /// `None` when no process or thread was chosen.
    pids: Option<FxHashSet<i32>>,
}

impl Scope {
    pub fn new(profile: &Snapshot, selection: &Selection) -> Self {
        let mut ranges = vec![ALL_TIME];
        let marks = selection.marks.map(|marks| marks.spans(profile));
        let call = selection.call.as_ref().map(|call| vec![call.span.clone()]);
        for narrower in [selection.time.clone(), marks, call].into_iter().flatten() {
            ranges = intersect(&ranges, &disjoint(narrower));
        }

        let processes = chosen(selection.processes.as_deref(), profile.processes.len());
        let threads = chosen(selection.threads.as_deref(), profile.threads.len());
        let callers = selection.marks.and_then(|marks| marks.threads(profile));
        let is_caller = chosen(callers.as_deref(), profile.threads.len());
        let threads: Table<ThreadId, bool> = profile
            .threads
            .entries()
            .map(|(id, row)| threads[id] && is_caller[id] && processes[row.process])
            .collect();
        let pids = match (callers.as_ref().or(selection.threads.as_ref()), &selection.processes) {
            (Some(ids), _) => {
                let ids = ids.iter().filter(|&&id| threads[id]);
                Some(ids.map(|&id| profile.process_of(id).pid).collect())
            }
            (None, Some(ids)) => Some(ids.iter().map(|&id| profile.processes[id].pid).collect()),
            (None, None) => None,
        };
        Self { ranges, threads, pids }
    }

    /// The selected time: sorted, apart and not empty. All time is one range without bounds.
    pub fn ranges(&self) -> &[Range<Nanos>] {
        &self.ranges
    }

    /// From the first selected moment of the recording to the last.
    pub fn bounds(&self, profile: &Snapshot) -> Range<Nanos> {
        match self.ranges_within(profile.start..profile.end) {
            [] => profile.start..profile.end,
            all @ [first, ..] => {
                first.start.max(profile.start)..all[all.len() - 1].end.min(profile.end)
            }
        }
    }

    pub fn is_all_time(&self) -> bool {
        self.ranges == [ALL_TIME]
    }

    pub fn is_all_threads(&self) -> bool {
        self.pids.is_none()
    }

    pub fn contains(&self, time: Nanos) -> bool {
        self.ranges_from(time).first().is_some_and(|range| range.start <= time)
    }

    /// Whether any of a span, or the moment of one without length, is selected.
    pub fn overlaps(&self, time: Nanos, duration: Nanos) -> bool {
        let end = time.saturating_add(duration.max(1));
        self.ranges_from(time).first().is_some_and(|range| range.start < end)
    }

    /// Whether all of a span is selected.
    pub fn covers(&self, span: Range<Nanos>) -> bool {
        let first = self.ranges_from(span.start).first();
        first.is_some_and(|range| range.start <= span.start && span.end <= range.end)
    }

    /// The ranges that reach into a span.
    pub fn ranges_within(&self, span: Range<Nanos>) -> &[Range<Nanos>] {
        let ranges = self.ranges_from(span.start);
        &ranges[..ranges.partition_point(|range| range.start < span.end)]
    }

    /// How much of a span is selected.
    pub fn overlap(&self, time: Nanos, duration: Nanos) -> Nanos {
        let end = time.saturating_add(duration.max(0));
        let ranges = self.ranges_from(time).iter().take_while(|range| range.start < end);
        ranges.map(|range| range.end.min(end) - range.start.max(time)).sum()
    }

    #[inline]
    pub fn has_thread(&self, thread: ThreadId) -> bool {
        self.threads[thread]
    }

    /// For marks, logs and messages, which know only a pid.
    pub fn has_pid(&self, pid: i32) -> bool {
        self.pids.as_ref().is_none_or(|pids| pids.contains(&pid))
    }

    fn ranges_from(&self, time: Nanos) -> &[Range<Nanos>] {
        &self.ranges[self.ranges.partition_point(|range| range.end <= time)..]
    }
}

fn chosen<I: Id>(ids: Option<&[I]>, count: usize) -> Table<I, bool> {
    let mut chosen: Table<I, bool> = vec![ids.is_none(); count].into();
    for &id in ids.unwrap_or_default() {
        chosen[id] = true;
    }
    chosen
}

fn disjoint(mut ranges: Vec<Range<Nanos>>) -> Vec<Range<Nanos>> {
    ranges.retain(|range| !range.is_empty());
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    ranges
}

fn intersect(mut left: &[Range<Nanos>], mut right: &[Range<Nanos>]) -> Vec<Range<Nanos>> {
    let mut common = Vec::new();
    while let ([a, ..], [b, ..]) = (left, right) {
        let both = a.start.max(b.start)..a.end.min(b.end);
        if !both.is_empty() {
            common.push(both);
        }
        if a.end < b.end { left = &left[1..] } else { right = &right[1..] }
    }
    common
}
