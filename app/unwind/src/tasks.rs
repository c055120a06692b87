//! Which program each pid was running, and when.

use rustc_hash::FxHashMap;
use smolder_model::{Builder, Nanos, Process, ProcessId, Renumbering, StringId, Thread, ThreadId};

use crate::AddressSpace;
use crate::runtime::Runtime;
use crate::thread_names::ThreadNames;

/// `/proc` gives start times in hundredths of a second, and on another clock after a suspend.
const START_TOLERANCE: Nanos = 100_000_000;

/// What is known of a process besides its events. Empty fields change nothing.
#[derive(Default)]
pub struct ProcessDetails<'a> {
    pub parent_pid: i32,
    pub name: &'a str,
    pub command_line: &'a str,
    pub cgroup: &'a str,
}

/// One program's run under a pid.
struct ProcessImage {
    process: ProcessId,
    /// When the pid was forked, if that is known. It carries over an exec.
    born: Option<Nanos>,
    since: Nanos,
    space: AddressSpace,
    threads: FxHashMap<i32, ThreadNames>,
    running_threads: usize,
}

/// A pid or a tid that was never introduced gets a row when it is first mentioned. The recent
/// past stays known, so a source that lags behind can still ask by time.
#[derive(Default)]
pub struct Tasks {
    /// Oldest first.
    images: FxHashMap<i32, Vec<ProcessImage>>,
}

impl Tasks {
    /// A new thread or, if `pid == tid`, a new process.
    pub fn fork(
        &mut self,
        builder: &mut Builder,
        time: Nanos,
        (parent_pid, parent_tid): (i32, i32),
        (pid, tid): (i32, i32),
    ) {
        let parent = self.images.get(&parent_pid).and_then(|images| images.last());
        let profile = builder.definitions();
        let inherited = parent.map(|image| profile.processes[image.process]).unwrap_or_default();
        let forker = parent.and_then(|image| image.threads.get(&parent_tid));
        let name = forker.map_or(inherited.name, |names| profile.threads[names.current].name);
        if pid == tid {
            let space = parent.map(|image| image.space.fork()).unwrap_or_default();
            let row = Process { pid, parent_pid, name, start: Some(time), end: None, ..inherited };
            self.begin(builder, time, row, Some(time)).space = space;
        }
        let image = self.image(builder, pid, time);
        image.end_thread(builder, tid, time);
        image.add_thread(builder, tid, name, Some(time));
    }

    pub fn exec(&mut self, builder: &mut Builder, time: Nanos, pid: i32, name: &str) {
        let before = self.images.get(&pid).and_then(|images| images.last());
        let born = before.and_then(|image| image.born);
        let before =
            before.map(|image| builder.definitions().processes[image.process]).unwrap_or_default();
        let name = builder.string(name);
        let command_line = StringId::EMPTY;
        let row = Process { pid, name, command_line, start: Some(time), end: None, ..before };
        self.begin(builder, time, row, born).add_thread(builder, pid, name, Some(time));
    }

    /// Names a thread from `time` on and, if it is the first, its process.
    pub fn rename(&mut self, builder: &mut Builder, time: Nanos, pid: i32, tid: i32, name: &str) {
        let thread = self.thread(builder, time, pid, tid);
        let name = builder.string(name);
        if let Some(names) = self.image(builder, pid, time).threads.get_mut(&tid) {
            names.rename(builder, time, name);
        }
        if pid == tid && name != StringId::EMPTY {
            builder.process_mut(builder.definitions().threads[thread].process).name = name;
        }
    }

    /// Like [`rename`](Self::rename), for a source that cannot tell since when the name has held.
    pub fn rename_throughout(
        &mut self,
        builder: &mut Builder,
        time: Nanos,
        pid: i32,
        tid: i32,
        name: &str,
    ) {
        let thread = self.thread(builder, time, pid, tid);
        builder.thread_mut(thread).name = builder.string(name);
        self.rename(builder, time, pid, tid, name);
    }

    /// A process ends with its last thread.
    pub fn exit(&mut self, builder: &mut Builder, time: Nanos, pid: i32, tid: i32) {
        let Some(image) = self.images.get_mut(&pid).and_then(|images| images.last_mut()) else {
            return;
        };
        image.end_thread(builder, tid, time);
        if image.running_threads == 0 {
            builder.process_mut(image.process).end = Some(time);
        }
    }

    /// Ends the process that had `pid` at `time`, with whatever threads it still has.
    pub fn end_process(&mut self, builder: &mut Builder, time: Nanos, pid: i32) {
        self.image(builder, pid, time).end(builder, time);
    }

    /// A process that started at `born` was found running, and all its mappings are about to be
    /// given. After lost events, it may not be the one that last had the pid.
    pub fn found(&mut self, builder: &mut Builder, time: Nanos, pid: i32, born: Nanos) {
        let same = self.images.get_mut(&pid).and_then(|images| images.last_mut()).filter(|image| {
            builder.definitions().processes[image.process].end.is_none()
                && image.born.is_none_or(|known| born.saturating_sub(known) < START_TOLERANCE)
        });
        match same {
            Some(image) => image.space.unmap_all(),
            None => {
                self.begin(builder, time, Process { pid, ..Default::default() }, Some(born));
            }
        }
    }

    pub fn describe(
        &mut self,
        builder: &mut Builder,
        time: Nanos,
        pid: i32,
        details: ProcessDetails,
    ) {
        let id = self.image(builder, pid, time).process;
        let texts = [details.name, details.command_line, details.cgroup].map(|t| builder.string(t));
        let row = builder.process_mut(id);
        for (field, text) in
            [&mut row.name, &mut row.command_line, &mut row.cgroup].into_iter().zip(texts)
        {
            if text != StringId::EMPTY {
                *field = text;
            }
        }
        // An orphan that is read late names init, and the fork has told who really started it.
        if details.parent_pid != 0 && (row.parent_pid == 0 || row.start.is_none()) {
            row.parent_pid = details.parent_pid;
        }
    }

    /// The memory of the process that had `pid` at `time`, with all that it has mapped so far.
    pub fn space(&mut self, builder: &mut Builder, time: Nanos, pid: i32) -> &mut AddressSpace {
        &mut self.image(builder, pid, time).space
    }

    #[inline]
    pub fn thread(&mut self, builder: &mut Builder, time: Nanos, pid: i32, tid: i32) -> ThreadId {
        let image = self.image(builder, pid, time);
        image.threads.get(&tid).map(|names| names.at(time)).unwrap_or_else(|| {
            let name = builder.definitions().processes[image.process].name;
            image.add_thread(builder, tid, name, None)
        })
    }

    #[inline]
    fn image(&mut self, builder: &mut Builder, pid: i32, time: Nanos) -> &mut ProcessImage {
        let images = self.images.entry(pid).or_default();
        if images.is_empty() {
            images.push(ProcessImage::new(
                builder,
                time,
                Process { pid, ..Default::default() },
                None,
            ));
        }
        let index = images.iter().rposition(|image| image.since <= time).unwrap_or(0);
        &mut images[index]
    }

    fn begin(
        &mut self,
        builder: &mut Builder,
        time: Nanos,
        row: Process,
        born: Option<Nanos>,
    ) -> &mut ProcessImage {
        let images = self.images.entry(row.pid).or_default();
        if let Some(before) = images.last() {
            before.end(builder, time);
        }
        images.push_mut(ProcessImage::new(builder, time, row, born))
    }

    pub(crate) fn processes_of(&self, runtime: Runtime) -> impl Iterator<Item = ProcessId> {
        let images = self.images.values().flatten();
        images.filter(move |image| image.space.runtime == runtime).map(|image| image.process)
    }

    pub(crate) fn forget_ended(&mut self, builder: &Builder, before: Nanos) {
        let profile = builder.definitions();
        let recent = |end: Option<Nanos>| end.is_none_or(|time| time >= before);
        self.retain(|image| {
            image.threads.retain(|_, names| {
                names.forget_before(before);
                recent(profile.threads[names.current].end)
            });
            if let Some(jit) = &image.space.jit {
                jit.forget_ended(before);
            }
            recent(profile.processes[image.process].end)
        });
    }

    pub(crate) fn renumber(&mut self, ids: &Renumbering) {
        self.retain(|image| {
            image.threads.retain(|_, names| names.renumber(ids));
            ids.update(&mut image.process)
        });
    }

    fn retain(&mut self, mut keep: impl FnMut(&mut ProcessImage) -> bool) {
        self.images.retain(|_, images| {
            images.retain_mut(&mut keep);
            !images.is_empty()
        });
    }
}

impl ProcessImage {
    fn new(builder: &mut Builder, since: Nanos, mut row: Process, born: Option<Nanos>) -> Self {
        if row.name == StringId::EMPTY {
            row.name = builder.string(&format!("[pid {}]", row.pid));
        }
        Self {
            process: builder.add_process(row),
            born,
            since,
            space: AddressSpace::default(),
            threads: FxHashMap::default(),
            running_threads: 0,
        }
    }

    fn add_thread(
        &mut self,
        builder: &mut Builder,
        tid: i32,
        name: StringId,
        start: Option<Nanos>,
    ) -> ThreadId {
        // A thread that is first heard of after its process has ended is over too.
        let end = builder.definitions().processes[self.process].end;
        let thread = builder.add_thread(Thread { process: self.process, tid, name, start, end });
        self.threads.insert(tid, ThreadNames::new(thread, start));
        self.running_threads += usize::from(end.is_none());
        thread
    }

    fn end(&self, builder: &mut Builder, time: Nanos) {
        builder.process_mut(self.process).end.get_or_insert(time);
        for names in self.threads.values() {
            builder.thread_mut(names.current).end.get_or_insert(time);
        }
    }

    fn end_thread(&mut self, builder: &mut Builder, tid: i32, time: Nanos) {
        if let Some(thread) = self.threads.get(&tid).map(|names| names.current)
            && builder.definitions().threads[thread].end.is_none()
        {
            builder.thread_mut(thread).end = Some(time);
            self.running_threads -= 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Mapping, RuntimeAddress};

    fn process_at(tasks: &mut Tasks, builder: &mut Builder, time: Nanos) -> (u32, String) {
        let thread = tasks.thread(builder, time, 7, 7);
        let profile = builder.definitions();
        (profile.threads[thread].process.0, profile.strings[profile.process_of(thread).name].into())
    }

    #[test]
    fn an_exec_and_a_reused_pid_are_new_processes_with_their_own_memory() {
        let tasks = &mut Tasks::default();
        let builder = &mut Builder::new();
        tasks.rename(builder, 0, 1, 1, "sh");
        tasks.space(builder, 0, 1).map(Mapping::new(1..9, 0, None));
        tasks.fork(builder, 10, (1, 1), (7, 7));
        tasks.exec(builder, 20, 7, "mill");
        tasks.exit(builder, 30, 7, 7);
        tasks.fork(builder, 40, (1, 1), (7, 7));

        let seen = [15, 25, 35, 45].map(|time| process_at(tasks, builder, time));
        assert_eq!(
            seen,
            [(1, "sh"), (2, "mill"), (2, "mill"), (3, "sh")].map(|(n, s)| (n, s.into()))
        );
        let mapped = [15, 25, 45]
            .map(|time| tasks.space(builder, time, 7).find(RuntimeAddress(5)).is_some());
        assert_eq!(mapped, [true, false, true]);
        let ends: Vec<_> =
            builder.definitions().processes.iter().map(|process| process.end).collect();
        assert_eq!(ends, [None, Some(20), Some(30), None]);
    }

    #[test]
    fn each_name_has_one_row_and_all_are_one_thread() {
        let tasks = &mut Tasks::default();
        let builder = &mut Builder::new();
        tasks.rename(builder, 0, 7, 8, "idle");
        for (time, name) in [(10, "job"), (20, "idle"), (30, "job"), (35, "job"), (40, "idle")] {
            tasks.rename(builder, time, 7, 8, name);
        }
        tasks.exit(builder, 50, 7, 8);
        let rows = [5, 15, 25, 35, 45].map(|time| tasks.thread(builder, time, 7, 8));
        assert_eq!(rows, [0, 1, 0, 1, 0].map(ThreadId));
        tasks.fork(builder, 60, (7, 7), (7, 8));
        let profile = builder.definitions();
        let names: Vec<_> = profile.threads.iter().map(|row| &profile.strings[row.name]).collect();
        assert_eq!(names[..2], ["idle", "job"]);
        assert_eq!(*profile.whole_threads(), [0, 0, 2].map(ThreadId));
    }

    #[test]
    fn a_process_outlives_its_first_thread() {
        let tasks = &mut Tasks::default();
        let builder = &mut Builder::new();
        tasks.exec(builder, 0, 7, "mill");
        tasks.fork(builder, 1, (7, 7), (7, 8));
        tasks.exit(builder, 2, 7, 7);
        assert_eq!(builder.definitions().processes[ProcessId(0)].end, None);
        tasks.exit(builder, 3, 7, 8);
        assert_eq!(builder.definitions().processes[ProcessId(0)].end, Some(3));
        tasks.forget_ended(builder, 4);
        assert!(tasks.images.is_empty());
    }
}
