//! A fixed set of values that threads borrow briefly, in place of allocating.

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::system::sleep;

#[repr(C, align(128))]
struct Entry<T> {
    taken: AtomicBool,
    value: UnsafeCell<MaybeUninit<T>>,
}

/// The values start as zeros, which cost no memory until they are used.
pub struct Pool<T, const N: usize>([Entry<T>; N]);

// SAFETY: `taken` gives each value to one thread at a time.
unsafe impl<T, const N: usize> Sync for Pool<T, N> {}

impl<T, const N: usize> Pool<T, N> {
    pub const fn new() -> Self {
        Self(
            [const {
                Entry {
                    taken: AtomicBool::new(false),
                    value: UnsafeCell::new(MaybeUninit::zeroed()),
                }
            }; N],
        )
    }

    /// Takes a value, the `preferred` one if it is free, and gives its index.
    #[inline(always)]
    pub fn take(&self, preferred: usize) -> usize {
        loop {
            let mut indices = (0..N).map(|step| (preferred + step) % N);
            match indices.find(|&index| !self.0[index].taken.swap(true, Acquire)) {
                Some(index) => return index,
                None => sleep(100),
            }
        }
    }

    /// The taker may use this until it calls [`give_back`](Self::give_back).
    #[inline(always)]
    pub fn value(&self, index: usize) -> *mut T {
        self.0[index % N].value.get().cast()
    }

    #[inline(always)]
    pub fn give_back(&self, index: usize) {
        self.0[index % N].taken.store(false, Release);
    }

    /// For the child of a fork, in which the takers do not exist.
    pub fn give_back_all(&self) {
        for entry in &self.0 {
            // Writing to every entry would copy each of their pages.
            if entry.taken.load(Relaxed) {
                entry.taken.store(false, Release);
            }
        }
    }
}
