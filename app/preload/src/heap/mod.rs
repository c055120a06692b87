//! Records allocations and frees.

mod sampling;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use smolder_channel::{
    Bypass, CallStack, Config, MAX_DEPTH, Record, Ring, STACK_BUFFERS, Slot, Word,
};

use crate::loader::bindings;
use crate::next::Pointer;
use crate::pool::Pool;
use crate::thread::Thread;
use crate::{connection, unwind};

/// Room to walk a stack, and the last stack that was sent from here. Threads mostly get the same
/// buffer each time, so that few frames differ.
struct StackBuffer {
    depth: usize,
    /// Outermost first.
    sent: [Word; MAX_DEPTH],
    /// Innermost first.
    walked: [Word; MAX_DEPTH],
}

static BUFFERS: Pool<StackBuffer, STACK_BUFFERS> = Pool::new();
/// The buffers that have sent a stack to this process's ring, as bits.
static USED_BUFFERS: AtomicU64 = AtomicU64::new(0);
/// See [`Config::heap_interval`].
static INTERVAL: AtomicU64 = AtomicU64::new(0);

pub fn set_up(config: &Config) {
    if config.heap_interval != 0 {
        unwind::set_up();
        INTERVAL.store(config.heap_interval, Relaxed);
    }
}

pub fn forget_parent(thread: &Thread) {
    if is_recorded() {
        BUFFERS.give_back_all();
        USED_BUFFERS.store(0, Relaxed);
        thread.random.set(0);
    }
}

pub fn is_recorded() -> bool {
    INTERVAL.load(Relaxed) != 0
}

/// Tells the recorder that allocations or frees get past us, because of the object at `path`.
pub fn report_bypass(kind: Bypass, path: &[u8]) {
    if is_recorded()
        && let Some(ring) = connection::ring()
    {
        connection::send(ring, Thread::current(), &Record::Bypass { kind, path });
    }
}

pub fn report_unhooked_operators() {
    if is_recorded() && bindings::allocator_supplies_operators() {
        report_bypass(Bypass::Operators, b"");
    }
}

/// The means to record one call of the program's.
#[derive(Clone, Copy)]
pub struct Tracker {
    ring: Ring<'static>,
    pub thread: &'static Thread,
    interval: u64,
}

impl Tracker {
    /// `None` unless allocations are recorded and the caller is the program.
    #[inline(always)]
    pub fn get() -> Option<Self> {
        let interval = INTERVAL.load(Relaxed);
        let thread = Thread::current();
        if interval == 0 || thread.is_busy() {
            return None;
        }
        Some(Self { ring: connection::ring()?, thread, interval })
    }

    #[inline(always)]
    pub fn allocated(self, block: Pointer, size: usize) {
        let address = block as u64;
        let size = size as u64;
        if address != 0
            && self.ring.header.paused.load(Relaxed) == 0
            && (self.interval == 1 || sampling::picks(self.thread, address, size, self.interval))
        {
            self.send_allocation(address, size);
        }
    }

    #[inline(never)]
    fn send_allocation(self, address: u64, size: u64) {
        if connection::is_silent(self.ring) {
            return self.count_loss();
        }
        let index = BUFFERS.take(self.thread.tid() as usize);
        // SAFETY: we took this buffer, and zeros are a valid one.
        let buffer = unsafe { &mut *BUFFERS.value(index) };
        if USED_BUFFERS.load(Relaxed) & 1 << index == 0 {
            USED_BUFFERS.fetch_or(1 << index, Relaxed);
            buffer.depth = 0;
        }
        let (depth, complete) = unwind::walk(self.thread, &mut buffer.walked);
        let frames = buffer.walked[..depth].iter().rev();
        let kept =
            frames.clone().zip(&buffer.sent[..buffer.depth]).take_while(|(a, b)| a == b).count();
        let added = &mut buffer.sent[kept..depth];
        for (sent, frame) in added.iter_mut().zip(frames.skip(kept)) {
            *sent = *frame;
        }
        let stack = CallStack { buffer: index as u16, kept: kept as u16, complete, added };
        let record = Record::Allocation { address, size, stack };
        if let Some(slot) = self.claim(&record) {
            slot.fill(self.thread.stamp(), &record);
            buffer.depth = depth;
        } else {
            buffer.depth = kept;
        }
        BUFFERS.give_back(index);
    }

    /// Takes the free's place in the order of events. This must come before the real free, after
    /// which another thread can be given the same address.
    #[inline(always)]
    pub fn about_to_free(self, block: Pointer) -> Option<Slot<'static>> {
        let address = block as u64;
        let wanted = address != 0 && (self.interval == 1 || sampling::forget(address));
        if wanted { self.claim(&Record::Free { address }) } else { None }
    }

    #[inline(always)]
    pub fn freed(self, slot: Slot, block: Pointer) {
        slot.fill(self.thread.stamp(), &Record::Free { address: block as u64 });
    }

    /// A `realloc` failed, so its block stays.
    #[cold]
    pub fn kept(self, slot: Slot, block: Pointer) {
        slot.fill(self.thread.stamp(), &Record::Nothing);
        if self.interval != 1 {
            sampling::remember(block as u64);
        }
    }

    #[inline(always)]
    fn claim(self, record: &Record) -> Option<Slot<'static>> {
        let slot = connection::claim(self.ring, record);
        if slot.is_none() {
            self.count_loss();
        }
        slot
    }

    fn count_loss(self) {
        self.ring.header.lost_heap_events.fetch_add(1, Relaxed);
    }
}
