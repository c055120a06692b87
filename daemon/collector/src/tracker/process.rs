//! What the collector remembers of one process.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustc_hash::FxHashSet;
use smolder_protocol::Nanos;

use super::deferred::Job;
use super::unmapping::UnmapSearch;
use crate::MILLISECOND;
use crate::files::{Attachment, Mapped, Root, file_name, jit};
use crate::procfs::Details;
use crate::workers::{Promise, Workers};

/// How often a busy process with anonymous code is checked for a perf map.
const PERF_MAP_INTERVAL: Nanos = 250 * MILLISECOND;

#[derive(Default)]
pub struct Process {
    /// Empty once it has exited.
    pub threads: FxHashSet<i32>,
    /// When it began to be followed.
    pub since: Nanos,
    pub ended: Option<Nanos>,
    pub kernel_thread: bool,
    /// It has begun an exec, and mapped none of the new program yet.
    pub is_execing: bool,
    pub root: Option<Arc<Root>>,
    /// `None` until they are asked for.
    pub details: Option<Promise<Option<Details>>>,
    /// `Some` if it has anonymous code.
    pub perf_map: Option<PerfMapSearch>,
    pub unmapping: UnmapSearch,
}

#[derive(Default)]
pub struct PerfMapSearch {
    found: Arc<AtomicBool>,
    next_try: Nanos,
}

impl Process {
    pub fn new(pid: i32, since: Nanos) -> Self {
        Self { threads: [pid].into_iter().collect(), since, ..Self::default() }
    }

    pub fn gone(time: Nanos) -> Self {
        Self { ended: Some(time), ..Self::default() }
    }

    /// `program` is the name that it has just executed, if it has.
    pub fn describe(
        &mut self,
        pid: i32,
        time: Nanos,
        program: Option<Vec<u8>>,
        workers: &mut Workers,
    ) -> Job {
        let details = workers.submit(move || match program {
            Some(program) => details_after_exec(pid, &program),
            None => Details::read(pid),
        });
        self.details = Some(details.clone());
        Job::Details(time, details)
    }

    /// Unless `urgent`, does nothing if it was tried a moment ago.
    #[inline]
    pub fn seek_perf_map(
        &mut self,
        pid: i32,
        time: Nanos,
        urgent: bool,
        workers: &mut Workers,
    ) -> Option<Job> {
        let search = self.perf_map.as_mut().filter(|search| urgent || time >= search.next_try)?;
        search.next_try = time + PERF_MAP_INTERVAL;
        let found = Some(search.found.clone()).filter(|found| !found.load(Ordering::Relaxed))?;
        self.open_own_file(pid, workers, move |details, root| {
            jit::perf_map(details, root).filter(|_| !found.swap(true, Ordering::Relaxed))
        })
    }

    pub fn seek_jit_dump(&self, mapped: Mapped, workers: &mut Workers) -> Option<Job> {
        self.open_own_file(mapped.pid, workers, move |details, root| {
            jit::dump(details, root, &mapped)
        })
    }

    fn open_own_file(
        &self,
        pid: i32,
        workers: &mut Workers,
        open: impl FnOnce(&Details, &Root) -> Option<Attachment> + Send + 'static,
    ) -> Option<Job> {
        let (root, earlier) = (self.root.clone()?, self.details.clone());
        let files = workers.submit(move || {
            // It may have changed its user since it started, or it may be gone.
            let current = Details::read(pid);
            let details = current.as_ref().or_else(|| earlier.as_ref()?.get()?.as_ref());
            details.and_then(|details| open(details, &root)).into_iter().collect()
        });
        Some(Job::Files(pid, files))
    }
}

fn details_after_exec(pid: i32, program: &[u8]) -> Option<Details> {
    let mut details = Details::read(pid)?;
    // The kernel announces an exec before it lays out the arguments.
    for delay in [100, 300, 1000, 5000, 20_000].map(Duration::from_micros) {
        if !details.command_line.is_empty() || details.stat.exiting {
            break;
        }
        std::thread::sleep(delay);
        let Some(again) = Details::read(pid) else { break };
        details = again;
    }
    // If it has executed yet another program, these are that one's arguments.
    let first_word = details.command_line.split(|&byte| byte == 0).next().unwrap_or_default();
    if details.stat.name != program && !file_name(first_word).starts_with(program) {
        details.command_line.clear();
    }
    details.stat.name = program.into();
    Some(details)
}
