//! Decides when probes fire so often that one of them must go.

use rustc_hash::FxHashMap;
use smolder_protocol::Nanos;

use crate::SECOND;

/// A hit costs the program 2 to 6 µs, so this is about a tenth of a CPU.
const HITS_PER_SECOND: u64 = 20_000;
/// A burst of this many is let through, which delays the program by about two thirds of a second.
const SAVED_HITS: u64 = 130_000;
const COSTLY_FACTOR: u64 = 5;
/// While a probed thread waits for a CPU, the allowance grows this many times slower. A busy
/// machine would otherwise hold a program just under the limit, with all its time going to probes.
const STARVED_FACTOR: u64 = 20;
const MAX_THREADS: usize = 4096;

/// All of a recording's probes draw on one allowance, in units of a costly probe's hit.
pub struct Allowance {
    left: i64,
    refilled: Nanos,
    /// What each probe has drawn lately.
    drawn: Vec<u64>,
    /// By tid: how long it had waited for a CPU at its last hit.
    delays: FxHashMap<i32, Nanos>,
    /// The part of such waiting that has not yet slowed the growth.
    starved: Nanos,
}

impl Allowance {
    const FULL: i64 = (SAVED_HITS * COSTLY_FACTOR) as i64;
    const PER_SECOND: u64 = HITS_PER_SECOND * COSTLY_FACTOR;

    pub fn new(time: Nanos) -> Self {
        Self {
            left: Self::FULL,
            refilled: time,
            drawn: Vec::new(),
            delays: FxHashMap::default(),
            starved: 0,
        }
    }

    pub fn draw(&mut self, probe: u16, is_costly: bool) {
        let amount = if is_costly { 1 } else { COSTLY_FACTOR };
        let probe = usize::from(probe);
        self.drawn.resize(self.drawn.len().max(probe + 1), 0);
        self.drawn[probe] += amount;
        self.left -= amount as i64;
    }

    pub fn note_delay(&mut self, tid: i32, delay: Nanos) {
        if self.delays.len() >= MAX_THREADS {
            self.delays.clear();
        }
        let earlier = self.delays.insert(tid, delay).unwrap_or(delay);
        self.starved = (self.starved + delay.saturating_sub(earlier)).min(SECOND);
    }

    /// The busiest probe, if the allowance is used up. The others then start anew with a little.
    pub fn settle(&mut self, time: Nanos) -> Option<u16> {
        let passed = time.saturating_sub(self.refilled).min(60 * SECOND);
        self.refilled = time;
        let starved = self.starved.min(passed);
        self.starved -= starved;
        let passed = passed - starved + starved / STARVED_FACTOR;
        self.left += (passed * Self::PER_SECOND / SECOND) as i64;
        if self.left >= Self::FULL {
            self.left = Self::FULL;
            self.drawn.clear();
        }
        if self.left >= 0 {
            return None;
        }
        let (busiest, _) = (0..).zip(&self.drawn).max_by_key(|(_, drawn)| **drawn)?;
        self.drawn.clear();
        self.left = Self::PER_SECOND as i64;
        Some(busiest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The second in which a probe goes, and which, if each fires at its rate for a minute.
    fn first_removal(rates: &[u64], is_costly: bool) -> Option<(u64, u16)> {
        let mut allowance = Allowance::new(0);
        (1..=60).find_map(|second| {
            for (probe, &rate) in (0..).zip(rates) {
                (0..rate).for_each(|_| allowance.draw(probe, is_costly));
            }
            allowance.settle(second * SECOND).map(|probe| (second, probe))
        })
    }

    #[test]
    fn only_a_lasting_excess_costs_the_busiest_probe() {
        assert_eq!(first_removal(&[15_000, 5_000], false), None);
        assert_eq!(first_removal(&[100, 120_000, 100], false), Some((2, 1)));
        assert_eq!(first_removal(&[30_000], true), None);
    }

    #[test]
    fn time_without_a_cpu_earns_little() {
        let mut allowance = Allowance::new(0);
        let removal = (1..=60).find(|&second| {
            (0..10_000).for_each(|_| allowance.draw(0, false));
            allowance.note_delay(7, second * SECOND / 100 * 95);
            allowance.settle(second * SECOND).is_some()
        });
        assert!(removal.is_some_and(|second| second < 20), "{removal:?}");
    }
}
