//! What the library knows about the calling thread.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::{Ordering, compiler_fence};

use smolder_channel::{Name, Record, Stamp};

use crate::{arch, link, timer};

/// Starts as all zeros.
pub struct Thread {
    /// The library is at work in this thread, so allocations are not the program's.
    busy: Cell<bool>,
    tid: Cell<u32>,
    /// The bounds of the thread's own stack; empty for threads that libc starts for itself.
    stack: Cell<(usize, usize)>,
    pub random: Cell<u64>,
    pub timer: timer::PerThread,
}

impl Thread {
    #[inline(always)]
    pub fn current() -> &'static Self {
        // SAFETY: zeros are a valid `Thread`. It is not `Sync`, so the reference stays in this
        // thread, which its storage outlives.
        unsafe { &*arch::thread_data() }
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

    /// Tells the recorder that this thread is done.
    pub fn end(&self) {
        if let Some(ring) = link::ring() {
            self.unnoticed(|| {
                let cpu_time = timer::stop(self);
                link::send(ring, self, &Record::ThreadEnd { cpu_time, name: self.name() });
            });
        }
    }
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

/// Gives other threads, or the recorder, a moment.
pub fn nap(microseconds: i64) {
    let length = rustix::thread::Timespec { tv_sec: 0, tv_nsec: microseconds * 1000 };
    let _ = rustix::thread::nanosleep(&length);
}
