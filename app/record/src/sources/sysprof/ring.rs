//! The shared-memory ring into which one thread of an instrumented program writes frames.
//!
//! The program can write anything there at any moment. So we keep our own read position and
//! size, and look only at copies.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use memmap2::MmapRaw;
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, ftruncate, memfd_create};

const WORD: usize = size_of::<u64>();

/// The header page's fields, in order.
#[derive(Clone, Copy)]
enum Field {
    Head,
    Tail,
    BodyOffset,
    BodySize,
}

/// The program's write position is not one that frames could have led to.
#[derive(Debug, PartialEq)]
pub struct BadPosition;

pub struct Ring {
    mapping: MmapRaw,
    body_offset: usize,
    body_size: usize,
    head: usize,
}

impl Ring {
    /// A ring of at least `size` bytes, and the descriptor to give to the program.
    pub fn new(size: u32) -> io::Result<(Self, OwnedFd)> {
        let body_offset = rustix::param::page_size();
        let body_size = (size.max(1) as usize).next_multiple_of(body_offset);
        let length = body_offset + body_size;
        let file = memfd_create("smolder-marks", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
        ftruncate(&file, length as u64)?;
        // Touching a page that the program had cut off would kill us with SIGBUS.
        fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
        let mapping = MmapRaw::map_raw(&file)?;
        let ring = Self { mapping, body_offset, body_size, head: 0 };
        ring.field(Field::BodyOffset).store(body_offset as u32, Ordering::Relaxed);
        ring.field(Field::BodySize).store(body_size as u32, Ordering::Release);
        Ok((ring, file))
    }

    pub fn size(&self) -> usize {
        self.body_size
    }

    /// Replaces `bytes` with all that was written since the last call, and frees its room. Gives
    /// how full the ring was by then, since the program goes on writing during the copy.
    pub fn take(&mut self, bytes: &mut Vec<u8>) -> Result<usize, BadPosition> {
        bytes.clear();
        let tail = self.field(Field::Tail).load(Ordering::Acquire) as usize;
        if tail >= self.body_size || !tail.is_multiple_of(WORD) {
            return Err(BadPosition);
        }
        let body = self.body();
        let start = self.head / WORD;
        let end = tail / WORD;
        let first = if start <= end { &body[start..end] } else { &body[start..] };
        let wrapped = if start <= end { &[] } else { &body[..end] };
        for word in first.iter().chain(wrapped) {
            bytes.extend_from_slice(&word.load(Ordering::Relaxed).to_ne_bytes());
        }
        let latest = self.field(Field::Tail).load(Ordering::Acquire) as usize % self.body_size;
        let meanwhile = (latest + self.body_size - tail) % self.body_size;
        self.head = tail;
        self.field(Field::Head).store(tail as u32, Ordering::Release);
        Ok(bytes.len() + meanwhile)
    }

    fn field(&self, field: Field) -> &AtomicU32 {
        // SAFETY: The mapping starts with a whole aligned page, and lives as long as `self`.
        unsafe { &*self.mapping.as_ptr().cast::<AtomicU32>().add(field as usize) }
    }

    fn body(&self) -> &[AtomicU64] {
        // SAFETY: This is the page-aligned rest of the mapping, which lives as long as `self`.
        // Atomics allow another process to write it meanwhile.
        unsafe {
            let start = self.mapping.as_ptr().add(self.body_offset).cast::<AtomicU64>();
            std::slice::from_raw_parts(start, self.body_size / WORD)
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::os::unix::fs::FileExt;

    use super::*;

    fn set_tail(file: &File, tail: usize) {
        file.write_all_at(&(tail as u32).to_ne_bytes(), 4).unwrap();
    }

    #[test]
    fn bytes_arrive_whole_wherever_they_wrap() {
        let (mut ring, file) = Ring::new(1).unwrap();
        let file = File::from(file);
        let size = ring.size();
        // An odd number of words reaches every position.
        let mut taken = Vec::new();
        let mut tail = 0;
        let length = 5 * WORD;
        for round in 0..size / WORD {
            let sent: Vec<u8> = (0..length).map(|index| (round + index) as u8).collect();
            for byte in &sent {
                file.write_all_at(&[*byte], (ring.body_offset + tail) as u64).unwrap();
                tail = (tail + 1) % size;
            }
            set_tail(&file, tail);
            assert_eq!(ring.take(&mut taken), Ok(length));
            assert_eq!(taken, sent);
        }
    }

    #[test]
    fn a_program_cannot_lead_us_outside_the_ring() {
        let (mut ring, file) = Ring::new(1).unwrap();
        let file = File::from(file);
        let mut taken = Vec::new();
        assert!(file.set_len(0).is_err());
        for tail in [3, ring.size(), u32::MAX as usize - 7] {
            set_tail(&file, tail);
            assert_eq!(ring.take(&mut taken), Err(BadPosition));
        }
        file.write_all_at(&[0xff; 16], 0).unwrap();
        set_tail(&file, 24);
        assert_eq!((ring.take(&mut taken), taken.len()), (Ok(24), 24));
    }
}
