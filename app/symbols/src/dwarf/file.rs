//! The DWARF sections of one file, read a unit or a string at a time.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use gimli::{Abbreviations, EndianSlice, Reader, RunTimeEndian, SectionId};
use rustc_hash::FxHashMap;

use crate::section_data::SectionData;
use crate::{Binary, Error, Section};

pub(super) type Bytes<'a> = EndianSlice<'a, RunTimeEndian>;

const SECTIONS: [SectionId; 11] = [
    SectionId::DebugAbbrev,
    SectionId::DebugAddr,
    SectionId::DebugAranges,
    SectionId::DebugCuIndex,
    SectionId::DebugInfo,
    SectionId::DebugLine,
    SectionId::DebugLineStr,
    SectionId::DebugRanges,
    SectionId::DebugRngLists,
    SectionId::DebugStr,
    SectionId::DebugStrOffsets,
];
const MAX_STRING: u64 = 64 << 10;

pub(super) struct DwarfFile {
    binary: Arc<Binary>,
    sections: Vec<(SectionId, Section, OnceLock<Vec<u8>>)>,
    /// Linkers leave the entries of discarded code in place, with addresses below this.
    pub first_code: u64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    sections: FxHashMap<SectionId, SectionData>,
    abbreviations: FxHashMap<u64, Arc<Abbreviations>>,
    unit_starts: BTreeSet<u64>,
}

impl DwarfFile {
    pub fn new(binary: Arc<Binary>) -> Self {
        Self::with_sections(binary, |id| Some(id.name()))
    }

    /// A `.dwo` or `.dwp` file.
    pub fn split(binary: Binary) -> Self {
        Self::with_sections(Arc::new(binary), SectionId::dwo_name)
    }

    fn with_sections(binary: Arc<Binary>, name: fn(SectionId) -> Option<&'static str>) -> Self {
        let sections = SECTIONS.into_iter().filter_map(|id| {
            let name = name(id)?;
            let section = binary.section(name).or(binary.section(&name.replacen('.', ".z", 1)))?;
            Some((id, section.clone(), OnceLock::new()))
        });
        let code = binary.sections().iter().filter(|section| section.executable);
        let first_code = code.map(|section| section.address.0).min().unwrap_or(0).max(1);
        Self { sections: sections.collect(), first_code, binary, state: Mutex::default() }
    }

    pub fn bytes<'a>(&self, bytes: &'a [u8]) -> Bytes<'a> {
        let little = self.binary.is_little_endian();
        Bytes::new(bytes, if little { RunTimeEndian::Little } else { RunTimeEndian::Big })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Of the sections that it has read whole or decompressed.
    pub fn byte_size(&self) -> usize {
        let whole = self.sections.iter().filter_map(|(.., kept)| kept.get()).map(Vec::len);
        whole.chain(self.state().sections.values().map(SectionData::byte_size)).sum()
    }

    /// All of one of the smaller sections. A missing section is empty.
    pub fn whole(&self, id: SectionId) -> Result<Bytes<'_>, Error> {
        let Some((_, section, kept)) = self.sections.iter().find(|row| row.0 == id) else {
            return Ok(self.bytes(&[]));
        };
        if let Some(bytes) = kept.get() {
            return Ok(self.bytes(bytes));
        }
        let bytes = self.binary.read_section(section)?;
        Ok(self.bytes(kept.get_or_init(|| bytes)))
    }

    /// Up to `length` bytes; fewer at the section's end.
    pub fn part(&self, id: SectionId, offset: u64, length: u64) -> Result<Vec<u8>, Error> {
        let Some((_, section, _)) = self.sections.iter().find(|row| row.0 == id) else {
            return Ok(Vec::new());
        };
        let mut state = self.state();
        let data = match state.sections.entry(id) {
            std::collections::hash_map::Entry::Occupied(entry) => entry.into_mut(),
            vacant => vacant.or_insert(SectionData::new(&self.binary, section)?),
        };
        data.read(&self.binary, offset, length).map(Cow::into_owned)
    }

    /// The size of the unit or line program at `offset`; `None` at the section's end.
    pub fn size_at(&self, id: SectionId, offset: u64) -> Result<Option<u64>, Error> {
        let start = self.part(id, offset, 12)?;
        if start.is_empty() {
            return Ok(None);
        }
        let (length, format) = self.bytes(&start).read_initial_length()?;
        Ok(Some((length as u64).saturating_add(format.initial_length_size().into())))
    }

    /// The unit or line program at `offset`, cut to `limit` bytes and made to say so.
    pub fn sized_part(&self, id: SectionId, offset: u64, limit: u64) -> Result<Vec<u8>, Error> {
        let size = self.size_at(id, offset)?.unwrap_or(0);
        if size <= limit || size > u32::MAX.into() {
            return self.part(id, offset, size);
        }
        let mut bytes = self.part(id, offset, limit)?;
        match bytes.first_chunk_mut() {
            Some([0xff, 0xff, 0xff, 0xff]) | None => return self.part(id, offset, size),
            Some(length) if self.binary.is_little_endian() => {
                *length = (limit as u32 - 4).to_le_bytes();
            }
            Some(length) => *length = (limit as u32 - 4).to_be_bytes(),
        }
        Ok(bytes)
    }

    pub fn string(&self, id: SectionId, offset: u64) -> Result<String, Error> {
        let mut bytes = self.part(id, offset, 256)?;
        if !bytes.contains(&0) {
            bytes = self.part(id, offset, MAX_STRING)?;
        }
        Ok(String::from_utf8_lossy(crate::headers::string_at(&bytes, 0)).into_owned())
    }

    pub fn abbreviations(&self, offset: u64) -> Result<Arc<Abbreviations>, Error> {
        if let Some(known) = self.state().abbreviations.get(&offset) {
            return Ok(known.clone());
        }
        // Nothing states the table's length, so read more until it ends.
        let mut length = 8 << 10;
        let table = loop {
            let mut bytes = self.part(SectionId::DebugAbbrev, offset, length)?;
            let may_go_on = bytes.len() as u64 == length;
            // Half a number, or a table that is cut between two entries would pass for whole.
            bytes.extend(may_go_on.then_some(0x80));
            let section = gimli::DebugAbbrev::from(self.bytes(&bytes));
            match section.abbreviations(gimli::DebugAbbrevOffset(0)) {
                Err(_) if may_go_on && length < 4 << 20 => length *= 4,
                outcome => break Arc::new(outcome?),
            }
        };
        // Only dwz and link-time optimisation make units share a table; the last few suffice.
        let known = &mut self.state().abbreviations;
        if known.len() >= 64 {
            known.clear();
        }
        known.insert(offset, table.clone());
        Ok(table)
    }

    /// Where every unit starts.
    pub fn unit_starts(&self) -> Result<Vec<u64>, Error> {
        let mut starts = Vec::new();
        let mut offset = 0;
        while let Some(size) = self.size_at(SectionId::DebugInfo, offset)? {
            starts.push(offset);
            offset = offset.saturating_add(size);
        }
        Ok(starts)
    }

    /// Where the unit that holds the entry at `offset` starts.
    pub fn unit_around(&self, offset: u64) -> Result<u64, Error> {
        let mut start = self.state().unit_starts.range(..=offset).next_back().map_or(0, |&at| at);
        loop {
            let size = self.size_at(SectionId::DebugInfo, start)?;
            let size = size.ok_or_else(|| Error::damaged("an entry lies outside all units"))?;
            if offset - start < size {
                return Ok(start);
            }
            start += size;
            self.state().unit_starts.insert(start);
        }
    }
}
