//! Recognises the return addresses that fiber libraries plant at the base of a new stack.

use std::mem::MaybeUninit;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::arch;

/// Where the function of a `makecontext` returns to. libc does not export it.
static UCONTEXT_EXIT: AtomicUsize = AtomicUsize::new(0);

pub fn set_up() {
    extern "C" fn never_run() {}

    let mut stack = [0_u128; 8];
    // SAFETY: zeros are a valid context. It is never entered, and its stack outlives it.
    let exit = unsafe {
        let mut context = MaybeUninit::<libc::ucontext_t>::zeroed().assume_init();
        context.uc_stack.ss_sp = stack.as_mut_ptr().cast();
        context.uc_stack.ss_size = size_of_val(&stack);
        libc::makecontext(&mut context, never_run, 0);
        arch::first_return_address(&context)
    };
    UCONTEXT_EXIT.store(exit, Relaxed);
}

pub fn is_ucontext_exit(return_address: usize) -> bool {
    return_address == UCONTEXT_EXIT.load(Relaxed)
}
