//! Serves the few allocations that `dlsym` makes while it looks for the real allocator.

use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicUsize};

use crate::next::Pointer;

const BYTES: usize = 8192;

#[repr(align(16))]
struct Arena([AtomicU8; BYTES]);

static ARENA: Arena = Arena([const { AtomicU8::new(0) }; BYTES]);
static USED: AtomicUsize = AtomicUsize::new(0);

/// Zeroed memory that is never used again.
#[cold]
pub fn allocate(size: usize) -> Pointer {
    let size = size.clamp(1, BYTES + 1).next_multiple_of(16);
    let start = USED.fetch_add(size, Relaxed);
    ARENA.0.get(start..start + size).map_or(null_mut(), |block| block.as_ptr() as Pointer)
}

#[inline(always)]
pub fn owns(block: Pointer) -> bool {
    ARENA.0.as_ptr_range().contains(&block.cast_const().cast())
}

/// Fills `new` from the early block `old`, and gives `new`. Either may be null.
///
/// # Safety
/// `new` must have room for `size` bytes.
#[cold]
pub unsafe fn copy(old: Pointer, new: Pointer, size: usize) -> Pointer {
    if owns(old) && !new.is_null() {
        let available = ARENA.0.as_ptr_range().end as usize - old as usize;
        // SAFETY: the source lies within the arena.
        unsafe { new.copy_from(old, size.min(available)) };
    }
    new
}
