//! An ELF file's header, segments and list of sections.

use std::ops::Range;

use object::elf;
use object::read::elf::{Dyn, FileHeader, NoteIterator, ProgramHeader, SectionHeader};
use object::{Endian, Endianness, FileKind, ReadRef};

use crate::{Architecture, ElfAddress, Error};

#[derive(Clone, Debug)]
pub struct Section {
    pub name: String,
    pub address: ElfAddress,
    pub size: u64,
    pub(crate) kind: elf::SectionType,
    pub(crate) link: u32,
    pub(crate) executable: bool,
    pub(crate) compressed: bool,
    /// Empty where the contents were left out, as a debug file leaves out the code.
    pub(crate) file_range: Range<u64>,
}

impl Section {
    pub(crate) fn addresses(&self) -> Range<u64> {
        self.address.0..self.address.0.saturating_add(self.size)
    }

    pub(crate) fn holds_code(&self, address: u64) -> bool {
        self.executable && self.addresses().contains(&address)
    }

    /// For a file that lists no sections.
    fn found(name: &str, kind: elf::SectionType, address: u64, file_range: Range<u64>) -> Self {
        Self {
            name: name.into(),
            address: ElfAddress(address),
            size: file_range.end - file_range.start,
            kind,
            link: 0,
            executable: false,
            compressed: false,
            file_range,
        }
    }
}

/// A `PT_LOAD` segment.
#[derive(Debug)]
pub struct Segment {
    pub file_range: Range<u64>,
    pub address: u64,
    pub executable: bool,
}

impl Segment {
    const PAGE_SIZE: u64 = 4096;

    pub(crate) fn addresses(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.file_range.end - self.file_range.start)
    }

    /// The whole pages of the file that a loader maps for it.
    pub fn mapped_file_range(&self) -> Range<u64> {
        let end = self.file_range.end.checked_next_multiple_of(Self::PAGE_SIZE);
        self.file_range.start & !(Self::PAGE_SIZE - 1)..end.unwrap_or(u64::MAX)
    }

    /// What to add to an offset in those pages to get its ELF address.
    pub fn address_less_offset(&self) -> u64 {
        self.address.wrapping_sub(self.file_range.start)
    }
}

#[derive(Debug)]
pub(crate) struct Headers {
    pub architecture: Architecture,
    pub is_64_bit: bool,
    pub is_little_endian: bool,
    pub is_program: bool,
    pub entry: ElfAddress,
    pub build_id: Option<Vec<u8>>,
    pub segments: Vec<Segment>,
    pub sections: Vec<Section>,
    /// If not, `sections` are those that the segments lead to.
    pub lists_sections: bool,
    pub section_damage: Option<Error>,
}

impl Headers {
    pub fn parse<'data>(data: impl ReadRef<'data>) -> Result<Self, Error> {
        match FileKind::parse(data) {
            Ok(FileKind::Elf64) => Self::parse_as::<elf::FileHeader64<Endianness>>(data),
            Ok(FileKind::Elf32) => Self::parse_as::<elf::FileHeader32<Endianness>>(data),
            _ => Err(Error::NotElf),
        }
    }

    fn parse_as<'data, Elf: FileHeader<Endian = Endianness>>(
        data: impl ReadRef<'data>,
    ) -> Result<Self, Error> {
        let header = Elf::parse(data)?;
        let endian = header.endian()?;
        let program_headers = header.program_headers(endian, data)?;
        let loaded = program_headers.iter().filter(|row| row.p_type(endian) == elf::PT_LOAD);
        let segments = loaded.map(|segment| Segment {
            file_range: to_range(segment.file_range(endian)),
            address: segment.p_vaddr(endian).into(),
            executable: segment.p_flags(endian).0 & elf::PF_X.0 != 0,
        });
        let segments: Vec<Segment> = segments.collect();
        let has_loader = program_headers.iter().any(|row| row.p_type(endian) == elf::PT_INTERP);

        // A debug file's program headers describe the binary, so its sections are asked first.
        let section_headers = header.section_headers(endian, data).unwrap_or_default();
        let in_sections = section_headers.iter().map(|section| section.notes(endian, data));
        let in_segments = program_headers.iter().map(|segment| segment.notes(endian, data));
        let mut notes = in_sections.chain(in_segments).flatten().flatten();
        let build_id = notes.find_map(|notes| build_id(notes, endian));

        // A program runs without its sections, so damage there leaves the file usable.
        let (mut sections, section_damage) = match sections(header, endian, data) {
            Ok(sections) => (sections, None),
            Err(error) => (Vec::new(), Some(error)),
        };
        let lists_sections = !sections.is_empty();
        if !lists_sections {
            let symbols = exported_symbols(program_headers, &segments, endian, data);
            let unwinding = unwinding_sections(program_headers, endian, data);
            sections.extend(symbols.into_iter().chain(unwinding).flatten());
        }
        Ok(Self {
            architecture: match header.e_machine(endian) {
                elf::EM_X86_64 => Architecture::X86_64,
                elf::EM_AARCH64 => Architecture::Aarch64,
                elf::EM_386 => Architecture::X86,
                elf::EM_ARM => Architecture::Arm,
                _ => Architecture::Other,
            },
            is_64_bit: header.is_type_64(),
            is_little_endian: header.is_little_endian(),
            is_program: has_loader || header.e_type(endian) == elf::ET_EXEC,
            entry: ElfAddress(header.e_entry(endian).into()),
            build_id,
            segments,
            sections,
            lists_sections,
            section_damage,
        })
    }
}

fn sections<'data, Elf: FileHeader>(
    header: &Elf,
    endian: Elf::Endian,
    data: impl ReadRef<'data>,
) -> Result<Vec<Section>, Error> {
    let headers = header.section_headers(endian, data)?;
    if headers.is_empty() {
        return Ok(Vec::new());
    }
    let names = headers.get(header.shstrndx(endian, data)? as usize);
    let names = names.ok_or_else(|| Error::damaged("its sections have no names"))?;
    let names = names.data(endian, data)?;
    let sections = headers[1..].iter().map(|section| {
        let flags = section.sh_flags(endian).0;
        let name = string_at(names, section.sh_name(endian) as usize);
        Section {
            name: String::from_utf8_lossy(&name[..name.len().min(256)]).into_owned(),
            address: ElfAddress(section.sh_addr(endian).into()),
            size: section.sh_size(endian).into(),
            kind: section.sh_type(endian),
            link: section.sh_link(endian),
            executable: flags & elf::SHF_EXECINSTR.0 != 0,
            compressed: flags & elf::SHF_COMPRESSED.0 != 0,
            file_range: section.file_range(endian).map_or(0..0, to_range),
        }
    });
    Ok(sections.collect())
}

/// Finds the unwinding tables as the C++ runtime does, for a file that lists no sections.
fn unwinding_sections<'data, Header: ProgramHeader>(
    segments: &[Header],
    endian: Header::Endian,
    data: impl ReadRef<'data>,
) -> Option<[Section; 2]> {
    /// Version 1, and a table whose address is given in four bytes, relative to those.
    const USUAL_FORM: [u8; 2] = [1, 0x1b];
    let of_type = |kind| segments.iter().filter(move |segment| segment.p_type(endian) == kind);
    let index = of_type(elf::PT_GNU_EH_FRAME).next()?;
    let address = index.p_vaddr(endian).into();
    let index = to_range(index.file_range(endian));
    let start = data.read_bytes_at(index.start, 8).ok().filter(|start| start[..2] == USUAL_FORM)?;
    let distance = i64::from(endian.read_i32(*start.last_chunk()?)) + 4;
    let table = index.start.checked_add_signed(distance)?;
    let mut loaded = of_type(elf::PT_LOAD).map(|segment| to_range(segment.file_range(endian)));
    let end = loaded.find(|segment| segment.contains(&table))?.end;
    let table_address = u64::wrapping_add_signed(address, distance);
    Some([
        Section::found(".eh_frame_hdr", elf::SHT_PROGBITS, address, index),
        Section::found(".eh_frame", elf::SHT_PROGBITS, table_address, table..end),
    ])
}

/// Finds the exported symbols as the loader does. The two must become the first sections.
fn exported_symbols<'data, Header: ProgramHeader>(
    program_headers: &[Header],
    segments: &[Segment],
    endian: Header::Endian,
    data: impl ReadRef<'data>,
) -> Option<[Section; 2]> {
    let entries = program_headers.iter().find_map(|row| row.dynamic(endian, data).ok()?)?;
    let value = |tag| {
        let entry = entries.iter().find(|entry| entry.d_tag(endian) == tag)?;
        Some(Into::<u64>::into(entry.d_val(endian)))
    };
    let section = |name, kind, address: u64, size: u64| {
        let segment = segments.iter().find(|segment| segment.addresses().contains(&address))?;
        let start = address.wrapping_sub(segment.address_less_offset());
        Some(Section::found(name, kind, address, to_range((start, size))))
    };
    // Nothing gives the number of symbols, but linkers put another of these tables right after.
    let start = value(elf::DT_SYMTAB)?;
    let others = [elf::DT_STRTAB, elf::DT_HASH, elf::DT_GNU_HASH, elf::DT_VERSYM, elf::DT_VERNEED];
    let end = others.into_iter().filter_map(value).filter(|&other| other > start).min()?;
    let symbols = section(".dynsym", elf::SHT_DYNSYM, start, end - start)?;
    let names = section(".dynstr", elf::SHT_STRTAB, value(elf::DT_STRTAB)?, value(elf::DT_STRSZ)?)?;
    Some([names, Section { link: 1, ..symbols }])
}

fn build_id<Elf: FileHeader>(mut notes: NoteIterator<Elf>, endian: Elf::Endian) -> Option<Vec<u8>> {
    while let Some(note) = notes.next().ok()? {
        let is_id = note.name() == b"GNU" && note.n_type(endian) == elf::NT_GNU_BUILD_ID;
        if is_id && !note.desc().is_empty() {
            return Some(note.desc().to_vec());
        }
    }
    None
}

fn to_range((offset, size): (u64, u64)) -> Range<u64> {
    offset..offset.saturating_add(size)
}

/// The text from `offset` to the next zero byte. Empty if `offset` is out of range.
pub(crate) fn string_at(table: &[u8], offset: usize) -> &[u8] {
    let rest = table.get(offset..).unwrap_or_default();
    &rest[..memchr::memchr(0, rest).unwrap_or(rest.len())]
}
