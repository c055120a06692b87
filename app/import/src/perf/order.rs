//! Puts records in order of time.
//!
//! perf empties each CPU's buffer in turn, and calls one turn of all a round. A record can be older
//! than some of the round before its own, but than none of the round before that.

use smolder_model::Nanos;

use super::wire::RecordType;
use crate::Error;

/// Old files have no rounds. Past this size, one is made up.
const MAX_ROUND_BYTES: usize = 128 << 20;

#[derive(Clone, Copy)]
pub(super) struct Record {
    pub time: Nanos,
    pub kind: RecordType,
    pub misc: u16,
    /// The index of its event's attribute.
    pub attribute: usize,
}

#[derive(Default)]
pub(super) struct Queue {
    /// Each with where its body starts in `bodies`, and its length.
    records: Vec<(Record, usize, usize)>,
    bodies: Vec<u8>,
    spare: Vec<u8>,
    round_bytes: usize,
    latest: Nanos,
    /// The latest time when the last round ended.
    settled: Nanos,
}

impl Queue {
    pub fn latest(&self) -> Nanos {
        self.latest
    }

    /// Returns whether the round has grown too large.
    pub fn push(&mut self, record: Record, body: &[u8]) -> bool {
        self.records.push((record, self.bodies.len(), body.len()));
        self.bodies.extend_from_slice(body);
        self.latest = self.latest.max(record.time);
        self.round_bytes += body.len() + size_of::<(Record, usize, usize)>();
        self.round_bytes > MAX_ROUND_BYTES
    }

    /// Releases the records that nothing can precede any more.
    pub fn finish_round(
        &mut self,
        mut release: impl FnMut(Record, &[u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.records.sort_by_key(|(record, ..)| record.time);
        let ready = self.records.partition_point(|(record, ..)| record.time <= self.settled);
        for (record, start, length) in self.records.drain(..ready) {
            release(record, &self.bodies[start..][..length])?;
        }
        self.spare.clear();
        for (_, start, length) in &mut self.records {
            self.spare.extend_from_slice(&self.bodies[*start..][..*length]);
            *start = self.spare.len() - *length;
        }
        std::mem::swap(&mut self.bodies, &mut self.spare);
        self.settled = self.latest;
        self.round_bytes = 0;
        Ok(())
    }
}
