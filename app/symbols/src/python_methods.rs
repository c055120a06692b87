//! Names the functions that a stripped CPython, or an extension of it, offers to Python.
//!
//! Modules and types list theirs in tables of `PyMethodDef`, which stripping leaves alone. No symbol
//! leads to those, so the binary's data is searched for the definitions that point to one.

use object::elf::{self, Rela64};
use object::{Endianness, LittleEndian};
use rustc_hash::FxHashMap;

use crate::demangle::hash;
use crate::symbol_table::whole_entries;
use crate::{Binary, ElfAddress, Exports, Frame};

const MAX_SECTION_SIZE: u64 = 32 << 20;
const MAX_NAME: usize = 100;
const MAX_ENTRIES: usize = 1024;
/// Words of a `PyTypeObject`.
const TYPE_METHODS: usize = 29;
/// `Py_tp_methods`, among the slots of a `PyType_Spec`.
const SLOT_OF_METHODS: u64 = 64;
const METHOD_FLAGS: std::ops::Range<u64> = 1..0x400;

/// A binary's data, as it is once loaded at address 0.
struct Data<'a> {
    binary: &'a Binary,
    /// Each with its address.
    words: Vec<(u64, Vec<u64>)>,
    text: (u64, Vec<u8>),
}

impl<'a> Data<'a> {
    fn read(binary: &'a Binary) -> Option<Self> {
        let section = |name| {
            let section = binary.section(name).filter(|it| it.size <= MAX_SECTION_SIZE)?;
            Some((section.address.0, binary.read_section(section).ok()?))
        };
        let in_words = |(address, bytes): (u64, Vec<u8>)| {
            (address, Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes)))
        };
        let sections = [".data", ".data.rel.ro"].into_iter().filter_map(section);
        let mut words = Vec::from_iter(sections.map(in_words));
        let (_, relocations) = section(".rela.dyn").unwrap_or_default();
        for entry in whole_entries::<Rela64<LittleEndian>>(&relocations) {
            let kind = entry.r_type(LittleEndian, false);
            let place = entry.r_offset.get(LittleEndian);
            let word = words.iter_mut().find_map(|(start, words)| {
                words.get_mut(usize::try_from(place.checked_sub(*start)? / 8).ok()?)
            });
            if let (Some(word), elf::R_X86_64_RELATIVE | elf::R_AARCH64_RELATIVE) = (word, kind) {
                *word = entry.r_addend.get(LittleEndian).cast_unsigned();
            }
        }
        Some(Self { binary, words, text: section(".rodata")? })
    }

    /// Those from an address to the end of its section.
    fn words_at(&self, address: u64) -> Option<&[u64]> {
        self.words.iter().find_map(|(start, words)| {
            let distance = address.checked_sub(*start).filter(|distance| distance % 8 == 0)?;
            words.get(usize::try_from(distance / 8).ok()?..).filter(|rest| !rest.is_empty())
        })
    }

    fn name_at(&self, address: u64) -> Option<&str> {
        let text = self.text.1.get(usize::try_from(address.checked_sub(self.text.0)?).ok()?..)?;
        let is_letter = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.".contains(byte);
        let length = text.iter().take(MAX_NAME).position(|byte| !is_letter(byte))?;
        str::from_utf8(&text[..length]).ok().filter(|_| length > 0 && text[length] == 0)
    }

    /// If a module's or a type's definition starts with these words: its name and its table.
    fn owner(&self, words: &[u64]) -> Option<(&str, u64)> {
        match *words {
            [1..=u64::MAX, 0, 0, 0, 0, name, _, _, methods, ..] => {
                Some((self.name_at(name)?, methods))
            }
            [1..=u64::MAX, _, 0, name, 1..0x10000, 0..0x100, ..] => {
                Some((self.name_at(name)?, *words.get(TYPE_METHODS)?))
            }
            [name, _, _, slots, ..] => {
                let name = self.name_at(name).filter(|name| name.contains('.'))?;
                let slots = self.words_at(slots)?.as_chunks().0.iter();
                let mut slots = slots.take(MAX_ENTRIES).take_while(|[id, _]| (1..128).contains(id));
                Some((name, slots.find(|[id, _]| *id == SLOT_OF_METHODS)?[1]))
            }
            _ => None,
        }
    }

    /// Each with its function's address, which is 0 where a symbol gives it.
    fn methods(&self, table: u64) -> impl Iterator<Item = (&str, u64)> {
        let entries = self.words_at(table).unwrap_or_default().as_chunks().0.iter();
        entries.take(MAX_ENTRIES).map_while(|&[name, function, flags, _]| {
            let is_code = function == 0 || self.binary.is_executable(ElfAddress(function));
            Some((self.name_at(name)?, function))
                .filter(|_| is_code && METHOD_FLAGS.contains(&flags))
        })
    }
}

fn is_pythons(binary: &Binary) -> bool {
    let exports = Exports::of(binary).filter(|_| binary.endianness() == Endianness::Little);
    exports
        .is_some_and(|it| it.address("Py_GetVersion").or(it.address_starting("PyInit_")).is_some())
}

/// By the address at which each starts. A function with several names has the first.
pub(crate) fn python_methods(binary: &Binary) -> FxHashMap<u64, Frame> {
    let mut frames = FxHashMap::default();
    let Some(data) = is_pythons(binary).then(|| Data::read(binary)).flatten() else {
        return frames;
    };
    let starts = data.words.iter().flat_map(|(_, words)| (0..words.len()).map(|at| &words[at..]));
    for (owner, table) in starts.filter_map(|words| data.owner(words)) {
        for (method, function) in data.methods(table) {
            frames.entry(function).or_insert_with(|| {
                let name = format!("{owner}.{method}");
                Frame::new(&name, hash(name.as_bytes()))
            });
        }
    }
    frames
}
