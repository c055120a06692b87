//! A union of address ranges.

use std::collections::BTreeMap;
use std::ops::Range;

/// Each range's end by its start. No two touch.
#[derive(Default)]
pub(super) struct AddressSet(BTreeMap<u64, u64>);

impl AddressSet {
    /// Gives whether any of the addresses is new.
    pub fn insert(&mut self, mut new: Range<u64>) -> bool {
        while let Some((&start, &end)) = self.0.range(..=new.end).next_back()
            && end >= new.start
        {
            if start <= new.start && new.end <= end {
                return false;
            }
            self.0.remove(&start);
            new = start.min(new.start)..end.max(new.end);
        }
        self.0.insert(new.start, new.end);
        true
    }
}
