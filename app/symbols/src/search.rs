//! Finds binaries and their debug files on this machine. Nothing is accepted by its name alone.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use etcetera::BaseStrategy;
use etcetera::base_strategy::Xdg;
use rustc_hash::FxHashMap;

use crate::Binary;

/// The system's, then those of Flatpak applications and of NixOS.
const STANDARD_DIRECTORIES: [&str; 3] =
    ["/usr/lib/debug", "/app/lib/debug", "/run/current-system/sw/lib/debug"];

/// Where to look: the standard directories, debuginfod's cache, perf's cache, and any others.
#[derive(Clone, Debug, Default)]
pub struct DebugSearch {
    extra: Arc<ExtraDirectories>,
}

#[derive(Debug, Default)]
struct ExtraDirectories {
    paths: Vec<PathBuf>,
    by_build_id: OnceLock<FxHashMap<Vec<u8>, Vec<PathBuf>>>,
}

impl DebugSearch {
    /// Also looks at every file under `directories`, whatever it is called.
    pub fn with_directories(directories: Vec<PathBuf>) -> Self {
        let extra = ExtraDirectories { paths: directories, by_build_id: OnceLock::new() };
        Self { extra: Arc::new(extra) }
    }

    /// The binary that a process mapped from `path`, with its code. Without a build id, the file
    /// now at `path` is taken on trust.
    pub fn find_binary(&self, path: &Path, build_id: Option<&[u8]>) -> Option<Binary> {
        let Some(build_id) = build_id else { return Binary::open_path(path).ok() };
        let is_debug_file = |file: &Binary| {
            file.sections().iter().any(|s| s.name == ".text" && s.file_range.is_empty())
        };
        let elsewhere = std::iter::once_with(|| self.files_of(build_id)).flatten();
        let mut files = open_matching(path, build_id).into_iter().chain(elsewhere);
        files.find(|file| !is_debug_file(file))
    }

    /// Every file with that build id, binaries and debug files alike.
    pub fn files_of<'a>(&self, build_id: &'a [u8]) -> impl Iterator<Item = Binary> + use<'a> {
        let mut paths = self.extra.paths_of(build_id);
        let hex = build_id_to_hex(build_id);
        let (first, rest) = hex.split_at(hex.len().min(2));
        for directory in self.directories() {
            let directory = directory.join(".build-id").join(first);
            paths.extend([&format!("{rest}.debug"), rest, &hex].map(|name| directory.join(name)));
        }
        if let Some(cache) = Self::debuginfod_cache() {
            paths.extend(["debuginfo", "executable"].map(|name| cache.join(&hex).join(name)));
        }
        if let Some(home) = env::home_dir() {
            let entry = home.join(".debug/.build-id").join(first).join(rest);
            paths.extend(["debug", "elf", "vdso"].map(|name| entry.join(name)));
            paths.push(entry);
        }
        paths.into_iter().filter_map(|path| open_matching(&path, build_id))
    }

    /// Whether a file with that build id and with DWARF is in one of the places for them.
    pub fn has_debug_file(&self, build_id: &[u8]) -> bool {
        let is_dwarf = |name: &str| matches!(name, ".debug_info" | ".zdebug_info");
        self.files_of(build_id).any(|file| file.sections().iter().any(|it| is_dwarf(&it.name)))
    }

    /// The cache that elfutils' debuginfod client, and so gdb and perf, use too.
    pub fn debuginfod_cache() -> Option<PathBuf> {
        if let Some(path) = env::var_os("DEBUGINFOD_CACHE_PATH").filter(|path| !path.is_empty()) {
            return Some(path.into());
        }
        let directories = Xdg::new().ok()?;
        let older = directories.home_dir().join(".debuginfod_client_cache");
        if older.is_dir() {
            return Some(older);
        }
        Some(directories.cache_dir().join("debuginfod_client"))
    }

    pub(crate) fn directories(&self) -> impl Iterator<Item = &Path> {
        self.extra.paths.iter().map(PathBuf::as_path).chain(STANDARD_DIRECTORIES.map(Path::new))
    }

    /// The files that a binary at `path` may mean by the debug link `name`.
    pub(crate) fn linked_files(&self, path: &Path, name: &Path) -> impl Iterator<Item = Binary> {
        let beside = path.parent().unwrap_or(Path::new("/"));
        let mut paths = vec![beside.join(name), beside.join(".debug").join(name)];
        for directory in self.directories() {
            // Flatpak mirrors /app/bin as /app/lib/debug/bin.
            let mirrors = [1, 2].map(|skipped| beside.iter().skip(skipped).collect::<PathBuf>());
            paths.extend(mirrors.map(|mirror| directory.join(mirror).join(name)));
            paths.push(directory.join(name));
        }
        paths.into_iter().filter_map(|path| Binary::open_path(&path).ok())
    }
}

impl ExtraDirectories {
    fn paths_of(&self, build_id: &[u8]) -> Vec<PathBuf> {
        let by_build_id = self.by_build_id.get_or_init(|| {
            let mut found = FxHashMap::<_, Vec<_>>::default();
            let mut pending = self.paths.clone();
            while let Some(directory) = pending.pop() {
                for entry in directory.read_dir().into_iter().flatten().flatten() {
                    if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                        pending.push(entry.path());
                    } else if let Ok(file) = Binary::open_path(&entry.path())
                        && let Some(build_id) = file.build_id()
                    {
                        found.entry(build_id.to_vec()).or_default().push(entry.path());
                    }
                }
            }
            found
        });
        by_build_id.get(build_id).cloned().unwrap_or_default()
    }
}

pub(crate) fn open_matching(path: &Path, build_id: &[u8]) -> Option<Binary> {
    Binary::open_path(path).ok().filter(|file| file.has_build_id(build_id))
}

pub fn build_id_to_hex(build_id: &[u8]) -> String {
    build_id.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// `None` for empty text, and for anything but pairs of hexadecimal digits.
pub fn build_id_from_hex(hex: &str) -> Option<Vec<u8>> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let byte = |pair: &[u8]| Some((digit(&pair[0])? << 4 | digit(pair.get(1)?)?) as u8);
    hex.as_bytes().chunks(2).map(byte).collect::<Option<Vec<u8>>>().filter(|id| !id.is_empty())
}
