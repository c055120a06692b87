//! What the nodes of a tree stand for, and what they are called.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use smolder_model::paths::Call;
use smolder_model::*;

use crate::folds::Folder;
use crate::{Analysis, Fold, Shape, Split, View, is_overhead, text};

const UNKNOWN: &str = "[unknown]";

/// Where a shape merges processes or threads by name, the id is that of the first so named.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Label {
    /// The root of a tree.
    All,
    Process(ProcessId),
    Thread(ThreadId),
    Function(FunctionId),
    /// A run of frames in a simplified stack.
    Fold(Fold),
}

impl Label {
    pub fn function(self) -> Option<FunctionId> {
        if let Self::Function(function) = self { Some(function) } else { None }
    }

    pub fn fold(self) -> Option<Fold> {
        if let Self::Fold(fold) = self { Some(fold) } else { None }
    }

    /// Whether it is part of a stack, and not something above the stacks.
    pub fn is_frame(self) -> bool {
        matches!(self, Self::Function(_) | Self::Fold(_))
    }
}

/// The process node and the thread node above each thread's stacks. A level that is not shown is
/// empty.
pub(crate) struct Groups {
    processes: Vec<Label>,
    threads: Vec<Label>,
}

impl Groups {
    pub fn new(analysis: &Analysis, shape: &Shape) -> Self {
        let profile = analysis.profile();
        let Shape { processes, threads, .. } = *shape;
        let mut groups = Self { processes: Vec::new(), threads: Vec::new() };
        if profile.processes.iter().all(|process| process.name == StringId::EMPTY) {
            return groups;
        }
        if processes != Split::Merged {
            let firsts = analysis.process_representatives(shape, processes);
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
fn representatives<I: Id>(names: impl Iterator<Item = StringId>, split: Split) -> Table<I, I> {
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

impl Analysis {
    /// For each process, the one that stands for it where a shape's processes are split so.
    pub fn process_representatives(
        &self,
        shape: &Shape,
        split: Split,
    ) -> Table<ProcessId, ProcessId> {
        if shape.simplify && split == Split::ByName {
            return self.process_names().firsts.clone();
        }
        representatives(self.profile().processes.iter().map(|process| process.name), split)
    }

    /// The fold that a function is in, unless it joins that of its caller.
    pub fn own_fold(&self, function: FunctionId) -> Option<Fold> {
        self.folder().own_fold(function)
    }

    #[inline]
    fn folder(&self) -> Folder<'_> {
        Folder { profile: self.profile(), classifier: self.classifier() }
    }

    /// Without its brackets. That of a built-in rule can be translated.
    pub fn fold_name(&self, fold: Fold) -> &str {
        let profile = self.profile();
        let name = match fold {
            Fold::Rule(rule) => &self.categories().get(rule).name,
            Fold::Unnamed(Some(id)) => {
                text::without_version(&profile.strings[profile.libraries[id].name])
            }
            Fold::Unnamed(None) => "",
        };
        if name.is_empty() { UNKNOWN } else { name }.trim_matches(['[', ']'])
    }
}

impl View {
    /// A label as people read it: its [`plain_name`](Self::plain_name), with processes' names whole
    /// and Smolder's own processes marked.
    pub fn name(&self, label: Label) -> Cow<'_, str> {
        let Label::Process(id) = label else { return self.plain_name(label) };
        let name = if self.query().shape.simplify {
            self.plain_name(label)
        } else {
            self.process_title(id, &self.analysis().process_names().programs[id])
        };
        if is_overhead(self.profile(), id) { format!("{name} [overhead]").into() } else { name }
    }

    /// The same with nothing shortened, for tooltips and for copying.
    pub fn whole_name(&self, label: Label) -> Cow<'_, str> {
        match label {
            Label::Function(function) => self.profile().function_name(function).into(),
            _ => self.name(label),
        }
    }

    /// A label for other programs: as it was recorded, unless the shape simplifies. Processes and
    /// threads carry their id where the shape tells them apart.
    pub fn plain_name(&self, label: Label) -> Cow<'_, str> {
        let profile = self.profile();
        let shape = &self.query().shape;
        match label {
            Label::All => "all".into(),
            Label::Function(id) if shape.simplify => text::short_name(profile.function_name(id)),
            Label::Function(id) => profile.function_name(id).into(),
            Label::Fold(fold) => format!("[{}]", self.analysis().fold_name(fold)).into(),
            Label::Process(id) if shape.simplify => {
                self.process_title(id, self.analysis().process_name(id))
            }
            Label::Process(id) => {
                self.process_title(id, &profile.strings[profile.processes[id].name])
            }
            Label::Thread(id) => {
                let Thread { process, tid, .. } = profile.threads[id];
                let name = thread_name(profile, id);
                let name = if shape.simplify && name == profile.processes[process].name {
                    &self.analysis().process_names().programs[process]
                } else {
                    &profile.strings[name]
                };
                task_title(name, tid, shape.threads)
            }
        }
    }

    fn process_title<'a>(&self, process: ProcessId, name: &'a str) -> Cow<'a, str> {
        task_title(name, self.profile().processes[process].pid, self.query().shape.processes)
    }

    /// A stack as this view's trees show it, outermost first, each with whether it was inlined.
    pub fn labels(&self, stack: StackId) -> Vec<(Label, bool)> {
        let frames = self.frames(stack).into_iter();
        self.folded(frames.map(|it| Call::new(it.frame.function, it.inlined)))
    }

    /// The labels of a stack's frames, which come outermost first.
    pub(crate) fn folded(&self, calls: impl Iterator<Item = Call>) -> Vec<(Label, bool)> {
        let mut labels = Vec::new();
        let mut caller = None;
        for call in calls {
            let fold = self.folder().and_then(|folder| folder.fold(caller, call.function()));
            caller = Some((call.function(), fold));
            labels.push(self.frame_label(call, fold));
        }
        labels.dedup_by(|next, kept| next == kept && next.0.fold().is_some());
        labels
    }

    /// `None` where stacks are raw.
    #[inline]
    pub(crate) fn folder(&self) -> Option<Folder<'_>> {
        self.query().shape.simplify.then(|| self.analysis().folder())
    }

    /// The label of a frame that belongs to `fold`, and whether that label was inlined.
    #[inline]
    pub(crate) fn frame_label(&self, call: Call, fold: Option<Fold>) -> (Label, bool) {
        match fold.filter(|fold| !self.query().shape.opened.contains(fold)) {
            Some(fold) => (Label::Fold(fold), false),
            None => (Label::Function(call.function()), call.inlined()),
        }
    }

    /// The name of the library that holds a function or a fold; empty when there is no one such.
    pub fn library_name_of(&self, label: Label) -> &str {
        let profile = self.profile();
        match label {
            Label::Function(function) => self.library_name(function),
            Label::Fold(Fold::Unnamed(Some(id))) => &profile.strings[profile.libraries[id].name],
            _ => "",
        }
    }

    /// The name of the library that holds a function; empty when that is unknown.
    pub fn library_name(&self, function: FunctionId) -> &str {
        let profile = self.profile();
        profile.functions[function]
            .library
            .map_or("", |id| &profile.strings[profile.libraries[id].name])
    }
}

fn task_title(name: &str, id: i32, split: Split) -> Cow<'_, str> {
    let name = if name.is_empty() { UNKNOWN } else { name };
    if split == Split::ById { format!("{name} ({id})").into() } else { name.into() }
}
