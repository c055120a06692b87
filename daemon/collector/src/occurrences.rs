//! Counts software events and tracepoints: one by one while the client keeps up, and otherwise by
//! a random sample.
//!
//! An occurrence that is kept with a chance of one in N weighs N, so every caller's expected total
//! is its true one. The chance grows with the time since the last occurrence at the same place in
//! the code, so a rare caller stays exact beside a frequent one.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use smolder_protocol::{Nanos, Sample};

/// Every occurrence is kept until this many bytes wait for the client.
const OVERLOAD: usize = 16 << 20;
/// From then on, a place keeps about one in this time. It doubles with each further `OVERLOAD`.
const SPACING: Nanos = 100_000;
/// With this many bytes waiting, all places on a CPU count as one.
const SEVERE_OVERLOAD: usize = 40 << 20;
const PLACES: usize = 1024;

/// The chances of its occurrences are laid end to end, and one point is drawn in each whole unit.
/// That keeps totals closer than a draw for each occurrence would.
struct Place {
    last_time: Nanos,
    chances: f64,
    next_point: f64,
}

pub struct Occurrences {
    /// By their hashes.
    places: Vec<Place>,
    random: fastrand::Rng,
    /// A bit for each event whose totals are no longer exact.
    estimated: u64,
}

impl Occurrences {
    pub fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let place = |_| Place { last_time: 0, chances: 0.0, next_point: random.f64() };
        Self { places: (0..PLACES).map(place).collect(), random, estimated: 0 }
    }

    /// The weight with which to send a sample that stands for `count` occurrences, if at all.
    #[inline]
    pub fn weigh(&mut self, sample: &Sample, count: u64, backlog: usize) -> Option<u64> {
        let weight = count * self.thin(sample, backlog);
        if weight != 1 {
            self.note_estimated(sample.event);
        }
        (weight > 0).then_some(weight)
    }

    /// On average 1, and 0 for a sample that is left out.
    fn thin(&mut self, sample: &Sample, backlog: usize) -> u64 {
        if backlog < OVERLOAD {
            return 1;
        }
        // A system call's wrapper has no frame, so its caller is the first word on the stack.
        let top = sample.stack.first_chunk::<8>();
        let code = (sample.kernel_chain, sample.user_chain, top, sample.walk.frames);
        let code = (backlog < SEVERE_OVERLOAD).then_some(code);
        let hash = FxBuildHasher.hash_one((sample.event, sample.cpu, code));
        let place = &mut self.places[hash as usize % PLACES];
        let last_time = std::mem::replace(&mut place.last_time, sample.time);
        let spacing = SPACING << (backlog / OVERLOAD - 1).min(8);
        let one_in = spacing.div_ceil(sample.time.abs_diff(last_time).max(1));
        if one_in == 1 {
            return 1;
        }
        place.chances += 1.0 / one_in as f64;
        let mut weight = 0;
        while place.chances > place.next_point {
            place.next_point = place.next_point.floor() + 1.0 + self.random.f64();
            weight += one_in;
        }
        weight
    }

    pub fn note_estimated(&mut self, event: u16) {
        self.estimated |= 1 << event;
    }

    pub fn is_estimated(&self, event: usize) -> bool {
        self.estimated >> event & 1 == 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The number of samples and the total of each of two callers, one a hundred times rarer.
    fn record(backlog: usize) -> ([[u64; 2]; 2], bool) {
        let mut occurrences = Occurrences::new(7);
        let mut totals = [[0; 2]; 2];
        for turn in 0..1_000_000 {
            let caller = usize::from(turn % 100 == 0);
            let user_chain = &[caller as u64];
            let sample = Sample { time: 1_000_000 + turn * 2000, user_chain, ..Sample::default() };
            if let Some(weight) = occurrences.weigh(&sample, 1, backlog) {
                totals[caller][0] += 1;
                totals[caller][1] += weight;
            }
        }
        (totals, occurrences.is_estimated(0))
    }

    #[test]
    fn thinning_starts_with_overload_and_favours_no_caller() {
        assert_eq!(record(OVERLOAD - 1), ([[990_000; 2], [10_000; 2]], false));

        let ([frequent, rare], is_estimated) = record(OVERLOAD);
        assert!(is_estimated && frequent[0] < 25_000 && frequent[1].abs_diff(990_000) < 200);
        assert_eq!(rare, [10_000; 2]);

        let ([frequent, rare], _) = record(SEVERE_OVERLOAD);
        assert!(frequent[1].abs_diff(990_000) < 40_000 && rare[1].abs_diff(10_000) < 3000);
    }
}
