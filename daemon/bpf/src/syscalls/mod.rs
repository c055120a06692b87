//! Loads `syscalls.bpf.c`, and reads the rows into which it sums system calls.

mod names;
mod roles;

use std::borrow::Cow;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::mpsc;
use std::time::Duration;

use libbpf_rs::{Iter, Link, MapCore, MapFlags, MapHandle, Object, RingBuffer, RingBufferBuilder};
use rustix::thread::{MembarrierCommand, membarrier};

use crate::loader::{Unavailable, load, open};
use crate::shared_words::SharedWords;
use crate::walker::{Walker, map, program};
use names::Names;
use roles::{NUMBERS, Role};

// The places of words in `struct shared`.
const TURN: usize = 0;
const IS_ON: usize = 1;
const TARGET: usize = 2;
const ROWS_TAKEN: usize = 5;
const SLOW_CALLS: usize = 7;
const NAMES_CHANGED: usize = 13;
const ROLES: usize = NAMES_CHANGED + 256;

const ROWS_IN_LOG: usize = 65_536;
const WORDS_IN_ROW: usize = 16;
const ROW_SINGLE: u8 = 1 << 0;
const ROW_UNFINISHED: u8 = 1 << 1;
const ROW_SECOND_FILE: u8 = 1 << 2;

/// The first word of a walk that is a slow call's.
pub const STACK_TAG: u64 = 16;

/// Whose calls are counted. Descendants are too.
pub enum Callers<'a> {
    All,
    Processes(&'a [i32]),
    /// From its `exec` on.
    Launched(i32),
    Cgroup(u64),
}

/// One call, or the sum of like calls by one thread that took about equally long.
pub struct SyscallRow<'a> {
    pub pid: i32,
    pub tid: i32,
    /// Tells apart the programs that one thread has run.
    pub program: u8,
    pub name: &'a str,
    /// Empty if the calls work on none.
    pub file: &'a str,
    pub kind: RowKind,
    /// Calls of about one length have the same.
    pub bucket: u8,
    pub error: u16,
    pub opens: bool,
    pub first_start: u64,
    pub last_end: u64,
    pub count: u64,
    pub total: u64,
    pub min: u64,
    pub max: u64,
    pub bytes_read: u64,
    pub bytes_written: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RowKind {
    Sum,
    Single,
    /// A single call that has not returned.
    Unfinished,
    /// Calls that another row counts, here for the file that they copied to.
    SecondFile,
}

/// The kernel fills one of two logs while the other is read.
pub struct SyscallCounter {
    _links: [Link; 3],
    end_open_calls: Link,
    /// The kernel empties it when its last descriptor is closed.
    _stack_sender: MapHandle,
    shared: SharedWords,
    rows: SharedWords,
    sent_names: SharedWords,
    ring: RingBuffer<'static>,
    ring_map: MapHandle,
    arrived_names: mpsc::Receiver<Vec<u8>>,
    names: Names,
    taken_rows: Vec<[u64; WORDS_IN_ROW]>,
    calls: Vec<(Cow<'static, str>, Role)>,
}

impl SyscallCounter {
    /// It counts nothing until it is [started](Self::start). With a walker, slow calls send their
    /// stacks to its output for probes, as [`STACK_TAG`] and the call's start.
    pub fn load(callers: Callers, walker: Option<&Walker>) -> Result<Self, Unavailable> {
        let object = load(open(object!("syscalls"))?)?;
        let words = |name| SharedWords::map(&map(&object, name));
        let shared = words("shared")?;

        let calls = (0..2 * NUMBERS).map(roles::name).map(|name| (name.clone(), Role::of(&name)));
        let calls = Vec::from_iter(calls);
        for (word, (_, role)) in shared[ROLES..].iter().zip(&calls) {
            word.store(role.to_word(), Relaxed);
        }
        let (kind, cgroup, pids) = match &callers {
            Callers::All => (0, 0, &[][..]),
            Callers::Processes(pids) => (1, 0, *pids),
            Callers::Launched(pid) => (2, 0, std::slice::from_ref(pid)),
            Callers::Cgroup(id) => (3, *id, &[][..]),
        };
        let namespace =
            std::fs::metadata("/proc/self/ns/pid").map_err(libbpf_rs::Error::from)?.ino();
        for (word, value) in shared[TARGET..].iter().zip([kind, cgroup, namespace]) {
            word.store(value, Relaxed);
        }
        let target_pids = map(&object, "target_pids");
        for pid in pids {
            target_pids.update(&pid.to_ne_bytes(), &[1], MapFlags::ANY)?;
        }

        let ring_map = MapHandle::try_from(&map(&object, "names"))?;
        let (arrivals, arrived_names) = mpsc::channel();
        let mut ring = RingBufferBuilder::new();
        ring.add(&ring_map, move |record| arrivals.send(record.to_vec()).map_or(-1, |()| 0))?;
        let ring = ring.build()?;

        if let Some(walker) = walker
            && let Err(error) = send_stacks(&object, walker)
        {
            tracing::warn!(%error, "slow system calls have no stacks");
        }
        let attach = |name| program(&object, name).attach();
        Ok(Self {
            end_open_calls: attach("end_open_calls")?,
            _links: [attach("inherit_membership")?, attach("leave_call")?, attach("enter_call")?],
            _stack_sender: MapHandle::try_from(&map(&object, "stack_sender"))?,
            shared,
            rows: words("rows")?,
            sent_names: words("sent_names")?,
            ring,
            ring_map,
            arrived_names,
            names: Names::default(),
            taken_rows: Vec::new(),
            calls,
        })
    }

    /// `now` is on `CLOCK_MONOTONIC`.
    pub fn start(&self, now: u64) {
        self.rename_descriptors(now);
        self.shared[IS_ON].store(1, SeqCst);
    }

    /// The calls that are still going on become unfinished ones.
    pub fn stop(&self) {
        if self.shared[IS_ON].swap(0, SeqCst) == 0 {
            return;
        }
        Self::wait_for_programs();
        let ended = Iter::new(&self.end_open_calls).map_err(std::io::Error::other);
        if let Err(error) = ended.and_then(|mut all| std::io::copy(&mut all, &mut std::io::sink()))
        {
            tracing::warn!(%error, "the system calls that have not returned are not counted");
        }
    }

    /// Returns once every program that was running has ended.
    pub fn wait_for_programs() {
        // This waits for a grace period of RCU, except on kernels with `nohz_full`.
        if membarrier(MembarrierCommand::Global).is_err() {
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    pub fn is_filling_up(&self) -> bool {
        let log = self.shared[TURN].load(Relaxed) as usize & 1;
        self.shared[ROWS_TAKEN + log].load(Relaxed) >= ROWS_IN_LOG as u64 / 4
    }

    /// Takes the rows of the log that was filled before the last turn, and turns to it. No program
    /// may still be running from before that turn. Returns whether all calls had found room.
    pub fn turn(&mut self) -> bool {
        let turn = self.shared[TURN].load(Relaxed) + 1;
        let log = turn as usize & 1;
        let taken = self.shared[ROWS_TAKEN + log].swap(0, SeqCst) as usize;
        let words = &self.rows[log * ROWS_IN_LOG * WORDS_IN_ROW..];
        let rows = words.as_chunks::<WORDS_IN_ROW>().0.iter().take(taken.min(ROWS_IN_LOG));
        self.taken_rows.extend(rows.map(|row| row.each_ref().map(|word| word.load(Relaxed))));
        self.shared[SLOW_CALLS..NAMES_CHANGED].iter().for_each(|word| word.store(0, Relaxed));
        self.shared[TURN].store(turn, SeqCst);
        taken <= ROWS_IN_LOG
    }

    /// The rows that turns have taken since the last call.
    pub fn drain(&mut self, now: u64) -> impl Iterator<Item = SyscallRow<'_>> {
        self.ring.consume_raw();
        if self.names.forget_if_full() {
            self.sent_names.iter().for_each(|word| word.store(0, Relaxed));
            self.rename_descriptors(now);
        }
        self.arrived_names.try_iter().for_each(|record| self.names.add(&record));
        std::mem::take(&mut self.taken_rows).into_iter().map(|row| self.decode(row))
    }

    /// Makes each thread look up its descriptors' names again.
    fn rename_descriptors(&self, now: u64) {
        self.shared[NAMES_CHANGED..ROLES].iter().for_each(|word| word.store(now, Relaxed));
    }

    fn decode(&self, row: [u64; WORDS_IN_ROW]) -> SyscallRow<'_> {
        let [owner, kind, file, pid, first_start, last_end, count, total, min, max, bytes, ..] =
            row;
        let [.., flags, bucket, program, _] = kind.to_le_bytes();
        let (name, role) = &self.calls[kind as usize % self.calls.len()];
        let writes = role.writes() || flags & ROW_SECOND_FILE != 0;
        SyscallRow {
            pid: pid as i32,
            tid: owner as i32,
            program,
            name,
            file: self.names.get(file),
            kind: match flags {
                _ if flags & ROW_UNFINISHED != 0 => RowKind::Unfinished,
                ROW_SINGLE => RowKind::Single,
                ROW_SECOND_FILE => RowKind::SecondFile,
                _ => RowKind::Sum,
            },
            bucket,
            error: program_errno((kind >> 16) as u16),
            opens: role.opens(),
            first_start,
            last_end,
            count,
            total,
            min,
            max,
            bytes_read: if writes { 0 } else { bytes },
            bytes_written: if writes { bytes } else { 0 },
        }
    }
}

fn send_stacks(counter: &Object, walker: &Walker) -> Result<(), Unavailable> {
    let mut sender = open(object!("syscall_stack"))?;
    for mut handover in sender.maps_mut().filter(|it| it.name() == "slow_call") {
        handover.reuse_fd(map(counter, "slow_call").as_fd())?;
    }
    let sender = walker.load_beside(sender)?;
    let program = program(&sender, "send_stack").as_fd().as_raw_fd().to_ne_bytes();
    Ok(map(counter, "stack_sender").update(&[0; 4], &program, MapFlags::ANY)?)
}

/// Becomes readable when names or rows should not wait for the next turn.
impl AsFd for SyscallCounter {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.ring_map.as_fd()
    }
}

/// The kernel has codes of its own for a call that a signal interrupts, which no program ever sees.
fn program_errno(code: u16) -> u16 {
    const RESTART_CODES: [u16; 4] = [512, 513, 514, 516];
    if RESTART_CODES.contains(&code) { libc::EINTR as u16 } else { code }
}
