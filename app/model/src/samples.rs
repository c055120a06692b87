//! Events, and their samples as columns.

use std::ops::Range;

use crate::coded::coded;
use crate::references::refers_to;
use crate::{Nanos, StackId, StringId, ThreadId};

/// The CPU of a sample whose source does not give one.
pub const UNKNOWN_CPU: u16 = u16::MAX;

coded! {
    pub enum EventKind {
        /// Time on a CPU. Hybrid machines have one such event for each type of core.
        #[default]
        Cpu = 0,
        /// A thread slept from the sample's time for its weight, in microseconds.
        Blocked = 1,
        /// A thread waited for a CPU from the sample's time for its weight, in microseconds.
        Runnable = 2,
        Other = 3,
    } else Other

    /// What an event's weights measure.
    pub enum Unit {
        #[default]
        Samples = 0,
        /// Occurrences: cycles, faults, objects.
        Count = 1,
        Nanoseconds = 2,
        Microseconds = 3,
        Bytes = 4,
    } else Count
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Event {
    pub name: StringId,
    pub kind: EventKind,
    pub unit: Unit,
    /// The CPU time that one sample of a [`EventKind::Cpu`] event stands for, where known.
    pub period: Option<Nanos>,
}

impl Event {
    /// What a sample of a CPU event adds to the `cpu` weight, which counts samples.
    #[inline]
    pub fn cpu_samples(&self, weight: f64) -> f64 {
        if self.unit == Unit::Samples { weight } else { 1.0 }
    }

    /// Its samples last for their weight.
    pub fn is_wait(&self) -> bool {
        matches!(self.kind, EventKind::Blocked | EventKind::Runnable)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    pub time: Nanos,
    pub thread: ThreadId,
    pub stack: StackId,
    pub cpu: u16,
    /// Finite. Whole except in imports, and so exact in sums below 2^53.
    pub weight: f64,
}

/// Samples as columns of equal length.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Samples {
    times: Vec<Nanos>,
    threads: Vec<ThreadId>,
    stacks: Vec<StackId>,
    cpus: Vec<u16>,
    /// Empty while every weight is 1.
    weights: Vec<f64>,
}

refers_to! {
    Event: name, period;
    Sample: time, thread, stack;
    Samples: times, threads, stacks;
}

impl Samples {
    /// `None` unless the lengths agree and the weights are finite. No weights means that all are 1.
    pub fn from_columns(
        times: Vec<Nanos>,
        threads: Vec<ThreadId>,
        stacks: Vec<StackId>,
        cpus: Vec<u16>,
        weights: Vec<f64>,
    ) -> Option<Self> {
        let is_sound = [threads.len(), stacks.len(), cpus.len()] == [times.len(); 3]
            && (weights.is_empty() || weights.len() == times.len())
            && weights.iter().all(|weight| weight.is_finite());
        let mut samples = Self { times, threads, stacks, cpus, weights };
        samples.drop_plain_weights();
        is_sound.then_some(samples)
    }

    #[inline]
    pub fn push(&mut self, sample: Sample) {
        if sample.weight != 1.0 || !self.weights.is_empty() {
            self.weights.resize(self.len(), 1.0);
            self.weights.push(sample.weight);
        }
        self.times.push(sample.time);
        self.threads.push(sample.thread);
        self.stacks.push(sample.stack);
        self.cpus.push(sample.cpu);
    }

    pub fn len(&self) -> usize {
        self.times.len()
    }

    pub fn is_empty(&self) -> bool {
        self.times.is_empty()
    }

    pub fn times(&self) -> &[Nanos] {
        &self.times
    }

    pub fn threads(&self) -> &[ThreadId] {
        &self.threads
    }

    pub fn stacks(&self) -> &[StackId] {
        &self.stacks
    }

    pub fn cpus(&self) -> &[u16] {
        &self.cpus
    }

    /// `None` when every weight is 1.
    pub fn weights(&self) -> Option<&[f64]> {
        (!self.weights.is_empty()).then_some(&self.weights)
    }

    #[inline]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.get(row).copied().unwrap_or(1.0)
    }

    #[inline]
    pub fn get(&self, row: usize) -> Sample {
        Sample {
            time: self.times[row],
            thread: self.threads[row],
            stack: self.stacks[row],
            cpu: self.cpus[row],
            weight: self.weight(row),
        }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Sample> + ExactSizeIterator + '_ {
        (0..self.len()).map(|row| self.get(row))
    }

    pub fn slice(&self, rows: Range<usize>) -> Self {
        let mut slice = Self {
            times: self.times[rows.clone()].to_vec(),
            threads: self.threads[rows.clone()].to_vec(),
            stacks: self.stacks[rows.clone()].to_vec(),
            cpus: self.cpus[rows.clone()].to_vec(),
            weights: self.weights.get(rows).unwrap_or_default().to_vec(),
        };
        slice.drop_plain_weights();
        slice
    }

    pub(crate) fn append(&mut self, other: &Self) {
        if !self.weights.is_empty() || !other.weights.is_empty() {
            self.weights.resize(self.len(), 1.0);
            self.weights.extend((0..other.len()).map(|row| other.weight(row)));
        }
        self.times.extend_from_slice(&other.times);
        self.threads.extend_from_slice(&other.threads);
        self.stacks.extend_from_slice(&other.stacks);
        self.cpus.extend_from_slice(&other.cpus);
    }

    /// Removes the first `count` samples and returns them.
    pub(crate) fn take_first(&mut self, count: usize) -> Self {
        if count == self.len() {
            return std::mem::take(self);
        }
        let first = self.slice(0..count);
        self.remove_first(count);
        self.drop_plain_weights();
        first
    }

    pub(crate) fn remove_first(&mut self, count: usize) {
        self.times.drain(..count);
        self.threads.drain(..count);
        self.stacks.drain(..count);
        self.cpus.drain(..count);
        self.weights.drain(..count.min(self.weights.len()));
    }

    pub(crate) fn byte_size(&self) -> usize {
        size_of_val(&self.times[..])
            + size_of_val(&self.threads[..])
            + size_of_val(&self.stacks[..])
            + size_of_val(&self.cpus[..])
            + size_of_val(&self.weights[..])
    }

    /// Samples of equal time keep their order, which stored indexes rely on.
    pub(crate) fn sort_by_time(&mut self) {
        if self.times.is_sorted() {
            return;
        }
        let mut order: Vec<u32> = (0..self.len() as u32).collect();
        order.sort_by_key(|&row| self.times[row as usize]);
        *self = order.into_iter().map(|row| self.get(row as usize)).collect();
    }

    fn drop_plain_weights(&mut self) {
        if self.weights.iter().all(|&weight| weight == 1.0) {
            self.weights = Vec::new();
        }
    }
}

impl FromIterator<Sample> for Samples {
    fn from_iter<Rows: IntoIterator<Item = Sample>>(rows: Rows) -> Self {
        let mut samples = Self::default();
        rows.into_iter().for_each(|sample| samples.push(sample));
        samples
    }
}
