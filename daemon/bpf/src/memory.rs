//! Writes tables to the kernel's memory, in the chunks that `programs/rules.h` reads.
//!
//! The kernel clears a map as it makes it, and may let nothing else run on that CPU meanwhile. So
//! the quota is taken a chunk at a time.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::FileExt;

use libbpf_rs::libbpf_sys::{BPF_F_MMAPABLE, bpf_map_create_opts};
use libbpf_rs::{Map, MapCore, MapFlags, MapHandle, MapType};
use memmap2::MmapOptions;
use smolder_walk::table::QUOTA;

const WORD: usize = size_of::<u32>();
const CHUNK: usize = WORD << 20;
const OVERLAP: usize = WORD * 1024;

/// No space is used twice, since a walk may be reading it.
pub struct TableMemory {
    chunks: Vec<MapHandle>,
    used: usize,
}

impl TableMemory {
    /// No table starts at 0, which stands for none.
    pub const EMPTY: Self = Self { chunks: Vec::new(), used: WORD };

    pub fn room(&self) -> usize {
        QUOTA - self.used
    }

    /// Adds chunks to `tables` until `length` more bytes fit, or the quota is reached.
    pub fn reserve(&mut self, tables: &Map, length: usize) -> io::Result<()> {
        while self.chunks.len() * CHUNK < QUOTA.min(self.used + length) {
            let chunk = new_chunk().map_err(io::Error::other)?;
            let number = (self.chunks.len() as u32).to_ne_bytes();
            let descriptor = chunk.as_fd().as_raw_fd().to_ne_bytes();
            tables.update(&number, &descriptor, MapFlags::ANY).map_err(io::Error::other)?;
            self.chunks.push(chunk);
        }
        Ok(())
    }

    /// Copies the first `length` bytes of `table` into reserved room, and gives the number of
    /// their first word.
    pub fn append(&mut self, table: &File, length: usize) -> io::Result<u32> {
        let (start, end) = (self.used, self.used + length);
        let chunks = self.chunks.get(start / CHUNK..end.div_ceil(CHUNK));
        let Some(chunks) = chunks.filter(|_| length > 0 && length.is_multiple_of(WORD)) else {
            return Err(io::ErrorKind::InvalidInput.into());
        };
        for (number, chunk) in (start / CHUNK..).zip(chunks) {
            let from = start.max(number * CHUNK);
            let to = end.min((number + 1) * CHUNK + OVERLAP);
            let mut options = MmapOptions::new();
            options.offset((from % CHUNK) as u64).len(to - from);
            // SAFETY: the array has a fixed size, the kernel never writes to it, and `&mut self`
            // keeps other threads from it.
            let mut bytes = unsafe { options.map_mut(chunk.as_fd().as_raw_fd()) }?;
            table.read_exact_at(&mut bytes, (from - start) as u64)?;
        }
        self.used = end;
        Ok((start / WORD) as u32)
    }
}

fn new_chunk() -> libbpf_rs::Result<MapHandle> {
    let options = bpf_map_create_opts {
        sz: size_of::<bpf_map_create_opts>() as _,
        map_flags: BPF_F_MMAPABLE,
        ..Default::default()
    };
    let (key_size, value_size) = (WORD as u32, (CHUNK + OVERLAP) as u32);
    MapHandle::create(MapType::Array, Some("table_chunk"), key_size, value_size, 1, &options)
}
