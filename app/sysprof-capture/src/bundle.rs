//! `__symbols__`, the names that a capture carries for its addresses.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use smolder_bytes::{self as bytes, Cursor};

use crate::Endian;

pub const PATH: &str = "__symbols__";
const RECORD_BYTES: usize = 32;

#[derive(Clone, Copy)]
struct Record {
    pid: i32,
    begin: u64,
    end: u64,
    /// Offsets of text from the start of the bundle. The tag stands for a library, or is 0.
    name: u32,
    tag: u32,
}

#[derive(Default)]
pub struct Bundle {
    bytes: Vec<u8>,
    records: Vec<Record>,
    /// Current Sysprof stores whole functions, compressed. Old Sysprof stores just the addresses
    /// that it saw, uncompressed, and includes the end of each range.
    has_whole_functions: bool,
}

impl Bundle {
    pub fn new(bytes: Vec<u8>, endian: Endian, was_compressed: bool) -> Self {
        let mut cursor = Cursor::new(&bytes, endian);
        let records = std::iter::from_fn(|| {
            let begin = cursor.u64()?;
            let end = cursor.u64()?;
            let pid = cursor.i32()?;
            let name = cursor.u32()?;
            let tag = cursor.u32()?;
            cursor.skip(4)?;
            (name != 0).then_some(Record { pid, begin, end, name, tag })
        });
        let mut records: Vec<_> = records.collect();
        records.sort_by_key(|record| (record.pid, record.begin));
        Self { bytes, records, has_whole_functions: was_compressed }
    }

    /// The name and the library tag for an address. `in_call` is the return address less one for
    /// a caller, and `address` again for a leaf.
    pub fn find(&self, pid: i32, address: u64, in_call: u64) -> Option<[Cow<'_, str>; 2]> {
        let address = if self.has_whole_functions { in_call } else { address };
        let after = self.records.partition_point(|r| (r.pid, r.begin) <= (pid, address));
        let record = self.records[..after].last().filter(|record| record.pid == pid)?;
        let covered = address < record.end || (address == record.end && !self.has_whole_functions);
        let name = self.text(record.name);
        // Sysprof's stand-ins for a missing name.
        let is_name =
            !(name.is_empty() || name.starts_with("In File ") || name.starts_with("In file "));
        (covered && is_name).then(|| [name, self.text(record.tag)])
    }

    fn text(&self, offset: u32) -> Cow<'_, str> {
        const MAX_NAME_BYTES: usize = 1 << 14;
        let rest = self.bytes.get(offset as usize..).filter(|_| offset != 0).unwrap_or_default();
        bytes::text(&rest[..rest.len().min(MAX_NAME_BYTES)])
    }
}

/// Takes a pid, an address, a name and a tag for each record. A range of one address, whose end is
/// not part of it, reads the same in both forms.
pub fn encode(mut symbols: Vec<(i32, u64, &str, &str)>) -> Vec<u8> {
    symbols.sort_unstable();
    let text_start = (symbols.len() + 1) * RECORD_BYTES;
    let mut bytes = Vec::new();
    let mut texts = vec![0];
    let mut offsets = FxHashMap::default();
    for (pid, address, name, tag) in symbols {
        let [name_at, tag_at] = [name, tag].map(|text| {
            *offsets.entry(text).or_insert_with(|| {
                let offset = (text_start + texts.len()) as u32;
                texts.extend(text.bytes().chain([0]));
                offset
            })
        });
        bytes.extend([address, address + 1].map(u64::to_le_bytes).as_flattened());
        let tag_at = if tag.is_empty() { 0 } else { tag_at };
        bytes.extend([pid as u32, name_at, tag_at, 0].map(u32::to_le_bytes).as_flattened());
    }
    bytes.resize(text_start, 0);
    bytes.extend(texts);
    bytes
}
