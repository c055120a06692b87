//! Idle time, which findings leave out, and queues for locks.

use smolder_model::{Actor, Nanos};

use super::{Finding, FindingKind, Page};
use crate::waits::own_rank;
use crate::{
    Cancel, CriticalPath, LockWaits, N_, Query, Sentence, Shape, State, TimeSplit, View, Weight,
    is_overhead, text,
};

const SHORTEST_LOCK_WAITS: Nanos = 20_000_000;
/// Any program waits a little as it starts.
const SHORTEST_HOLD_UP: Nanos = 200_000_000;

impl View {
    /// The same question without idle time, where that makes a difference.
    pub(super) fn without_idle(&self) -> Option<Self> {
        let mut query = self.query().clone();
        if query.shape.hide_idle || !query.weight.has_idle_time(self.profile()) {
            return None;
        }
        query.shape.hide_idle = true;
        self.analysis().view(&query, &Cancel::new()).ok().filter(|view| view.idle_time() > 0)
    }
}

pub(super) fn set_aside(view: &View) -> Option<Finding> {
    if view.idle_time() == 0 {
        return None;
    }
    let statement = N_(
        "Threads with nothing to do were idle for {idle}. These findings set that aside, and are about the other {rest}.",
    );
    let statement = Sentence::new(statement)
        .with("idle", text::duration(view.idle_time()))
        .with("rest", text::weight(view.total(), view.unit()));
    let mut query = view.query().clone();
    query.shape.hide_idle = false;
    Some(Finding::new(FindingKind::IdleTime, statement).see(Page::Callgraph, query))
}

pub(super) fn active_wall_time(query: &Query) -> Query {
    let shape = Shape { hide_idle: true, ..query.shape.clone() };
    Query { weight: Weight::Wall, shape, ..query.clone() }
}

/// For a program whose path waits more for work than for anything else. That it had nothing to do
/// explains no slowness.
pub(super) fn mostly_idle(view: &View, path: &CriticalPath) -> Option<Finding> {
    let analysis = view.analysis();
    let mut split = TimeSplit::default();
    for stretch in &path.stretches {
        let wait = || analysis.waits().at(stretch.thread, stretch.span.start);
        let time = match stretch.state() {
            State::Running => &mut split.running,
            State::Runnable => &mut split.runnable,
            State::Blocked if wait().is_some_and(|it| analysis.is_idle(&it)) => &mut split.idle,
            State::Blocked => &mut split.blocked,
        };
        *time = time.saturating_add(stretch.length());
    }
    let last = path.stretches.last()?;
    let waiting = split.blocked.saturating_add(split.runnable);
    if split.idle <= waiting {
        return None;
    }
    let statement = N_(
        "`{process}` was idle for {idle} of {length}. In the rest, it ran for {running} and waited for {waiting}.",
    );
    let statement = Sentence::new(statement)
        .with("process", analysis.process_name(view.profile().threads[last.thread].process))
        .with("idle", text::duration(split.idle))
        .with("length", text::duration(path.length()))
        .with("running", text::duration(split.running))
        .with("waiting", text::duration(waiting));
    let is_held_up = waiting > split.running && waiting >= SHORTEST_HOLD_UP;
    let kind = if is_held_up { FindingKind::MostlyWaiting } else { FindingKind::IdleTime };
    Some(Finding::new(kind, statement).see(Page::Callgraph, active_wall_time(view.query())))
}

/// The function in which a thread queued longest for a lock, if that took a notable part of the time.
pub(super) fn contended_lock(view: &View) -> Option<Finding> {
    // A path spans all processes, and the locks of most have nothing to do with it.
    if view.query().weight == Weight::Critical {
        return None;
    }
    let analysis = view.analysis();
    let query = view.query();
    if query.selects_stacks() || query.weight.is_heap() || !analysis.has_thread_states() {
        return None;
    }
    let mut rows = analysis.lock_waits(view.scope());
    let profile = view.profile();
    let process = |row: &LockWaits| profile.threads[row.thread].process;
    // A wait that has only the C library's names may not even be for a lock.
    let is_telling = |row: &LockWaits| row.function.is_some_and(|id| !own_rank(profile, id).1);
    rows.retain(|row| is_telling(row) && !is_overhead(profile, process(row)));
    let worst = rows.first()?;
    if worst.waits.total < SHORTEST_LOCK_WAITS.max(view.span() / 10) {
        return None;
    }
    let function = worst.function?;
    let alike = Vec::from_iter(
        rows.iter().filter(|row| row.function == worst.function && process(row) == process(worst)),
    );
    let total = alike.iter().map(|row| row.waits.total).fold(0, Nanos::saturating_add);
    let statement = if alike.len() == 1 {
        N_("`{thread}` waited {time} for a lock in `{function}`.")
    } else {
        N_("{count} threads waited for a lock in `{function}`, for {time} in all.")
    };
    let statement = Sentence::new(statement)
        .with("thread", analysis.waits().actor_name(Actor::Thread(worst.thread)))
        .with("count", text::count(alike.len() as f64))
        .with("time", text::duration(total))
        .with_function("function", view.profile().function_name(function));
    let holder = worst.releases.first().filter(|it| matches!(it.actor, Actor::Thread(_)));
    let holder = holder.map(|release| {
        let sentence = match release.function {
            Some(function) => {
                Sentence::new(N_("`{thread}` held it longest, and released it in `{function}`."))
                    .with_function("function", view.profile().function_name(function))
            }
            None => Sentence::new(N_("`{thread}` held it longest.")),
        };
        sentence.with("thread", analysis.waits().actor_name(release.actor))
    });
    let finding = Finding::new(FindingKind::ContendedLock, statement).and(holder);
    Some(
        finding.see(
            Page::Locks,
            Query { weight: Weight::default_for(view.profile()), ..query.clone() },
        ),
    )
}
