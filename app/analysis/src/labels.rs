//! What the nodes of a tree stand for, and what they are called.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use smolder_model::*;

use crate::{Split, View, is_overhead};

const UNKNOWN: &str = "[unknown]";

/// Where a shape merges processes or threads by name, the id is that of the first so named.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Label {
    /// The root of a tree.
    All,
    Process(ProcessId),
    Thread(ThreadId),
    Function(FunctionId),
}

impl Label {
    pub fn function(self) -> Option<FunctionId> {
        if let Self::Function(function) = self { Some(function) } else { None }
    }
}

/// The process node and the thread node above each thread's stacks. A level that is not shown is
/// empty.
pub(crate) struct Groups {
    processes: Vec<Label>,
    threads: Vec<Label>,
}

impl Groups {
    pub fn new(profile: &Snapshot, processes: Split, threads: Split) -> Self {
        let mut groups = Self { processes: Vec::new(), threads: Vec::new() };
        if profile.processes.iter().all(|process| process.name == StringId::EMPTY) {
            return groups;
        }
        if processes != Split::Merged {
            let names = profile.processes.iter().map(|process| process.name);
            let firsts: Table<ProcessId, ProcessId> = representatives(names, processes);
            let label = |thread: &Thread| Label::Process(firsts[thread.process]);
            groups.processes = profile.threads.iter().map(label).collect();
        }
        if threads != Split::Merged {
            let names = profile.threads.ids().map(|thread| thread_name(profile, thread));
            let firsts = match threads {
                Split::ById => profile.whole_threads(),
                _ => representatives(names, threads),
            };
            groups.threads = firsts.iter().map(|&first| Label::Thread(first)).collect();
        }
        groups
    }

    #[inline]
    pub fn process(&self, thread: ThreadId) -> Option<Label> {
        self.processes.get(thread.index()).copied()
    }

    #[inline]
    pub fn thread(&self, thread: ThreadId) -> Option<Label> {
        self.threads.get(thread.index()).copied()
    }

    pub fn has_processes(&self) -> bool {
        !self.processes.is_empty()
    }

    pub fn has_threads(&self) -> bool {
        !self.threads.is_empty()
    }
}

/// For each row, the row that stands for it.
pub(crate) fn representatives<I: Id>(
    names: impl Iterator<Item = StringId>,
    split: Split,
) -> Table<I, I> {
    let mut firsts = FxHashMap::default();
    let representative = |(row, name)| match split {
        Split::ByName => I::from_index(*firsts.entry(name).or_insert(row)),
        _ => I::from_index(row),
    };
    names.enumerate().map(representative).collect()
}

/// A thread that was never given a name goes by its process's.
pub(crate) fn thread_name(profile: &Snapshot, thread: ThreadId) -> StringId {
    match profile.threads[thread].name {
        StringId::EMPTY => profile.process_of(thread).name,
        name => name,
    }
}

impl View {
    /// A label as people read it: its [`plain_name`](Self::plain_name), with Smolder's own
    /// processes marked.
    pub fn name(&self, label: Label) -> Cow<'_, str> {
        match label {
            Label::Process(id) if is_overhead(self.profile(), id) => {
                format!("{} [overhead]", self.plain_name(label)).into()
            }
            _ => self.plain_name(label),
        }
    }

    /// A label for other programs. Processes and threads carry their id where the shape tells them
    /// apart.
    pub fn plain_name(&self, label: Label) -> Cow<'_, str> {
        let profile = self.profile();
        let shape = &self.query().shape;
        let (name, id, split) = match label {
            Label::All => return "all".into(),
            Label::Function(function) => return profile.function_name(function).into(),
            Label::Process(id) => {
                (profile.processes[id].name, profile.processes[id].pid, shape.processes)
            }
            Label::Thread(id) => (thread_name(profile, id), profile.threads[id].tid, shape.threads),
        };
        let name = if name == StringId::EMPTY { UNKNOWN } else { &profile.strings[name] };
        if split == Split::ById { format!("{name} ({id})").into() } else { name.into() }
    }

    /// The name of the library that holds a function; empty when that is unknown.
    pub fn library_name(&self, function: FunctionId) -> &str {
        let profile = self.profile();
        profile.functions[function]
            .library
            .map_or("", |id| &profile.strings[profile.libraries[id].name])
    }
}
