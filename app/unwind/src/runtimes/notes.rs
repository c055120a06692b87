//! What the kernel copied from a runtime when it first met a piece of code: `notes.h` writes them.

use rustc_hash::FxHashMap;
use smolder_model::{NANOS_PER_SECOND, Nanos};

/// The kernel sends a note again if it is still needed after a third of this time.
const LIFETIME: Nanos = 60 * NANOS_PER_SECOND;
/// Past this, new code has no names until old notes are forgotten.
const MAX_BYTES: usize = 64 << 20;
pub(super) const PARTS: usize = 16;

#[derive(Default)]
pub(crate) struct Note {
    pub numbers: [u64; 4],
    /// Where each part ends in `bytes`.
    ends: [u16; PARTS],
    bytes: Box<[u8]>,
    time: Nanos,
}

impl Note {
    /// With its key.
    fn parse(time: Nanos, bytes: &[u8]) -> Option<(u64, Self)> {
        let (key, bytes) = bytes.split_first_chunk()?;
        let (numbers, bytes) = bytes.split_first_chunk::<32>()?;
        let (ends, bytes) = bytes.split_first_chunk::<{ 2 * PARTS }>()?;
        let note = Self {
            numbers: std::array::from_fn(|n| u64::from_ne_bytes(numbers.as_chunks().0[n])),
            ends: std::array::from_fn(|n| u16::from_ne_bytes(ends.as_chunks().0[n])),
            bytes: bytes.into(),
            time,
        };
        Some((u64::from_ne_bytes(*key), note))
    }

    /// Empty if there is no such part.
    pub fn part(&self, index: usize) -> &[u8] {
        let end_of = |index: usize| self.ends.get(index).map_or(0, |&end| usize::from(end));
        let start = index.checked_sub(1).map_or(0, end_of);
        self.bytes.get(start..end_of(index)).unwrap_or_default()
    }

    fn byte_size(&self) -> usize {
        size_of::<Self>() + self.bytes.len()
    }
}

/// Keys differ between processes, so one table serves them all.
#[derive(Default)]
pub(crate) struct Notes {
    notes: FxHashMap<u64, Note>,
    byte_size: usize,
}

impl Notes {
    pub fn get(&self, key: u64) -> Option<&Note> {
        self.notes.get(&key)
    }

    pub fn add(&mut self, time: Nanos, bytes: &[u8]) {
        let Some((key, note)) = Note::parse(time, bytes) else { return };
        if self.byte_size < MAX_BYTES || self.notes.contains_key(&key) {
            self.byte_size += note.byte_size();
            self.byte_size -= self.notes.insert(key, note).map_or(0, |old| old.byte_size());
        }
    }

    /// Forgets those that no sample from `time` on can need.
    pub fn forget_old(&mut self, time: Nanos) {
        self.notes.retain(|_, note| note.time.saturating_add(LIFETIME) >= time);
        self.byte_size = self.notes.values().map(Note::byte_size).sum();
    }
}
