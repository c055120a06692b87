//! One binary that processes map, opened when it is first needed.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use rustc_hash::FxHashMap;
use smolder_symbols::{
    Advice, Binary, DebugSearch, EmbeddedBinary, FileOffset, Obstacle, Symbolizer,
};

use crate::runtime::Runtime;

pub struct ModuleInfo<'a> {
    /// As the process saw it.
    pub path: &'a Path,
    pub build_id: Option<&'a [u8]>,
    /// Tells apart files that have one path and no build id: an inode number, say.
    pub identity: u64,
}

pub enum ModuleSource {
    File(File),
    /// The vDSO.
    Image(Vec<u8>),
    /// Look on this machine, by path and build id.
    Search,
    /// Nothing shows that this machine has it.
    Elsewhere,
    /// It could not be opened.
    Missing(Obstacle),
}

pub struct Module {
    /// Never reused.
    pub(crate) number: u32,
    pub(crate) path: PathBuf,
    pub(crate) build_id: Option<Vec<u8>>,
    pub(crate) runtime: Runtime,
    pub(crate) is_missing: bool,
    search: Arc<DebugSearch>,
    source: Mutex<ModuleSource>,
    binary: OnceLock<Result<Arc<Binary>, Advice>>,
    debug_files: Mutex<Vec<File>>,
    debug_frame_file: OnceLock<Option<Binary>>,
    symbolizer: Mutex<Option<Symbolizer>>,
    /// Of a file that is not ELF: the binaries inside it, by where they start.
    members: Mutex<FxHashMap<FileOffset, Weak<Module>>>,
    /// A member keeps the file that holds it in use.
    _archive: Option<Arc<Module>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Module {
    pub(crate) fn new(
        path: &Path,
        build_id: Option<&[u8]>,
        source: ModuleSource,
        search: Arc<DebugSearch>,
    ) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let is_missing = matches!(source, ModuleSource::Missing(_));
        let mut module = Self {
            number: COUNT.fetch_add(1, Ordering::Relaxed),
            path: path.into(),
            build_id: build_id.map(<[u8]>::to_vec),
            runtime: Runtime::of(path),
            is_missing,
            search,
            source: Mutex::new(source),
            binary: OnceLock::new(),
            debug_files: Mutex::default(),
            debug_frame_file: OnceLock::new(),
            symbolizer: Mutex::default(),
            members: Mutex::default(),
            _archive: None,
        };
        if build_id.is_none() {
            // The file itself may have one.
            module.build_id = module.binary().ok().and_then(|it| it.build_id()).map(<[u8]>::to_vec);
        }
        module
    }

    /// Offers a separate debug file, or the file that dwz shares, before any address is named.
    pub fn add_debug_file(&self, file: File) {
        lock(&self.debug_files).push(file);
    }

    /// Opens the binary on first use. Most that a system maps are never sampled.
    pub(crate) fn binary(&self) -> Result<&Arc<Binary>, &Advice> {
        self.binary.get_or_init(|| self.load()).as_ref()
    }

    /// The page in which the kernel runs a copy of each instruction that has a probe on it.
    pub(crate) fn holds_probed_instructions(&self) -> bool {
        self.path == Path::new("[uprobes]")
    }

    pub(crate) fn is_known_not_to_be_elf(&self) -> bool {
        matches!(self.binary.get(), Some(Err(Advice::Unusable(Obstacle::NotElf))))
    }

    fn load(&self) -> Result<Arc<Binary>, Advice> {
        let expected = self.build_id.as_deref();
        let not_here =
            || if expected.is_some() { Advice::NotOnThisMachine } else { Advice::Unidentified };
        let mut source = lock(&self.source);
        let opened = match &*source {
            ModuleSource::File(file) => file.try_clone().map_err(Into::into).and_then(Binary::open),
            ModuleSource::Image(bytes) => Binary::from_bytes(bytes.clone()),
            ModuleSource::Search => {
                let found = self.search.find_binary(&self.path, expected);
                return found.map(Arc::new).ok_or_else(not_here);
            }
            ModuleSource::Elsewhere => return Err(not_here()),
            ModuleSource::Missing(obstacle) => return Err(Advice::Unusable(obstacle.clone())),
        };
        // After an error the file stays open, since it may hold binaries.
        let binary = opened.map_err(|error| Advice::Unusable(error.into()))?;
        *source = ModuleSource::Elsewhere;
        // The kernel reports no more than the first 20 bytes of a build id.
        if expected.is_some_and(|id| !binary.build_id().unwrap_or_default().starts_with(id)) {
            return Err(Advice::Unusable(Obstacle::Replaced));
        }
        Ok(Arc::new(binary))
    }

    /// If this file is an archive: the binary in it whose code is at `offset`, and where in that.
    pub(crate) fn member(self: &Arc<Self>, offset: FileOffset) -> Option<(Arc<Self>, FileOffset)> {
        if !self.is_known_not_to_be_elf() {
            return None;
        }
        let EmbeddedBinary { start, name, binary } = match &*lock(&self.source) {
            ModuleSource::File(file) => EmbeddedBinary::find(file, offset)?,
            _ => return None,
        };
        let mut members = lock(&self.members);
        let member = members.get(&start).and_then(Weak::upgrade).unwrap_or_else(|| {
            let path = PathBuf::from(format!("{}!{name}", self.path.display()));
            let search = self.search.clone();
            let unopened = Self::new(&path, binary.build_id(), ModuleSource::Elsewhere, search);
            let binary = OnceLock::from(Ok(Arc::new(binary)));
            Arc::new(Self { binary, _archive: Some(self.clone()), ..unopened })
        });
        members.insert(start, Arc::downgrade(&member));
        Some((member, FileOffset(offset.0 - start.0)))
    }

    /// Its own number, and those of its members that are in use.
    pub(crate) fn numbers(&self) -> Vec<u32> {
        let members = lock(&self.members);
        let in_use = members.values().filter_map(Weak::upgrade);
        in_use.map(|member| member.number).chain([self.number]).collect()
    }

    fn open_debug_files(&self) -> Vec<Binary> {
        let files = lock(&self.debug_files);
        files.iter().filter_map(|file| Binary::open(file.try_clone().ok()?).ok()).collect()
    }

    /// The separate file that holds this binary's `.debug_frame`.
    pub(crate) fn debug_frame_file(&self) -> Option<&Binary> {
        let find = || {
            let on_this_machine = self.build_id.iter().flat_map(|id| self.search.files_of(id));
            let mut files = self.open_debug_files().into_iter().chain(on_this_machine);
            files.find(|file| file.section(".debug_frame").is_some())
        };
        self.debug_frame_file.get_or_init(find).as_ref()
    }

    /// Frees the tables of names, unless they are in use. Gives whether it did.
    pub(crate) fn try_drop_tables(&self) -> bool {
        let Ok(mut slot) = self.symbolizer.try_lock() else { return false };
        slot.iter_mut().for_each(Symbolizer::drop_tables);
        true
    }

    /// `None` if there is no binary, or if an earlier use panicked.
    pub(crate) fn with_symbolizer<T>(&self, work: impl FnOnce(&mut Symbolizer) -> T) -> Option<T> {
        let binary = self.binary().ok()?;
        let mut slot = self.symbolizer.lock().ok()?;
        Some(work(slot.get_or_insert_with(|| {
            Symbolizer::new(binary.clone(), &self.path, self.open_debug_files(), &self.search)
        })))
    }
}
