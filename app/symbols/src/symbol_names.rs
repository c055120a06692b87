//! The string tables of a binary's symbols, as one range of offsets.
//!
//! Names are most of a symbol table and few are ever wanted, so a large table stays in its file.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::sync::Arc;

use crate::headers::string_at;
use crate::section_data::LARGEST_KEPT_WHOLE;
use crate::{Binary, Error, Section};

/// How much is read for one name, at first.
pub(crate) const ONE_NAME: u64 = 512;
/// The same for a caller that goes through the names in order.
pub(crate) const MANY_NAMES: u64 = 64 << 10;

#[derive(Default)]
pub(crate) struct SymbolNames {
    /// Each with the offset at which it starts.
    tables: Vec<(u32, Table)>,
    size: u32,
    failure: Cell<Option<Error>>,
}

enum Table {
    Kept(Vec<u8>),
    InFile { file: Arc<Binary>, range: Range<u64>, last_read: RefCell<Window> },
}

#[derive(Default)]
struct Window {
    start: u64,
    bytes: Vec<u8>,
}

impl Window {
    fn whole_string_at(&self, position: u64) -> Option<&[u8]> {
        let rest = self.bytes.get(position.checked_sub(self.start)? as usize..)?;
        Some(&rest[..memchr::memchr(0, rest)?])
    }
}

impl SymbolNames {
    /// Gives the offsets that the section's names now have.
    pub fn add_section(
        &mut self,
        file: &Arc<Binary>,
        section: &Section,
    ) -> Result<Range<u32>, Error> {
        let range = section.file_range.clone();
        let size = range.end - range.start;
        if size <= LARGEST_KEPT_WHOLE || section.compressed || range.end > file.size() {
            return self.add_bytes(file.read_section(section)?);
        }
        self.add(Table::InFile { file: file.clone(), range, last_read: RefCell::default() }, size)
    }

    pub fn add_bytes(&mut self, bytes: Vec<u8>) -> Result<Range<u32>, Error> {
        let size = bytes.len() as u64;
        self.add(Table::Kept(bytes), size)
    }

    fn add(&mut self, table: Table, size: u64) -> Result<Range<u32>, Error> {
        let start = self.size;
        let end = u32::try_from(size).ok().and_then(|size| start.checked_add(size));
        self.size = end.ok_or_else(|| Error::damaged("its symbol table is too large"))?;
        self.tables.push((start, table));
        Ok(start..self.size)
    }

    pub fn get(&self, offset: u32) -> Vec<u8> {
        self.with(offset, ONE_NAME, <[u8]>::to_vec)
    }

    /// A name that cannot be read is empty, and [`Self::take_failure`] says why.
    pub fn with<T>(&self, offset: u32, read_size: u64, take: impl FnOnce(&[u8]) -> T) -> T {
        let Some((first, table)) = self.tables.iter().rfind(|(first, _)| *first <= offset) else {
            return take(&[]);
        };
        let offset = offset - first;
        match table {
            Table::Kept(bytes) => take(string_at(bytes, offset as usize)),
            Table::InFile { file, range, last_read } => {
                let start = range.start + u64::from(offset);
                let mut window = last_read.borrow_mut();
                if let Some(name) = window.whole_string_at(start) {
                    return take(name);
                }
                let bytes =
                    read_string(file, start..range.end, read_size).unwrap_or_else(|error| {
                        self.failure.set(Some(error));
                        Vec::new()
                    });
                *window = Window { start, bytes };
                take(string_at(&window.bytes, 0))
            }
        }
    }

    pub fn take_failure(&self) -> Option<Error> {
        self.failure.take()
    }

    pub fn byte_size(&self) -> usize {
        let size = |(_, table): &(u32, Table)| match table {
            Table::Kept(bytes) => bytes.len(),
            Table::InFile { last_read, .. } => last_read.borrow().bytes.len(),
        };
        self.tables.iter().map(size).sum()
    }
}

/// Reads from the start of `range` until a string has ended, or the range has.
fn read_string(file: &Binary, range: Range<u64>, mut size: u64) -> Result<Vec<u8>, Error> {
    let available = range.end.saturating_sub(range.start);
    loop {
        let bytes = file.read_at(range.start, size.min(available))?;
        if size >= available || bytes.contains(&0) {
            return Ok(bytes);
        }
        size *= 4;
    }
}
