//! A list of mappings that is copied on write.

use std::ops::Range;
use std::sync::Arc;

use smolder_model::Nanos;
use smolder_symbols::{FileOffset, RuntimeAddress};

use crate::Module;

#[derive(Clone)]
pub struct Mapping {
    pub start: RuntimeAddress,
    pub end: RuntimeAddress,
    pub file_offset: FileOffset,
    /// `None` for anonymous memory, where JIT code lives.
    pub module: Option<Arc<Module>>,
}

impl Mapping {
    /// From the plain numbers that the kernel reports.
    pub fn new(addresses: Range<u64>, file_offset: u64, module: Option<Arc<Module>>) -> Self {
        Self {
            start: RuntimeAddress(addresses.start),
            end: RuntimeAddress(addresses.end),
            file_offset: FileOffset(file_offset),
            module,
        }
    }

    #[inline]
    pub(crate) fn offset_of(&self, address: RuntimeAddress) -> FileOffset {
        FileOffset(self.file_offset.0.wrapping_add(address.0 - self.start.0))
    }

    /// Anonymous memory, or a file such as one on hugetlbfs.
    pub(crate) fn is_plain_memory(&self) -> bool {
        self.module.as_ref().is_none_or(|module| module.is_known_not_to_be_elf())
    }

    /// Whether `other` is a part of this one, and so says nothing new.
    fn includes(&self, other: &Self) -> bool {
        let is_inside = self.start <= other.start && other.end <= self.end;
        is_inside
            && match (&self.module, &other.module) {
                (Some(own), Some(others)) => {
                    Arc::ptr_eq(own, others) && self.offset_of(other.start) == other.file_offset
                }
                (own, others) => own.is_none() && others.is_none(),
            }
    }
}

/// News of memory that a process has given back.
pub struct Unmapping {
    /// In rising order.
    pub ranges: Vec<Range<u64>>,
    /// What they held at this time was gone by `time`.
    pub since: Nanos,
    pub time: Nanos,
    /// The present, which can be much later.
    pub learned: Nanos,
}

/// Sorted, and without overlaps.
#[derive(Clone, Default)]
pub(crate) struct Mappings(Arc<Vec<Mapping>>);

impl Mappings {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn find(&self, address: RuntimeAddress) -> Option<&Mapping> {
        let next = self.0.partition_point(|mapping| mapping.end <= address);
        self.0.get(next).filter(|mapping| mapping.start <= address)
    }

    pub fn touching(&self, new: &Mapping) -> impl Iterator<Item = &Mapping> {
        let first = self.0.partition_point(|old| old.end < new.start);
        let last = self.0.partition_point(|old| old.start <= new.end);
        self.0[first..last].iter()
    }

    /// Adds a mapping in place of whatever it overlaps. Gives whether that changed anything.
    pub fn insert(&mut self, new: Mapping) -> bool {
        if self.find(new.start).is_some_and(|old| old.includes(&new)) {
            return false;
        }
        self.replace(new.start..new.end, Some(new))
    }

    /// Gives whether anything was there.
    pub fn remove(&mut self, addresses: Range<RuntimeAddress>) -> bool {
        self.replace(addresses, None)
    }

    fn replace(&mut self, addresses: Range<RuntimeAddress>, new: Option<Mapping>) -> bool {
        let Range { start, end } = addresses;
        if start >= end {
            return false;
        }
        let first = self.0.partition_point(|old| old.end <= start);
        let last = self.0.partition_point(|old| old.start < end);
        let overlapped = &self.0[first..last];
        if overlapped.is_empty() && new.is_none() {
            return false;
        }
        let below = overlapped.first().filter(|old| old.start < start);
        let below = below.map(|old| Mapping { end: start, ..old.clone() });
        let above = overlapped.last().filter(|old| old.end > end);
        let above =
            above.map(|old| Mapping { start: end, file_offset: old.offset_of(end), ..old.clone() });
        Arc::make_mut(&mut self.0).splice(first..last, below.into_iter().chain(new).chain(above));
        true
    }

    /// Joins neighbours across the narrower half of the gaps between them.
    pub fn join_nearest(&mut self) {
        let mut gaps: Vec<u64> = self.0.windows(2).map(|it| it[1].start.0 - it[0].end.0).collect();
        gaps.sort_unstable();
        let Some(&median) = gaps.get(gaps.len() / 2) else { return };
        Arc::make_mut(&mut self.0).dedup_by(|upper, lower| {
            let is_near = upper.start.0 - lower.end.0 <= median;
            if is_near {
                lower.end = upper.end;
            }
            is_near
        });
    }

    /// The same for clones that have not changed.
    pub fn fingerprint(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}
