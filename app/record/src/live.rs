//! A running recording, for those who show it as it grows.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use smolder_model::{History, Nanos, Segment, Snapshot};

/// Only the thread that writes the output shares its lock, so no source ever waits for a view.
#[derive(Clone)]
pub struct Live(Arc<Inner>);

struct Inner {
    history: Mutex<History>,
    version: AtomicU64,
    complete_until: AtomicI64,
    byte_size: AtomicU64,
    byte_limit: u64,
    is_frozen: AtomicBool,
}

impl Live {
    pub(crate) fn new(keep_last: Option<Nanos>, byte_limit: u64) -> Self {
        Self(Arc::new(Inner {
            history: Mutex::new(History::new(keep_last)),
            version: AtomicU64::new(0),
            complete_until: AtomicI64::new(Nanos::MIN),
            byte_size: AtomicU64::new(0),
            byte_limit,
            is_frozen: AtomicBool::new(false),
        }))
    }

    /// Grows whenever there is something new, which is twice a second. It starts at 0.
    pub fn version(&self) -> u64 {
        self.0.version.load(Relaxed)
    }

    /// A snapshot that is taken from now on has all the CPU samples up to this time. Later ones
    /// may still be on their way.
    pub fn complete_until(&self) -> Nanos {
        self.0.complete_until.load(Relaxed)
    }

    /// All that is kept so far. It is put together on the caller's thread. Ids keep their meaning
    /// from one snapshot to the next, unless only the recent past is kept.
    pub fn snapshot(&self) -> Snapshot {
        self.history().snapshot()
    }

    /// Whether a recording to a file has outgrown its memory limit, and goes on only in the file.
    pub fn is_frozen(&self) -> bool {
        self.0.is_frozen.load(Relaxed)
    }

    pub(crate) fn byte_size(&self) -> u64 {
        self.0.byte_size.load(Relaxed)
    }

    pub(crate) fn push(&self, segment: &Arc<Segment>, arrived: Nanos) {
        if self.byte_size() >= self.0.byte_limit {
            return self.0.is_frozen.store(true, Relaxed);
        }
        let mut history = self.history();
        history.push(Arc::clone(segment));
        self.0.byte_size.store(history.byte_size() as u64, Relaxed);
        self.0.complete_until.store(arrived, Relaxed);
        self.0.version.fetch_add(1, Relaxed);
    }

    fn history(&self) -> MutexGuard<'_, History> {
        self.0.history.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
