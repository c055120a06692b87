//! The kernel's array of tables, as this process sees it.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::fs::FileExt;

use memmap2::{MmapOptions, MmapRaw};
use smolder_walk::table::QUOTA;

/// No space is used twice, since a walk may be reading it.
pub struct TableMemory {
    mapping: MmapRaw,
    used: usize,
}

impl TableMemory {
    pub fn map(array: BorrowedFd) -> io::Result<Self> {
        let mapping = MmapOptions::new().len(QUOTA).map_raw(array.as_raw_fd())?;
        // No table starts at 0, which stands for none.
        Ok(Self { mapping, used: size_of::<u32>() })
    }

    pub fn room(&self) -> usize {
        QUOTA - self.used
    }

    /// Copies the first `length` bytes of `table`, and gives the number of their first word.
    pub fn append(&mut self, table: &File, length: usize) -> io::Result<u32> {
        let start = self.used;
        if length > self.room() || !length.is_multiple_of(size_of::<u32>()) {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        // SAFETY: the range lies in the mapping, `&mut self` keeps other threads from it, and the
        // kernel never writes to it.
        let bytes =
            unsafe { std::slice::from_raw_parts_mut(self.mapping.as_mut_ptr().add(start), length) };
        table.read_exact_at(bytes, 0)?;
        self.used += length;
        Ok((start / size_of::<u32>()) as u32)
    }
}
