//! What the library knows about the calling thread.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::{Ordering, compiler_fence};

use smolder_channel::{Name, Stamp};

use crate::arch;
use crate::system::{clock, keeping_errno};

// `thread_local!` would reach its data through `__tls_get_addr`, which may call `malloc`. A
// preloaded library can use the initial-exec model, which stable Rust offers only in assembly.
std::arch::global_asm!(
    ".pushsection .tbss,\"awT\",%nobits",
    ".balign {align}",
    ".globl smolder_thread",
    ".hidden smolder_thread",
    ".type smolder_thread,%tls_object",
    "smolder_thread:",
    ".zero {size}",
    ".popsection",
    align = const align_of::<Thread>(),
    size = const size_of::<Thread>(),
);

/// What a new thread learns from the one that creates it.
pub struct Launch {
    pub routine: usize,
    pub argument: usize,
    pub stack_bytes: usize,
    pub blocks_sigprof: bool,
}

pub struct TimerState {
    pub running: Cell<bool>,
    /// It runs, but is disarmed for now.
    pub is_held: Cell<bool>,
    pub id: Cell<c_int>,
    /// The thread's CPU time at its last sample.
    pub counted: Cell<u64>,
    /// The thread's signal stack and what comes with it, or null.
    pub mapping: Cell<*mut u8>,
    /// The program believes that it has blocked SIGPROF.
    pub blocks_sigprof: Cell<bool>,
}

/// Starts as all zeros.
pub struct Thread {
    /// The library is at work in this thread, so allocations are not the program's.
    busy: Cell<bool>,
    tid: Cell<u32>,
    /// The bounds of the thread's own stack; empty for threads that libc starts for itself.
    stack: Cell<(usize, usize)>,
    pub random: Cell<u64>,
    pub timer: TimerState,
}

impl Thread {
    #[inline(always)]
    pub fn current() -> &'static Self {
        // SAFETY: zeros are a valid `Thread`. It is not `Sync`, so the reference stays in this
        // thread, which its storage outlives.
        unsafe { &*arch::thread_data().cast() }
    }

    #[inline(always)]
    pub fn is_busy(&self) -> bool {
        self.busy.get()
    }

    /// Runs `work` without recording the allocations that it makes.
    #[inline(always)]
    pub fn unrecorded<T>(&self, work: impl FnOnce() -> T) -> T {
        let was_busy = self.busy.replace(true);
        compiler_fence(Ordering::SeqCst);
        let result = work();
        compiler_fence(Ordering::SeqCst);
        self.busy.set(was_busy);
        result
    }

    /// Like [`unrecorded`](Self::unrecorded), for `work` that makes system calls through libc.
    pub fn unnoticed<T>(&self, work: impl FnOnce() -> T) -> T {
        const CANCEL_DISABLE: c_int = 1;
        unsafe extern "C" {
            safe fn pthread_setcancelstate(state: c_int, previous: &mut c_int) -> c_int;
        }
        let mut state = 0;
        pthread_setcancelstate(CANCEL_DISABLE, &mut state);
        let result = keeping_errno(|| self.unrecorded(work));
        pthread_setcancelstate(state, &mut 0);
        result
    }

    #[inline(always)]
    pub fn tid(&self) -> u32 {
        if self.tid.get() == 0 {
            self.learn_tid();
        }
        self.tid.get()
    }

    #[cold]
    pub fn learn_tid(&self) {
        self.tid.set(rustix::thread::gettid().as_raw_pid() as u32);
    }

    #[inline(always)]
    pub fn stamp(&self) -> Stamp {
        Stamp {
            time: clock(libc::CLOCK_MONOTONIC) as i64 - crate::time_namespace::offset(),
            tid: self.tid(),
        }
    }

    pub fn name(&self) -> Name {
        let mut name = Name::default();
        // SAFETY: the kernel writes at most 16 bytes.
        unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
        name
    }

    pub fn set_stack(&self, low: usize, high: usize) {
        self.stack.set((low, high));
    }

    /// Where the frames above `sp` end, unless `sp` is on another stack, such as a coroutine's.
    #[inline(always)]
    pub fn stack_end(&self, sp: usize) -> Option<usize> {
        let (low, high) = self.stack.get();
        (low..high).contains(&sp).then_some(high)
    }
}
