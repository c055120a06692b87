//! The little that the collector reads of an ELF file: what it is, and what it links to.

use std::fs::File;
use std::io::Seek;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use object::elf::{ELF_NOTE_GNU, ELFMAG, FileHeader32, FileHeader64, NT_GNU_BUILD_ID};
use object::read::elf::{FileHeader, NoteIterator, ProgramHeader, SectionHeader};
use object::{Endian, Endianness, FileKind, ReadCache, ReadRef};

/// The file is the target's, and a sparse one can claim any size.
const MAX_READ: u64 = 1 << 20;
const MAX_NOTES: usize = 16;
const PAGE_SIZE: usize = 4096;
const MAX_DISTANCE_TO_HEADER: u64 = 256 << 20;

#[derive(Debug, Default)]
pub struct Summary {
    pub build_id: Vec<u8>,
    pub has_dwarf: bool,
    pub has_symbols: bool,
    /// The name and CRC of its debug file.
    pub debug_link: Option<(Vec<u8>, u32)>,
    /// The path and build id of the file that dwz made for it.
    pub alt_link: Option<(Vec<u8>, Vec<u8>)>,
}

/// `None` if it is not ELF. Damage further in only leaves fields empty.
pub fn summarize(mut file: &File) -> Option<Summary> {
    let cache = ReadCache::new(file);
    let data = Capped(&cache);
    let summary = match FileKind::parse(data) {
        Ok(FileKind::Elf32) => read::<FileHeader32<Endianness>>(data),
        Ok(FileKind::Elf64) => read::<FileHeader64<Endianness>>(data),
        _ => None,
    };
    file.rewind().ok().and(summary)
}

/// Whether an ELF file starts on a page at or before `offset`, as in an archive of libraries.
pub fn has_header_before(file: &File, offset: u64) -> bool {
    (0..=offset.min(MAX_DISTANCE_TO_HEADER)).step_by(PAGE_SIZE).any(|distance| {
        let mut magic = [0; 4];
        file.read_exact_at(&mut magic, offset - distance).is_ok() && magic == ELFMAG
    })
}

fn read<Elf: FileHeader<Endian = Endianness>>(data: Capped) -> Option<Summary> {
    let header = Elf::parse(data).ok()?;
    let endian = header.endian().ok()?;
    let segments = header.program_headers(endian, data).unwrap_or_default();
    let sections = header.sections(endian, data).unwrap_or_default();
    let in_segments = segments.iter().filter_map(|segment| segment.notes(endian, data).transpose());
    let in_sections = sections.iter().filter_map(|section| section.notes(endian, data).transpose());
    let mut notes = in_segments.take(MAX_NOTES).chain(in_sections.take(MAX_NOTES)).flatten();
    let build_id = notes.find_map(|notes| build_id(notes, endian)).unwrap_or_default();
    let mut summary = Summary { build_id, ..Summary::default() };

    let names = header
        .shstrndx(endian, data)
        .ok()
        .and_then(|index| sections.iter().nth(index as usize)?.data(endian, data).ok());
    for section in sections.iter().filter(|section| section.file_range(endian).is_some()) {
        let name = names.and_then(|names| names.get(section.sh_name(endian) as usize..));
        let is = |wanted: &[u8]| name.is_some_and(|name| name.starts_with(wanted));
        let link = || split_at_nul(section.data(endian, data).ok()?);
        summary.has_dwarf |= is(b".debug_info\0") || is(b".zdebug_info\0");
        summary.has_symbols |= is(b".symtab\0");
        if is(b".gnu_debuglink\0") && summary.debug_link.is_none() {
            let (name, rest) = link().unwrap_or_default();
            let crc = rest.last_chunk().map_or(0, |crc| endian.read_u32(*crc));
            summary.debug_link = Some((name.into(), crc));
        } else if is(b".gnu_debugaltlink\0") && summary.alt_link.is_none() {
            let (path, build_id) = link().unwrap_or_default();
            summary.alt_link = Some((path.into(), build_id.into()));
        }
    }
    Some(summary)
}

fn build_id<Elf: FileHeader>(notes: NoteIterator<Elf>, endian: Elf::Endian) -> Option<Vec<u8>> {
    let mut notes = notes.map_while(Result::ok);
    let note =
        notes.find(|note| note.name() == ELF_NOTE_GNU && note.n_type(endian) == NT_GNU_BUILD_ID)?;
    Some(note.desc()).filter(|id| id.len() <= 64).map(Vec::from)
}

fn split_at_nul(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let end = bytes.iter().take(4096).position(|&byte| byte == 0)?;
    Some((&bytes[..end], &bytes[end + 1..]))
}

#[derive(Clone, Copy)]
struct Capped<'a>(&'a ReadCache<&'a File>);

impl<'a> ReadRef<'a> for Capped<'a> {
    fn len(self) -> Result<u64, ()> {
        self.0.len()
    }

    fn read_bytes_at(self, offset: u64, size: u64) -> Result<&'a [u8], ()> {
        if size > MAX_READ { Err(()) } else { self.0.read_bytes_at(offset, size) }
    }

    fn read_bytes_at_until(self, range: Range<u64>, delimiter: u8) -> Result<&'a [u8], ()> {
        self.0.read_bytes_at_until(range, delimiter)
    }
}
