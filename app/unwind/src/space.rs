//! A process's executable memory.

use std::fs::File;
use std::sync::Arc;

use smolder_symbols::RuntimeAddress;

use crate::jit::Jit;
use crate::mappings::{Mapping, Mappings, Unmapping};
use crate::moved_code::moved_code;
use crate::runtime::Runtime;

/// The kernel does not report unmapping, and a JIT may map code at new addresses for ever. Past
/// this many pieces the nearest are joined, which loses no code.
const MAX_ANONYMOUS: usize = 128;

/// Cheap to clone, and a clone does not see later mappings, so a sample can keep the memory of
/// its own moment.
#[derive(Clone, Default)]
pub struct AddressSpace {
    files: Mappings,
    /// Counts only where no file is.
    anonymous: Mappings,
    pub(crate) jit: Option<Arc<Jit>>,
    pub(crate) runtime: Runtime,
}

impl AddressSpace {
    /// Adds a mapping in place of whatever it overlaps. Gives whether that changed anything.
    pub fn map(&mut self, mut new: Mapping) -> bool {
        if new.start >= new.end {
            return false;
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
            self.files.touching(&new).find_map(|neighbour| moved_code(&new, neighbour))
        } else {
            // `/proc` lists a binary's moved code before the rest, if it was the start that moved.
            let below = self.find(RuntimeAddress(new.start.0.wrapping_sub(1)));
            let below = below.filter(|old| old.end == new.start && old.is_plain_memory());
            below.and_then(|old| moved_code(old, &new))
        };
        let has_changed = self.insert(new);
        moved.is_some_and(|moved| self.insert(moved)) || has_changed
    }

    fn insert(&mut self, new: Mapping) -> bool {
        if new.module.is_some() {
            return self.files.insert(new);
        }
        if self.anonymous.count() >= MAX_ANONYMOUS {
            self.anonymous.join_nearest();
        }
        let replaces_file = self.files.remove(new.start..new.end);
        self.anonymous.insert(new) || replaces_file
    }

    /// Lets go of the files, and soon of the names of generated code, that were there.
    pub fn unmap(&mut self, unmapping: Unmapping) {
        for range in &unmapping.ranges {
            self.files.remove(RuntimeAddress(range.start)..RuntimeAddress(range.end));
        }
        if let Some(jit) = &self.jit {
            jit.note_unmapping(unmapping);
        }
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
        self.files = Mappings::default();
        self.anonymous = Mappings::default();
    }

    #[inline]
    pub fn find(&self, address: RuntimeAddress) -> Option<&Mapping> {
        self.files.find(address).or_else(|| self.anonymous.find(address))
    }

    pub fn mapping_count(&self) -> usize {
        self.files.count() + self.anonymous.count()
    }

    /// The same for clones that map the same files.
    pub(crate) fn fingerprint(&self) -> usize {
        self.files.fingerprint()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Module, ModuleSource};

    fn module() -> Option<Arc<Module>> {
        let path = "/bin/mill".as_ref();
        Some(Arc::new(Module::new(path, None, ModuleSource::Elsewhere, Arc::default())))
    }

    #[test]
    fn a_new_mapping_replaces_only_what_it_overlaps() {
        let mut space = AddressSpace::default();
        let mut map = |start, end, file_offset| {
            space.map(Mapping::new(start..end, file_offset, module()));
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

    #[test]
    fn an_unmapped_file_is_let_go_once_no_sample_needs_it() {
        let file = module().unwrap();
        let mut space = AddressSpace::default();
        space.map(Mapping::new(10..20, 0, Some(file.clone())));
        space.map(Mapping::new(20..30, 0, module()));
        let of_sample = space.clone();
        space.unmap(Unmapping { ranges: vec![0..20, 30..40], since: 0, time: 0, learned: 0 });
        assert!(of_sample.find(RuntimeAddress(15)).is_some());
        drop(of_sample);
        assert_eq!(Arc::strong_count(&file), 1);
        assert!(space.find(RuntimeAddress(20)).is_some());
    }

    #[test]
    fn endless_anonymous_code_takes_no_room_and_hides_no_file() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut space = AddressSpace::default();
        space.map(Mapping::new(1 << 30..(1 << 30) + 1, 0, module()));
        let starts: Vec<u64> = (0..20_000).map(|_| (random.u64(..1 << 18) << 13) + 4096).collect();
        for &start in &starts {
            space.map(Mapping::new(start..start + 4096, 0, None));
            assert!(space.anonymous.count() <= MAX_ANONYMOUS);
        }
        let is_file = |at| space.find(RuntimeAddress(at)).map(|it| it.module.is_some());
        assert!(starts.iter().all(|start| is_file(start + 4095) == Some(false)));
        assert_eq!([1 << 30, 0, 1 << 40].map(is_file), [Some(true), None, None]);
    }
}
