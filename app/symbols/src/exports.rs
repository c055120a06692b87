//! What a binary exports, data included. A language's runtime is known and read by these symbols.

use object::read::elf::Sym;
use object::{Endianness, elf};

use crate::symbol_table::whole_entries;
use crate::{Binary, ElfAddress};

pub struct Exports<'a> {
    pub binary: &'a Binary,
    entries: Vec<u8>,
    names: Vec<u8>,
}

impl<'a> Exports<'a> {
    /// `None` unless it is a 64-bit binary with a readable `.dynsym`.
    pub fn of(binary: &'a Binary) -> Option<Self> {
        let table = binary.sections().iter().find(|section| section.kind == elf::SHT_DYNSYM)?;
        let entries = binary.read_section(table).ok().filter(|_| binary.is_64_bit())?;
        let names = binary.read_section(binary.section_at(table.link)?).ok()?;
        Some(Self { binary, entries, names })
    }

    /// Each with the table of names from its own on.
    fn defined(&self) -> impl Iterator<Item = (&[u8], ElfAddress)> {
        let endian = self.binary.endianness();
        let entries = whole_entries::<elf::Sym64<Endianness>>(&self.entries).iter();
        entries.filter(move |entry| entry.st_shndx(endian).0 != 0).filter_map(move |entry| {
            let name = self.names.get(entry.st_name(endian) as usize..)?;
            Some((name, ElfAddress(entry.st_value(endian))))
        })
    }

    pub fn address(&self, name: &str) -> Option<ElfAddress> {
        self.address_starting(&format!("{name}\0"))
    }

    /// Of any symbol whose name starts so.
    pub fn address_starting(&self, start: &str) -> Option<ElfAddress> {
        let mut defined = self.defined();
        defined.find(|(name, _)| name.starts_with(start.as_bytes())).map(|(_, address)| address)
    }

    /// The bytes as the file has them, before any relocation.
    pub fn read(&self, address: ElfAddress, length: u64) -> Option<Vec<u8>> {
        self.binary.read_at(self.binary.file_offset(address)?.0, length).ok()
    }
}
