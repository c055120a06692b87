//! Shows the program the signal settings that it made, while the timer keeps those that it needs.

use std::ffi::c_int;
use std::ptr::null;

use libc::{sighandler_t, sigset_t, stack_t};

use crate::next::{self, ChangeMask, SetHandler};
use crate::system::keeping_errno;
use crate::thread::Thread;
use crate::timer::handler::{
    SIGPROF_BIT, action, exchange, is_ours, program_has_handler, signal_set,
};
use crate::timer::{self, signal_stack};

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaltstack(new: *const stack_t, old: *mut stack_t) -> c_int {
    // SAFETY: the caller's contract.
    let status = unsafe { (next::functions().sigaltstack)(new, old) };
    if status != 0 {
        return status;
    }
    let thread = Thread::current();
    // SAFETY: the call has just written there.
    if let Some(old) = unsafe { old.as_mut() }
        && signal_stack::is_ours(old, thread)
    {
        *old = signal_stack::NONE;
    }
    if !new.is_null() {
        keeping_errno(|| {
            signal_stack::install_unless_present(thread);
            timer::follow_signal_stack(thread);
        });
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaction(
    number: c_int,
    new: *const libc::sigaction,
    old: *mut libc::sigaction,
) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        if !is_ours(number) {
            return (next::functions().sigaction)(number, new, old);
        }
        let previous = exchange(new.as_ref());
        if !old.is_null() {
            old.write(previous);
        }
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn signal(number: c_int, handler: sighandler_t) -> sighandler_t {
    // SAFETY: the caller's contract.
    unsafe { set_handler(next::functions().signal, number, action(handler, libc::SA_RESTART)) }
}

/// What `signal` means in programs compiled as strict ISO C.
#[unsafe(no_mangle)]
unsafe extern "C" fn __sysv_signal(number: c_int, handler: sighandler_t) -> sighandler_t {
    let action = action(handler, libc::SA_RESETHAND);
    // SAFETY: the caller's contract.
    unsafe { set_handler(next::functions().__sysv_signal, number, action) }
}

unsafe fn set_handler(real: SetHandler, number: c_int, new: libc::sigaction) -> sighandler_t {
    if is_ours(number) {
        return exchange(Some(&new)).sa_sigaction;
    }
    // SAFETY: the caller's contract.
    unsafe { real(number, new.sa_sigaction) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigprocmask(how: c_int, new: *const sigset_t, old: *mut sigset_t) -> c_int {
    // SAFETY: the caller's contract.
    unsafe { change_mask(next::functions().sigprocmask, how, new, old) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_sigmask(
    how: c_int,
    new: *const sigset_t,
    old: *mut sigset_t,
) -> c_int {
    // SAFETY: the caller's contract.
    unsafe { change_mask(next::functions().pthread_sigmask, how, new, old) }
}

unsafe fn change_mask(
    real: ChangeMask,
    how: c_int,
    new: *const sigset_t,
    old: *mut sigset_t,
) -> c_int {
    let timer = &Thread::current().timer;
    // A program that handles SIGPROF blocks it for a reason.
    let pretend = timer.running.get() && !program_has_handler();
    let was_blocked = timer.blocks_sigprof.get();
    // SAFETY: the caller's contract. Some runtimes pass sets that have only the first word.
    unsafe {
        let asked = new.cast::<u64>().as_ref().copied();
        let withheld = if pretend && how != libc::SIG_UNBLOCK { SIGPROF_BIT } else { 0 };
        let granted = asked.map(|asked| signal_set(asked & !withheld));
        let status = real(how, granted.as_ref().map_or(null(), std::ptr::from_ref), old);
        if status != 0 {
            return status;
        }
        if was_blocked && !old.is_null() {
            *old.cast::<u64>() |= SIGPROF_BIT;
        }
        if let Some(asked) = asked
            && (how == libc::SIG_SETMASK || asked & SIGPROF_BIT != 0)
        {
            timer.blocks_sigprof.set(asked & withheld != 0);
        }
    }
    0
}
