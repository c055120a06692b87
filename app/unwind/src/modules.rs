//! The binaries in use, each held once however many processes and paths lead to it.

use std::fs::File;
use std::hash::BuildHasher;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smolder_symbols::DebugSearch;

use crate::{Module, ModuleInfo, ModuleSource};

/// A build id alone is no key: one that is fixed by hand, or by a faulty linker, is on many files.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    Contents { build_id: Vec<u8>, fingerprint: u64 },
    Build { build_id: Vec<u8>, path: PathBuf },
    File { path: PathBuf, identity: u64 },
}

impl Key {
    fn new(info: &ModuleInfo, build_id: Option<&[u8]>, fingerprint: Option<u64>) -> Self {
        match (build_id.map(<[u8]>::to_vec), fingerprint) {
            (Some(build_id), Some(fingerprint)) => Self::Contents { build_id, fingerprint },
            (Some(build_id), None) => Self::Build { build_id, path: info.path.into() },
            (None, _) => Self::File { path: info.path.into(), identity: info.identity },
        }
    }
}

/// A hash of a file's size and of its two ends, where the extent of every section is listed.
fn fingerprint(file: &File) -> Option<u64> {
    const END_SIZE: u64 = 16 << 10;
    let size = file.metadata().ok()?.len();
    let read = |offset| {
        let mut bytes = vec![0; size.min(END_SIZE) as usize];
        file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
    };
    Some(FxBuildHasher.hash_one((size, read(0)?, read(size.saturating_sub(END_SIZE))?)))
}

pub(crate) struct Modules {
    search: Arc<DebugSearch>,
    known: FxHashMap<Key, Arc<Module>>,
}

impl Modules {
    pub fn new(search: DebugSearch) -> Self {
        Self { search: Arc::new(search), known: FxHashMap::default() }
    }

    pub fn get(&mut self, info: ModuleInfo, source: ModuleSource) -> Option<Arc<Module>> {
        let is_missing = matches!(source, ModuleSource::Missing(_));
        let fingerprint = match &source {
            ModuleSource::File(file) => fingerprint(file),
            _ => None,
        };
        let build_id = info.build_id.filter(|id| !id.is_empty());
        let key = Key::new(&info, build_id, fingerprint);
        if let Some(known) = self.known.get(&key).filter(|known| is_missing || !known.is_missing) {
            return Some(known.clone());
        }

        let module = Module::new(info.path, build_id, source, self.search.clone());
        if build_id.is_none() && is_anonymous(info.path) && module.binary().is_err() {
            return None;
        }
        // With the build id that the file itself has, it may be a binary that is known already.
        let own_key = Key::new(&info, module.build_id.as_deref(), fingerprint);
        let twin = self.known.get(&own_key).filter(|known| !known.is_missing).cloned();
        let module = twin.unwrap_or_else(|| Arc::new(module));
        self.known.extend([(key, module.clone()), (own_key, module.clone())]);
        Some(module)
    }

    /// Closes the modules that nothing else holds, and gives the numbers of those that remain.
    pub fn drop_unused(&mut self) -> impl Iterator<Item = u32> {
        let mut holders = FxHashMap::<u32, usize>::default();
        for module in self.known.values() {
            *holders.entry(module.number).or_insert_with(|| Arc::strong_count(module)) -= 1;
        }
        self.known.retain(|_, module| holders[&module.number] > 0);
        self.known.values().flat_map(|module| module.numbers())
    }
}

/// Whether a mapping's name stands for memory that no file on disk backs.
fn is_anonymous(path: &Path) -> bool {
    const PREFIXES: [&str; 8] =
        ["//anon", "/memfd:", "/dev/zero", "/anon_hugepage", "/SYSV", "[anon", "[heap", "[stack"];
    let path = path.as_os_str().as_encoded_bytes();
    path.is_empty() || PREFIXES.iter().any(|prefix| path.starts_with(prefix.as_bytes()))
}

#[cfg(test)]
mod tests {
    use smolder_symbols::{Advice, Obstacle};

    use super::*;

    fn this_program(modules: &mut Modules, path: &str) -> Option<Arc<Module>> {
        let info = ModuleInfo { path: path.as_ref(), build_id: None, identity: 1 };
        modules.get(info, ModuleSource::File(File::open("/proc/self/exe").unwrap()))
    }

    #[test]
    fn a_build_is_one_module_under_any_path_until_nothing_maps_it() {
        let modules = &mut Modules::new(DebugSearch::default());
        let first = this_program(modules, "/bin/mill").unwrap();
        let second = this_program(modules, "/memfd:mill (deleted)").unwrap();
        assert!(Arc::ptr_eq(&first, &second));

        let watched = Arc::downgrade(&first);
        drop(first);
        assert!(modules.drop_unused().count() > 0);
        drop(second);
        assert_eq!(modules.drop_unused().count(), 0);
        assert!(watched.upgrade().is_none());
    }

    #[test]
    fn a_file_of_another_build_gives_no_names() {
        let info = ModuleInfo { path: "/bin/mill".as_ref(), build_id: Some(&[1; 20]), identity: 1 };
        let source = ModuleSource::File(File::open("/proc/self/exe").unwrap());
        let module = Modules::new(DebugSearch::default()).get(info, source).unwrap();
        assert_eq!(module.binary().err(), Some(&Advice::Unusable(Obstacle::Replaced)));
    }
}
