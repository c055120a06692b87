//! Follows the program's threads from start to end.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use libc::{pthread_attr_t, pthread_t};
use smolder_channel::Record;

use crate::next::{self, Pointer, ThreadRoutine};
use crate::process::{self, NEW_THREADS};
use crate::thread::{Launch, Thread};
use crate::{arch, connection, timer};

/// More than the frames in which libc starts a thread.
const LIBC_FRAMES_BYTES: usize = 2048;
/// More than the descriptor that libc keeps at the top of a thread's stack.
const DESCRIPTOR_BYTES: usize = 4096;

struct Call {
    routine: ThreadRoutine,
    argument: Pointer,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_create(
    id: *mut pthread_t,
    attributes: *const pthread_attr_t,
    routine: ThreadRoutine,
    argument: Pointer,
) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        create(Call { routine, argument }, attributes.as_ref(), |call| {
            (next::functions().pthread_create)(id, attributes, call.routine, call.argument)
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thrd_create(
    id: *mut pthread_t,
    routine: ThreadRoutine,
    argument: Pointer,
) -> c_int {
    // SAFETY: the caller's contract. The routine's `int` passes through us in its register.
    let real =
        |call: Call| unsafe { (next::functions().thrd_create)(id, call.routine, call.argument) };
    create(Call { routine, argument }, None, real)
}

/// Has `real`, which gives 0 on success, start a thread that passes through [`begin_thread`].
fn create(
    call: Call,
    attributes: Option<&pthread_attr_t>,
    real: impl FnOnce(Call) -> c_int,
) -> c_int {
    process::start();
    if connection::ring().is_none() {
        return real(call);
    }
    let launch = Launch {
        routine: call.routine as usize,
        argument: call.argument as usize,
        stack_bytes: stack_bytes(attributes),
        blocks_sigprof: Thread::current().timer.blocks_sigprof.get(),
    };
    let index = NEW_THREADS.take(0);
    // SAFETY: we took this value.
    unsafe { NEW_THREADS.value(index).write(launch) };
    let status = real(Call { routine: thread_entry, argument: index as Pointer });
    if status != 0 {
        NEW_THREADS.give_back(index);
    }
    status
}

/// Asking in the new thread would allocate there, and give it an arena that it may never need.
fn stack_bytes(attributes: Option<&pthread_attr_t>) -> usize {
    let mut defaults = MaybeUninit::uninit();
    let mut bytes = 0;
    // SAFETY: the pointers are valid. Untouched attributes own nothing that needs destroying.
    unsafe {
        libc::pthread_attr_init(defaults.as_mut_ptr());
        libc::pthread_attr_getstacksize(
            attributes.unwrap_or(defaults.assume_init_ref()),
            &mut bytes,
        );
    }
    bytes
}

arch::forwarding_function!(thread_entry, begin_thread);

/// The first thing that a new thread does. Goes on to what the program wanted it to do.
extern "C" fn begin_thread([argument, ..]: &mut arch::Arguments) -> usize {
    let index = *argument;
    // SAFETY: the creator took this value for us, and filled it.
    let launch = unsafe { NEW_THREADS.value(index).read() };
    NEW_THREADS.give_back(index);
    *argument = launch.argument;
    let Some(ring) = connection::ring() else { return launch.routine };
    let thread = Thread::current();
    thread.unnoticed(|| {
        // SAFETY: no arguments.
        let descriptor = unsafe { libc::pthread_self() } as usize;
        let sp = arch::here().sp;
        if descriptor.wrapping_sub(sp) < launch.stack_bytes {
            let low = (descriptor + DESCRIPTOR_BYTES).saturating_sub(launch.stack_bytes);
            thread.set_stack(low, descriptor.min(sp + LIBC_FRAMES_BYTES));
        }
        connection::send(ring, thread, &Record::ThreadStart { name: thread.name() });
        if process::watch_thread_end() {
            thread.timer.blocks_sigprof.set(launch.blocks_sigprof);
            timer::start(ring, thread);
        }
    });
    launch.routine
}
