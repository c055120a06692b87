//! How large rings and stack copies can be. A sample takes up its whole copy in the ring, however
//! little of it is filled.

use smolder_protocol::Unwind;

use super::plan::RingKind;

/// The most that the kernel copies.
pub const FULL_STACK: u32 = 65_528;
const SMALLEST_STACK: u32 = 4096;
/// A sample's other fields, with a long call chain.
const OVERHEAD: usize = 512;
/// For one kind of ring on all CPUs together.
const BUDGET: usize = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sizes {
    /// Bytes in each ring that holds stacks.
    ring: usize,
    /// The most for the ring of each counted event, since those share one budget.
    occurrences: usize,
    /// Samples a second on each CPU.
    rate: usize,
}

impl Sizes {
    /// Room for a tenth of a second.
    pub fn wanted(cpus: usize, rate: usize, copies: bool) -> Self {
        let sample = OVERHEAD + if copies { FULL_STACK as usize } else { 0 };
        let wanted = (sample * (rate / 10).max(32)).next_power_of_two().clamp(512 << 10, 32 << 20);
        let ring = wanted.min(1 << (BUDGET / cpus).ilog2());
        Self { ring, occurrences: ring, rate }
    }

    pub fn with_counted_events(self, cpus: usize, events: usize) -> Self {
        let share = (BUDGET / cpus / events.max(1)).max(4 * FULL_STACK as usize + 4 * OVERHEAD);
        Self { occurrences: 1 << share.ilog2(), ..self }
    }

    /// The next size to try when locked memory runs out.
    pub fn halved(self) -> Option<Self> {
        (self.ring > 16 << 10).then_some(Self { ring: self.ring / 2, ..self })
    }

    pub fn of(self, ring_kind: RingKind) -> usize {
        let size = match ring_kind {
            RingKind::Samples | RingKind::WaitStacks => self.ring,
            RingKind::Occurrences(_) => self.ring.min(self.occurrences),
            RingKind::Switches => self.ring.min(2 << 20),
            RingKind::Processes => (self.ring / 2).min(256 << 10),
        };
        size.max(rustix::param::page_size())
    }

    /// The largest copy that leaves the reader time to come: 30 ms, or less if stacks matter more.
    pub fn stack(self, unwind: Unwind) -> u32 {
        let slots = match unwind {
            Unwind::Dwarf => (self.rate / 150).max(3),
            _ => (self.rate * 3 / 100).max(7),
        };
        let room = (self.ring / slots).saturating_sub(OVERHEAD).min(FULL_STACK as usize) as u32;
        if room == FULL_STACK { room } else { (room & !1023).max(SMALLEST_STACK) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rings_stay_within_the_budget_and_copies_shrink_with_them() {
        for cpus in [1, 2, 12, 64, 192, 1024] {
            let sizes = Sizes::wanted(cpus, 997, true);
            let ring = sizes.of(RingKind::Samples);
            assert!(ring.is_power_of_two() && ring * cpus <= BUDGET);
            assert!(sizes.stack(Unwind::Auto) as usize * 29 <= ring);
            assert_eq!(sizes.stack(Unwind::Auto) == FULL_STACK, cpus <= 64, "{cpus} CPUs");
        }
    }

    #[test]
    fn the_smallest_ring_still_holds_samples() {
        let sizes =
            std::iter::successors(Some(Sizes::wanted(2, 997, true)), |sizes| sizes.halved());
        let smallest = sizes.last().unwrap();
        assert!(smallest.stack(Unwind::Dwarf) as usize * 3 < smallest.of(RingKind::Samples));
    }
}
