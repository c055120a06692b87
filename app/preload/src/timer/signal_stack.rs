//! An alternate signal stack for each thread that has none.
//!
//! The kernel needs several kilobytes to deliver a signal, which a fiber's stack may not have. The
//! mapping holds a guard, the stack, and a buffer for copies of other stacks, in that order.

use std::ptr::{null, null_mut, slice_from_raw_parts_mut};

use libc::{SS_DISABLE, stack_t};
use rustix::mm::{self, MprotectFlags};

use crate::system;
use crate::thread::Thread;

/// A whole number of pages, whatever their size.
const GUARD_BYTES: usize = 64 << 10;
/// The program's handlers that ask for an alternate stack run here too.
const STACK_BYTES: usize = 256 << 10;
const COPY_BYTES: usize = 32 << 10;
const MAPPING_BYTES: usize = GUARD_BYTES + STACK_BYTES + COPY_BYTES;

pub const NONE: stack_t = stack_t { ss_sp: null_mut(), ss_flags: SS_DISABLE, ss_size: 0 };

/// Gives whether there was memory for it. The child of a fork has its parent's.
pub fn provide(thread: &Thread) -> bool {
    if thread.timer.mapping.get().is_null() {
        let Ok(mapping) = system::private_memory(MAPPING_BYTES) else { return false };
        // SAFETY: the mapping is new.
        let _ = unsafe { mm::mprotect(mapping.cast(), GUARD_BYTES, MprotectFlags::empty()) };
        thread.timer.mapping.set(mapping);
    }
    install_unless_present(thread);
    true
}

pub fn install_unless_present(thread: &Thread) {
    let mapping = thread.timer.mapping.get();
    if !mapping.is_null() && current().ss_flags & SS_DISABLE != 0 {
        let ss_sp = mapping.wrapping_add(GUARD_BYTES).cast();
        set(&stack_t { ss_sp, ss_flags: 0, ss_size: STACK_BYTES });
    }
}

pub fn is_ours(stack: &stack_t, thread: &Thread) -> bool {
    let mapping = thread.timer.mapping.get();
    !mapping.is_null() && stack.ss_sp == mapping.wrapping_add(GUARD_BYTES).cast()
}

/// Whether the program has installed a stack on which our handler may not fit.
pub fn is_too_small() -> bool {
    let stack = current();
    stack.ss_flags & SS_DISABLE == 0 && stack.ss_size < libc::SIGSTKSZ
}

/// Valid from [`provide`] until [`release`].
pub fn copy_buffer(thread: &Thread) -> *mut [u8] {
    let start = thread.timer.mapping.get().wrapping_add(GUARD_BYTES + STACK_BYTES);
    slice_from_raw_parts_mut(start, COPY_BYTES)
}

pub fn release(thread: &Thread) {
    let mapping = thread.timer.mapping.get();
    if mapping.is_null() {
        return;
    }
    // The kernel refuses while we are on the stack, as when a handler calls `exit`.
    if is_ours(&current(), thread) && !set(&NONE) {
        return;
    }
    thread.timer.mapping.set(null_mut());
    // SAFETY: neither the kernel nor our handler uses the mapping any more.
    let _ = unsafe { mm::munmap(mapping.cast(), MAPPING_BYTES) };
}

fn current() -> stack_t {
    let mut stack = NONE;
    // SAFETY: the pointers are null or valid.
    unsafe { libc::syscall(libc::SYS_sigaltstack, null::<stack_t>(), &mut stack) };
    stack
}

fn set(stack: &stack_t) -> bool {
    // SAFETY: the stack is none, or ours until `release`.
    unsafe { libc::syscall(libc::SYS_sigaltstack, stack, null_mut::<stack_t>()) == 0 }
}
