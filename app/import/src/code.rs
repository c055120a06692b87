//! Libraries for the files that a recording names, and function names from this machine's copies.
//!
//! A copy is used only when something shows it to be the file that was profiled.

use std::borrow::Cow;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use rustc_hash::FxHashMap;
use smolder_model::*;
use smolder_symbols::{Binary, DebugSearch, build_id_from_hex, display_name};
use smolder_unwind::{Assembler, FileOffset, Module, ModuleInfo, ModuleSource};

use crate::OpenOptions;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct MappedFile {
    pub path: StringId,
    /// Hexadecimal, or empty.
    pub build_id: StringId,
    /// 0 when unknown.
    pub inode: u64,
}

pub(crate) struct Code {
    pub assembler: Assembler,
    /// When the recording was last written to.
    pub recorded: SystemTime,
    /// The user's binary, and its build id.
    chosen: Option<(PathBuf, Vec<u8>)>,
    modules: FxHashMap<MappedFile, Option<Arc<Module>>>,
    /// Those that no module stands for.
    libraries: FxHashMap<StringId, LibraryId>,
}

impl Code {
    pub fn new(options: &OpenOptions, recorded: SystemTime) -> Self {
        let chosen = options.binary.as_ref().and_then(|path| {
            let binary = Binary::open_path(path).ok()?;
            Some((path.clone(), binary.build_id().unwrap_or_default().to_vec()))
        });
        let search = DebugSearch::with_directories(options.debug_directories.clone());
        Self {
            assembler: Assembler::new(search),
            recorded,
            chosen,
            modules: Default::default(),
            libraries: Default::default(),
        }
    }

    /// `None` for anonymous memory.
    pub fn module(&mut self, file: MappedFile, builder: &Builder) -> Option<Arc<Module>> {
        if let Some(module) = self.modules.get(&file) {
            return module.clone();
        }
        let strings = &builder.definitions().strings;
        let path = Path::new(&strings[file.path]);
        let build_id = build_id_from_hex(&strings[file.build_id]).filter(|id| !id.is_empty());
        let info = ModuleInfo { path, build_id: build_id.as_deref(), identity: file.inode };
        let source = self.source(&info);
        let module = self.assembler.module(info, source);
        self.modules.insert(file, module.clone());
        module
    }

    /// Without a build id, trusts only the user's binary of that name, or the very same file.
    fn source(&self, info: &ModuleInfo) -> ModuleSource {
        let chosen = self.chosen.as_ref().filter(|(path, own_id)| match info.build_id {
            Some(build_id) => own_id.starts_with(build_id),
            None => path.file_name() == info.path.file_name(),
        });
        // A rebuilt file often gets the inode of the one that it replaces.
        let is_unchanged = |file: fs::Metadata| {
            file.ino() == info.identity && file.modified().is_ok_and(|time| time <= self.recorded)
        };
        match chosen.and_then(|(path, _)| File::open(path).ok()) {
            Some(file) => ModuleSource::File(file),
            None if info.build_id.is_some() => ModuleSource::Search,
            None if fs::metadata(info.path).is_ok_and(is_unchanged) => ModuleSource::Search,
            None => ModuleSource::Elsewhere,
        }
    }

    /// For functions whose names the recording holds.
    pub fn library(&mut self, file: MappedFile, builder: &mut Builder) -> LibraryId {
        match self.native_module(file, builder) {
            Some(module) => self.assembler.library(builder, &module),
            None => self.plain_library(file.path, builder),
        }
    }

    /// The instruction at `offset` in a file. It has its names after [`Self::finish`].
    pub fn locate(&mut self, file: MappedFile, offset: u64, builder: &mut Builder) -> LocationId {
        match self.native_module(file, builder) {
            Some(module) => self.assembler.location(builder, &module, FileOffset(offset)),
            None => {
                let library = self.plain_library(file.path, builder);
                unnamed_location(Some(library), builder)
            }
        }
    }

    pub fn finish(mut self, builder: &mut Builder) {
        self.assembler.finish_naming(builder);
    }

    fn native_module(&mut self, file: MappedFile, builder: &Builder) -> Option<Arc<Module>> {
        let (_, kind) = describe_library(&builder.definitions().strings[file.path]);
        (kind == CodeKind::User).then(|| self.module(file, builder)).flatten()
    }

    /// A library that is known by its name alone.
    pub fn plain_library(&mut self, path: StringId, builder: &mut Builder) -> LibraryId {
        let (name, kind) = describe_library(&builder.definitions().strings[path]);
        let name = builder.string(&name);
        let row = Library { name, kind, ..Library::default() };
        *self.libraries.entry(name).or_insert_with(|| builder.add_library(row))
    }
}

/// One frame for all the unnamed code of a library whose offsets say nothing.
pub(crate) fn unnamed_location(library: Option<LibraryId>, builder: &mut Builder) -> LocationId {
    let Library { name, kind, .. } = match library {
        Some(library) => builder.definitions().libraries[library],
        None => Library { name: builder.string("[unknown]"), ..Library::default() },
    };
    builder.location_of(Function { name, library, kind, identity: 0, unnamed: true })
}

/// Leaves other names whole, since a suffix such as `.part` may be a Go method's own name.
pub(crate) fn demangled(name: &str) -> Cow<'_, str> {
    if name.starts_with("_Z") || name.starts_with("_R") {
        display_name(name).into()
    } else {
        name.into()
    }
}

/// What to call the file at `path`, and what its name says about its code.
pub(crate) fn describe_library(path: &str) -> (String, CodeKind) {
    let name = path.trim_end_matches(" (deleted)").rsplit('/').next().unwrap_or(path);
    let module = name.split_once(".ko");
    let module = module.filter(|(_, packing)| matches!(*packing, "" | ".gz" | ".xz" | ".zst"));
    let is_jit = name.starts_with("perf-") && name.ends_with(".map") || name.starts_with("jitted-");
    match name {
        _ if name.starts_with("[kernel") || name.starts_with("vmlinux") => {
            (KERNEL_LIBRARY.into(), CodeKind::Kernel)
        }
        _ if let Some((module, _)) = module => {
            (format!("[{}]", module.replace('-', "_")), CodeKind::Kernel)
        }
        _ if is_jit || name == "[jit]" || path == "//anon" => ("[jit]".into(), CodeKind::Jit),
        "" => ("[anonymous]".into(), CodeKind::User),
        _ => (name.into(), CodeKind::User),
    }
}
