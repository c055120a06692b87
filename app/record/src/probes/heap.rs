//! What a call of the C allocator does to the heap.

use rustc_hash::FxHashMap;
use smolder_model::{Builder, HeapEvent, Nanos, StackId, ThreadId};

/// No allocation that succeeded is larger.
const MAX_BYTES: u64 = 1 << 48;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Allocator {
    Malloc,
    Calloc,
    Realloc,
    Memalign,
    PosixMemalign,
    Free,
}

impl Allocator {
    pub const NAMES: [(&str, Self); 9] = [
        ("malloc", Self::Malloc),
        ("free", Self::Free),
        ("calloc", Self::Calloc),
        ("realloc", Self::Realloc),
        ("memalign", Self::Memalign),
        ("aligned_alloc", Self::Memalign),
        ("posix_memalign", Self::PosixMemalign),
        ("valloc", Self::Malloc),
        ("pvalloc", Self::Malloc),
    ];
}

/// A call that has returned.
pub struct Allocation {
    pub allocator: Allocator,
    pub began: Nanos,
    pub ended: Nanos,
    pub tid: i32,
    pub thread: ThreadId,
    /// It ends in the allocator.
    pub stack: StackId,
    pub arguments: [u64; 3],
    pub result: u64,
    /// What the first argument points to.
    pub stored: u64,
}

#[derive(Default)]
pub struct Heap {
    /// Each thread's last block and when it got it. One allocator may call another.
    latest: FxHashMap<i32, (u64, Nanos)>,
}

/// A free has the time of its entry, and an allocation that of its exit. So no thread gets a block
/// before another has given it up.
pub fn free(builder: &mut Builder, time: Nanos, thread: ThreadId, address: u64) {
    if address != 0 {
        builder.add(HeapEvent { time, thread, address, ..HeapEvent::default() });
    }
}

impl Heap {
    pub fn note(&mut self, call: &Allocation, builder: &mut Builder) {
        let Allocation { began, ended, thread, result, .. } = *call;
        let [first, second, third] = call.arguments;
        let (address, bytes) = match call.allocator {
            Allocator::Malloc => (result, first),
            Allocator::Calloc => (result, first.saturating_mul(second)),
            Allocator::Realloc | Allocator::Memalign => (result, second),
            Allocator::PosixMemalign if result as u32 == 0 => (call.stored, third),
            Allocator::PosixMemalign | Allocator::Free => return,
        };
        if call.allocator == Allocator::Realloc && (address != 0 || bytes == 0) {
            free(builder, began, thread, first);
        }
        let earlier = self.latest.insert(call.tid, (address, ended));
        let is_noted = earlier.is_some_and(|(block, time)| block == address && time >= began);
        if address == 0 || is_noted {
            return;
        }
        let stack = builder.definitions().stacks.pages()[call.stack].parent;
        let stack = if stack == StackId::EMPTY { builder.truncated_root() } else { stack };
        let bytes = bytes.min(MAX_BYTES);
        builder.add(HeapEvent { time: ended, thread, stack, address, bytes, count: 1 });
    }

    pub fn forget(&mut self, tid: i32) {
        self.latest.remove(&tid);
    }
}
