//! Everything in a recording that has no time of its own.

use crate::references::refers_to;
use crate::*;

/// The key of the [`Detail`] that gives the recorder's pid, where it may have sampled itself.
pub const RECORDER_DETAIL: &str = "Recorder process";
/// The key of the detail that says where a recording had probes.
pub const PROBES_DETAIL: &str = "Probed";

/// A fact about the machine or the recording's settings.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Detail {
    /// `Machine` or `Recording`.
    pub section: String,
    pub key: String,
    pub value: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counter {
    pub category: StringId,
    pub name: StringId,
    pub description: StringId,
    /// A symbol such as `%`, `B`, `B/s`, `Hz` or `W`; empty for a plain number.
    pub unit: StringId,
    /// The program that defined it; 0 for the machine's own.
    pub pid: i32,
}

refers_to! {
    Counter: category, name, description, unit;
}

/// What samples and timed rows refer to by id, and the notes on the recording as a whole.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Definitions {
    /// Reports count seconds from here. Equal to `end` for inputs that have no times.
    pub start: Nanos,
    pub end: Nanos,
    pub sampler: Sampler,
    /// When the recording's clock read 0, in nanoseconds since 1970.
    pub(crate) clock_origin: Option<i64>,
    pub details: Vec<Detail>,
    /// Losses are not repeated here.
    pub warnings: Vec<Warning>,

    pub strings: Strings,
    pub libraries: Table<LibraryId, Library>,
    pub functions: Table<FunctionId, Function>,
    pub locations: Table<LocationId, Location>,
    pub(crate) frames: Vec<Frame>,
    pub stacks: Stacks,
    pub processes: Table<ProcessId, Process>,
    pub threads: Table<ThreadId, Thread>,
    pub events: Table<EventId, Event>,
    pub counters: Table<CounterId, Counter>,
    pub call_counts: Vec<CallCount>,
}

impl Definitions {
    /// A location's frames: first the function that holds the code, then those inlined into it.
    #[inline]
    pub fn frames(&self, location: LocationId) -> &[Frame] {
        let range = &self.locations[location].frames;
        &self.frames[range.start as usize..range.end as usize]
    }

    /// A stack's locations, leaf first.
    pub fn walk(&self, mut stack: StackId) -> impl Iterator<Item = LocationId> + '_ {
        let stacks = self.stacks.pages();
        std::iter::from_fn(move || {
            let node = (stack != StackId::EMPTY).then(|| stacks[stack])?;
            stack = node.parent;
            Some(node.location)
        })
    }

    pub fn function_name(&self, function: FunctionId) -> &str {
        &self.strings[self.functions[function].name]
    }

    /// The source file of a function of a script, which is also its library.
    pub fn script_file(&self, function: &Function) -> Option<&str> {
        let library =
            &self.libraries[function.library.filter(|_| function.kind == CodeKind::Jit)?];
        (library.path != StringId::EMPTY).then(|| &self.strings[library.path])
    }

    /// Empty for a library that has none.
    pub fn advice_text(&self, library: &Library) -> &str {
        library.advice.map_or("", |advice| &self.strings[advice.text])
    }

    pub fn warning_texts(&self) -> Vec<&str> {
        self.warnings.iter().map(|warning| warning.text.as_str()).collect()
    }

    pub fn process_of(&self, thread: ThreadId) -> &Process {
        &self.processes[self.threads[thread].process]
    }

    pub fn duration(&self) -> Nanos {
        self.end.saturating_sub(self.start)
    }

    /// Seconds since the start, as reports show times.
    pub fn seconds(&self, time: Nanos) -> f64 {
        time.saturating_sub(self.start) as f64 / NANOS_PER_SECOND as f64
    }

    /// Roughly how much memory they take.
    pub fn byte_size(&self) -> usize {
        self.strings.byte_size()
            + self.stacks.byte_size()
            + size_of_val(&*self.details)
            + size_of_val(&*self.warnings)
            + size_of_val(&*self.libraries)
            + size_of_val(&*self.functions)
            + size_of_val(&*self.locations)
            + size_of_val(&*self.frames)
            + size_of_val(&*self.processes)
            + size_of_val(&*self.threads)
            + size_of_val(&*self.events)
            + size_of_val(&*self.counters)
            + size_of_val(&*self.call_counts)
    }
}
