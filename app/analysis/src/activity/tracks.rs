//! The lanes that timelines draw.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use smolder_model::{BusMessageKind, Mark, Run, Severity, StringId, ThreadId};

use super::Activity;
use super::marks::mark_end;
use super::spans::{Lane, Span, stack_in_lanes};
use crate::Scope;

/// More calls than this at one time share the last lane.
const CALL_LANES: usize = 2;

impl Activity {
    /// The marks that share a `key`, nested in up to `depth` lanes, with late frames flagged.
    /// The keys with the most marks come first.
    pub fn mark_lanes(
        &self,
        marks: &[u32],
        key: fn(&Mark) -> StringId,
        depth: usize,
    ) -> Vec<(StringId, Vec<Lane>)> {
        let mut sets: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for &item in marks {
            let mark = &self.profile.tables.marks[item as usize];
            // One that began before the recording would lie above all that came early in it.
            let end = mark_end(mark);
            let flagged = self.is_late_frame(mark);
            let start = if mark.time < self.profile.start { end } else { mark.time };
            sets.entry(key(mark)).or_default().push(Span { start, end, item, flagged });
        }
        let mut sets = Vec::from_iter(sets);
        sets.sort_by_key(|(key, spans)| (std::cmp::Reverse(spans.len()), *key));
        sets.into_iter().map(|(key, spans)| (key, stack_in_lanes(spans, depth))).collect()
    }

    /// Lanes of calls, each lasting until its reply and flagged if that is an error, then one of
    /// signals if there are any.
    pub fn bus_lanes(&self, scope: &Scope) -> Vec<Lane> {
        let mut calls = Vec::new();
        let mut signals = Vec::new();
        for item in self.messages(scope, "") {
            let delivery = self.delivery(item);
            let start = delivery.message.time;
            let flagged = delivery.error().is_some();
            let span =
                Span { start, end: delivery.span().map_or(start, |span| span.end), item, flagged };
            match delivery.message.kind {
                BusMessageKind::MethodCall => calls.push(span),
                BusMessageKind::Signal => signals.push(span),
                BusMessageKind::MethodReturn | BusMessageKind::Error => {}
            }
        }
        stack_in_lanes(calls, CALL_LANES).into_iter().chain(stack_in_lanes(signals, 1)).collect()
    }

    /// Ordinary messages, warnings and errors apart, so that no crowd of one hides another.
    pub fn log_lanes(&self, scope: &Scope) -> Vec<Lane> {
        let mut lanes: [Lane; 3] = Default::default();
        for item in self.logs(scope, Severity::Debug, "") {
            let log = &self.profile.tables.logs[item as usize];
            let lane = usize::from(log.severity >= Severity::Warning)
                + usize::from(log.severity > Severity::Warning);
            lanes[lane].push(Span { start: log.time, end: log.time, item, flagged: false });
        }
        lanes.into()
    }

    /// The runs of the selected threads, at all times, on each CPU that ran anything.
    pub fn cpu_lanes(&self, scope: &Scope) -> BTreeMap<u16, Lane> {
        let mut lanes: BTreeMap<_, Lane> = BTreeMap::new();
        for (item, run) in (0..).zip(&self.profile.tables.runs) {
            let lane = lanes.entry(run.cpu).or_default();
            if scope.has_thread(run.thread) {
                lane.push(running(run, item));
            }
        }
        lanes
    }

    /// For each thread, its waits in the run queue and its runs. Both have runs as their items.
    pub fn thread_lanes(&self, threads: &[ThreadId]) -> Vec<[Lane; 2]> {
        let whole = self.profile.whole_threads();
        let mut spans: FxHashMap<_, [Vec<_>; 2]> =
            threads.iter().map(|&id| (whole[id], Default::default())).collect();
        for (item, run) in (0..).zip(&self.profile.tables.runs) {
            if let Some([waits, runs]) = spans.get_mut(&whole[run.thread]) {
                let span = running(run, item);
                let wait =
                    Span { start: run.time.saturating_sub(run.delay), end: run.time, ..span };
                waits.extend((run.delay > 0).then_some(wait));
                runs.push(span);
            }
        }
        let lane = |spans| stack_in_lanes(spans, 1).pop().unwrap_or_default();
        threads.iter().map(|&id| spans.remove(&whole[id]).unwrap_or_default().map(lane)).collect()
    }
}

fn running(run: &Run, item: u32) -> Span {
    Span { start: run.time, end: run.time.saturating_add(run.duration), item, flagged: false }
}
