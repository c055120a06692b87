//! Pairs frees with allocations.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smolder_model::*;

use crate::lane::bucket_edges;
use crate::{Scope, View, Weight};

const NEVER: u32 = u32::MAX;

/// For each heap event, the index of the event that freed it.
fn freed_by(profile: &Snapshot) -> Vec<u32> {
    let mut freed_by = vec![NEVER; profile.tables.heap.len()];
    let mut live = FxHashMap::default();
    for (index, event) in profile.tables.heap.iter().enumerate() {
        let block = (profile.threads[event.thread].process, event.address);
        // An address that is handed out again must have been freed, even if that went unseen.
        let ended = if event.is_free() { live.remove(&block) } else { live.insert(block, index) };
        if let Some(ended) = ended {
            freed_by[ended] = index as u32;
        }
    }
    freed_by
}

/// The size of the chosen threads' blocks after each heap event.
fn sizes(profile: &Snapshot, freed_by: &[u32], has_thread: impl Fn(ThreadId) -> bool) -> Vec<f64> {
    let mut sizes = vec![0.0; profile.tables.heap.len()];
    for (index, event) in profile.tables.heap.iter().enumerate() {
        if !event.is_free() && has_thread(event.thread) {
            sizes[index] += event.bytes as f64;
            if let Some(size) = sizes.get_mut(gone_at(profile, freed_by, index)) {
                *size -= event.bytes as f64;
            }
        }
    }
    let mut size = 0.0;
    for change in &mut sizes {
        size += *change;
        *change = size;
    }
    sizes
}

/// The first heap event at which a block is gone: freed, or taken down with its process.
fn gone_at(profile: &Snapshot, freed_by: &[u32], index: usize) -> usize {
    match (freed_by[index], profile.process_of(profile.tables.heap[index].thread).end) {
        (NEVER, Some(end)) => {
            profile.tables.heap.partition_point(|it| it.time <= end).max(index + 1)
        }
        (free, _) => free as usize,
    }
}

fn temporary(profile: &Snapshot, freed_by: &[u32]) -> Vec<bool> {
    let mut temporary = vec![false; profile.tables.heap.len()];
    let whole = profile.whole_threads();
    let mut latest = vec![None; profile.threads.len()];
    for (index, event) in profile.tables.heap.iter().enumerate() {
        match &mut latest[whole[event.thread].index()] {
            latest if !event.is_free() => *latest = Some(index),
            Some(latest) => temporary[*latest] |= freed_by[*latest] as usize == index,
            None => {}
        }
    }
    temporary
}

fn live_at_peak(profile: &Snapshot, freed_by: &[u32]) -> Vec<bool> {
    let sizes = sizes(profile, freed_by, |_| true);
    // Of equal peaks the first, which `max_by` would take to be the last.
    let peak = (0..sizes.len()).rev().max_by(|&a, &b| sizes[a].total_cmp(&sizes[b]));
    let peak = peak.unwrap_or(0);
    let is_live = |index| index <= peak && gone_at(profile, freed_by, index) > peak;
    (0..sizes.len()).map(is_live).collect()
}

/// What became of each allocation, by its index among the heap events.
pub(crate) struct Fates {
    freed_by: Vec<u32>,
    temporary: Vec<bool>,
    live_at_peak: Vec<bool>,
}

impl Fates {
    pub fn new(profile: &Snapshot) -> Self {
        let freed_by = freed_by(profile);
        Self {
            temporary: temporary(profile, &freed_by),
            live_at_peak: live_at_peak(profile, &freed_by),
            freed_by,
        }
    }

    pub fn counts(&self, weight: Weight, index: usize) -> bool {
        match weight {
            Weight::Leaked => self.freed_by[index] == NEVER,
            Weight::Temporary => self.temporary[index],
            Weight::Peak => self.live_at_peak[index],
            _ => true,
        }
    }
}

/// The allocations that count towards a heap weight, as samples.
pub(crate) fn samples(profile: &Snapshot, weight: Weight) -> EventSamples {
    let counts_all = matches!(weight, Weight::Allocated | Weight::Allocations);
    let fates = (!counts_all).then(|| Fates::new(profile));
    let counts = |index| fates.as_ref().is_none_or(|fates| fates.counts(weight, index));
    let in_bytes = weight.unit(profile) == Unit::Bytes;
    let mut samples = EventSamples::default();
    for (_, event) in allocations(profile).filter(|&(index, _)| counts(index)) {
        let HeapEvent { time, thread, stack, bytes, count, .. } = *event;
        let weight = if in_bytes { bytes as f64 } else { f64::from(count) };
        samples.push(Sample { time, thread, stack, cpu: UNKNOWN_CPU, weight }, profile);
    }
    samples.close_all(profile);
    samples
}

fn allocations(profile: &Snapshot) -> impl Iterator<Item = (usize, &HeapEvent)> {
    profile.tables.heap.iter().enumerate().filter(|(_, event)| !event.is_free())
}

/// Those that a view of [`Weight::Allocated`] holds, with their indices.
pub(crate) fn selected_allocations(allocated: &View) -> impl Iterator<Item = (usize, &HeapEvent)> {
    let are_kept = allocated.series.parts.iter().enumerate().flat_map(|(number, part)| {
        let kept = allocated.kept_rows(number);
        (0..part.samples().len()).map(move |row| kept.contains(row))
    });
    let kept = allocations(allocated.profile()).zip(are_kept).filter(|(_, is_kept)| *is_kept);
    kept.map(|(it, _)| it).filter(|(_, event)| allocated.scope().contains(event.time))
}

/// How many allocations a view of [`Weight::Allocated`] holds, and how many of their bytes were never freed.
pub(crate) fn count_and_leaked(allocated: &View) -> (f64, f64) {
    let fates = allocated.analysis().heap_fates();
    let mut count = 0.0;
    let mut leaked = 0.0;
    for (index, event) in selected_allocations(allocated) {
        count += f64::from(event.count);
        leaked += if fates.counts(Weight::Leaked, index) { event.bytes as f64 } else { 0.0 };
    }
    (count, leaked)
}

/// The size of the heap over time.
pub struct HeapTrack {
    times: Vec<Nanos>,
    sizes: Vec<f64>,
    /// The largest size in each run of [`Self::BLOCK`], so that a wide bucket is quick.
    block_peaks: Vec<f64>,
}

impl HeapTrack {
    const BLOCK: usize = 128;

    pub(crate) fn new(profile: &Snapshot, fates: &Fates, scope: &Scope) -> Self {
        let sizes = sizes(profile, &fates.freed_by, |thread| scope.has_thread(thread));
        let block_peaks = sizes.chunks(Self::BLOCK).map(largest).collect();
        Self {
            times: profile.tables.heap.iter().map(|event| event.time).collect(),
            sizes,
            block_peaks,
        }
    }

    /// In bytes.
    pub fn peak(&self) -> f64 {
        largest(&self.block_peaks)
    }

    /// The largest size in each of `count` equal parts of `span`, in bytes.
    pub fn buckets(&self, span: Range<Nanos>, count: usize) -> Vec<f64> {
        let index_at = |edge| self.times.partition_point(|&time| time < edge);
        let edges: Vec<usize> = bucket_edges(span, count).map(index_at).collect();
        // A bucket starts with the size that the event before it left.
        edges.windows(2).map(|edge| self.peak_in(edge[0].saturating_sub(1), edge[1])).collect()
    }

    fn peak_in(&self, start: usize, end: usize) -> f64 {
        let blocks = start.div_ceil(Self::BLOCK)..end / Self::BLOCK;
        if blocks.is_empty() {
            return largest(&self.sizes[start..end]);
        }
        let head = largest(&self.sizes[start..blocks.start * Self::BLOCK]);
        let tail = largest(&self.sizes[blocks.end * Self::BLOCK..end]);
        largest(&self.block_peaks[blocks]).max(head).max(tail)
    }
}

fn largest(sizes: &[f64]) -> f64 {
    sizes.iter().copied().fold(0.0, f64::max)
}
