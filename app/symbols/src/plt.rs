//! Names the stubs through which code calls other libraries, as `name@plt`.
//!
//! Linkers differ in the size and order of stubs, so each is decoded to find the slot that it
//! jumps through, and that slot's relocation gives the name.

use std::ops::Range;

use object::read::elf::{FileHeader, Rela, Sym};
use object::{Endianness, elf};
use rustc_hash::FxHashMap;

use crate::demangle::demangle;
use crate::headers::string_at;
use crate::symbol_table::{SymbolTable, whole_entries};
use crate::{Architecture, Binary, ElfAddress, Error, Frame, Section};

#[derive(Default)]
pub(crate) struct Stubs {
    /// By address, each with its slot.
    stubs: Vec<(Range<u64>, u64)>,
    targets: FxHashMap<u64, Target>,
}

enum Target {
    Unknown,
    Named(String),
    /// Chosen at run time by the function at this address, as `memcpy` is.
    Chosen(u64),
}

fn is_plt(section: &Section) -> bool {
    section.executable && (section.name.starts_with(".plt") || section.name == ".iplt")
}

impl Stubs {
    pub fn may_hold(binary: &Binary, address: u64) -> bool {
        binary
            .sections()
            .iter()
            .any(|section| section.addresses().contains(&address) && is_plt(section))
    }

    pub fn read(binary: &Binary) -> Result<Self, Error> {
        let mut found = Self::default();
        for section in binary.sections().iter().filter(|section| is_plt(section)) {
            found.decode(binary, section.address.0, &binary.read_section(section)?);
        }
        found.stubs.sort_by_key(|stub| stub.0.start);
        found.targets = found.stubs.iter().map(|stub| (stub.1, Target::Unknown)).collect();
        for section in binary.sections().iter().filter(|section| section.address.0 != 0) {
            if binary.is_64_bit() {
                found.relocate::<elf::FileHeader64<Endianness>>(binary, section)?;
            } else {
                found.relocate::<elf::FileHeader32<Endianness>>(binary, section)?;
            }
        }
        found.stubs.retain(|stub| !matches!(found.targets[&stub.1], Target::Unknown));
        Ok(found)
    }

    pub fn frame(&self, address: u64, symbols: &SymbolTable) -> Option<Frame> {
        let before = &self.stubs[..self.stubs.partition_point(|stub| stub.0.start <= address)];
        let (_, slot) = before.last().filter(|stub| stub.0.contains(&address))?;
        let target = match &self.targets[slot] {
            Target::Named(name) => demangle(name),
            Target::Chosen(by) => demangle(&symbols.base_name(&symbols.best_at(*by, |_| true)?)),
            Target::Unknown => return None,
        };
        Some(Frame::new(&format!("{}@plt", target.name), target.signature))
    }

    fn decode(&mut self, binary: &Binary, start: u64, code: &[u8]) {
        let table = binary.section(".got.plt").or(binary.section(".got"));
        let table = table.map_or(0, |section| section.address.0);
        let architecture = binary.architecture();
        let (alignment, size) =
            if architecture == Architecture::Aarch64 { (4, 24) } else { (8, 16) };
        let mut offset = 0;
        while let Some(rest) = code.get(offset..) {
            let address = start.wrapping_add(offset as u64);
            let jump = match architecture {
                Architecture::X86_64 | Architecture::X86 => {
                    x86_jump(rest, address, table, architecture)
                }
                Architecture::Aarch64 => aarch64_jump(rest, address),
                _ => return,
            };
            self.stubs.extend(jump.map(|(slot, _)| (address..address.saturating_add(size), slot)));
            offset += jump.map_or(1, |(_, length)| length).next_multiple_of(alignment);
        }
    }

    fn relocate<Elf: FileHeader<Endian = Endianness>>(
        &mut self,
        binary: &Binary,
        section: &Section,
    ) -> Result<(), Error> {
        if !matches!(section.kind, elf::SHT_RELA | elf::SHT_REL) {
            return Ok(());
        }
        let read =
            |section: Option<&Section>| section.map_or(Ok(Vec::new()), |s| binary.read_section(s));
        let table = binary.section_at(section.link).filter(|table| table.kind == elf::SHT_DYNSYM);
        let names = read(table.and_then(|table| binary.section_at(table.link)))?;
        let symbols = read(table)?;
        let bytes = read(Some(section))?;
        let endian = binary.endianness();
        let mut take = |relocation: &Elf::Rela| {
            let slot = relocation.r_offset(endian).into();
            let Some(target) = self.targets.get_mut(&slot) else { return };
            let index = relocation.r_sym(endian, false) as usize;
            *target = match whole_entries::<Elf::Sym>(&symbols).get(index).filter(|_| index > 0) {
                Some(symbol) => {
                    let name = string_at(&names, symbol.st_name(endian) as usize);
                    Target::Named(String::from_utf8_lossy(name).into_owned())
                }
                None if section.kind == elf::SHT_REL => {
                    Target::Chosen(stored_in(binary, slot).unwrap_or(0))
                }
                None => Target::Chosen(relocation.r_addend(endian).into() as u64),
            };
        };
        if section.kind == elf::SHT_RELA {
            whole_entries(&bytes).iter().for_each(take);
        } else {
            whole_entries::<Elf::Rel>(&bytes).iter().for_each(|&plain| take(&plain.into()));
        }
        Ok(())
    }
}

/// 32-bit x86 keeps a relocation's addend in the slot itself.
fn stored_in(binary: &Binary, slot: u64) -> Option<u64> {
    let bytes = binary.read_at(binary.file_offset(ElfAddress(slot))?.0, 4).ok()?;
    Some(u32::from_le_bytes(*bytes.first_chunk()?).into())
}

/// If a stub starts here: its slot, and its length up to the end of the jump.
fn x86_jump(code: &[u8], address: u64, table: u64, kind: Architecture) -> Option<(u64, usize)> {
    let rest = match code {
        [0xf3, 0x0f, 0x1e, 0xfa | 0xfb, rest @ ..] => rest, // endbr
        rest => rest,
    };
    let rest = match rest {
        [0x41, 0xbb, _, _, _, _, rest @ ..] | [0xb9, _, _, _, _, rest @ ..] => rest, // mold's mov
        [0xf2, rest @ ..] => rest,                                                   // bnd
        rest => rest,
    };
    let (&[0xff, mode, a, b, c, d], rest) = rest.split_first_chunk()? else { return None };
    let distance = i32::from_le_bytes([a, b, c, d]);
    let length = code.len() - rest.len();
    let slot = match (mode, kind) {
        (0x25, Architecture::X86_64) => {
            address.wrapping_add(length as u64).wrapping_add_signed(distance.into())
        }
        (0x25, _) => distance.cast_unsigned().into(),
        (0xa3, _) => table.wrapping_add_signed(distance.into()),
        _ => return None,
    };
    Some((slot, length))
}

/// Matches `[bti c;] adrp x16, PAGE; ldr x17, [x16, OFFSET]`.
fn aarch64_jump(code: &[u8], address: u64) -> Option<(u64, usize)> {
    let word = |offset: usize| Some(u32::from_le_bytes(*code.get(offset..)?.first_chunk()?));
    let start = if word(0)? == 0xd503_245f { 4 } else { 0 };
    let adrp = word(start)?;
    let ldr = word(start + 4)?;
    if adrp & 0x9f00_001f != 0x9000_0010 || ldr & 0xffc0_03ff != 0xf940_0211 {
        return None;
    }
    let pages = ((adrp >> 5 & 0x7_ffff) << 13 | (adrp >> 29 & 3) << 11).cast_signed() >> 11;
    let page =
        (address.wrapping_add(start as u64) & !0xfff).wrapping_add_signed(i64::from(pages) << 12);
    Some((page.wrapping_add(u64::from(ldr >> 10 & 0xfff) * 8), start + 8))
}
