//! Finds out what a process has unmapped, which the kernel does not report.

use std::ops::Range;

use smolder_protocol::{Nanos, now};

use crate::procfs;
use crate::workers::{Promise, Workers};

/// A process that has made fewer mappings leaves too little behind to matter.
const FEWEST_MAPPINGS: usize = 256;

#[derive(Default)]
pub struct UnmapSearch {
    /// Since the last reading began.
    new_mappings: usize,
    /// How many ranges that found. The next waits for as many mappings, so the work is linear.
    last_size: usize,
    reading: Option<Reading>,
}

struct Reading {
    since: Nanos,
    /// What was mapped, and when the reading was over.
    outcome: Promise<(Vec<Range<u64>>, Nanos)>,
    mapped_meanwhile: Vec<Range<u64>>,
}

/// As [`smolder_protocol::Unmapped`] has them.
pub struct Gaps {
    pub since: Nanos,
    pub bounds: Vec<u64>,
}

impl UnmapSearch {
    pub fn note_mapping(&mut self, addresses: &Range<u64>) {
        self.new_mappings += 1;
        if let Some(reading) = &mut self.reading {
            reading.mapped_meanwhile.push(addresses.clone());
        }
    }

    /// Starts to read `/proc`, if it is time to. That can block, so a worker does it.
    pub fn start_if_due(&mut self, pid: i32, tid: i32, workers: &mut Workers) {
        if self.reading.is_none() && self.new_mappings >= FEWEST_MAPPINGS.max(self.last_size) {
            self.new_mappings = 0;
            let since = now();
            let outcome = workers.submit(move || (procfs::mapped_ranges(pid, tid), now()));
            self.reading = Some(Reading { since, outcome, mapped_meanwhile: Vec::new() });
        }
    }

    /// All mappings up to `time` must have been noted.
    pub fn take_gaps(&mut self, time: Nanos) -> Option<Gaps> {
        let is_over = |it: &mut Reading| it.outcome.get().is_some_and(|(_, end)| *end <= time);
        let Reading { since, outcome, mapped_meanwhile } = self.reading.take_if(is_over)?;
        // A thread that has ended shows nothing.
        let (found, _) = outcome.get().filter(|(found, _)| !found.is_empty())?;
        self.last_size = found.len();
        let mut mapped = mapped_meanwhile;
        mapped.extend_from_slice(found);
        mapped.sort_unstable_by_key(|range| range.start);
        let mut bounds = Vec::new();
        let mut reached = 0;
        for range in mapped {
            if range.start > reached {
                bounds.extend([reached, range.start]);
            }
            reached = reached.max(range.end);
        }
        Some(Gaps { since, bounds })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gaps_spare_what_is_mapped_and_what_came_during_the_reading() {
        let pid = std::process::id() as i32;
        let mut search = UnmapSearch::default();
        let mut workers = Workers::default();
        (0..FEWEST_MAPPINGS).for_each(|_| search.note_mapping(&(0x1000..0x2000)));
        search.start_if_due(pid, pid, &mut workers);
        search.note_mapping(&(0x3000..0x4000));
        let (_, end) = *search.reading.as_ref().unwrap().outcome.wait();

        assert!(search.take_gaps(end - 1).is_none());
        let bounds = search.take_gaps(end).unwrap().bounds;
        let is_gone = |address: u64| bounds.partition_point(|&bound| bound <= address) % 2 == 1;
        let own_code = UnmapSearch::take_gaps as *const () as u64;
        assert_eq!([0x1000, 0x3000, 0x4000, own_code].map(is_gone), [true, false, true, false]);
    }
}
