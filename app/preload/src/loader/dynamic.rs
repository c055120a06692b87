//! A loaded object's dynamic symbols and relocations, read from memory.

use std::ffi::CStr;
use std::slice;

use libc::{Elf64_Rela, Elf64_Sym};

use super::objects::Object;

const DT_PLTRELSZ: usize = 2;
const DT_HASH: usize = 4;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;
const DT_GNU_HASH: usize = 0x6fff_fef5;

/// The tables are as the loader used them, so they are trusted.
pub struct Tables<'a> {
    object: Object<'a>,
    symbols: *const Elf64_Sym,
    strings: usize,
}

/// A word that the loader fills with the address of a symbol.
pub struct Reference<'a> {
    pub name: &'a CStr,
    pub slot: *mut usize,
    /// The object does not define the symbol itself.
    pub is_import: bool,
    /// It serves calls alone, and may be filled only at the first of them.
    pub is_jump_slot: bool,
}

impl<'a> Tables<'a> {
    pub fn of(object: Object<'a>) -> Option<Self> {
        let symbols = address(object, DT_SYMTAB)? as *const Elf64_Sym;
        Some(Self { object, symbols, strings: address(object, DT_STRTAB)? })
    }

    pub fn references(&self) -> impl Iterator<Item = Reference<'a>> {
        let data = self.relocations(DT_RELA, DT_RELASZ).iter();
        let calls = self.relocations(DT_JMPREL, DT_PLTRELSZ).iter();
        data.chain(calls).filter_map(|relocation| {
            let index = (relocation.r_info >> 32) as usize;
            if index == 0 {
                return None;
            }
            let (name, symbol) = self.symbol(index);
            Some(Reference {
                name,
                slot: self.object.runtime_address(relocation.r_offset) as *mut usize,
                is_import: symbol.st_shndx == 0,
                is_jump_slot: relocation.r_info as u32 == crate::arch::JUMP_SLOT,
            })
        })
    }

    /// Where this object defines `name`, if it does.
    pub fn definition(&self, name: &CStr) -> Option<usize> {
        let mut candidates = self.candidates(name).map(|index| self.symbol(index));
        let (_, symbol) =
            candidates.find(|(found, symbol)| *found == name && symbol.st_shndx != 0)?;
        Some(self.object.runtime_address(symbol.st_value))
    }

    /// The indices of the symbols that may be called `name`.
    fn candidates(&self, name: &CStr) -> std::ops::Range<usize> {
        // SAFETY: both kinds of table are arrays of these, and we follow them as the loader does.
        let word =
            |table: usize, index: usize| unsafe { *(table as *const u32).add(index) as usize };
        let Some(table) = address(self.object, DT_GNU_HASH) else {
            // The older table's second word is the number of symbols.
            return 0..address(self.object, DT_HASH).map_or(0, |table| word(table, 1));
        };
        let bucket_count = word(table, 0);
        let first_hashed = word(table, 1);
        let buckets = 4 + 2 * word(table, 2);
        let chains = buckets + bucket_count;
        let Some(bucket) = gnu_hash(name).checked_rem(bucket_count) else { return 0..0 };
        let first = word(table, buckets + bucket);
        if first == 0 {
            return 0..0;
        }
        let mut last = first;
        while word(table, chains + last - first_hashed) & 1 == 0 {
            last += 1;
        }
        first..last + 1
    }

    fn symbol(&self, index: usize) -> (&'a CStr, &'a Elf64_Sym) {
        // SAFETY: the index comes from the object's own tables.
        unsafe {
            let symbol = &*self.symbols.add(index);
            (CStr::from_ptr((self.strings + symbol.st_name as usize) as *const _), symbol)
        }
    }

    fn relocations(&self, start_tag: usize, size_tag: usize) -> &'a [Elf64_Rela] {
        let Some(start) = address(self.object, start_tag) else { return &[] };
        let count = value(self.object, size_tag).unwrap_or(0) / size_of::<Elf64_Rela>();
        // SAFETY: the dynamic section says that they are there.
        unsafe { slice::from_raw_parts(start as *const Elf64_Rela, count) }
    }
}

fn gnu_hash(name: &CStr) -> usize {
    let step = |hash: u32, byte: &u8| hash.wrapping_mul(33).wrapping_add(u32::from(*byte));
    name.to_bytes().iter().fold(5381, step) as usize
}

fn value(object: Object, tag: usize) -> Option<usize> {
    let section = object.segments(libc::PT_DYNAMIC).next()?;
    let count = section.len() / size_of::<[usize; 2]>();
    // SAFETY: the segment is mapped, and holds pairs of a tag and a value.
    let entries = unsafe { slice::from_raw_parts(section.start as *const [usize; 2], count) };
    let mut entries = entries.iter().take_while(|entry| entry[0] != 0);
    entries.find(|entry| entry[0] == tag).map(|entry| entry[1])
}

/// The loader turns these into runtime addresses, unless the dynamic section is read-only.
fn address(object: Object, tag: usize) -> Option<usize> {
    let value = value(object, tag)?;
    if object.contains(value) { Some(value) } else { Some(object.runtime_address(value as u64)) }
}
