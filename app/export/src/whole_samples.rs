//! Samples of any weight, as samples that all weigh the same.

use smolder_analysis::{SampleList, SelectedSample, View};
use smolder_model::{Nanos, Sample, Unit};

/// For recordings that do not say how often they sampled.
const USUAL_INTERVAL: Nanos = 1_000_000;
/// Few records with large weights are spread over this many samples, to keep their proportions.
const MIN_RESAMPLED: f64 = 10_000.0;
/// Counts above this are scaled down, since some formats must repeat a sample for each.
const MAX_REPEATED: f64 = 2e6;

/// The selected samples, for formats in which every sample weighs the same.
pub(crate) struct WholeSamples {
    samples: SampleList,
    /// The weight that one whole sample stands for.
    quantum: f64,
    /// The time that it stands for, or else a plausible one.
    pub interval: Nanos,
    /// Where a recording has no times, its samples follow one another from here.
    made_up_start: Option<Nanos>,
}

impl WholeSamples {
    pub fn new(view: &View) -> Self {
        let samples = view.samples();
        let profile = view.profile();
        let made_up_start = (profile.duration() == 0).then_some(profile.start);
        let total: f64 = samples.iter().map(|it| it.sample.weight.max(0.0)).sum();
        let is_count =
            view.unit() == Unit::Samples && view.stacks().all(|it| it.weight.fract() == 0.0);
        let quantum = match samples.len() as f64 {
            records if is_count => (total / records.max(MAX_REPEATED)).max(1.0),
            records if made_up_start.is_some() => total / records.max(MIN_RESAMPLED),
            records => total / records,
        };
        let nanos = view.nanos_per_unit().map(|nanos| nanos * quantum);
        let nanos = nanos.filter(|nanos| (1.0..1e10).contains(nanos));
        let interval = nanos.map_or(USUAL_INTERVAL, |nanos| nanos as Nanos);
        Self { samples, quantum, interval, made_up_start }
    }

    /// Each sample with how many whole ones it makes.
    pub fn iter(&self) -> impl Iterator<Item = (Sample, u32)> {
        // What rounding leaves over goes to the next sample, so that totals hold.
        let mut owed = 0.0;
        let mut made = 0;
        self.samples.iter().filter_map(move |SelectedSample { mut sample, .. }| {
            owed += sample.weight.max(0.0) / self.quantum;
            let count = owed.round() as u32;
            owed -= f64::from(count);
            if let Some(start) = self.made_up_start {
                sample.time = start + made * self.interval;
            }
            made += Nanos::from(count);
            (count > 0).then_some((sample, count))
        })
    }
}
