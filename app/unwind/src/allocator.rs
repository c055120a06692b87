//! Makes glibc's allocator give back what is freed, which it would keep however long it is unused.

#![allow(unsafe_code)]

/// For a process that does nothing but record. glibc raises these limits to fit the largest block
/// that was ever freed, and then keeps up to 64 MiB at the end of each thread's heap.
pub fn keep_little_free_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: these set limits under the allocator's own lock, and any value of them is sound.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 4 << 20);
    }
}

/// Returns the pages that are free in the middle of the heaps.
pub(crate) fn return_free_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes the allocator's own locks, and touches only memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
}
