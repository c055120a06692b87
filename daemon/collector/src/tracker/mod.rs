//! Follows processes, and sees to it that the client hears of each one, its mappings and their
//! files before its samples.

mod deferred;
mod process;
mod unmapping;

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use smolder_protocol::{Exec, Exit, Fork, Nanos, Options, Rename, Sample, Target, Unmapped, now};

use crate::files::{Backing, Binaries, Mapped, OpenedFiles, Roots, kernel};
use crate::perf::{Events, Raw};
use crate::procfs::{self, Details, Stat};
use crate::workers::{Promise, Workers};
use crate::{MILLISECOND, OrderedSender, SECOND, cgroup};
use deferred::{Deferred, DeferredSender, Job};
use process::Process;
use unmapping::Gaps;

/// A process is remembered this long after its exit, since its last samples come later.
const AFTERLIFE: Nanos = SECOND;
/// How long one round may spend reading processes again, while the rings fill.
const REREAD_BUDGET: Nanos = 10 * MILLISECOND;
/// How long a launched command waits for the kernel's symbols.
const LAUNCH_PATIENCE: Nanos = 200 * MILLISECOND;
/// An even number that fits a message.
const BOUNDS_PER_RECORD: usize = 8192;

pub struct Tracker {
    pub output: OrderedSender<Deferred>,
    pub workers: Workers,
    deferred_sender: DeferredSender,
    target: Target,
    /// The running processes that were asked for.
    pids: Vec<i32>,
    /// Events come from whole CPUs, and only those of known processes and their children count.
    sees_strangers: bool,
    /// The kernel took its events away from a process that went on running.
    detached: bool,
    wants_mappings: bool,
    processes: FxHashMap<i32, Process>,
    /// A launched child that has not executed its program yet.
    awaited: Option<i32>,
    /// Processes to read again, because their events may have been lost.
    stale: Vec<i32>,
    /// Threads outside the target that the client has been told the names of.
    strangers: FxHashSet<(i32, i32)>,
    roots: Roots,
    /// Those of the last copy of the kernel's symbols, if one was sent.
    kernel_modules: Option<Vec<String>>,
}

impl Tracker {
    pub fn new(output: OrderedSender<Deferred>, options: &Options, events: &Events) -> Self {
        let (workers, processes, stale, strangers, roots) = Default::default();
        let (target, wants_mappings) = (options.target, !options.kernel_only);
        let awaited = if let Target::Launched(pid) = target { Some(pid) } else { None };
        Self {
            output,
            workers,
            deferred_sender: DeferredSender::new(Binaries::new(events.walker().cloned())),
            target,
            pids: if awaited.is_none() { options.pids() } else { Vec::new() },
            sees_strangers: events.sees_strangers(),
            detached: false,
            wants_mappings,
            processes,
            awaited,
            stale,
            strangers,
            roots,
            kernel_modules: None,
        }
    }

    /// Announces what is already running, as of a `time` since which its events are being kept.
    pub fn start(&mut self, time: Nanos, kernel: bool) {
        if kernel {
            let symbols = self.send_kernel_symbols(time, kernel::modules());
            // They hold back the stream, and with it the binaries that the kernel needs tables of.
            // A command that has not started can wait instead.
            let waits = self.awaited.is_some() && self.deferred_sender.binaries.are_walked();
            while waits && symbols.get().is_none() && now() < time + LAUNCH_PATIENCE {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
        let running = match self.target {
            Target::Process(_) => procfs::with_descendants(&self.pids),
            Target::Launched(_) => Vec::new(),
            Target::System | Target::Cgroup(_) => self.members(),
        };
        running.into_iter().for_each(|pid| self.read_process(pid, time));
    }

    fn send_kernel_symbols(&mut self, time: Nanos, modules: Vec<String>) -> Promise<OpenedFiles> {
        self.kernel_modules = Some(modules);
        let symbols = self.workers.submit(kernel::symbols);
        self.output.defer(time, Job::Files(0, symbols.clone()).into());
        symbols
    }

    /// The kernel reports no loading of modules. Call this before a round's samples.
    pub fn follow_kernel_modules(&mut self) {
        let Some(known) = &self.kernel_modules else { return };
        let modules = kernel::modules();
        if modules != *known && modules.iter().any(|module| !known.contains(module)) {
            self.send_kernel_symbols(self.output.floor(), modules);
        }
    }

    /// The target's processes, as far as the kernel lists them.
    fn members(&self) -> Vec<i32> {
        match self.target {
            Target::System => procfs::processes(),
            Target::Cgroup(id) => cgroup::processes(id),
            Target::Process(_) | Target::Launched(_) if self.sees_strangers => {
                let live = self.processes.keys().copied().filter(|&pid| self.is_live(pid));
                procfs::with_descendants(&Vec::from_iter(live.chain(self.awaited)))
            }
            // Their own events announce them.
            Target::Process(_) | Target::Launched(_) => Vec::new(),
        }
    }

    /// Takes the records of the processes' ring, in time order.
    pub fn follow(&mut self, record: Raw) {
        if self.sees_strangers && self.is_of_stranger(&record) {
            // Its pid may have been one of the target's a moment ago.
            if let Raw::Fork(fork) = record {
                self.processes.remove(&fork.pid);
            }
            return;
        }
        match record {
            Raw::Fork(fork) if fork.pid > 0 => self.fork(&fork),
            Raw::Exec(exec) if exec.pid > 0 => self.exec(&exec),
            Raw::Exit(exit) => self.exit_or_detach(&exit),
            Raw::Rename(rename) if self.processes.contains_key(&rename.pid) => {
                self.output.record(rename.time, &rename);
            }
            Raw::Mapped(mapped) if mapped.pid > 0 => {
                self.adopt(mapped.pid).is_execing = false;
                if self.wants_mappings {
                    self.map(mapped);
                }
            }
            Raw::KernelSymbol(symbol) => self.output.record(symbol.time, &symbol),
            _ => {}
        }
    }

    fn is_of_stranger(&self, record: &Raw) -> bool {
        match record {
            Raw::Fork(fork) => !self.is_live(fork.parent_pid),
            Raw::Exec(exec) => !self.is_live(exec.pid) && self.awaited != Some(exec.pid),
            Raw::Mapped(mapped) => !self.is_live(mapped.pid),
            // The others are ignored unless their process is known.
            _ => false,
        }
    }

    /// An end that `/proc` showed counts from the next round, which brings any last forks.
    fn is_live(&self, pid: i32) -> bool {
        let process = self.processes.get(&pid);
        process.is_some_and(|process| process.ended.is_none_or(|end| end >= self.output.floor()))
    }

    /// When a process executes a setuid or unreadable program, the kernel takes away the events of
    /// its thread, and reports that as an exit before the program is mapped.
    fn exit_or_detach(&mut self, exit: &Exit) {
        let process = self.processes.get_mut(&exit.pid);
        let is_detached = process.is_some_and(|process| std::mem::take(&mut process.is_execing));
        self.detached |= is_detached;
        let has_processes = matches!(self.target, Target::Process(_) | Target::Launched(_));
        if !is_detached || (has_processes && !self.sees_strangers) {
            self.exit(exit);
        }
    }

    pub fn take_detached(&mut self) -> bool {
        std::mem::take(&mut self.detached)
    }

    fn fork(&mut self, fork: &Fork) {
        // A child starts with its parent's mappings, so the client must have those.
        if fork.parent_pid > 0 && fork.pid == fork.tid {
            self.adopt(fork.parent_pid);
        }
        if fork.pid != fork.tid {
            self.adopt(fork.pid).threads.insert(fork.tid);
        } else {
            let mut child = Process::new(fork.pid, fork.time);
            if let Some(parent) = self.processes.get(&fork.parent_pid) {
                (child.root, child.kernel_thread) = (parent.root.clone(), parent.kernel_thread);
                child.perf_map = parent.perf_map.as_ref().map(|_| Default::default());
            }
            self.processes.insert(fork.pid, child);
        }
        self.output.record(fork.time, fork);
    }

    fn exec(&mut self, exec: &Exec) {
        let Exec { time, pid, name } = *exec;
        self.awaited.take_if(|awaited| *awaited == pid);
        let before = self.processes.remove(&pid);
        let mut process = Process::new(pid, before.as_ref().map_or(time, |before| before.since));
        process.is_execing = true;
        process.root = self.roots.of(pid).or(before.and_then(|before| before.root));
        self.output.record(time, exec);
        self.output
            .defer(time, process.describe(pid, time, Some(name.into()), &mut self.workers).into());
        self.processes.insert(pid, process);
    }

    fn exit(&mut self, exit: &Exit) {
        let Exit { time, pid, tid } = *exit;
        let Some(process) = self.processes.get_mut(&pid) else { return };
        if process.threads.remove(&tid) && process.threads.is_empty() {
            if let Some(job) = process.seek_perf_map(pid, time, true, &mut self.workers) {
                self.output.defer(time, job.into());
            }
            (process.ended, process.root) = (Some(time), None);
        }
        self.output.record(time, exit);
    }

    fn map(&mut self, mapped: Mapped) {
        let Some(process) = self.processes.get_mut(&mapped.pid) else { return };
        process.unmapping.note_mapping(&mapped.range);
        let time = mapped.time;
        let binaries = &mut self.deferred_sender.binaries;
        let job = match mapped.backing() {
            Backing::JitDump => process.seek_jit_dump(mapped, &mut self.workers),
            Backing::File | Backing::Vdso => match binaries.record_if_known(&mapped) {
                Some(record) => return self.output.record(time, &record),
                None => {
                    let lookup = binaries.look_up(&mapped, process.root.clone(), &mut self.workers);
                    Some(Job::Mapping(mapped, lookup))
                }
            },
            backing => {
                if backing == Backing::Anonymous {
                    process.perf_map.get_or_insert_default();
                }
                return self.output.record(time, &mapped.record(0, &[]));
            }
        };
        job.into_iter().for_each(|job| self.output.defer(time, job.into()));
    }

    /// Whether a sample belongs to the recording. If so, it may be sent.
    #[inline]
    pub fn accepts(&mut self, sample: &Sample) -> bool {
        // The idle task is 0, and a thread that has been reaped is -1.
        if sample.pid <= 0 || sample.tid <= 0 {
            return false;
        }
        if self.sees_strangers && !self.includes(sample.pid, sample.time) {
            return false;
        }
        self.prepare_sample(sample.pid, sample.time);
        true
    }

    /// Call this before sending a sample. Returns whether it is of a kernel thread.
    #[inline]
    pub fn prepare_sample(&mut self, pid: i32, time: Nanos) -> bool {
        if !self.processes.contains_key(&pid) {
            self.adopt(pid);
        }
        let Some(process) = self.processes.get_mut(&pid) else { return false };
        if let Some(job) = process.seek_perf_map(pid, time, false, &mut self.workers) {
            self.output.defer(time, job.into());
        }
        process.kernel_thread
    }

    /// Reads a process that turned up unannounced: it joined the cgroup, or its fork was lost.
    fn adopt(&mut self, pid: i32) -> &mut Process {
        let floor = self.output.floor();
        if !self.processes.contains_key(&pid) {
            self.read_process(pid, floor);
        }
        self.processes.entry(pid).or_insert_with(|| Process::gone(floor))
    }

    /// Announces a process as `/proc` shows it, and the end of the threads that it no longer has.
    fn read_process(&mut self, pid: i32, time: Nanos) {
        let threads = live_threads(pid);
        let known = self.processes.get(&pid).map(|process| process.threads.clone());
        for tid in known.into_iter().flatten().filter(|tid| !threads.contains_key(tid)) {
            self.exit(&Exit { time, pid, tid });
        }
        let (Some(&live), Some(details)) = (threads.keys().next(), Details::read(pid)) else {
            return;
        };
        self.awaited.take_if(|awaited| *awaited == pid);
        self.output.record(time, &details.record(time, true));
        for (&tid, stat) in &threads {
            self.output.record(time, &Rename { time, pid, tid, name: &stat.name });
        }
        let kernel_thread = details.stat.kernel_thread;
        let process = self.processes.entry(pid).or_insert_with(|| Process::new(pid, time));
        (process.threads, process.ended) = (threads.into_keys().collect(), None);
        process.kernel_thread = kernel_thread;
        process.is_execing = false;
        process.details = Some(Arc::new(OnceLock::from(Some(details))));
        if self.wants_mappings && !kernel_thread {
            process.root = self.roots.of(live);
            procfs::mappings(pid, live, time).into_iter().for_each(|mapped| self.map(mapped));
        }
    }

    /// Whether a thread that a whole-CPU event saw belongs to the recording.
    #[inline]
    pub fn includes(&mut self, pid: i32, time: Nanos) -> bool {
        match self.target {
            _ if pid <= 0 => false,
            Target::System | Target::Cgroup(_) => {
                self.adopt(pid);
                true
            }
            _ => self.processes.get(&pid).is_some_and(|process| process.since <= time),
        }
    }

    /// Names a thread that woke one of the target's, if it is not one of them.
    pub fn introduce(&mut self, pid: i32, tid: i32) {
        if self.processes.contains_key(&pid) {
            return;
        }
        let time = self.output.floor();
        for tid in [pid, tid].into_iter().filter(|&tid| self.strangers.insert((pid, tid))) {
            let name = Stat::read(pid, tid).map(|stat| stat.name).unwrap_or_default();
            self.output.record(time, &Rename { time, pid, tid, name: &name });
        }
    }

    pub fn has_thread(&self, pid: i32, tid: i32) -> bool {
        self.processes.get(&pid).is_some_and(|process| process.threads.contains(&tid))
    }

    pub fn is_kernel_thread(&self, pid: i32) -> bool {
        self.processes.get(&pid).is_some_and(|process| process.kernel_thread)
    }

    /// With a launched child that has yet to execute its program.
    pub fn live_pids(&self) -> impl Iterator<Item = i32> {
        let live = self.processes.iter().filter(|(_, process)| process.ended.is_none());
        live.map(|(&pid, _)| pid).chain(self.awaited)
    }

    /// Every live thread, as its pid and tid.
    pub fn threads(&self) -> Vec<(i32, i32)> {
        let processes = self.processes.iter();
        processes
            .flat_map(|(&pid, process)| process.threads.iter().map(move |&tid| (pid, tid)))
            .collect()
    }

    /// Process events were lost, so nothing that is known can be trusted.
    pub fn mark_stale(&mut self) {
        self.stale.extend(self.members());
        self.stale.extend(self.processes.keys().chain(&self.awaited));
        self.stale.sort_unstable();
        self.stale.dedup();
    }

    /// Reads some stale processes, newest first. Returns whether more remain.
    pub fn reread_stale(&mut self, time: Nanos) -> bool {
        let deadline = now() + REREAD_BUDGET;
        while let Some(pid) = self.stale.pop_if(|_| now() < deadline) {
            self.read_process(pid, time);
        }
        !self.stale.is_empty()
    }

    /// Describes the children that have not executed a program, and looks once more for perf maps
    /// if the client is about to name its samples.
    pub fn catch_up(&mut self, time: Nanos, flushing: bool) {
        for (&pid, process) in
            self.processes.iter_mut().filter(|(_, process)| process.ended.is_none())
        {
            if process.details.is_none() {
                self.output
                    .defer(time, process.describe(pid, time, None, &mut self.workers).into());
            }
            if flushing && let Some(job) = process.seek_perf_map(pid, time, true, &mut self.workers)
            {
                self.output.defer(time, job.into());
            }
        }
    }

    /// Lets go of what has ended. Call it about once a second.
    pub fn sweep(&mut self, time: Nanos) {
        // No exit is reported for a process that left the cgroup, or that never executed.
        if self.target != Target::System {
            let silent = |(pid, process): (&i32, &Process)| {
                (process.ended.is_none() && !exists(*pid)).then_some(*pid)
            };
            self.stale.extend(self.processes.iter().filter_map(silent));
            if let Some(pid) = self.awaited.take_if(|pid| live_threads(*pid).is_empty()) {
                self.processes.insert(pid, Process::gone(time));
            }
        }
        self.processes.retain(|_, process| process.ended.is_none_or(|end| end + AFTERLIFE > time));
        for (pid, tid) in self.strangers.extract_if(|&(_, tid)| !exists(tid)) {
            self.output.record(time, &Exit { time, pid, tid });
        }
        self.report_unmapping(time);
        self.roots.sweep();
        for retired in self.deferred_sender.binaries.retire(time) {
            self.output.record(time, &retired);
        }
    }

    fn report_unmapping(&mut self, time: Nanos) {
        for (&pid, process) in &mut self.processes {
            let Some(&tid) = process.threads.iter().min() else { continue };
            if let Some(Gaps { since, bounds }) = process.unmapping.take_gaps(time) {
                for bounds in bounds.chunks(BOUNDS_PER_RECORD) {
                    self.output.record(time, &Unmapped { time, since, pid, bounds });
                }
            }
            process.unmapping.start_if_due(pid, tid, &mut self.workers);
        }
    }

    /// Whether a binary that the kernel could have a table of was sent since the last call.
    pub fn take_news_of_binaries(&mut self) -> bool {
        std::mem::take(&mut self.deferred_sender.binaries.has_news)
    }

    pub fn target_is_gone(&self) -> bool {
        matches!(self.target, Target::Process(_) | Target::Launched(_))
            && self.awaited.is_none()
            && !self.processes.keys().any(|&pid| self.is_live(pid))
    }

    /// Sends what is ready. Returns whether it had to go on without a file.
    pub fn release(&mut self) -> io::Result<bool> {
        self.workers.unstick();
        self.deferred_sender.send_overdue(self.output.sender());
        self.output.release(|deferred, sender| self.deferred_sender.try_send(deferred, sender))?;
        Ok(self.deferred_sender.gave_up)
    }
}

pub fn live_threads(pid: i32) -> FxHashMap<i32, Stat> {
    let threads = procfs::threads(pid).into_iter();
    threads
        .filter_map(|tid| Some((tid, Stat::read(pid, tid).filter(|stat| !stat.exiting)?)))
        .collect()
}

fn exists(pid: i32) -> bool {
    std::path::Path::new(&format!("/proc/{pid}")).exists()
}
