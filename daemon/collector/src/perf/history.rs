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
    /// When the ring was drained after being found full.
    full_until: Vec<Nanos>,
    horizon: Nanos,
}

impl RingHistory {
    pub fn begin_round(&mut self, horizon: Nanos) {
        self.records.clear();
        self.full_until.retain(|&end| end >= self.horizon);
        self.horizon = horizon;
    }

    #[inline]
    pub fn note_record(&mut self, time: Nanos, length: usize) {
        self.records.push((time, length));
    }

    pub fn note_full_until(&mut self, time: Nanos) {
        self.full_until.push(time);
    }

    /// `time` is in this round, and no later than the record's own.
    pub fn had_no_room(&self, time: Nanos, length: usize) -> bool {
        let Some(&end) = self.full_until.iter().find(|&&end| end >= time) else { return false };
        let later = &self.records[self.records.partition_point(|record| record.0 < time)..];
        later.iter().take_while(|record| record.0 < end).all(|record| record.1 < length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_runs_from_the_last_record_that_fitted_to_the_drain() {
        let mut history = RingHistory::default();
        history.begin_round(50);
        history.note_record(10, 800);
        history.note_record(20, 800);
        history.note_record(30, 8);
        history.note_full_until(60);
        assert_eq!(
            [9, 20, 21, 49].map(|at| history.had_no_room(at, 800)),
            [false, false, true, true]
        );
        assert!(!history.had_no_room(29, 8));

        history.begin_round(100);
        history.note_record(70, 800);
        assert_eq!([55, 61, 99].map(|at| history.had_no_room(at, 800)), [true, false, false]);
    }
}
