//! Sends the kernel's sums of system calls, once by call and once by file.

use std::os::fd::{AsFd, BorrowedFd};

use rustc_hash::FxHashMap;
use smolder_bpf::syscalls::{Callers, RowKind, STACK_TAG, SyscallCounter, SyscallRow};
use smolder_bpf::{Unavailable, Walker};
use smolder_protocol::{
    Failure, FailureKind, FileCalls, Nanos, Options, Sample, SlowSyscall, SyscallStack, SyscallSum,
    Target, now,
};

use crate::MILLISECOND;
use crate::tracker::Tracker;

/// A log is left alone for this long after a turn, so that no program still writes to it.
const SETTLING: Nanos = 20 * MILLISECOND;
/// With this many bytes waiting for the client, files are no longer told apart, nor stacks sent.
const SHED_NAMES: usize = 32 << 20;
const OTHER_FILES: &str = "[other files]";

pub const MISSED: &str =
    "Some system calls came too fast to be counted, so the counts of calls and files are too low.";

pub struct SyscallTracker {
    counter: SyscallCounter,
    /// When the log that is read next was last written to, at the latest.
    settled: Nanos,
    pub has_missed_calls: bool,
}

impl SyscallTracker {
    pub fn open(options: &Options, walker: Option<&Walker>) -> Result<Self, Failure> {
        let pids = options.pids();
        let callers = match options.target {
            Target::System => Callers::All,
            Target::Process(_) => Callers::Processes(&pids),
            Target::Launched(pid) => Callers::Launched(pid),
            Target::Cgroup(id) => Callers::Cgroup(id),
        };
        let counter = SyscallCounter::load(callers, walker).map_err(|cause| refusal(&cause))?;
        Ok(Self { counter, settled: 0, has_missed_calls: false })
    }

    pub fn set_counting(&self, is_counting: bool) {
        if is_counting { self.counter.start(now()) } else { self.counter.stop() }
    }

    /// After this, the next [`take`](Self::take) sends every call so far. Call it before a round
    /// reads the clock, so that the round knows of the callers' forks.
    pub fn prepare_flush(&mut self) {
        if now() < self.settled {
            SyscallCounter::wait_for_programs();
        }
        self.turn();
        SyscallCounter::wait_for_programs();
        self.settled = 0;
    }

    /// Returns whether it must be called again soon.
    pub fn take(&mut self, time: Nanos, is_tick: bool, tracker: &mut Tracker) -> bool {
        if (is_tick || self.counter.is_filling_up()) && now() >= self.settled {
            self.turn();
        }
        self.send(time, tracker);
        self.counter.is_filling_up()
    }

    fn turn(&mut self) {
        self.has_missed_calls |= !self.counter.turn();
        self.settled = now() + SETTLING;
    }

    fn send(&mut self, time: Nanos, tracker: &mut Tracker) {
        let is_behind = tracker.output.waiting_bytes() > SHED_NAMES;
        let mut sums: FxHashMap<_, SyscallSum> = FxHashMap::default();
        let mut files: FxHashMap<_, FileCalls> = FxHashMap::default();
        for row in self.counter.drain(now()) {
            tracker.prepare_sample(row.pid, time);
            let calls = (row.tid, row.program, row.name);
            match row.kind {
                RowKind::Sum => add_calls(sums.entry((calls, row.bucket)).or_default(), &row),
                RowKind::Single | RowKind::Unfinished => tracker.output.record(time, &single(&row)),
                RowKind::SecondFile => {}
            }
            if !row.file.is_empty() {
                let path = if is_behind { OTHER_FILES } else { row.file };
                add_file_calls(files.entry((calls, path)).or_default(), &row, path);
            }
        }
        sums.values().for_each(|sum| tracker.output.record(time, sum));
        files.values().for_each(|file| tracker.output.record(time, file));
    }
}

/// Takes a walk that another program than the sampler's has sent.
pub fn send_stack([tag, start, ..]: [u64; 4], sample: Sample, tracker: &mut Tracker) {
    if tag == STACK_TAG && tracker.output.waiting_bytes() < SHED_NAMES && tracker.accepts(&sample) {
        let sample = Sample { kernel_chain: &[], ..sample };
        tracker.output.record(sample.time, &SyscallStack { start, sample });
    }
}

fn refusal(cause: &Unavailable) -> Failure {
    let kind = match cause {
        Unavailable::NotPermitted => FailureKind::NotPermitted,
        _ => FailureKind::Unavailable,
    };
    Failure::new(kind, format!("System calls cannot be recorded, since {cause}."))
}

impl AsFd for SyscallTracker {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.counter.as_fd()
    }
}

fn single<'a>(row: &SyscallRow<'a>) -> SlowSyscall<'a> {
    SlowSyscall {
        start: row.first_start,
        end: row.last_end,
        pid: row.pid,
        tid: row.tid,
        error: row.error,
        unfinished: row.kind == RowKind::Unfinished,
        name: row.name,
        file: row.file,
    }
}

fn add_calls<'a>(sum: &mut SyscallSum<'a>, row: &SyscallRow<'a>) {
    if sum.count == 0 {
        let SyscallRow { pid, tid, name, min, first_start: start, .. } = *row;
        *sum = SyscallSum { start, pid, tid, name, min, ..SyscallSum::default() };
    }
    sum.start = sum.start.min(row.first_start);
    sum.end = sum.end.max(row.last_end);
    sum.count += row.count;
    sum.errors += if row.error == 0 { 0 } else { row.count };
    sum.total += row.total;
    sum.min = sum.min.min(row.min);
    sum.max = sum.max.max(row.max);
}

fn add_file_calls<'a>(sum: &mut FileCalls<'a>, row: &SyscallRow<'a>, path: &'a str) {
    if sum.count == 0 {
        let SyscallRow { pid, tid, name, first_start: start, .. } = *row;
        *sum = FileCalls { start, pid, tid, name, path, ..FileCalls::default() };
    }
    sum.start = sum.start.min(row.first_start);
    sum.end = sum.end.max(row.last_end);
    sum.count += row.count;
    match i32::from(row.error) {
        0 if row.opens => sum.opens += row.count,
        0 => {}
        libc::ENOENT | libc::ENOTDIR => sum.not_found += row.count,
        _ => sum.other_errors += row.count,
    }
    sum.total += row.total;
    sum.max = sum.max.max(row.max);
    sum.bytes_read += row.bytes_read;
    sum.bytes_written += row.bytes_written;
}
