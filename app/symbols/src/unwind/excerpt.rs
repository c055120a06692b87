//! One entry of an `.eh_frame` that stays in its file.

use std::ops::Range;

use crate::Binary;

/// Most entries are shorter.
const FIRST_READ: u64 = 256;
/// The length, and after it the distance back to the common entry.
const FIELD_SIZE: usize = 4;

/// A function's entry after the common entry that it builds on, which is a whole section to gimli.
#[derive(Default)]
pub(super) struct Excerpt {
    pub bytes: Vec<u8>,
    /// Where the function's entry starts in `bytes`.
    pub entry_start: usize,
    /// Where each came from in the section, if it has been read.
    common_offset: Option<u64>,
    entry_offset: Option<u64>,
}

impl Excerpt {
    /// Turns to the entry at `offset` in the section, reading only what it does not hold.
    pub fn read(&mut self, binary: &Binary, section: &Range<u64>, offset: u64) -> Option<()> {
        if self.entry_offset == Some(offset) {
            return Some(());
        }
        let mut entry = read_entry(binary, section, offset)?;
        let distance = entry.get_mut(FIELD_SIZE..)?.first_chunk_mut()?;
        let back = u32::from_le_bytes(*distance);
        let common_offset = (offset + FIELD_SIZE as u64).checked_sub(back.into())?;
        if self.common_offset != Some(common_offset) {
            self.bytes = read_entry(binary, section, common_offset)?;
            self.entry_start = self.bytes.len();
            self.common_offset = Some(common_offset);
        }
        *distance = ((self.entry_start + FIELD_SIZE) as u32).to_le_bytes();
        self.bytes.truncate(self.entry_start);
        self.bytes.extend(entry);
        self.entry_offset = Some(offset);
        Some(())
    }
}

/// No linker writes the 64-bit form of the length in this section.
fn read_entry(binary: &Binary, section: &Range<u64>, offset: u64) -> Option<Vec<u8>> {
    let start = section.start.checked_add(offset)?;
    let available = section.end.checked_sub(start)?;
    let mut bytes = binary.read_at(start, FIRST_READ.min(available)).ok()?;
    let size = u64::from(u32::from_le_bytes(*bytes.first_chunk()?)) + FIELD_SIZE as u64;
    if size > available {
        return None;
    }
    if size > FIRST_READ {
        return binary.read_at(start, size).ok();
    }
    bytes.truncate(size as usize);
    Some(bytes)
}
