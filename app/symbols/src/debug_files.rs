//! Follows a binary's pointers to the other files that describe it.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use object::Endian;

use crate::headers::string_at;
use crate::section_data::MAX_COMPRESSION_RATIO;
use crate::{Binary, DebugSearch, Error};

pub(crate) struct DebugFiles {
    /// Where the profiled process saw the binary.
    pub binary_path: PathBuf,
    /// Found by the caller, who may reach into containers.
    pub passed: Vec<Arc<Binary>>,
    pub search: DebugSearch,
}

impl DebugFiles {
    /// The first matching file with DWARF, or else the first with a symbol table.
    pub fn for_binary(&self, binary: &Binary) -> Option<Arc<Binary>> {
        let build_id = binary.build_id();
        let link = DebugLink::of(binary);
        let candidates = self.candidates(build_id, link.as_ref().map(|link| &*link.name));
        let matching = candidates.filter(|file| match (build_id, file.build_id()) {
            (Some(build_id), Some(_)) => file.has_build_id(build_id) && has_same_code(file, binary),
            _ => link.as_ref().is_some_and(|link| link.matches(file)),
        });
        let mut with_symbols = None;
        for file in matching {
            if has_dwarf(&file) {
                return Some(file);
            }
            with_symbols = with_symbols.or(file.section(".symtab").is_some().then_some(file));
        }
        with_symbols
    }

    /// dwz's file of what `debug_file` shares with others.
    pub fn supplement_for(&self, debug_file: &Binary) -> Option<Arc<Binary>> {
        let (name, id) = debug_file.supplement()?;
        // Fedora's links are relative, and all lead to this directory.
        let in_dwz = Path::new(".dwz").join(name.file_name()?);
        let fallback = self.search.linked_files(&self.binary_path, &in_dwz).map(Arc::new);
        self.candidates(Some(&id), Some(&name)).chain(fallback).find(|file| {
            file.has_build_id(&id) || debug_sup(file).is_some_and(|own| own.0 && own.2 == id)
        })
    }

    fn candidates(
        &self,
        build_id: Option<&[u8]>,
        name: Option<&Path>,
    ) -> impl Iterator<Item = Arc<Binary>> {
        let by_id = build_id.into_iter().flat_map(|build_id| self.search.files_of(build_id));
        let by_name =
            name.into_iter().flat_map(|name| self.search.linked_files(&self.binary_path, name));
        self.passed.iter().cloned().chain(by_id.chain(by_name).map(Arc::new))
    }
}

impl Binary {
    /// The build id of the dwz file that this file's DWARF needs.
    pub fn supplement_id(&self) -> Option<Vec<u8>> {
        self.supplement().map(|(_, id)| id)
    }

    fn supplement(&self) -> Option<(PathBuf, Vec<u8>)> {
        if let Some((false, path, checksum)) = debug_sup(self) {
            return Some((path, checksum));
        }
        let link = self.read_named(".gnu_debugaltlink").ok()?;
        let name = string_at(&link, 0);
        Some((OsStr::from_bytes(name).into(), link.get(name.len() + 1..)?.to_vec()))
    }
}

/// DWARF 5's form of the link: whether this is the supplement, its path, and its checksum.
fn debug_sup(file: &Binary) -> Option<(bool, PathBuf, Vec<u8>)> {
    let link = file.read_named(".debug_sup").ok()?;
    let name = string_at(&link, 3);
    let (&length, checksum) = link.get(name.len() + 4..)?.split_first()?;
    Some((link[2] != 0, OsStr::from_bytes(name).into(), checksum.get(..length.into())?.to_vec()))
}

/// What `.gnu_debuglink` says of a binary's debug file.
struct DebugLink {
    name: PathBuf,
    checksum: u32,
}

impl DebugLink {
    fn of(binary: &Binary) -> Option<Self> {
        let link = binary.read_named(".gnu_debuglink").ok()?;
        let checksum = binary.endianness().read_u32(*link.last_chunk()?);
        Some(Self { name: OsStr::from_bytes(string_at(&link, 0)).into(), checksum })
    }

    fn matches(&self, file: &Binary) -> bool {
        checksum(file).is_ok_and(|checksum| checksum == self.checksum)
    }
}

fn checksum(file: &Binary) -> Result<u32, Error> {
    const STEP: u64 = 1 << 20;
    let mut hasher = crc32fast::Hasher::new();
    for offset in (0..file.size()).step_by(STEP as usize) {
        hasher.update(&file.read_at(offset, STEP.min(file.size() - offset))?);
    }
    Ok(hasher.finalize())
}

/// Two programs can carry one build id, if it was fixed by hand or the linker is at fault.
fn has_same_code(debug_file: &Binary, binary: &Binary) -> bool {
    let text = |file: &Binary| {
        file.sections().iter().find(|section| section.name == ".text").map(|text| text.addresses())
    };
    text(debug_file).zip(text(binary)).is_none_or(|(described, own)| described == own)
}

pub(crate) fn has_dwarf(file: &Binary) -> bool {
    file.section(".debug_info").or_else(|| file.section(".zdebug_info")).is_some()
}

/// The small ELF file of static functions' names that Fedora packs into its binaries.
pub(crate) fn mini_debug_info(binary: &Binary) -> Result<Option<Binary>, Error> {
    let packed = binary.read_named(".gnu_debugdata")?;
    if packed.is_empty() {
        return Ok(None);
    }
    let mut unpacked = Vec::new();
    lzma_rust2::XzReader::new(&packed[..], false)
        .take((packed.len() as u64).max(1 << 16) * MAX_COMPRESSION_RATIO)
        .read_to_end(&mut unpacked)
        .map_err(|_| Error::damaged("its MiniDebugInfo cannot be decompressed"))?;
    Binary::from_bytes(unpacked).map(Some)
}
