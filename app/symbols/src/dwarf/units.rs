//! Finds the unit for an address or a reference, and keeps those that were read.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use gimli::SectionId;
use rustc_hash::{FxHashMap, FxHashSet};

use super::entry::Reference;
use super::file::DwarfFile;
use super::range_index::RangeIndex;
use super::split::SplitFiles;
use super::unit::{Home, Unit};
use crate::once::once;
use crate::{DebugSearch, Error};

/// A unit's outline and lines take about as much again as its entries.
const SIZE_PER_UNIT_BYTE: usize = 2;

pub(super) struct Units {
    home: Home,
    split_files: SplitFiles,
    /// From `.debug_aranges`, which some compilers leave out: the ranges, and their units.
    listed: OnceLock<(RangeIndex<u64>, FxHashSet<u64>)>,
    unlisted: OnceLock<RangeIndex<u64>>,
    /// By the address of their file and their offset in it. `None` for a damaged unit.
    read: FxHashMap<(usize, u64), Option<Arc<Unit>>>,
    read_bytes: usize,
}

/// A debugging entry's unit, and its offset there.
#[derive(Clone)]
pub(super) struct Place {
    pub unit: Arc<Unit>,
    pub offset: usize,
}

impl Units {
    pub fn new(home: Home, binary_path: &Path, search: &DebugSearch) -> Self {
        let split_files = SplitFiles::new(binary_path, search);
        Self {
            home,
            split_files,
            listed: Default::default(),
            unlisted: Default::default(),
            read: Default::default(),
            read_bytes: 0,
        }
    }

    pub fn byte_size(&self) -> usize {
        let files = self.home.supplement.iter().chain([&self.home.file]);
        let listed = self.listed.get().map(|(ranges, _)| ranges);
        let indexes = listed.into_iter().chain(self.unlisted.get()).map(RangeIndex::byte_size);
        let shared: usize = files.map(|file| file.byte_size()).chain(indexes).sum();
        shared + self.read_bytes * SIZE_PER_UNIT_BYTE
    }

    pub fn at_address(&mut self, address: u64) -> Result<Option<Arc<Unit>>, Error> {
        let (listed, known) = once(&self.listed, || listed_ranges(&self.home.file))?;
        let mut offset = listed.holding(address).next();
        if offset.is_none() {
            let unlisted = once(&self.unlisted, || unlisted_ranges(&self.home, known))?;
            offset = unlisted.holding(address).next();
        }
        offset.copied().map_or(Ok(None), |offset| self.unit(self.home.clone(), offset))
    }

    /// One address of each unit that has code.
    pub fn address_in_each(&self) -> Result<Vec<u64>, Error> {
        let (listed, known) = once(&self.listed, || listed_ranges(&self.home.file))?;
        let unlisted = once(&self.unlisted, || unlisted_ranges(&self.home, known))?;
        let mut seen = FxHashSet::default();
        let starts = listed.starts().chain(unlisted.starts());
        Ok(starts.filter(|(_, unit)| seen.insert(**unit)).map(|(start, _)| start).collect())
    }

    /// `None` if the entry is in a file that is missing.
    pub fn follow(&mut self, from: &Arc<Unit>, to: Reference) -> Result<Option<Place>, Error> {
        let (home, offset) = match (to, &from.home.supplement) {
            (Reference::Unit(offset), _) => {
                return Ok(Some(Place { unit: from.clone(), offset }));
            }
            (Reference::File(offset), _) => (from.home.clone(), offset),
            (Reference::Supplement(offset), Some(file)) => (Home::new(file.clone(), None), offset),
            (Reference::Supplement(_), None) => return Ok(None),
        };
        let start = home.file.unit_around(offset)?;
        Ok(self.unit(home, start)?.map(|unit| Place { unit, offset: (offset - start) as usize }))
    }

    /// For a skeleton, gives its split unit if that can be found.
    fn unit(&mut self, home: Home, offset: u64) -> Result<Option<Arc<Unit>>, Error> {
        let key = (Arc::as_ptr(&home.file).addr(), offset);
        if let Some(known) = self.read.get(&key) {
            return Ok(known.clone());
        }
        let slot = self.read.entry(key).or_default();
        let unit = slot.insert(Arc::new(Unit::read(home, offset)?));
        if unit.home.skeleton.is_none()
            && let Some(split) = self.split_files.unit_for(unit)?
        {
            *unit = Arc::new(split);
        }
        self.read_bytes += unit.size();
        Ok(slot.clone())
    }
}

fn listed_ranges(file: &DwarfFile) -> Result<(RangeIndex<u64>, FxHashSet<u64>), Error> {
    let mut ranges = Vec::new();
    let mut units = FxHashSet::default();
    let mut headers = gimli::DebugAranges::from(file.whole(SectionId::DebugAranges)?).headers();
    while let Some(header) = headers.next()? {
        let unit = header.debug_info_offset().0 as u64;
        let mut entries = header.entries();
        units.insert(unit);
        while let Some(entry) = entries.next().transpose() {
            // The entries of discarded code may overflow.
            if let Ok(range) = entry.map(|entry| entry.range())
                && range.begin >= file.first_code
            {
                ranges.push((range.begin..range.end, unit));
            }
        }
    }
    Ok((RangeIndex::new(ranges), units))
}

fn unlisted_ranges(home: &Home, listed: &FxHashSet<u64>) -> Result<RangeIndex<u64>, Error> {
    let mut ranges = Vec::new();
    let mut failure = None;
    for offset in home.file.unit_starts()?.into_iter().filter(|offset| !listed.contains(offset)) {
        let outcome = Unit::read_root(home.clone(), offset)
            .and_then(|unit| unit.ranges(&unit.root.entry, |range| ranges.push((range, offset))));
        failure = failure.or(outcome.err());
    }
    failure.filter(|_| ranges.is_empty()).map_or_else(|| Ok(RangeIndex::new(ranges)), Err)
}
