//! Counts what a recording holds, for its status.

use std::collections::VecDeque;
use std::ops::Add;

use serde::{Deserialize, Serialize};
use smolder_model::{
    Builder, Definitions, EventId, EventKind, EventSamples, LossKind, Nanos, Snapshot, Table,
    Tables,
};

/// How much the recording holds.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Totals {
    /// On a CPU, as reports count them.
    pub samples: u64,
    /// Times that a thread was blocked or waited for a CPU.
    pub waits: u64,
    /// Records of the events that `--event` adds.
    pub events: u64,
    pub lost: u64,
    /// CPU time that no sample stands for, in nanoseconds.
    pub unsampled: u64,
    pub allocations: u64,
    pub bytes: u64,
}

impl Totals {
    pub(crate) fn of_snapshot(snapshot: &Snapshot) -> Self {
        Self::of(snapshot, &snapshot.samples, &snapshot.tables)
    }

    /// What the builder's next segment will hold.
    pub(crate) fn of_unsealed(builder: &Builder) -> Self {
        Self::of(builder.definitions(), builder.samples(), builder.tables())
    }

    fn of(
        definitions: &Definitions,
        samples: &Table<EventId, EventSamples>,
        tables: &Tables,
    ) -> Self {
        let mut totals = Self {
            lost: tables.lost(LossKind::Samples),
            unsampled: tables.lost(LossKind::CpuTime),
            allocations: tables.heap.iter().map(|row| u64::from(row.count)).sum(),
            ..Self::default()
        };
        for (id, event) in definitions.events.entries() {
            let samples = &samples[id];
            match event.kind {
                EventKind::Cpu => {
                    let count: f64 = samples.iter().map(|it| event.cpu_samples(it.weight)).sum();
                    totals.samples += count.round() as u64;
                }
                EventKind::Blocked | EventKind::Runnable => totals.waits += samples.len() as u64,
                EventKind::Other => totals.events += samples.len() as u64,
            }
        }
        totals
    }
}

impl Add for Totals {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            samples: self.samples.saturating_add(other.samples),
            waits: self.waits.saturating_add(other.waits),
            events: self.events.saturating_add(other.events),
            lost: self.lost.saturating_add(other.lost),
            unsampled: self.unsampled.saturating_add(other.unsampled),
            allocations: self.allocations.saturating_add(other.allocations),
            bytes: self.bytes.saturating_add(other.bytes),
        }
    }
}

/// The totals of the segments that are kept.
pub(crate) struct KeptTotals {
    keep_last: Option<Nanos>,
    /// Each with the time at which it was sealed. If all are kept, one entry has their sum.
    segments: VecDeque<(Nanos, Totals)>,
}

impl KeptTotals {
    pub fn new(keep_last: Option<Nanos>) -> Self {
        Self { keep_last, segments: VecDeque::new() }
    }

    pub fn add(&mut self, time: Nanos, mut totals: Totals) {
        match self.keep_last {
            Some(span) => while self.segments.pop_front_if(|it| it.0 <= time - span).is_some() {},
            None => totals = self.segments.pop_front().unwrap_or_default().1 + totals,
        }
        self.segments.push_back((time, totals));
    }

    pub fn sum(&self) -> Totals {
        self.segments.iter().fold(Totals::default(), |sum, (_, totals)| sum + *totals)
    }
}
