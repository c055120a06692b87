//! Takes one sample, in the signal handler and with all signals blocked.

use std::sync::atomic::Ordering::Relaxed;

use libc::ucontext_t;
use smolder_channel::{Header, Record, Share};

use super::{clock, signal_stack};
use crate::thread::Thread;
use crate::{arch, connection};

/// The most that a sample copies of the thread's own stack.
const OWN_STACK_BYTES: usize = 256 << 10;

pub fn take(context: &ucontext_t) {
    let thread = Thread::current();
    let Some(ring) = connection::ring() else { return };
    if !thread.timer.running.get() {
        return;
    }
    if ring.header.heartbeat.load(Relaxed) == Header::OVER {
        return clock::set_period(thread, 0);
    }
    let cpu_time = clock::take_cpu_time(thread);
    if ring.header.paused.load(Relaxed) != 0 {
        return;
    }
    let record = Record::Sample {
        cpu_time,
        // SAFETY: no arguments.
        cpu: unsafe { libc::sched_getcpu() } as u16,
        name: thread.name(),
        registers: &arch::registers(context).map(u64::to_ne_bytes),
        stack: stack_above(arch::stack_pointer(context), thread),
    };
    if let Some(slot) = ring.claim(&record, Share::All) {
        slot.fill(thread.stamp(), &record);
    } else {
        ring.header.lost_samples.fetch_add(1, Relaxed);
    }
}

fn stack_above(sp: usize, thread: &Thread) -> &[u8] {
    let Some(end) = thread.stack_end(sp) else { return copy_other_stack(sp, thread) };
    // SAFETY: the bytes are frames that the signal interrupted.
    unsafe { std::slice::from_raw_parts(sp as *const u8, OWN_STACK_BYTES.min(end - sp)) }
}

/// We cannot know where a fiber's stack ends, so the kernel copies as much as is readable.
fn copy_other_stack(sp: usize, thread: &Thread) -> &[u8] {
    let buffer = signal_stack::copy_buffer(thread);
    let to = libc::iovec { iov_base: buffer.cast(), iov_len: buffer.len() };
    let from = libc::iovec { iov_base: sp as _, iov_len: buffer.len() };
    // SAFETY: the buffer is this thread's for as long as its timer runs.
    unsafe {
        let copied = libc::process_vm_readv(libc::getpid(), &to, 1, &from, 1, 0);
        std::slice::from_raw_parts(buffer.cast(), copied.max(0) as usize)
    }
}
