//! Shares SIGPROF with the program.
//!
//! Programs reset every handler, which would let our next signal kill them, or block every signal,
//! which would hide their threads. So our handler stays installed and unblocked, and the program
//! sees the settings that it made. Signals that are not from our timers go where it asked.

use std::ffi::{c_int, c_void};
use std::mem::{transmute, zeroed};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicUsize};

use libc::{SIG_DFL, SIG_IGN, SIGPROF, sighandler_t, siginfo_t, sigset_t, ucontext_t};

use super::clock::TAG;
use super::sample;
use crate::next;
use crate::system::keeping_errno;
use crate::thread::Thread;

type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

/// SIGPROF in the first word of a signal set, which is all that the kernel reads.
pub const SIGPROF_BIT: u64 = 1 << (SIGPROF - 1);

/// The process that installed our handler, or 0. The child of a `vfork` shares this memory but
/// has handlers of its own.
static OWNER: AtomicI32 = AtomicI32::new(0);
static PROGRAM_HANDLER: AtomicUsize = AtomicUsize::new(SIG_DFL);
static PROGRAM_FLAGS: AtomicI32 = AtomicI32::new(0);

fn pid() -> i32 {
    rustix::process::getpid().as_raw_pid()
}

pub fn is_ours(number: c_int) -> bool {
    number == SIGPROF && OWNER.load(Relaxed) == pid()
}

pub fn action(handler: sighandler_t, flags: c_int) -> libc::sigaction {
    // SAFETY: zeros are a valid `sigaction`.
    libc::sigaction { sa_sigaction: handler, sa_flags: flags, ..unsafe { zeroed() } }
}

pub fn signal_set(first_word: u64) -> sigset_t {
    let mut words = [0_u64; 16];
    words[0] = first_word;
    // SAFETY: a set is an array of words.
    unsafe { transmute(words) }
}

/// Whether the program has a function of its own for SIGPROF.
pub fn program_has_handler() -> bool {
    !matches!(PROGRAM_HANDLER.load(Relaxed), SIG_DFL | SIG_IGN)
}

/// Installs our handler. In the child of a fork it is there already.
pub fn take_over() {
    let previous = install();
    if previous.sa_sigaction != handle as Handler as usize {
        exchange(Some(&previous));
    }
    OWNER.store(pid(), Relaxed);
}

/// Gives the action that it replaces.
fn install() -> libc::sigaction {
    let mut flags = libc::SA_SIGINFO | libc::SA_RESTART;
    // The program's own handler must run on the stack that it asked for.
    if !program_has_handler() || PROGRAM_FLAGS.load(Relaxed) & libc::SA_ONSTACK != 0 {
        flags |= libc::SA_ONSTACK;
    }
    let mut ours = action(handle as Handler as usize, flags);
    ours.sa_mask = signal_set(u64::MAX);
    let mut previous = action(SIG_DFL, 0);
    // SAFETY: the pointers are valid.
    unsafe { (next::functions().sigaction)(SIGPROF, &ours, &mut previous) };
    previous
}

/// A thread can inherit a mask that blocks SIGPROF.
pub fn unblock(thread: &Thread) {
    let mut previous = signal_set(0);
    // SAFETY: the pointers are valid.
    unsafe {
        (next::functions().pthread_sigmask)(
            libc::SIG_UNBLOCK,
            &signal_set(SIGPROF_BIT),
            &mut previous,
        );
        if libc::sigismember(&previous, SIGPROF) == 1 {
            thread.timer.blocks_sigprof.set(true);
        }
    }
}

extern "C" fn handle(number: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes both. A timer's signal has a value.
    unsafe {
        if (*info).si_code == libc::SI_TIMER && (*info).si_value().sival_ptr as usize == TAG {
            keeping_errno(|| sample::take(&*context.cast()));
        } else {
            pass_on(number, info, context.cast());
        }
    }
}

/// Does what the program asked for with a SIGPROF of its own.
unsafe fn pass_on(number: c_int, info: *mut siginfo_t, context: *mut ucontext_t) {
    let next = next::functions();
    // SAFETY: the arguments are the kernel's. A handler that takes fewer ignores the rest.
    unsafe {
        match PROGRAM_HANDLER.load(Relaxed) {
            SIG_IGN => {}
            SIG_DFL if Thread::current().timer.blocks_sigprof.get() => {}
            SIG_DFL => {
                (next.sigaction)(SIGPROF, &action(SIG_DFL, 0), null_mut());
                libc::raise(SIGPROF);
            }
            handler => {
                if PROGRAM_FLAGS.load(Relaxed) & libc::SA_RESETHAND != 0 {
                    PROGRAM_HANDLER.store(SIG_DFL, Relaxed);
                }
                let interrupted = (&raw const (*context).uc_sigmask).cast::<u64>().read();
                let mask = signal_set(interrupted | SIGPROF_BIT);
                (next.pthread_sigmask)(libc::SIG_SETMASK, &mask, null_mut());
                transmute::<usize, Handler>(handler)(number, info, context.cast());
            }
        }
    }
}

/// Gives the program's action for SIGPROF, and replaces it with `new` if there is one.
pub fn exchange(new: Option<&libc::sigaction>) -> libc::sigaction {
    let old = action(PROGRAM_HANDLER.load(Relaxed), PROGRAM_FLAGS.load(Relaxed));
    if let Some(new) = new {
        PROGRAM_FLAGS.store(new.sa_flags, Relaxed);
        PROGRAM_HANDLER.store(new.sa_sigaction, Relaxed);
        install();
    }
    old
}
