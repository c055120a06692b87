//! Makes glibc's allocator give back what is freed, which it would keep however long it is unused.

#![allow(unsafe_code)]

/// Returns the pages that are free in the middle of the heaps.
pub(crate) fn return_free_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes the allocator's own locks, and touches only memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
}
