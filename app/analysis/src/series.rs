//! The samples behind one weight.
//!
//! Samples that share a thread and a stack differ only in time, so each gets the number of its
//! [`Site`] once, and a selection is then a sum into one flat array.

use rustc_hash::FxHashMap;
use smolder_profile::*;

use crate::{Cancel, Error, Scope, Weight, heap};

const NANOS_PER_MICRO: f64 = 1000.0;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Site {
    pub thread: ThreadId,
    pub stack: StackId,
}

pub(crate) struct Series {
    pub parts: Vec<Part>,
    pub sites: Vec<Site>,
}

enum Rows {
    Event(EventId),
    Heap(Samples),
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

/// The samples of one event.
pub(crate) struct Part {
    rows: Rows,
    /// Each sample counts as one, whatever weight it carries.
    ignores_weights: bool,
    scale: f64,
    noise: Noise,
    /// Set when the samples are waits, which last for their weight.
    longest_wait: Option<Nanos>,
    pub site_of_sample: Vec<u32>,
}

impl Series {
    pub fn new(profile: &Profile, weight: Weight, cancel: &Cancel) -> Result<Self, Error> {
        let mut parts: Vec<Part> = if weight.is_heap() {
            let is_sampled = profile.heap.iter().any(|event| event.count > 1);
            let noise = if is_sampled { Noise::Single } else { Noise::Exact };
            vec![Part::new(Rows::Heap(heap::samples(profile, weight)), noise)]
        } else {
            let events = profile.events.entries().filter(|(id, event)| weight.counts(*id, event));
            events.map(|(id, event)| Part::of_event(profile, id, event, weight)).collect()
        };

        let mut sites = Vec::new();
        // Most stacks are seen in one thread only, and then need no hashing. 0 is "not seen".
        let mut first_site = vec![0u32; profile.stacks.len()];
        let mut other_sites = FxHashMap::default();
        for part in &mut parts {
            cancel.check()?;
            let samples = part.samples(profile);
            let numbers = samples.threads.iter().zip(&samples.stacks).map(|(&thread, &stack)| {
                let site = Site { thread, stack };
                let first = &mut first_site[stack.index()];
                if *first == 0 {
                    sites.push(site);
                    *first = sites.len() as u32;
                }
                if sites[*first as usize - 1] == site {
                    return *first - 1;
                }
                *other_sites.entry(site).or_insert_with(|| {
                    sites.push(site);
                    sites.len() as u32 - 1
                })
            });
            part.site_of_sample = numbers.collect();
        }
        Ok(Self { parts, sites })
    }

    /// For each site, the sum of `measure` over the weights of its selected samples.
    pub fn sum(
        &self,
        profile: &Profile,
        scope: &Scope,
        measure: impl Fn(&Part, f64) -> f64,
    ) -> Vec<f64> {
        let mut sums = vec![0.0; self.sites.len()];
        for part in &self.parts {
            part.for_each_in_time(profile, scope, |index, weight| {
                sums[part.site_of_sample[index] as usize] += measure(part, weight);
            });
        }
        if !scope.is_all_threads() {
            let sites = sums.iter_mut().zip(&self.sites);
            sites
                .filter(|(_, site)| !scope.has_thread(site.thread))
                .for_each(|(sum, _)| *sum = 0.0);
        }
        sums
    }
}

impl Part {
    fn new(rows: Rows, noise: Noise) -> Self {
        Self {
            rows,
            ignores_weights: Default::default(),
            scale: 1.0,
            noise,
            longest_wait: Default::default(),
            site_of_sample: Default::default(),
        }
    }

    fn of_event(profile: &Profile, id: EventId, event: &Event, weight: Weight) -> Self {
        let noise = match (event.unit, event.kind, event.period) {
            // One look at the stack weighs all the periods since the last.
            (Unit::Samples, ..) if profile.sampler == "timer" => Noise::Single,
            (Unit::Samples, ..) => Noise::Tally(1.0),
            (_, EventKind::Other, Some(period @ 1..)) => Noise::Tally(period as f64),
            _ => Noise::Single,
        };
        let mut part = Self::new(Rows::Event(id), noise);
        match (event.kind, weight) {
            (EventKind::Blocked | EventKind::Runnable, _) => {
                let longest = event.samples.weights.iter().copied().fold(0.0, f64::max);
                (part.longest_wait, part.noise) = (Some(wait_length(longest)), Noise::Exact);
            }
            (EventKind::Cpu, Weight::Cpu | Weight::Wall) => {
                part.ignores_weights = event.unit != Unit::Samples;
                if let (Weight::Wall, Some(period)) = (weight, event.period) {
                    // Whole weights suit other tools, where rounding costs under half a percent.
                    let micros = period.max(1) as f64 / NANOS_PER_MICRO;
                    part.scale = if micros >= 100.0 { micros.round() } else { micros };
                }
            }
            _ => {}
        }
        part
    }

    pub fn event(&self) -> Option<EventId> {
        if let Rows::Event(id) = self.rows { Some(id) } else { None }
    }

    pub fn samples<'a>(&'a self, profile: &'a Profile) -> &'a Samples {
        match &self.rows {
            Rows::Event(id) => &profile.events[*id].samples,
            Rows::Heap(samples) => samples,
        }
    }

    pub fn is_waits(&self) -> bool {
        self.longest_wait.is_some()
    }

    /// A sample's weight when all of it is selected.
    #[inline]
    pub fn full_weight(&self, samples: &Samples, index: usize) -> f64 {
        if self.ignores_weights { self.scale } else { self.scale * samples.weights[index] }
    }

    /// A sample's weight, with a wait cut down to the selected time.
    pub fn weight(&self, samples: &Samples, index: usize, scope: &Scope) -> f64 {
        let weight = self.full_weight(samples, index);
        if !self.is_waits() {
            return weight;
        }
        let length = wait_length(weight);
        let selected = scope.overlap(samples.times[index], length);
        if selected == length { weight } else { (selected as f64 / NANOS_PER_MICRO).round() }
    }

    /// What a sample of this weight adds to the variance of a sum, if samples arrive at random.
    pub fn variance(&self, weight: f64) -> f64 {
        match self.noise {
            Noise::Exact => 0.0,
            Noise::Tally(grain) => weight.abs() * grain * self.scale,
            Noise::Single => weight * weight,
        }
    }

    /// Gives the index and weight of each sample in the selected time, whatever its thread.
    #[inline]
    pub fn for_each_in_time(
        &self,
        profile: &Profile,
        scope: &Scope,
        mut visit: impl FnMut(usize, f64),
    ) {
        let samples = self.samples(profile);
        let index_at = |time: Nanos| samples.times.partition_point(|&other| other < time);
        match (self.longest_wait, scope.ranges()) {
            (Some(longest), ranges @ [first, ..]) if !scope.is_all_time() => {
                let end = ranges[ranges.len() - 1].end;
                for index in index_at(first.start.saturating_sub(longest))..index_at(end) {
                    let weight = self.weight(samples, index, scope);
                    if weight > 0.0 {
                        visit(index, weight);
                    }
                }
            }
            (_, ranges) => {
                for range in ranges {
                    for index in index_at(range.start)..index_at(range.end) {
                        visit(index, self.full_weight(samples, index));
                    }
                }
            }
        }
    }
}

pub(crate) fn wait_length(micros: f64) -> Nanos {
    (micros.max(0.0) * NANOS_PER_MICRO) as Nanos
}
