//! The samples behind one weight, block by block.

use std::ops::Range;
use std::sync::Arc;

use smolder_model::*;

use crate::states::Idleness;
use crate::{Scope, Weight, heap};

const NANOS_PER_MICRO: f64 = 1000.0;

pub(crate) struct Series {
    pub parts: Vec<Part>,
    /// The waits that were set aside, each block with its whole weight.
    idle: Vec<(Part, f64)>,
}

/// What chance had to do with a sample's weight.
#[derive(Clone, Copy)]
enum Noise {
    /// Nothing: every wait or allocation was measured.
    Exact,
    /// The weight is the sum of separate random samples, each of this weight.
    Tally(f64),
    /// The weight is the size of one random sample.
    Single,
}

/// How the samples of one event count.
#[derive(Clone, Copy)]
struct Counting {
    /// Each sample counts as one, whatever weight it carries.
    ignores_weights: bool,
    scale: f64,
    noise: Noise,
    are_waits: bool,
}

/// One block of samples.
pub(crate) struct Part {
    /// `None` for allocations and for a critical path.
    pub event: Option<EventId>,
    pub block: Arc<Block>,
    counting: Counting,
    /// 0 unless the samples are waits, which last for their weight.
    longest_wait: Nanos,
}

impl Series {
    pub fn new(profile: &Snapshot, weight: Weight) -> Self {
        let mut parts = Vec::new();
        if weight.is_heap() {
            let is_sampled = profile.tables.heap.iter().any(|event| event.count > 1);
            let counting = Counting::new(if is_sampled { Noise::Single } else { Noise::Exact });
            let samples = heap::samples(profile, weight);
            parts.extend(samples.blocks().iter().map(|block| Part::new(None, block, counting)));
        }
        for (id, event) in profile.events.entries().filter(|(id, event)| weight.counts(*id, event))
        {
            let counting = Counting::of_event(profile, event, weight);
            let blocks = profile.samples[id].blocks().iter();
            parts.extend(blocks.map(|block| Part::new(Some(id), block, counting)));
        }
        Self { parts, idle: Vec::new() }
    }

    pub fn without_idle(self, profile: &Snapshot, idleness: &Idleness) -> Self {
        let is_idle = |sample: &Sample| {
            let middle = sample.time.saturating_add(wait_length(sample.weight) / 2);
            idleness.is_idle(profile, sample.thread, sample.stack, middle)
        };
        let mut series = Self { parts: Vec::new(), idle: Vec::new() };
        for part in self.parts {
            let is_blocked =
                part.event.is_some_and(|id| profile.events[id].kind == EventKind::Blocked);
            if !is_blocked || !part.samples().iter().any(|sample| is_idle(&sample)) {
                series.parts.push(part);
                continue;
            }
            let (idle, kept): (Vec<_>, Vec<_>) = part.samples().iter().partition(is_idle);
            let part_of = |samples: Vec<Sample>| {
                let block = Block::new(samples.into_iter().collect(), profile);
                Part::new(part.event, &Arc::new(block), part.counting)
            };
            let weight = idle.iter().map(|sample| sample.weight).sum();
            series.idle.push((part_of(idle), weight));
            if !kept.is_empty() {
                series.parts.push(part_of(kept));
            }
        }
        series
    }

    /// How much of the selected threads' time was set aside.
    pub fn idle_time(&self, scope: &Scope) -> Nanos {
        let mut micros = 0.0;
        for (part, whole_weight) in self.idle.iter().filter(|(part, _)| part.is_touched_by(scope)) {
            if scope.is_all_threads() && part.is_inside(scope) {
                micros += whole_weight;
                continue;
            }
            part.for_each_in_time(scope, |row, weight| {
                if scope.has_thread(part.samples().threads()[row]) {
                    micros += weight;
                }
            });
        }
        wait_length(micros)
    }

    pub fn of_path(profile: &Snapshot, samples: &[Sample]) -> Self {
        let counting = Counting { are_waits: true, ..Counting::new(Noise::Exact) };
        let part = |samples: &[Sample]| {
            let block = Block::new(samples.iter().copied().collect(), profile);
            Part::new(None, &Arc::new(block), counting)
        };
        Self { parts: samples.chunks(BLOCK_SAMPLES).map(part).collect(), idle: Vec::new() }
    }
}

impl Counting {
    fn new(noise: Noise) -> Self {
        Self { ignores_weights: false, scale: 1.0, noise, are_waits: false }
    }

    fn of_event(profile: &Snapshot, event: &Event, weight: Weight) -> Self {
        if event.is_wait() {
            return Self { are_waits: true, ..Self::new(Noise::Exact) };
        }
        let mut counting = Self::new(match (event.unit, event.kind, event.period) {
            // One look at the stack weighs all the periods since the last.
            (Unit::Samples, ..) if profile.sampler == smolder_model::Sampler::Timer => {
                Noise::Single
            }
            (Unit::Samples, ..) => Noise::Tally(1.0),
            (_, EventKind::Other, Some(period @ 1..)) => Noise::Tally(period as f64),
            _ => Noise::Single,
        });
        if event.kind == EventKind::Cpu && matches!(weight, Weight::Cpu | Weight::Wall) {
            counting.ignores_weights = event.unit != Unit::Samples;
            if let (Weight::Wall, Some(period)) = (weight, event.period) {
                // Whole weights suit other tools, where rounding costs under half a percent.
                let micros = period.max(1) as f64 / NANOS_PER_MICRO;
                counting.scale = if micros >= 100.0 { micros.round() } else { micros };
            }
        }
        counting
    }
}

impl Part {
    fn new(event: Option<EventId>, block: &Arc<Block>, counting: Counting) -> Self {
        let weights = block.samples().weights().unwrap_or(&[1.0]).iter().copied();
        let longest_wait = if counting.are_waits { weights.fold(0.0, f64::max) } else { 0.0 };
        Self { event, block: Arc::clone(block), counting, longest_wait: wait_length(longest_wait) }
    }

    pub fn samples(&self) -> &Samples {
        self.block.samples()
    }

    pub fn is_waits(&self) -> bool {
        self.counting.are_waits
    }

    /// The weight of each sample, if it is the same for all.
    pub fn uniform_weight(&self) -> Option<f64> {
        let is_uniform = self.counting.ignores_weights || self.samples().weights().is_none();
        is_uniform.then_some(self.counting.scale)
    }

    /// A sample's weight when all of it is selected.
    #[inline]
    pub fn full_weight(&self, row: usize) -> f64 {
        let Counting { ignores_weights, scale, .. } = self.counting;
        if ignores_weights { scale } else { scale * self.samples().weight(row) }
    }

    /// A sample's weight, with a wait cut down to the selected time.
    #[inline]
    pub fn weight(&self, row: usize, scope: &Scope) -> f64 {
        let weight = self.full_weight(row);
        if !self.is_waits() {
            return weight;
        }
        let length = wait_length(weight);
        let selected = scope.overlap(self.samples().times()[row], length);
        if selected == length { weight } else { (selected as f64 / NANOS_PER_MICRO).round() }
    }

    /// Like [`weight`](Self::weight), and 0 for a sample outside the selected time.
    pub fn selected_weight(&self, row: usize, scope: &Scope) -> f64 {
        let is_selected = self.is_waits() || scope.contains(self.samples().times()[row]);
        if is_selected { self.weight(row, scope) } else { 0.0 }
    }

    /// What a sample of this weight adds to the variance of a sum, if samples arrive at random.
    pub fn variance(&self, weight: f64) -> f64 {
        match self.counting.noise {
            Noise::Exact => 0.0,
            Noise::Tally(grain) => weight.abs() * grain * self.counting.scale,
            Noise::Single => weight * weight,
        }
    }

    /// From the first sample to the latest moment that any can reach.
    fn span(&self) -> Range<Nanos> {
        match self.samples().times() {
            [] => 0..0,
            times @ [first, ..] => {
                *first..times[times.len() - 1].saturating_add(self.longest_wait.max(1))
            }
        }
    }

    pub fn is_touched_by(&self, scope: &Scope) -> bool {
        let span = self.span();
        scope.overlaps(span.start, span.end.saturating_sub(span.start))
    }

    pub fn is_inside(&self, scope: &Scope) -> bool {
        scope.covers(self.span())
    }

    /// The samples that start in the selected time and, of waits, all that may reach into it.
    pub fn rows_in(&self, scope: &Scope) -> Vec<Range<usize>> {
        let row_at = |time: Nanos| self.samples().times().partition_point(|&other| other < time);
        match scope.ranges_within(self.span()) {
            ranges @ [first, ..] if self.is_waits() => {
                let start = first.start.saturating_sub(self.longest_wait);
                std::iter::once(row_at(start)..row_at(ranges[ranges.len() - 1].end)).collect()
            }
            ranges => ranges.iter().map(|range| row_at(range.start)..row_at(range.end)).collect(),
        }
    }

    /// Gives the row and weight of each sample in the selected time, whatever its thread.
    #[inline]
    pub fn for_each_in_time(&self, scope: &Scope, mut visit: impl FnMut(usize, f64)) {
        let cuts_waits = self.is_waits() && !scope.is_all_time();
        for row in self.rows_in(scope).into_iter().flatten() {
            let weight = if cuts_waits { self.weight(row, scope) } else { self.full_weight(row) };
            if weight > 0.0 || !cuts_waits {
                visit(row, weight);
            }
        }
    }
}

pub(crate) fn wait_length(micros: f64) -> Nanos {
    (micros.max(0.0) * NANOS_PER_MICRO) as Nanos
}
