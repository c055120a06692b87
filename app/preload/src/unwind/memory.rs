//! Reads the stack without faulting, even when a wrong rule sends the walk astray.

use crate::system::{PAGE_BYTES, is_readable};
use crate::thread::Thread;

/// Remembers a range that is known to be readable.
pub struct Memory {
    start: usize,
    length: usize,
}

impl Memory {
    #[inline(always)]
    pub fn above(sp: usize, thread: &Thread) -> Self {
        Self { start: sp, length: thread.stack_end(sp).map_or(0, |end| end - sp) }
    }

    #[inline(always)]
    pub fn read(&mut self, address: usize) -> Option<usize> {
        if !address.is_multiple_of(size_of::<usize>()) {
            return None;
        }
        if address.wrapping_sub(self.start) >= self.length {
            if !is_readable(address) {
                return None;
            }
            *self = Self { start: address - address % PAGE_BYTES, length: PAGE_BYTES };
        }
        // SAFETY: the word is aligned and readable.
        Some(unsafe { (address as *const usize).read_volatile() })
    }
}
