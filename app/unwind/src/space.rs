//! A process's executable memory.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use smolder_symbols::{FileOffset, RuntimeAddress};

use crate::Module;
use crate::jit::Jit;
use crate::moved_code::moved_code;
use crate::runtime::Runtime;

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
    fn is_plain_memory(&self) -> bool {
        self.module.as_ref().is_none_or(|module| module.is_known_not_to_be_elf())
    }
}

/// Cheap to clone, and a clone does not see later mappings, so a sample can keep the memory of
/// its own moment.
#[derive(Clone, Default)]
pub struct AddressSpace {
    /// Sorted, and without overlaps.
    mappings: Arc<Vec<Mapping>>,
    pub(crate) jit: Option<Arc<Jit>>,
    pub(crate) runtime: Runtime,
}

impl AddressSpace {
    /// Adds a mapping in place of whatever it overlaps.
    pub fn map(&mut self, mut new: Mapping) {
        if new.start >= new.end {
            return;
        }
        if let Some((member, offset)) =
            new.module.as_ref().and_then(|it| it.member(new.file_offset))
        {
            new.module = Some(member);
            new.file_offset = offset;
        }
        match &new.module {
            Some(module) => self.runtime = self.runtime.max(module.runtime),
            None => drop(self.jit.get_or_insert_default()),
        }
        let moved = if new.is_plain_memory() {
            self.touching(&new).find_map(|neighbour| moved_code(&new, neighbour))
        } else {
            // `/proc` lists a binary's moved code before the rest, if it was the start that moved.
            let below = self.touching(&new).find(|old| old.end == new.start);
            below.filter(|old| old.is_plain_memory()).and_then(|old| moved_code(old, &new))
        };
        self.insert(new);
        if let Some(moved) = moved {
            self.insert(moved);
        }
    }

    fn touching(&self, new: &Mapping) -> impl Iterator<Item = &Mapping> {
        let first = self.mappings.partition_point(|old| old.end < new.start);
        let last = self.mappings.partition_point(|old| old.start <= new.end);
        self.mappings[first..last].iter()
    }

    fn insert(&mut self, new: Mapping) {
        let mappings = Arc::make_mut(&mut self.mappings);
        let first = mappings.partition_point(|old| old.end <= new.start);
        let last = mappings.partition_point(|old| old.start < new.end);
        let overlapped = &mappings[first..last];
        let below = overlapped.first().filter(|old| old.start < new.start);
        let below = below.map(|old| Mapping { end: new.start, ..old.clone() });
        let above = overlapped.last().filter(|old| old.end > new.end).map(|old| Mapping {
            start: new.end,
            file_offset: old.offset_of(new.end),
            ..old.clone()
        });
        mappings.splice(first..last, below.into_iter().chain([new]).chain(above));
    }

    /// Adds a perf map or a jitdump file, which may go on growing.
    /// `clock_offset` is how far the times in the file are ahead of the samples'.
    pub fn add_jit_file(&mut self, file: File, clock_offset: i64) {
        self.jit.get_or_insert_default().add_file(file, clock_offset);
    }

    /// The memory of a child, which starts with the parent's code.
    pub fn fork(&self) -> Self {
        Self { jit: self.jit.as_ref().map(Jit::fork), ..self.clone() }
    }

    pub(crate) fn unmap_all(&mut self) {
        self.mappings = Arc::default();
    }

    #[inline]
    pub fn find(&self, address: RuntimeAddress) -> Option<&Mapping> {
        let next = self.mappings.partition_point(|mapping| mapping.end <= address);
        self.mappings.get(next).filter(|mapping| mapping.start <= address)
    }

    /// The same for clones that have not changed.
    pub(crate) fn fingerprint(&self) -> usize {
        Arc::as_ptr(&self.mappings).addr()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_mapping_replaces_only_what_it_overlaps() {
        let mut space = AddressSpace::default();
        let mut map = |start, end, file_offset| {
            space.map(Mapping::new(start..end, file_offset, None));
            space.clone()
        };
        let offsets = |space: &AddressSpace| {
            let addresses = [9, 10, 25, 35, 45, 50].map(RuntimeAddress);
            addresses.map(|at| space.find(at).map(|mapping| mapping.offset_of(at).0))
        };
        let before = map(10, 50, 1000);
        let split = map(20, 30, 2000);
        let spanned = map(15, 40, 3000);
        assert_eq!(offsets(&before), [None, Some(1000), Some(1015), Some(1025), Some(1035), None]);
        assert_eq!(offsets(&split), [None, Some(1000), Some(2005), Some(1025), Some(1035), None]);
        assert_eq!(offsets(&spanned), [None, Some(1000), Some(3010), Some(3020), Some(1035), None]);
    }
}
