//! glibc keeps what is freed in the middle of its heaps, however long it stays unused.

#![allow(unsafe_code)]

pub(crate) fn return_free_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes the allocator's own locks, and touches only memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
}
