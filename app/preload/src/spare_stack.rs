//! Stacks of our own, for work that the program's stack may have no room for.

use crate::pool::Pool;
use crate::{arch, system};

/// Several times what evaluating an unwind table takes.
const BYTES: usize = 64 << 10;

#[repr(align(16))]
struct Stack(#[expect(dead_code, reason = "only the processor uses it")] [u8; BYTES]);

static STACKS: Pool<Stack, 8> = Pool::new();

/// Runs `work`, which must take no lock, on a spare stack.
///
/// Signals wait meanwhile. A handler might need more room, and a garbage collector's would take
/// our stack pointer for the thread's.
pub fn run(mut work: impl FnMut()) {
    extern "C" fn call(work: *mut u8) {
        // SAFETY: this is the pointer given below.
        unsafe { (*work.cast::<&mut dyn FnMut()>())() }
    }

    let mut work: &mut dyn FnMut() = &mut work;
    system::without_signals(|| {
        let index = STACKS.take(0);
        let top = STACKS.value(index).wrapping_add(1).cast();
        // SAFETY: we took this stack, and its top is aligned.
        unsafe { arch::call_on_stack((&raw mut work).cast(), call, top) };
        STACKS.give_back(index);
    });
}

pub fn forget_parent() {
    STACKS.give_back_all();
}
