//! Small wrappers of the kernel and libc, all safe in a signal handler.

use std::cell::Cell;
use std::ffi::c_int;
use std::ptr::null_mut;

use rustix::io::Result;
use rustix::mm::{self, MapFlags, ProtFlags};

/// No page is smaller.
pub const PAGE_BYTES: usize = 4096;

pub const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

unsafe extern "C" {
    /// The stack pointer with which the process began.
    pub safe static __libc_stack_end: usize;
}

/// In nanoseconds.
#[inline(always)]
pub fn clock(id: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is valid.
    unsafe { libc::clock_gettime(id, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn errno() -> &'static Cell<c_int> {
    // SAFETY: this thread's `errno` lives as long as the thread, and a `Cell` cannot leave it.
    unsafe { &*libc::__errno_location().cast() }
}

pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    let saved = errno().get();
    let result = work();
    errno().set(saved);
    result
}

pub fn sleep(microseconds: i64) {
    let length = rustix::thread::Timespec { tv_sec: 0, tv_nsec: microseconds * 1000 };
    let _ = rustix::thread::nanosleep(&length);
}

/// The size of this machine's pages.
pub fn page_size() -> usize {
    // SAFETY: no pointers.
    unsafe { libc::getauxval(libc::AT_PAGESZ) as usize }
}

/// Zeroed pages, straight from the kernel: allocators such as tcmalloc replace libc's `mmap`.
pub fn private_memory(length: usize) -> Result<*mut u8> {
    // SAFETY: the kernel chooses the address.
    let start = unsafe { mm::mmap_anonymous(null_mut(), length, READ_WRITE, MapFlags::PRIVATE) }?;
    Ok(start.cast())
}

/// Runs `work` with every signal blocked, libc's own too.
pub fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    let set_mask = |mask: u64| {
        let mut previous = 0_u64;
        // SAFETY: the kernel's masks are one word each.
        unsafe {
            libc::syscall(
                libc::SYS_rt_sigprocmask,
                libc::SIG_SETMASK,
                &mask,
                &mut previous,
                8_usize,
            )
        };
        previous
    };
    let previous = set_mask(u64::MAX);
    let result = work();
    set_mask(previous);
    result
}

/// The kernel reads a new signal mask before it checks what to do with it, so the error of a
/// request that makes no sense tells whether the mask was readable. No sandbox forbids this call.
#[cold]
pub fn is_readable(address: usize) -> bool {
    let word = address & !7;
    word != 0
        && keeping_errno(|| {
            // SAFETY: the request fails, and so changes nothing.
            unsafe { libc::syscall(libc::SYS_rt_sigprocmask, -1_isize, word, 0_usize, 8_usize) };
            errno().get() == libc::EINVAL
        })
}

/// A few bytes from an address that may lead anywhere.
pub fn read_bytes<const N: usize>(start: usize) -> Option<[u8; N]> {
    let last = start.checked_add(N - 1)?;
    if !is_readable(start) || !is_readable(last) {
        return None;
    }
    // SAFETY: both ends are readable.
    Some(unsafe { (start as *const [u8; N]).read_volatile() })
}
