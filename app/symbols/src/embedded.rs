//! ELF files that are mapped straight out of a larger file, such as a zip archive.

use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::{Binary, FileOffset};

/// Only what starts on a page can be mapped.
const PAGE_SIZE: u64 = 4096;
/// How far before its code a file's header is looked for.
const MAX_DISTANCE: u64 = 256 << 20;
/// A zip member's header has this many bytes, then a name and padding.
const ZIP_HEADER_SIZE: usize = 30;
const MAX_ZIP_HEADER_SIZE: u64 = ZIP_HEADER_SIZE as u64 + 2 * u16::MAX as u64;

pub struct EmbeddedBinary {
    pub start: FileOffset,
    /// Its name in the archive, or else its offset.
    pub name: String,
    pub binary: Binary,
}

impl EmbeddedBinary {
    /// The ELF file inside `archive` whose code is mapped from `mapped`.
    pub fn find(archive: &File, mapped: FileOffset) -> Option<Self> {
        let has_header = |start: &u64| {
            let mut magic = [0; 4];
            archive.read_exact_at(&mut magic, *start).is_ok() && magic == object::elf::ELFMAG
        };
        let distances = (0..=mapped.0.min(MAX_DISTANCE)).step_by(PAGE_SIZE as usize);
        let start = distances.map(|distance| mapped.0 - distance).find(has_header)?;
        let binary = Binary::open_at(archive.try_clone().ok()?, start).ok()?;
        let holds_code = binary.segments().iter().any(|segment| {
            segment.executable && segment.mapped_file_range().contains(&(mapped.0 - start))
        });
        let name = zip_member_name(archive, start).unwrap_or_else(|| format!("{start:#x}"));
        holds_code.then_some(Self { start: FileOffset(start), name, binary })
    }
}

/// The name in the zip header that ends exactly at `start`.
fn zip_member_name(archive: &File, start: u64) -> Option<String> {
    let mut before = vec![0; start.min(MAX_ZIP_HEADER_SIZE) as usize];
    archive.read_exact_at(&mut before, start.saturating_sub(MAX_ZIP_HEADER_SIZE)).ok()?;
    memchr::memmem::rfind_iter(&before, b"PK\x03\x04").find_map(|position| {
        let (header, rest) = before[position..].split_first_chunk::<ZIP_HEADER_SIZE>()?;
        let name_length = usize::from(u16::from_le_bytes([header[26], header[27]]));
        let padding = usize::from(u16::from_le_bytes([header[28], header[29]]));
        let ends_at_start = name_length + padding == rest.len();
        ends_at_start.then(|| format!("/{}", String::from_utf8_lossy(&rest[..name_length])))
    })
}
