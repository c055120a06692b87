//! One ELF file: its headers, and its sections on demand.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::OnceLock;

use object::{Endianness, ReadCache};

use crate::go::GoTable;
use crate::headers::{Headers, Section, Segment};
use crate::once::once;
use crate::section_data::SectionData;
use crate::unwind::FrameTables;
use crate::{ElfAddress, FileOffset};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it cannot be read: {0}")]
    Io(#[from] io::Error),
    #[error("it is not an ELF file")]
    NotElf,
    #[error("it is damaged: {0}")]
    Damaged(String),
    #[error("it changed while it was being read")]
    Changed,
}

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

impl From<gimli::Error> for Error {
    fn from(error: gimli::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

impl Error {
    pub(crate) fn damaged(what: &str) -> Self {
        Self::Damaged(what.into())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Architecture {
    X86_64,
    Aarch64,
    X86,
    Arm,
    Other,
}

impl Architecture {
    pub const NATIVE: Self = if cfg!(target_arch = "x86_64") {
        Self::X86_64
    } else if cfg!(target_arch = "aarch64") {
        Self::Aarch64
    } else {
        Self::Other
    };
}

enum Source {
    /// The binary is what follows `start`.
    File {
        file: File,
        start: u64,
        stamp: Stamp,
    },
    Memory(Vec<u8>),
}

/// Changes when a file is rewritten in place, but not when it is renamed or deleted.
#[derive(PartialEq)]
struct Stamp {
    size: u64,
    modified: (i64, i64),
}

impl Stamp {
    fn of(file: &File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        Ok(Self { size: metadata.len(), modified: (metadata.mtime(), metadata.mtime_nsec()) })
    }
}

pub struct Binary {
    source: Source,
    headers: Headers,
    frame_tables: OnceLock<FrameTables>,
    go_table: OnceLock<Option<GoTable>>,
}

impl Binary {
    /// Reads the headers, and keeps the file for later.
    pub fn open(file: File) -> Result<Self, Error> {
        Self::open_at(file, 0)
    }

    pub(crate) fn open_at(file: File, start: u64) -> Result<Self, Error> {
        let stamp = Stamp::of(&file)?;
        let size = stamp.size.saturating_sub(start);
        let reader = ReadCache::new(Cursor { file: &file, start, size, position: 0 });
        let headers = Headers::parse(&reader)?;
        Ok(Self::new(Source::File { file, start, stamp }, headers))
    }

    fn new(source: Source, headers: Headers) -> Self {
        Self { source, headers, frame_tables: OnceLock::new(), go_table: OnceLock::new() }
    }

    /// Paths come from recordings and debug links, so anything but a regular file is refused.
    pub fn open_path(path: &Path) -> Result<Self, Error> {
        if !path.metadata()?.is_file() {
            return Err(Error::NotElf);
        }
        Self::open(File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?)
    }

    /// For images that have no file: the vDSO, and MiniDebugInfo.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self, Error> {
        let headers = Headers::parse(&bytes[..])?;
        Ok(Self::new(Source::Memory(bytes), headers))
    }

    pub fn architecture(&self) -> Architecture {
        self.headers.architecture
    }

    pub fn is_64_bit(&self) -> bool {
        self.headers.is_64_bit
    }

    pub fn is_little_endian(&self) -> bool {
        self.headers.is_little_endian
    }

    pub fn entry_point(&self) -> ElfAddress {
        self.headers.entry
    }

    pub fn build_id(&self) -> Option<&[u8]> {
        self.headers.build_id.as_deref()
    }

    /// perf stores 20 bytes of every id, cutting longer ones and padding shorter ones with zeros.
    pub fn has_build_id(&self, wanted: &[u8]) -> bool {
        self.build_id().is_some_and(|own| match wanted.strip_prefix(own) {
            Some(padding) => padding.iter().all(|&byte| byte == 0),
            None => wanted.len() == 20 && own.starts_with(wanted),
        })
    }

    /// Where the code at `file_offset` is linked. Each segment has its own distance between the
    /// two, so a mapping's start and offset alone do not give it.
    pub fn elf_address(&self, FileOffset(file_offset): FileOffset) -> Option<ElfAddress> {
        let holding = self.headers.segments.iter().filter(|s| s.file_range.contains(&file_offset));
        let segment = holding.max_by_key(|segment| segment.executable)?;
        Some(ElfAddress(segment.address.wrapping_add(file_offset - segment.file_range.start)))
    }

    /// The inverse of [`Self::elf_address`].
    pub fn file_offset(&self, address: ElfAddress) -> Option<FileOffset> {
        self.headers.segments.iter().find_map(|segment| {
            let distance = address.0.checked_sub(segment.address)?;
            let offset = segment.file_range.start.checked_add(distance)?;
            segment.file_range.contains(&offset).then_some(FileOffset(offset))
        })
    }

    pub fn segments(&self) -> &[Segment] {
        &self.headers.segments
    }

    /// Whether it is a program, which unlike a library is never unloaded.
    pub fn is_program(&self) -> bool {
        self.headers.is_program
    }

    /// Whether a symbol of that section number and address lies in code.
    pub(crate) fn is_code(&self, section: u32, address: u64) -> bool {
        if self.headers.lists_sections {
            return self.section_at(section).is_some_and(|section| section.holds_code(address));
        }
        section != 0 && self.is_executable(ElfAddress(address))
    }

    pub(crate) fn is_executable(&self, address: ElfAddress) -> bool {
        self.segments().iter().any(|s| s.executable && s.addresses().contains(&address.0))
    }

    /// Why the sections could not be listed, in a file whose segments could.
    pub fn section_damage(&self) -> Option<&Error> {
        self.headers.section_damage.as_ref()
    }

    /// All sections in the file's order, without the null section at index 0.
    pub fn sections(&self) -> &[Section] {
        &self.headers.sections
    }

    /// The section of that name, if this file holds its contents.
    pub fn section(&self, name: &str) -> Option<&Section> {
        self.sections().iter().find(|s| s.name == name && !s.file_range.is_empty())
    }

    /// A section's contents, decompressed.
    pub fn read_section(&self, section: &Section) -> Result<Vec<u8>, Error> {
        SectionData::new(self, section)?.into_bytes(self)
    }

    /// The contents of the section of that name, or nothing if there is none.
    pub(crate) fn read_named(&self, name: &str) -> Result<Vec<u8>, Error> {
        self.section(name).map_or(Ok(Vec::new()), |section| self.read_section(section))
    }

    /// The section that another one's `link` field names.
    pub(crate) fn section_at(&self, index: u32) -> Option<&Section> {
        self.sections().get((index as usize).checked_sub(1)?)
    }

    pub(crate) fn endianness(&self) -> Endianness {
        if self.is_little_endian() { Endianness::Little } else { Endianness::Big }
    }

    pub fn read_at(&self, file_offset: u64, length: u64) -> Result<Vec<u8>, Error> {
        let past_end = || Error::Damaged("a section lies past the end of the file".into());
        let end = file_offset.checked_add(length).filter(|&end| end <= self.size());
        let end = end.ok_or_else(past_end)?;
        match &self.source {
            Source::Memory(bytes) => Ok(bytes[file_offset as usize..end as usize].to_vec()),
            Source::File { file, start, stamp } => {
                let mut bytes = vec![0; length as usize];
                let outcome = file.read_exact_at(&mut bytes, start + file_offset);
                if Stamp::of(file)? != *stamp {
                    return Err(Error::Changed);
                }
                outcome?;
                Ok(bytes)
            }
        }
    }

    /// The file, if the binary is the whole of one.
    pub fn file(&self) -> Option<&File> {
        match &self.source {
            Source::File { file, start: 0, .. } => Some(file),
            _ => None,
        }
    }

    pub fn size(&self) -> u64 {
        match &self.source {
            Source::File { start, stamp, .. } => stamp.size.saturating_sub(*start),
            Source::Memory(bytes) => bytes.len() as u64,
        }
    }

    /// The call frame information, read on first use.
    pub fn frame_tables(&self) -> &FrameTables {
        self.frame_tables.get_or_init(|| FrameTables::load(self))
    }

    pub(crate) fn go_table(&self) -> Result<Option<&GoTable>, Error> {
        once(&self.go_table, || GoTable::read(self)).map(Option::as_ref)
    }
}

/// Reads a file without moving its offset, which the process that passed it may share.
struct Cursor<'a> {
    file: &'a File,
    start: u64,
    size: u64,
    position: u64,
}

impl Read for Cursor<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(buffer, self.start.saturating_add(self.position))?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Cursor<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = match to {
            SeekFrom::Start(position) => position,
            SeekFrom::End(distance) => self.size.saturating_add_signed(distance),
            SeekFrom::Current(distance) => self.position.saturating_add_signed(distance),
        };
        Ok(self.position)
    }
}
