//! Lets a process see its tables into the cache before it exits. A command that ends sooner than
//! its table is built would otherwise have its stacks cut in every recording.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use crate::Module;

/// Fewer cut stacks than this are not worth a wait.
const NOTABLE_CUTS: usize = 20;
const PATIENCE: Duration = Duration::from_secs(5);

static PENDING: AtomicUsize = AtomicUsize::new(0);
static CUT_STACKS: AtomicUsize = AtomicUsize::new(0);

/// A module whose table may have yet to be built and cached.
pub(super) struct Pending(pub Arc<Module>);

impl Pending {
    pub fn new(module: &Arc<Module>) -> Self {
        PENDING.fetch_add(1, SeqCst);
        Self(module.clone())
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        PENDING.fetch_sub(1, SeqCst);
    }
}

/// A copy was too short for a stack that the kernel could not finish.
pub(crate) fn note_cut_stack() {
    CUT_STACKS.fetch_add(1, SeqCst);
}

/// Waits for the tables that are being built, if stacks were cut for want of tables.
pub fn finish_caching_tables() {
    let deadline = Instant::now() + PATIENCE;
    let is_worth_it = CUT_STACKS.load(SeqCst) >= NOTABLE_CUTS;
    while is_worth_it && PENDING.load(SeqCst) > 0 && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(5));
    }
}
