//! Tells afterwards whether a ring had room for a record.
//!
//! The kernel says how many records it dropped, but not which. A ring that is too full for a record
//! stays so until it is drained. So a record was dropped if the ring was next found full, and none
//! as long as it went in from its time until then.

use smolder_protocol::Nanos;

#[derive(Default)]
pub struct RingHistory {
    /// The time and length of this round's records, and of the first that was left for the next.
    records: Vec<(Nanos, usize)>,
    full: Vec<Full>,
    horizon: Nanos,
}

/// The ring was found full, and then drained.
struct Full {
    until: Nanos,
    /// Where the first record after the drain goes.
    position: u64,
}

impl RingHistory {
    pub fn begin_round(&mut self, horizon: Nanos) {
        self.records.clear();
        self.full.retain(|full| full.until >= self.horizon);
        self.horizon = horizon;
    }

    #[inline]
    pub fn note_record(&mut self, time: Nanos, length: usize, position: u64) {
        self.records.push((time, length));
        // Another CPU can date a record before the drain, and write it after.
        for full in self.full.iter_mut().filter(|full| full.position <= position) {
            full.until = full.until.min(time);
        }
    }

    pub fn note_full(&mut self, until: Nanos, position: u64) {
        self.full.push(Full { until, position });
    }

    /// `time` is in this round, and no later than the record's own.
    pub fn had_no_room(&self, time: Nanos, length: usize) -> bool {
        let Some(full) = self.full.iter().find(|full| full.until >= time) else { return false };
        let later = &self.records[self.records.partition_point(|record| record.0 < time)..];
        later.iter().take_while(|record| record.0 < full.until).all(|record| record.1 < length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_runs_from_the_last_record_that_fitted_to_the_drain() {
        let mut history = RingHistory::default();
        history.begin_round(50);
        history.note_record(10, 800, 0);
        history.note_record(20, 800, 800);
        history.note_record(30, 8, 1600);
        history.note_full(60, 1608);
        assert_eq!(
            [9, 20, 21, 49].map(|at| history.had_no_room(at, 800)),
            [false, false, true, true]
        );
        assert!(!history.had_no_room(29, 8));

        history.begin_round(100);
        history.note_record(70, 800, 1608);
        assert_eq!([55, 61, 99].map(|at| history.had_no_room(at, 800)), [true, false, false]);
    }

    #[test]
    fn a_record_that_is_dated_before_the_drain_but_written_after_it_ends_the_gap() {
        let mut history = RingHistory::default();
        history.begin_round(20);
        history.note_record(10, 800, 0);
        history.note_full(60, 800);
        history.begin_round(100);
        history.note_record(58, 800, 800);
        assert_eq!([30, 57, 59].map(|at| history.had_no_room(at, 800)), [true, true, false]);
    }
}
