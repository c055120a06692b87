//! Finds threads by their ids, and by what they were doing at a moment.

use rustc_hash::FxHashMap;
use smolder_model::{Nanos, Snapshot, ThreadId};

use crate::{Analysis, Waits};

pub(super) struct Threads<'a> {
    profile: &'a Snapshot,
    waits: &'a Waits,
    /// A tid has a row for each program that it ran, with its start, in order.
    rows: FxHashMap<i32, Vec<(Nanos, ThreadId)>>,
    by_pid: FxHashMap<i32, Vec<ThreadId>>,
}

impl<'a> Threads<'a> {
    pub fn new(analysis: &'a Analysis) -> Self {
        let profile = &**analysis.profile();
        let whole = profile.whole_threads();
        let mut rows: FxHashMap<_, Vec<_>> = FxHashMap::default();
        let mut by_pid: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (id, thread) in profile.threads.entries().filter(|&(id, _)| whole[id] == id) {
            rows.entry(thread.tid).or_default().push((thread.start.unwrap_or(Nanos::MIN), id));
            by_pid.entry(profile.process_of(id).pid).or_default().push(id);
        }
        rows.values_mut().for_each(|rows| rows.sort_unstable());
        Self { profile, waits: analysis.waits(), rows, by_pid }
    }

    /// The row that `tid` had just before `time`, and since when.
    pub fn before(&self, tid: i32, time: Nanos) -> Option<(Nanos, ThreadId)> {
        let rows = self.rows.get(&tid)?;
        match rows.partition_point(|&(start, _)| start < time) {
            0 | 1 => Some((Nanos::MIN, rows[0].1)),
            count => Some(rows[count - 1]),
        }
    }

    /// The threads that a process had at `time`, or had had. None if its waits were not recorded.
    pub fn of_process(&self, pid: i32, time: Nanos) -> impl Iterator<Item = ThreadId> + '_ {
        let threads = self.by_pid.get(&pid).map_or(&[][..], Vec::as_slice).iter().copied();
        threads.filter(move |&id| {
            let thread = &self.profile.threads[id];
            self.waits.knows(thread.tid) && thread.start.is_none_or(|start| start <= time)
        })
    }

    pub fn pid(&self, tid: i32, time: Nanos) -> Option<i32> {
        self.before(tid, time).map(|(_, id)| self.profile.process_of(id).pid)
    }

    /// A thread wakes its parent after its exit has been reported.
    pub fn has_ended(&self, tid: i32, time: Nanos) -> bool {
        let end = self.before(tid, time).and_then(|(_, id)| self.profile.threads[id].end);
        end.is_some_and(|end| end <= time)
    }

    /// The last moment up to `time` at which a thread was not blocked.
    pub fn last_active(&self, thread: ThreadId, time: Nanos) -> Nanos {
        let row = &self.profile.threads[thread];
        let time = row.end.map_or(time, |end| end.min(time));
        let asleep = self.waits.before(row.tid, time).filter(|wait| wait.woken() >= time);
        asleep.map_or(time, |wait| wait.time)
    }
}
