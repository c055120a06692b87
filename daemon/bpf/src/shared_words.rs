//! An array map that the kernel's programs and this process both read and write.

#![allow(unsafe_code)]

use std::ops::Deref;
use std::os::fd::AsRawFd;
use std::sync::atomic::AtomicU64;

use libbpf_rs::MapCore;
use memmap2::{MmapOptions, MmapRaw};

pub struct SharedWords(MmapRaw);

impl SharedWords {
    /// The map must have `BPF_F_MMAPABLE`.
    pub fn map(array: &impl MapCore) -> libbpf_rs::Result<Self> {
        let length = array.value_size() as usize * array.max_entries() as usize;
        Ok(Self(MmapOptions::new().len(length).map_raw(array.as_fd().as_raw_fd())?))
    }
}

impl Deref for SharedWords {
    type Target = [AtomicU64];

    fn deref(&self) -> &[AtomicU64] {
        // SAFETY: the mapping starts on a page and lasts as long as `self`. Any bits are a word,
        // and atomic ones may change at any time.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len() / 8) }
    }
}
