//! Which file a thread was working on, as far as its slow system calls tell.

use rustc_hash::FxHashMap;
use smolder_model::{Nanos, Snapshot, StringId, ThreadId};

use crate::{N_, Sentence, text};

const BYTES_IN_SENTENCE: usize = 40;
pub(crate) const PATH_BYTES_IN_CELL: usize = 20;

/// A system call, and the file, socket or pipe that it was for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileAccess {
    pub call: StringId,
    pub file: StringId,
}

impl FileAccess {
    /// Such as `write …/notes/store.db`, for a table.
    pub fn label(self, profile: &Snapshot) -> String {
        let path = text::short_path(&profile.strings[self.file], PATH_BYTES_IN_CELL);
        format!("{} {path}", &profile.strings[self.call])
    }

    /// Such as "`write` to `store.db`".
    pub fn describe(self, profile: &Snapshot) -> Sentence {
        self.add_to(Sentence::new("{access}"), profile)
    }

    /// Fills the placeholder `{access}`.
    pub(crate) fn add_to(self, mut sentence: Sentence, profile: &Snapshot) -> Sentence {
        let call = &profile.strings[self.call];
        let path = &profile.strings[self.file];
        let access = match call {
            "write" | "writev" | "pwrite64" | "pwritev" | "pwritev2" | "sendto" | "sendmsg"
            | "sendmmsg" => N_("`{syscall}` to `{file}`"),
            "read" | "readv" | "pread64" | "preadv" | "preadv2" | "recvfrom" | "recvmsg"
            | "recvmmsg" => N_("`{syscall}` from `{file}`"),
            _ => N_("`{syscall}` on `{file}`"),
        };
        let short = text::short_path(path, BYTES_IN_SENTENCE);
        if short != path {
            sentence.whole_names.push(path.into());
        }
        sentence.with_clause("access", access).with("syscall", call).with("file", short)
    }
}

/// Each thread's calls that have a file, by its tid and in order of time.
pub(super) struct FileCalls(FxHashMap<i32, Vec<u32>>);

impl FileCalls {
    pub fn new(profile: &Snapshot) -> Self {
        let mut by_tid: FxHashMap<i32, Vec<u32>> = FxHashMap::default();
        for (index, call) in (0..).zip(&profile.tables.calls) {
            if call.file != StringId::EMPTY {
                by_tid.entry(profile.threads[call.thread].tid).or_default().push(index);
            }
        }
        Self(by_tid)
    }

    pub fn at(&self, profile: &Snapshot, thread: ThreadId, time: Nanos) -> Option<FileAccess> {
        let rows = self.0.get(&profile.threads[thread].tid)?;
        let call = |row: &u32| &profile.tables.calls[*row as usize];
        let latest = call(rows[..rows.partition_point(|row| call(row).time <= time)].last()?);
        let is_inside = time < latest.time.saturating_add(latest.duration);
        is_inside.then_some(FileAccess { call: latest.name, file: latest.file })
    }
}
