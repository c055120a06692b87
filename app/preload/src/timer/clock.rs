//! The kernel's timer on one thread's CPU clock. The calls are direct because libc's may allocate.

use std::ffi::c_int;

use crate::system;
use crate::thread::Thread;

/// The value that our timers' signals carry.
pub const TAG: usize = 0x736d_6f6c_6465_7221;

pub fn create(thread: &Thread) -> bool {
    // SAFETY: zeros are a valid `sigevent`.
    let mut event: libc::sigevent = unsafe { std::mem::zeroed() };
    event.sigev_notify = libc::SIGEV_THREAD_ID;
    event.sigev_notify_thread_id = thread.tid() as c_int;
    event.sigev_signo = libc::SIGPROF;
    event.sigev_value.sival_ptr = TAG as _;
    let id = thread.timer.id.as_ptr();
    // SAFETY: the pointers are valid.
    unsafe { libc::syscall(libc::SYS_timer_create, libc::CLOCK_THREAD_CPUTIME_ID, &event, id) == 0 }
}

pub fn delete(thread: &Thread) {
    // SAFETY: no pointers.
    unsafe { libc::syscall(libc::SYS_timer_delete, thread.timer.id.get()) };
}

/// A period of 0 disarms the timer.
pub fn set_period(thread: &Thread, nanoseconds: u64) {
    let period = libc::timespec {
        tv_sec: (nanoseconds / 1_000_000_000) as _,
        tv_nsec: (nanoseconds % 1_000_000_000) as _,
    };
    let schedule = libc::itimerspec { it_interval: period, it_value: period };
    // SAFETY: the pointer is valid, and the old schedule may be null.
    unsafe { libc::syscall(libc::SYS_timer_settime, thread.timer.id.get(), 0, &schedule, 0_usize) };
}

/// What the thread has used since the last call.
pub fn take_cpu_time(thread: &Thread) -> u64 {
    let now = system::clock(libc::CLOCK_THREAD_CPUTIME_ID);
    now.saturating_sub(thread.timer.counted.replace(now))
}
