//! Maps a ring that a process sent.

#![allow(unsafe_code)]

use std::os::fd::OwnedFd;

use memmap2::{MmapOptions, MmapRaw};
use rustix::fs::{SealFlags, fcntl_get_seals, fstat, fstatfs};
use smolder_channel::{Config, Header, Ring};

/// One program's run in one process.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Origin {
    pub pid: i32,
    /// Of its ring.
    pub inode: u64,
}

pub struct SharedMemory {
    mapping: MmapRaw,
    ring_words: usize,
    /// Tells this memory apart in `/proc/PID/maps`.
    pub inode: u64,
}

impl SharedMemory {
    /// Refuses memory whose pages could go missing, since touching those would raise SIGBUS.
    pub fn map(file: &OwnedFd, config: Config) -> Option<Self> {
        let length = config.memory_bytes();
        let status = fstat(file).ok()?;
        let is_sound = fcntl_get_seals(file).ok()?.contains(SealFlags::SHRINK)
            && fstatfs(file).ok()?.f_type == libc::TMPFS_MAGIC
            && usize::try_from(status.st_size) == Ok(length);
        if !is_sound {
            return None;
        }
        let mapping = MmapOptions::new().len(length).map_raw(file).ok()?;
        Some(Self { mapping, ring_words: config.ring_words as usize, inode: status.st_ino })
    }

    pub fn ring(&self) -> Ring<'_> {
        let header = self.mapping.as_ptr().cast::<Header>();
        // SAFETY: the mapping holds both. They are all atomics, which the process may change freely.
        unsafe {
            Ring::new(&*header, std::slice::from_raw_parts(header.add(1).cast(), self.ring_words))
        }
    }
}
