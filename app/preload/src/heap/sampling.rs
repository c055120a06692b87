//! Picks the allocations of a sampled recording, and recognises their frees.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::thread::Thread;

const BUCKET_BITS: u32 = 13;
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// The picked blocks that are still allocated, in one cache line.
#[repr(align(64))]
struct Bucket {
    addresses: [AtomicU64; 7],
    /// Not 0 once an address did not fit. From then on every free here is sent.
    overflowed: AtomicU64,
}

static PICKED: [Bucket; 1 << BUCKET_BITS] = [const {
    Bucket { addresses: [const { AtomicU64::new(0) }; 7], overflowed: AtomicU64::new(0) }
}; 1 << BUCKET_BITS];

/// Picks with a chance of `size / interval`, so that no pattern of sizes can bias the totals.
#[inline(always)]
pub fn picks(thread: &Thread, address: u64, size: u64, interval: u64) -> bool {
    let mut state = thread.random.get();
    if state == 0 {
        state = thread.stamp().time as u64 | 1;
    }
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    thread.random.set(state);
    let draw = (u128::from(state.wrapping_mul(GOLDEN_RATIO)) * u128::from(interval)) >> 64;
    let picked = (draw as u64) < size.max(1);
    if picked {
        remember(address);
    }
    picked
}

pub fn remember(address: u64) {
    let bucket = bucket(address);
    let insert = |slot: &AtomicU64| slot.compare_exchange(0, address, Relaxed, Relaxed).is_ok();
    if !bucket.addresses.iter().any(insert) {
        bucket.overflowed.store(1, Relaxed);
    }
}

/// Whether the block may have been picked. Only the thread that frees it asks.
#[inline(always)]
pub fn forget(address: u64) -> bool {
    let bucket = bucket(address);
    if let Some(slot) = bucket.addresses.iter().find(|slot| slot.load(Relaxed) == address) {
        slot.store(0, Relaxed);
        return true;
    }
    bucket.overflowed.load(Relaxed) != 0
}

#[inline(always)]
fn bucket(address: u64) -> &'static Bucket {
    &PICKED[(address.wrapping_mul(GOLDEN_RATIO) >> (64 - BUCKET_BITS)) as usize]
}
