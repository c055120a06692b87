//! Each thread's waits, with what ended them and why they began.

mod files;
mod reason;
mod rebuilt;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use smolder_model::*;

use crate::labels::thread_name;
pub use files::FileAccess;
pub(crate) use files::PATH_BYTES_IN_CELL;
pub use reason::{Reason, State, own_function};
pub(crate) use reason::{innermost_function, own_rank, public_name};

/// Get it from [`Analysis::waits`](crate::Analysis::waits). A thread goes by its tid here, which
/// lasts through renames and an exec.
pub struct Waits {
    profile: Arc<Snapshot>,
    /// Stands in for the recording's table where that is empty.
    rebuilt: Vec<Wait>,
    /// Indices of rows, in order of time.
    by_tid: FxHashMap<i32, Vec<u32>>,
    file_calls: files::FileCalls,
    /// By function, as a bit, or 0 if it says nothing.
    clues: Table<FunctionId, OnceLock<u32>>,
}

impl Waits {
    pub(crate) fn new(profile: Arc<Snapshot>) -> Self {
        let stored = &profile.tables.waits;
        let rebuilt = if stored.is_empty() { rebuilt::from_samples(&profile) } else { Vec::new() };
        let mut by_tid: FxHashMap<i32, Vec<u32>> = FxHashMap::default();
        for (index, wait) in (0..).zip(stored.iter().chain(&rebuilt)) {
            by_tid.entry(profile.threads[wait.thread].tid).or_default().push(index);
        }
        let clues = profile.functions.iter().map(|_| OnceLock::new()).collect();
        let file_calls = files::FileCalls::new(&profile);
        Self { profile, rebuilt, by_tid, file_calls, clues }
    }

    /// Thread by thread, each in order of time.
    pub fn iter(&self) -> impl Iterator<Item = Wait> + '_ {
        self.by_tid.values().flat_map(|rows| self.whole_waits(rows))
    }

    /// In order of time.
    pub fn of_thread(&self, thread: ThreadId) -> impl Iterator<Item = Wait> + '_ {
        self.whole_waits(self.rows_of(self.profile.threads[thread].tid))
    }

    /// The wait that holds this moment.
    pub fn at(&self, thread: ThreadId, time: Nanos) -> Option<Wait> {
        let latest = self.before(self.profile.threads[thread].tid, time.saturating_add(1));
        latest.filter(|wait| time < wait.end())
    }

    /// The slow system call on a file that holds this moment.
    pub fn file_at(&self, thread: ThreadId, time: Nanos) -> Option<FileAccess> {
        self.file_calls.at(&self.profile, thread, time)
    }

    /// The last wait that began before `time`.
    pub(crate) fn before(&self, tid: i32, time: Nanos) -> Option<Wait> {
        let rows = self.rows_of(tid);
        let found = rows.partition_point(|&row| self.row(row).time < time).checked_sub(1)?;
        let mut pieces = found..found + 1;
        while pieces.start > 0 && self.goes_on(rows[pieces.start - 1], rows[pieces.start]) {
            pieces.start -= 1;
        }
        while pieces.end < rows.len() && self.goes_on(rows[pieces.end - 1], rows[pieces.end]) {
            pieces.end += 1;
        }
        Some(self.joined(&rows[pieces]))
    }

    /// The first piece of the first wait that began at `time` or later.
    pub(crate) fn after(&self, tid: i32, time: Nanos) -> Option<&Wait> {
        let rows = self.rows_of(tid);
        let found = rows.get(rows.partition_point(|&row| self.row(row).time < time))?;
        Some(self.row(*found))
    }

    pub(crate) fn knows(&self, tid: i32) -> bool {
        self.by_tid.contains_key(&tid)
    }

    /// Of the times within `span` when switches were not seen, the end of the last.
    pub(crate) fn last_gap_end(&self, span: Range<Nanos>) -> Option<Nanos> {
        let gaps = &self.profile.tables.wait_gaps;
        let last = gaps[..gaps.partition_point(|gap| gap.time < span.end)].last()?;
        Some(last.time.saturating_add(last.duration)).filter(|&end| end > span.start)
    }

    /// Why it was blocked or, if it never was, [`Reason::Cpu`].
    pub fn reason(&self, wait: &Wait) -> Reason {
        if wait.blocked() == 0 {
            return Reason::Cpu;
        }
        let own = self.reason_of_stack(wait.stack);
        let of_waker = match wait.waker {
            Actor::Interrupt(name) => Reason::of_interrupt(&self.profile.strings[name]),
            _ => Some(self.reason_of_stack(wait.waker_stack)).filter(|&it| it != Reason::Other),
        };
        match (own, of_waker) {
            (Reason::Event | Reason::Other, Some(reason)) => reason,
            // It ran out of time, and nobody released anything.
            (Reason::Lock, Some(Reason::Sleep)) => Reason::Sleep,
            _ => own,
        }
    }

    /// What the stack of a blocked thread says by itself.
    pub fn reason_of_stack(&self, stack: StackId) -> Reason {
        /// Further out, a function of the same name is likely to be the program's own.
        const DEPTH: usize = 40;
        let profile = &*self.profile;
        let frames = profile.walk(stack).take(DEPTH).flat_map(|location| profile.frames(location));
        let clue = |frame: &Frame| {
            let find = || reason::clue(profile, frame.function).map_or(0, |row| 1 << row);
            *self.clues[frame.function].get_or_init(find)
        };
        reason::decide(frames.fold(0, |clues, frame| clues | clue(frame)))
    }

    /// Such as `worker (1234)` or `timer`. Empty if it is not known.
    pub fn actor_name(&self, actor: Actor) -> String {
        let profile = &*self.profile;
        match actor {
            Actor::Unknown => String::new(),
            Actor::Thread(id) => {
                let name = &profile.strings[thread_name(profile, id)];
                format!("{name} ({})", profile.threads[id].tid)
            }
            Actor::Outside(name) | Actor::Interrupt(name) => profile.strings[name].into(),
        }
    }

    fn rows_of(&self, tid: i32) -> &[u32] {
        self.by_tid.get(&tid).map_or(&[], Vec::as_slice)
    }

    #[inline]
    fn row(&self, index: u32) -> &Wait {
        let rows = if self.rebuilt.is_empty() { &self.profile.tables.waits } else { &self.rebuilt };
        &rows[index as usize]
    }

    fn goes_on(&self, piece: u32, next: u32) -> bool {
        let piece = self.row(piece);
        piece.kind == WaitKind::Unfinished && piece.end() == self.row(next).time
    }

    fn whole_waits<'a>(&'a self, rows: &'a [u32]) -> impl Iterator<Item = Wait> + 'a {
        rows.chunk_by(|&piece, &next| self.goes_on(piece, next)).map(|pieces| self.joined(pieces))
    }

    /// The last piece knows how the wait ended.
    fn joined(&self, pieces: &[u32]) -> Wait {
        let last = *self.row(pieces[pieces.len() - 1]);
        let time = self.row(pieces[0]).time;
        let duration = last.end().saturating_sub(time).max(0);
        let delays = pieces.iter().map(|&piece| self.row(piece).delay);
        let delay = delays.fold(0, Nanos::saturating_add).clamp(0, duration);
        Wait { time, duration, delay, ..last }
    }
}
