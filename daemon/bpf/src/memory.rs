//! Writes to the kernel's array of tables.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::fs::FileExt;

use memmap2::MmapOptions;
use smolder_walk::table::QUOTA;

const WORD: usize = size_of::<u32>();

/// No space is used twice, since a walk may be reading it.
pub struct TableMemory {
    used: usize,
}

impl TableMemory {
    /// No table starts at 0, which stands for none.
    pub const EMPTY: Self = Self { used: WORD };

    pub fn room(&self) -> usize {
        QUOTA - self.used
    }

    /// Copies the first `length` bytes of `table`, and gives the number of their first word.
    pub fn append(&mut self, array: BorrowedFd, table: &File, length: usize) -> io::Result<u32> {
        let start = self.used;
        if length > self.room() || !length.is_multiple_of(WORD) {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        // SAFETY: the array has a fixed size, the kernel never writes to it, and `&mut self` keeps
        // other threads from it.
        let mut bytes = unsafe {
            MmapOptions::new().offset(start as u64).len(length).map_mut(array.as_raw_fd())
        }?;
        table.read_exact_at(&mut bytes, 0)?;
        self.used += length;
        Ok((start / WORD) as u32)
    }
}
