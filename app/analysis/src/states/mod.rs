//! What each thread did with its time: it ran, waited for a CPU, was blocked, or was idle.

mod idle;
mod locks;
mod purpose;
mod reasons;

use std::cmp::Reverse;
use std::ops::Range;

use rustc_hash::FxHashSet;
use smolder_model::*;

use crate::activity::{Lane, Span};
use crate::{Analysis, N_, Scope, Waits, Weight};
pub(crate) use idle::Idleness;
pub use locks::{LockWaits, Release};
pub use reasons::{WaitFiles, WaitReasons, describe_reasons};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ThreadState {
    Running,
    Runnable,
    /// Asleep with something to do.
    Blocked,
    /// Asleep until there is work.
    Idle,
}

impl ThreadState {
    pub const ALL: [Self; 4] = [Self::Running, Self::Runnable, Self::Blocked, Self::Idle];

    /// To be translated.
    pub fn title(self) -> &'static str {
        match self {
            Self::Running => N_("Running"),
            Self::Runnable => N_("Runnable"),
            Self::Blocked => N_("Blocked"),
            Self::Idle => N_("Idle"),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct StateSpan {
    pub span: Range<Nanos>,
    pub state: ThreadState,
}

/// The parts add up to the selected time in which a thread was watched.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TimeSplit {
    pub running: Nanos,
    pub runnable: Nanos,
    pub blocked: Nanos,
    pub idle: Nanos,
}

impl TimeSplit {
    pub fn of(&self, state: ThreadState) -> Nanos {
        [self.running, self.runnable, self.blocked, self.idle][state as usize]
    }

    /// All but the idle time.
    pub fn active(&self) -> Nanos {
        self.running.saturating_add(self.runnable).saturating_add(self.blocked)
    }
}

/// The threads whose waits were recorded.
pub(crate) struct Watched {
    whole: Table<ThreadId, ThreadId>,
    tids: FxHashSet<i32>,
}

impl Watched {
    pub fn new(profile: &Snapshot, waits: &Waits) -> Self {
        let all = profile.threads.iter().map(|thread| thread.tid);
        let mut tids: FxHashSet<i32> = all.filter(|&tid| tid != 0 && waits.knows(tid)).collect();
        // A thread that never left its CPU has no waits. Nor has a kernel thread, whatever it did.
        let is_user = |frame: &Frame| profile.functions[frame.function].kind == CodeKind::User;
        let mut tried = FxHashSet::default();
        for (event, _) in profile.events.entries().filter(|(_, it)| it.kind == EventKind::Cpu) {
            for Sample { thread, stack, .. } in profile.samples[event].iter() {
                let tid = profile.threads[thread].tid;
                if tid != 0
                    && !tids.contains(&tid)
                    && tried.insert((tid, stack))
                    && profile.walk(stack).any(|it| profile.frames(it).iter().any(is_user))
                {
                    tids.insert(tid);
                }
            }
        }
        Self { whole: profile.whole_threads(), tids }
    }
}

impl Analysis {
    pub fn has_thread_states(&self) -> bool {
        Weight::OffCpu.is_in(self.profile())
    }

    /// Whether a wait's blocked part was spent waiting for work.
    pub fn is_idle(&self, wait: &Wait) -> bool {
        wait.blocked() > 0
            && self.idleness().is_idle(self.profile(), wait.thread, wait.stack, wait.time)
    }

    /// In order of time, under all of its names. Empty if its waits were not recorded.
    pub fn thread_states(&self, thread: ThreadId) -> Vec<StateSpan> {
        let mut spans = Vec::new();
        self.for_each_state(thread, |span, state| spans.push(StateSpan { span, state }));
        spans
    }

    /// The same for drawing, in the order of [`ThreadState::ALL`].
    pub fn state_lanes(&self, thread: ThreadId) -> [Lane; 4] {
        let mut lanes: [Lane; 4] = Default::default();
        self.for_each_state(thread, |Range { start, end }, state| {
            lanes[state as usize].push(Span { start, end, item: 0, flagged: false });
        });
        lanes
    }

    /// For each selected thread as a whole. Those that were least idle come first.
    pub fn time_splits(&self, scope: &Scope) -> Vec<(ThreadId, TimeSplit)> {
        if !self.has_thread_states() {
            return Vec::new();
        }
        let rows = self.watched().whole.entries().filter(|&(id, _)| scope.has_thread(id));
        let threads: FxHashSet<ThreadId> = rows.map(|(_, &whole)| whole).collect();
        let split = |thread| {
            let mut times: [Nanos; 4] = [0; 4];
            self.for_each_state(thread, |span, state| {
                let selected = scope.overlap(span.start, span.end.saturating_sub(span.start));
                times[state as usize] = times[state as usize].saturating_add(selected);
            });
            let [running, runnable, blocked, idle] = times;
            (thread, TimeSplit { running, runnable, blocked, idle })
        };
        let mut splits = Vec::from_iter(threads.into_iter().map(split));
        splits.retain(|(_, split)| *split != TimeSplit::default());
        splits.sort_by_key(|(thread, split)| (Reverse(split.active()), *thread));
        splits
    }

    fn for_each_state(&self, thread: ThreadId, mut visit: impl FnMut(Range<Nanos>, ThreadState)) {
        if !self.has_thread_states() {
            return;
        }
        let profile = &**self.profile();
        let watched = self.watched();
        let row = &profile.threads[watched.whole[thread]];
        if !watched.tids.contains(&row.tid) {
            return;
        }
        let end = row.end.map_or(profile.end, |end| end.min(profile.end));
        let mut now = row.start.map_or(profile.start, |start| start.max(profile.start));
        let mut waits = self.waits().of_thread(thread).take_while(|it| it.time < end).peekable();
        if let Some(first) = waits.peek().filter(|wait| idle::was_found_asleep(profile, wait)) {
            now = now.max(first.time);
        }
        let mut advance = |until: Nanos, state| {
            let span = now..until.min(end);
            if span.is_empty() {
                return;
            }
            now = span.end;
            if state == ThreadState::Running {
                outside_gaps(profile, span, |part| visit(part, state));
            } else {
                visit(span, state);
            }
        };
        for wait in waits {
            let asleep = if self.is_idle(&wait) { ThreadState::Idle } else { ThreadState::Blocked };
            advance(wait.time, ThreadState::Running);
            advance(wait.woken(), asleep);
            advance(wait.end(), ThreadState::Runnable);
        }
        advance(end, ThreadState::Running);
    }
}

/// While switches were not seen, a thread without a wait need not have been running.
fn outside_gaps(profile: &Snapshot, mut span: Range<Nanos>, mut visit: impl FnMut(Range<Nanos>)) {
    let gaps = &profile.tables.wait_gaps;
    let first = gaps.partition_point(|gap| gap.time <= span.start).saturating_sub(1);
    for gap in gaps[first..].iter().take_while(|gap| gap.time < span.end) {
        if span.start < gap.time {
            visit(span.start..gap.time);
        }
        span.start = span.start.max(gap.time.saturating_add(gap.duration));
    }
    if !span.is_empty() {
        visit(span);
    }
}
