//! One compilation unit, and the strings and addresses that its entries point to.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use gimli::{Abbreviations, Encoding, Reader, SectionId, UnitOffset, UnitType};

use super::entry::{Address, Entries, Entry, RangeList, Root, Text};
use super::file::{Bytes, DwarfFile};
use super::lines::{Files, Lines};
use super::outline::Outline;
use crate::Error;
use crate::once::once;

/// Enough for any unit's first entry.
const ROOT_SIZE: u64 = 16 << 10;

/// Where a unit is, and what it borrows from other files.
#[derive(Clone)]
pub(super) struct Home {
    pub file: Arc<DwarfFile>,
    /// dwz's file of what several binaries share.
    pub supplement: Option<Arc<DwarfFile>>,
    /// For a split unit, its stand-in in the binary, which has its addresses and lines.
    pub skeleton: Option<Arc<Unit>>,
    pub shares: Shares,
}

/// Where a unit's share of each section of a `.dwp` file starts.
#[derive(Clone, Copy, Default)]
pub(super) struct Shares {
    pub abbreviations: u64,
    pub string_offsets: u64,
    pub range_lists: usize,
}

pub(super) struct Unit {
    pub home: Home,
    pub root: Root,
    pub encoding: Encoding,
    bytes: Vec<u8>,
    abbreviations: Arc<Abbreviations>,
    files: OnceLock<Files>,
    lines: OnceLock<Lines>,
    outline: OnceLock<Outline>,
}

impl Home {
    pub fn new(file: Arc<DwarfFile>, supplement: Option<Arc<DwarfFile>>) -> Self {
        Self { file, supplement, skeleton: None, shares: Shares::default() }
    }
}

impl Unit {
    pub fn read(home: Home, offset: u64) -> Result<Self, Error> {
        Self::read_up_to(home, offset, u64::MAX)
    }

    /// Reads only enough for [`Self::root`].
    pub fn read_root(home: Home, offset: u64) -> Result<Self, Error> {
        Self::read_up_to(home, offset, ROOT_SIZE)
    }

    fn read_up_to(home: Home, offset: u64, limit: u64) -> Result<Self, Error> {
        let bytes = home.file.sized_part(SectionId::DebugInfo, offset, limit)?;
        let header = header(&home.file, &bytes)?;
        let table =
            (header.debug_abbrev_offset().0 as u64).saturating_add(home.shares.abbreviations);
        let abbreviations = home.file.abbreviations(table)?;
        let mut root = Root::read(&mut header.entries_raw(&abbreviations, None)?)?;
        if let UnitType::Skeleton(id) | UnitType::SplitCompilation(id) = header.type_() {
            root.split_id = Some(id.0);
        }
        let (encoding, (files, lines, outline)) = (header.encoding(), Default::default());
        Ok(Self { home, root, encoding, bytes, abbreviations, files, lines, outline })
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// From `offset`, or from the unit's first entry.
    pub fn entries(&self, offset: Option<usize>) -> Result<Entries<'_>, Error> {
        let header = header(&self.home.file, &self.bytes)?;
        Ok(header.entries_raw(&self.abbreviations, offset.map(UnitOffset))?)
    }

    pub fn entry(&self, offset: usize) -> Result<Entry, Error> {
        let mut entries = self.entries(Some(offset))?;
        let abbreviation = entries.read_abbreviation()?;
        Entry::read(&mut entries, abbreviation.ok_or_else(|| Error::damaged("an entry is empty"))?)
    }

    /// The unit that has the addresses and lines.
    fn linked(&self) -> &Self {
        self.home.skeleton.as_deref().unwrap_or(self)
    }

    pub fn outline(&self) -> Result<&Outline, Error> {
        once(&self.outline, || Outline::read(self))
    }

    pub fn lines(&self) -> Result<&Lines, Error> {
        once(&self.linked().lines, || Lines::read(self.linked()))
    }

    pub fn file_path(&self, index: u64) -> Result<Option<Arc<str>>, Error> {
        let unit = self.linked();
        once(&unit.files, || Files::read(unit))?.path(unit, index)
    }

    /// `None` also if the text is in a supplementary file that is missing.
    pub fn text(&self, text: Option<&Text>) -> Result<Option<String>, Error> {
        let Home { file, supplement, .. } = &self.home;
        let text = match (text, supplement) {
            (Some(Text::Inline(text)), _) => text.clone(),
            (Some(&Text::InSection(section, offset)), _) => file.string(section, offset)?,
            (Some(&Text::Indexed(index)), _) => {
                file.string(SectionId::DebugStr, self.string_offset(index)?)?
            }
            (Some(&Text::InSupplement(offset)), Some(supplement)) => {
                supplement.string(SectionId::DebugStr, offset)?
            }
            _ => return Ok(None),
        };
        Ok(Some(text).filter(|text| !text.is_empty()))
    }

    fn string_offset(&self, index: usize) -> Result<u64, Error> {
        let file = &self.home.file;
        let format = self.encoding.format;
        let width = u64::from(format.word_size());
        let header_size = if self.encoding.version >= 5 { 2 * width } else { 0 };
        let base = self.root.strings_base.map_or(header_size, |base| base as u64);
        let offset = (index as u64).saturating_mul(width).saturating_add(base);
        let offset = offset.saturating_add(self.home.shares.string_offsets);
        let word = file.part(SectionId::DebugStrOffsets, offset, width)?;
        Ok(file.bytes(&word).read_offset(format)? as u64)
    }

    fn address(&self, address: Address, start: u64) -> Result<u64, Error> {
        Ok(match address {
            Address::Direct(address) => address,
            Address::Size(size) => start.saturating_add(size),
            Address::Indexed(index) => {
                let (table, base) = self.address_table()?;
                table.get_address(self.encoding.address_size, base, gimli::DebugAddrIndex(index))?
            }
        })
    }

    fn address_table(&self) -> Result<(gimli::DebugAddr<Bytes<'_>>, gimli::DebugAddrBase), Error> {
        let unit = self.linked();
        let table = unit.home.file.whole(SectionId::DebugAddr)?;
        Ok((table.into(), gimli::DebugAddrBase(unit.root.addresses_base)))
    }

    /// Passes on each stretch of the entry's code that the linker kept.
    pub fn ranges(&self, entry: &Entry, mut take: impl FnMut(Range<u64>)) -> Result<(), Error> {
        let first_code = self.linked().home.file.first_code;
        let mut take = |range: Range<u64>| {
            if range.start >= first_code && !range.is_empty() {
                take(range);
            }
        };
        match (entry.ranges, entry.start, entry.end) {
            (Some(list), ..) => self.listed_ranges(list, take)?,
            (None, Some(start), Some(end)) => {
                let start = self.address(start, 0)?;
                take(start..self.address(end, start)?);
            }
            _ => {}
        }
        Ok(())
    }

    fn listed_ranges(
        &self,
        list: RangeList,
        mut take: impl FnMut(Range<u64>),
    ) -> Result<(), Error> {
        let linked = self.linked();
        let is_split = self.home.skeleton.is_some();
        let mut own_lists = self.home.file.whole(SectionId::DebugRngLists)?;
        own_lists.skip(self.home.shares.range_lists)?;
        let older_lists = linked.home.file.whole(SectionId::DebugRanges)?;
        let lists = gimli::RangeLists::new(older_lists.into(), own_lists.into());
        let offset = match list {
            RangeList::At(offset) if is_split && self.encoding.version < 5 => {
                gimli::RangeListsOffset(offset.saturating_add(linked.root.ranges_base.unwrap_or(0)))
            }
            RangeList::At(offset) => gimli::RangeListsOffset(offset),
            RangeList::Indexed(index) => {
                let header_size = usize::from(self.encoding.format.initial_length_size()) + 8;
                let base = gimli::DebugRngListsBase(self.root.ranges_base.unwrap_or(header_size));
                lists.get_offset(self.encoding, base, gimli::DebugRngListsIndex(index))?
            }
        };
        let start = linked.root.entry.start.map_or(Ok(0), |start| linked.address(start, 0))?;
        let (table, base) = self.address_table()?;
        let mut ranges = lists.ranges(offset, self.encoding, start, &table, base)?;
        while let Some(range) = ranges.next()? {
            take(range.begin..range.end);
        }
        Ok(())
    }
}

fn header<'a>(file: &DwarfFile, bytes: &'a [u8]) -> gimli::Result<gimli::UnitHeader<Bytes<'a>>> {
    gimli::DebugInfo::from(file.bytes(bytes)).header_from_offset(gimli::DebugInfoOffset(0))
}
