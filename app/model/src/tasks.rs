//! Processes and threads.

use rustc_hash::FxHashMap;

use crate::references::refers_to;
use crate::{Definitions, Nanos, ProcessId, StringId, Table, ThreadId};

/// One program's run under one pid. An `exec` or a reused pid starts another row.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Process {
    pub pid: i32,
    /// 0 when unknown.
    pub parent_pid: i32,
    /// Empty for the stand-in of an input that has no processes, which gets no process frame.
    pub name: StringId,
    pub command_line: StringId,
    pub cgroup: StringId,
    /// `None` when it was already running.
    pub start: Option<Nanos>,
    /// `None` when it outlived the recording.
    pub end: Option<Nanos>,
}

/// A thread under one of its names. Rows with the same process, tid and start are one thread.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Thread {
    pub process: ProcessId,
    pub tid: i32,
    pub name: StringId,
    pub start: Option<Nanos>,
    /// When it ended, or last gave up this name.
    pub end: Option<Nanos>,
}

refers_to! {
    Process: name, command_line, cgroup, start, end;
    Thread: process, name, start, end;
}

impl Definitions {
    /// For each row, the one that stands for the whole thread: that of its last name.
    pub fn whole_threads(&self) -> Table<ThreadId, ThreadId> {
        let identity = |row: &Thread| (row.process, row.tid, row.start);
        let end = |id: ThreadId| self.threads[id].end.unwrap_or(Nanos::MAX);
        let mut last_rows = FxHashMap::default();
        // Without a tid, as in some imports, only its name tells a thread from the others.
        for (id, row) in self.threads.entries().filter(|(_, row)| row.tid != 0) {
            let last = last_rows.entry(identity(row)).or_insert(id);
            if end(id) >= end(*last) {
                *last = id;
            }
        }
        let last_row = |(id, row)| last_rows.get(&identity(row)).copied().unwrap_or(id);
        self.threads.entries().map(last_row).collect()
    }

    /// The rows of all the names of a thread.
    pub fn rows_of_thread(&self, thread: ThreadId) -> Vec<ThreadId> {
        let whole = self.whole_threads();
        self.threads.ids().filter(|&id| whole[id] == whole[thread]).collect()
    }
}
