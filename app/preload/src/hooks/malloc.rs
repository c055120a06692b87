//! The malloc family. C++'s `new` and `delete`, `strdup` and the like call these.

use std::ffi::{c_char, c_int};
use std::ptr::null_mut;

use super::early;
use crate::heap::Tracker;
use crate::next::{self, Next, Pointer};
use crate::process;
use crate::system::errno;

#[inline(always)]
fn tracker() -> Option<Tracker> {
    process::start();
    Tracker::get()
}

/// Calls `real` for `size` bytes, and records the block that it gives.
#[inline(always)]
fn allocate(size: usize, real: impl FnOnce(&Next) -> Pointer) -> Pointer {
    let Some(next) = next::allocator() else { return early::allocate(size) };
    let Some(tracker) = tracker() else { return real(next) };
    // An allocator may build one of its functions on another, which must not count twice.
    tracker.thread.unrecorded(|| {
        let block = real(next);
        tracker.allocated(block, size);
        block
    })
}

macro_rules! allocators {
    ($($name:ident($($argument:ident),*) => $size:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: usize),*) -> Pointer {
            // SAFETY: the caller's contract.
            allocate($size, |next| unsafe { (next.$name)($($argument),*) })
        }
    )*};
}

allocators! {
    malloc(size) => size;
    calloc(count, size) => count.saturating_mul(size);
    aligned_alloc(alignment, size) => size;
    memalign(alignment, size) => size;
    valloc(size) => size;
    pvalloc(size) => size;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn posix_memalign(out: *mut Pointer, alignment: usize, size: usize) -> c_int {
    let mut status = libc::ENOMEM;
    // SAFETY: the caller's contract.
    allocate(size, |next| unsafe {
        status = (next.posix_memalign)(out, alignment, size);
        if status == 0 { *out } else { null_mut() }
    });
    status
}

#[unsafe(no_mangle)]
unsafe extern "C" fn free(block: Pointer) {
    let Some(next) = next::allocator().filter(|_| !early::owns(block)) else { return };
    if let Some(tracker) = tracker() {
        tracker.thread.unrecorded(|| {
            if let Some(slot) = tracker.about_to_free(block) {
                tracker.freed(slot, block);
            }
        });
    }
    // SAFETY: the caller's contract.
    unsafe { (next.free)(block) }
}

/// Counts as a free and an allocation, whether or not the block moves.
#[unsafe(no_mangle)]
unsafe extern "C" fn realloc(old: Pointer, size: usize) -> Pointer {
    let Some(next) = next::allocator().filter(|_| !early::owns(old)) else {
        // SAFETY: `old` is null or early, and the new block has `size` bytes.
        return unsafe { early::copy(old, malloc(size), size) };
    };
    // SAFETY: the caller's contract.
    let real = || unsafe { (next.realloc)(old, size) };
    let Some(tracker) = tracker() else { return real() };
    tracker.thread.unrecorded(|| {
        let slot = tracker.about_to_free(old);
        let new = real();
        match slot {
            Some(slot) if new.is_null() && size != 0 => tracker.kept(slot, old),
            Some(slot) => tracker.freed(slot, old),
            None => {}
        }
        tracker.allocated(new, size);
        new
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn reallocarray(old: Pointer, count: usize, size: usize) -> Pointer {
    let Some(size) = count.checked_mul(size) else {
        errno().set(libc::ENOMEM);
        return null_mut();
    };
    // SAFETY: the caller's contract. This reaches the program's own `realloc`, if it has one.
    unsafe { libc::realloc(old, size) }
}

/// AddressSanitizer would refuse to start behind a preloaded library, though we pass it every call.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const c_char {
    c"verify_asan_link_order=0".as_ptr()
}
