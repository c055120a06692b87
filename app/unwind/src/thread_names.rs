//! The names that one thread has had. Each has a row, so that a sample keeps the name of its time.

use rustc_hash::FxHashMap;
use smolder_model::{Builder, Nanos, Renumbering, StringId, Thread, ThreadId};

pub(crate) struct ThreadNames {
    /// The row of its latest name.
    pub current: ThreadId,
    /// When it took that name; `None` while the name is a stand-in.
    since: Option<Nanos>,
    /// Each earlier row with the time at which it gave way, oldest first.
    history: Vec<(Nanos, ThreadId)>,
    /// A pool's threads take the same few names again and again.
    earlier_rows: FxHashMap<StringId, ThreadId>,
}

impl ThreadNames {
    pub fn new(current: ThreadId, since: Option<Nanos>) -> Self {
        Self { current, since, history: Vec::new(), earlier_rows: FxHashMap::default() }
    }

    #[inline]
    pub fn at(&self, time: Nanos) -> ThreadId {
        let next = self.history.partition_point(|&(until, _)| until <= time);
        self.history.get(next).map_or(self.current, |&(_, row)| row)
    }

    pub fn rename(&mut self, builder: &mut Builder, time: Nanos, name: StringId) {
        let old = builder.definitions().threads[self.current];
        let had_time = self.since.is_some_and(|since| since < time);
        if !had_time {
            builder.thread_mut(self.current).name = name;
            self.since = self.since.max(Some(time));
            return;
        }
        if name == old.name || old.end.is_some() {
            return;
        }
        builder.thread_mut(self.current).end = Some(time);
        self.history.push((time, self.current));
        self.earlier_rows.insert(old.name, self.current);
        self.current = match self.earlier_rows.remove(&name) {
            Some(row) => {
                builder.thread_mut(row).end = None;
                row
            }
            None => builder.add_thread(Thread { name, ..old }),
        };
        self.since = Some(time);
    }

    pub fn forget_before(&mut self, time: Nanos) {
        self.history.retain(|&(until, _)| until >= time);
    }

    /// Gives whether the thread is still in the profile.
    pub fn renumber(&mut self, ids: &Renumbering) -> bool {
        self.history.retain_mut(|(_, row)| ids.update(row));
        // Strings are numbered anew too.
        self.earlier_rows.clear();
        ids.update(&mut self.current)
    }
}
