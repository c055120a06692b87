//! Finds the address ranges that hold an address, where ranges may overlap.

use std::ops::Range;

pub(super) struct RangeIndex<T> {
    /// By start, each with the furthest end so far.
    rows: Vec<(Range<u64>, u64, T)>,
}

impl<T> Default for RangeIndex<T> {
    fn default() -> Self {
        Self { rows: Vec::new() }
    }
}

impl<T> RangeIndex<T> {
    pub fn new(mut ranges: Vec<(Range<u64>, T)>) -> Self {
        ranges.sort_by_key(|(range, _)| range.start);
        let mut furthest = 0;
        let rows = ranges.into_iter().map(|(range, value)| {
            furthest = range.end.max(furthest);
            (range, furthest, value)
        });
        Self { rows: rows.collect() }
    }

    pub fn byte_size(&self) -> usize {
        size_of_val(&self.rows[..])
    }

    pub fn starts(&self) -> impl Iterator<Item = (u64, &T)> {
        self.rows.iter().map(|row| (row.0.start, &row.2))
    }

    /// The latest start comes first, so an inner range comes before the one around it.
    pub fn holding(&self, address: u64) -> impl Iterator<Item = &T> {
        let before = &self.rows[..self.rows.partition_point(|row| row.0.start <= address)];
        let reaching = before.iter().rev().take_while(move |row| row.1 > address);
        reaching.filter(move |row| row.0.end > address).map(|row| &row.2)
    }
}
