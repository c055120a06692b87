//! The rules of the call sites seen so far, shared by all threads without a lock.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use smolder_rule::Rule;

use super::cfi;

const SET_BITS: u32 = 14;

/// `check` is the key's hash xor the value, so an entry that is half written matches nothing.
struct Entry {
    check: AtomicU64,
    value: AtomicU64,
}

/// The newer entry, then the older.
#[repr(align(32))]
struct Set([Entry; 2]);

static SETS: [Set; 1 << SET_BITS] =
    [const { Set([const { Entry { check: AtomicU64::new(0), value: AtomicU64::new(0) } }; 2]) };
        1 << SET_BITS];

/// Goes into every hash, so that changing it empties the cache.
static GENERATION: AtomicU64 = AtomicU64::new(0);

/// For when an address may have come to hold other code.
pub fn forget_rules() {
    GENERATION.fetch_add(0xd1b5_4a32_d192_ed03, Relaxed);
}

#[inline(always)]
pub fn generation() -> u64 {
    GENERATION.load(Relaxed)
}

#[inline(always)]
pub fn rule(site: usize, generation: u64) -> Rule {
    Rule(get(site, generation, |site| cfi::rule_at(site).0))
}

/// What `compute` gives for `key`, which is remembered.
#[inline(always)]
pub fn get(key: usize, generation: u64, compute: impl FnOnce(usize) -> u64) -> u64 {
    let hash = (key as u64 ^ generation).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let set = &SETS[(hash >> (64 - SET_BITS)) as usize];
    for entry in &set.0 {
        let value = entry.value.load(Relaxed);
        if entry.check.load(Relaxed) ^ value == hash {
            return value;
        }
    }
    learn(key, hash, set, compute)
}

#[cold]
#[inline(never)]
fn learn(key: usize, hash: u64, set: &Set, compute: impl FnOnce(usize) -> u64) -> u64 {
    let Set([newer, older]) = set;
    let value = compute(key);
    older.check.store(newer.check.swap(hash ^ value, Relaxed), Relaxed);
    older.value.store(newer.value.swap(value, Relaxed), Relaxed);
    value
}
