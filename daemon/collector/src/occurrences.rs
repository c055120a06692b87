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

pub struct Occurrences {
    /// By the hash of a place.
    last_times: Vec<Nanos>,
    random: fastrand::Rng,
    /// A bit for each event whose totals are no longer exact.
    estimated: u64,
    /// The same for those that have occurred.
    seen: u64,
}

impl Occurrences {
    pub fn new(seed: u64) -> Self {
        Self {
            last_times: vec![0; PLACES],
            random: fastrand::Rng::with_seed(seed),
            estimated: 0,
            seen: 0,
        }
    }

    /// The weight with which to send a sample that stands for `count` occurrences, if at all.
    #[inline]
    pub fn weigh(&mut self, sample: &Sample, count: u64, backlog: usize) -> Option<u64> {
        let one_in = self.thinning(sample, backlog);
        self.seen |= 1 << sample.event;
        if count * one_in > 1 {
            self.estimated |= 1 << sample.event;
        }
        (self.random.u64(..one_in) == 0).then_some(count * one_in)
    }

    fn thinning(&mut self, sample: &Sample, backlog: usize) -> u64 {
        if backlog < OVERLOAD {
            return 1;
        }
        // A system call's wrapper has no frame, so its caller is the first word on the stack.
        let code = (sample.kernel_chain, sample.user_chain, sample.stack.first_chunk::<8>());
        let code = (backlog < SEVERE_OVERLOAD).then_some(code);
        let place = FxBuildHasher.hash_one((sample.event, sample.cpu, code)) as usize % PLACES;
        let last = std::mem::replace(&mut self.last_times[place], sample.time);
        let spacing = SPACING << (backlog / OVERLOAD - 1).min(8);
        spacing.div_ceil(sample.time.abs_diff(last).max(1))
    }

    /// The kernel dropped occurrences, and does not say of which event.
    pub fn note_dropped(&mut self) {
        self.estimated |= self.seen;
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
        assert!(is_estimated && frequent[0] < 25_000 && frequent[1].abs_diff(990_000) < 30_000);
        assert_eq!(rare, [10_000; 2]);

        let ([frequent, rare], _) = record(SEVERE_OVERLOAD);
        assert!(frequent[1].abs_diff(990_000) < 40_000 && rare[1].abs_diff(10_000) < 3000);
    }
}
