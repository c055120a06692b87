//! A recording as far as it has come.

use std::ops::Deref;

use crate::copier::Copier;
use crate::*;

/// Immutable. It shares its samples and stacks with earlier snapshots of the same recording, in
/// which every id meant the same, unless the [`History`] keeps only the recent past.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    pub(crate) definitions: Definitions,
    pub samples: Table<EventId, EventSamples>,
    pub tables: Tables,
}

impl Deref for Snapshot {
    type Target = Definitions;

    fn deref(&self) -> &Definitions {
        &self.definitions
    }
}

impl Snapshot {
    pub(crate) fn new(
        mut definitions: Definitions,
        samples: Table<EventId, EventSamples>,
        mut tables: Tables,
    ) -> Self {
        definitions.settle_date();
        tables.sort_by_time();
        tables.counter_points.sort_by_key(|point| point.counter);
        Self { definitions, samples, tables }
    }

    /// Sample records of all events.
    pub fn sample_count(&self) -> usize {
        self.samples.iter().map(EventSamples::len).sum()
    }

    /// In order of time.
    pub fn points(&self, counter: CounterId) -> &[CounterPoint] {
        let points = &self.tables.counter_points;
        let later = &points[points.partition_point(|point| point.counter < counter)..];
        &later[..later.partition_point(|point| point.counter == counter)]
    }

    /// For whoever opened it, and found something to say about the file.
    pub fn warnings_mut(&mut self) -> &mut Vec<Warning> {
        &mut self.definitions.warnings
    }

    /// Gives each piece of advice that has no kind the one that `classify` finds for its text.
    pub fn classify_advice(&mut self, classify: impl Fn(&str) -> AdviceKind) {
        let Definitions { libraries, strings, .. } = &mut self.definitions;
        for id in libraries.ids() {
            if let Some(advice) = &mut libraries[id].advice
                && advice.kind == AdviceKind::Unstated
            {
                advice.kind = classify(&strings[advice.text]);
            }
        }
    }

    /// Roughly how much memory it takes.
    pub fn byte_size(&self) -> usize {
        let samples = self.samples.iter().map(EventSamples::byte_size);
        self.definitions.byte_size() + self.tables.byte_size() + samples.sum::<usize>()
    }

    /// A copy with only what happened at `cutoff` or later, and the tasks that were alive then.
    pub fn since(&self, cutoff: Nanos) -> Self {
        let mut copier = Copier::new(self, cutoff);
        for (event, samples) in self.samples.entries() {
            let is_wait = self.events[event].is_wait();
            for sample in samples.iter().filter_map(|sample| clip(sample, cutoff, is_wait)) {
                let sample = sample.visited(&mut copier);
                copier.builder.add_sample(event, sample);
            }
        }
        let earlier = self.tables.bus_names.iter().filter(|row| row.time < cutoff);
        let bus_names = owned_names(earlier).visited(&mut copier);
        let mut tables = Tables { bus_names, ..Tables::default() };
        tables.add_since(&self.tables, cutoff, &mut copier);

        let mut builder = copier.builder;
        builder.tables = tables;
        builder.set_span(self.start.max(cutoff).min(self.end), self.end);
        builder.definitions.unsettle_date();
        builder.finish()
    }
}

/// Of a wait that began before `cutoff`, the recent part remains.
fn clip(sample: Sample, cutoff: Nanos, is_wait: bool) -> Option<Sample> {
    if sample.time >= cutoff {
        return Some(sample);
    }
    let weight = sample.weight - ((cutoff - sample.time) / 1000) as f64;
    (is_wait && weight > 0.0).then_some(Sample { time: cutoff, weight, ..sample })
}
