//! Samples each thread from a timer on its own CPU clock.
//!
//! Unlike `setitimer`, such a timer dies at `exec` together with its pending signal, and never
//! signals a thread that is asleep.

mod clock;
pub mod handler;
mod sample;
pub mod signal_stack;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use smolder_channel::{Config, Ring};

use crate::connection;
use crate::thread::Thread;

/// See [`Config::timer_period`].
static PERIOD: AtomicU64 = AtomicU64::new(0);

pub fn set_up(config: &Config) {
    if config.timer_period != 0 {
        PERIOD.store(config.timer_period, Relaxed);
        handler::take_over();
    }
}

/// Starts the calling thread's timer.
pub fn start(ring: Ring, thread: &Thread) {
    let period = PERIOD.load(Relaxed);
    if period == 0 {
        return;
    }
    if !signal_stack::provide(thread) || !clock::create(thread) {
        ring.header.untimed_threads.fetch_add(1, Relaxed);
        return;
    }
    clock::take_cpu_time(thread);
    thread.timer.running.set(true);
    handler::unblock(thread);
    clock::set_period(thread, period);
    follow_signal_stack(thread);
}

/// Holds the timer for as long as its signal would overflow the program's own signal stack.
pub fn follow_signal_stack(thread: &Thread) {
    if !thread.timer.running.get() {
        return;
    }
    let is_too_small = signal_stack::is_too_small();
    if thread.timer.is_held.replace(is_too_small) == is_too_small {
        return;
    }
    if is_too_small {
        clock::set_period(thread, 0);
        if let Some(ring) = connection::ring() {
            ring.header.small_signal_stacks.fetch_add(1, Relaxed);
        }
    } else {
        clock::take_cpu_time(thread);
        clock::set_period(thread, PERIOD.load(Relaxed));
    }
}

/// Ends the calling thread's timer, and gives the CPU time that no sample covers.
pub fn end(thread: &Thread) -> u64 {
    let mut uncovered = 0;
    if thread.timer.running.replace(false) {
        clock::delete(thread);
        uncovered = clock::take_cpu_time(thread);
    }
    signal_stack::release(thread);
    uncovered
}

/// For the child of a fork, which inherits no timer.
pub fn forget_parent(thread: &Thread) {
    thread.timer.running.set(false);
    thread.timer.is_held.set(false);
}
