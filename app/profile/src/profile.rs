//! A whole recording in memory.

use crate::*;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum LossKind {
    /// Records that the kernel or an overloaded recorder dropped.
    #[default]
    Samples,
    /// Samples that were kept without their stack copy.
    StackCopies,
    /// Waits and runs that were merged with others to bound their cost.
    Thinned,
    Allocations,
    BusMessages,
    /// Marks, logs and counter values that a program sent but that could not be read.
    Marks,
    /// Nanoseconds that the kernel charged to the target, and that no sample stands for.
    CpuTime,
}

/// Above this part of all CPU time, [`LossKind::CpuTime`] is worth a caveat.
pub const NOTABLE_UNSAMPLED_SHARE: f64 = 0.1;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Loss {
    pub time: Nanos,
    pub kind: LossKind,
    pub count: u64,
}

/// The key of the [`Detail`] that gives the recorder's pid, where it may have sampled itself.
pub const RECORDER_DETAIL: &str = "Recorder process";

/// A fact about the machine or the recording's settings.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Detail {
    /// `Machine` or `Recording`.
    pub section: String,
    pub key: String,
    pub value: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    /// Reports count seconds from here. Equal to `end` for inputs that have no times.
    pub start: Nanos,
    pub end: Nanos,
    /// When the recording's clock read 0, in nanoseconds since 1970. See [`Profile::date`].
    pub(crate) clock_origin: Option<i64>,
    /// How the samples were taken (`embedded`, `daemon`, …), or the format that they came in.
    pub sampler: String,
    pub details: Vec<Detail>,
    /// Whole sentences. Losses are not repeated here.
    pub warnings: Vec<String>,
    pub losses: Vec<Loss>,

    pub strings: Strings,
    pub libraries: Table<LibraryId, Library>,
    pub functions: Table<FunctionId, Function>,
    pub locations: Table<LocationId, Location>,
    pub(crate) frames: Vec<Frame>,
    pub stacks: Table<StackId, Stack>,
    pub processes: Table<ProcessId, Process>,
    pub threads: Table<ThreadId, Thread>,

    pub events: Table<EventId, Event>,
    pub heap: Vec<HeapEvent>,
    pub call_counts: Vec<CallCount>,
    pub marks: Vec<Mark>,
    pub logs: Vec<Log>,
    pub counters: Table<CounterId, Counter>,
    pub bus_messages: Vec<BusMessage>,
    pub bus_names: Vec<BusName>,
    pub runs: Vec<Run>,
    pub wakeups: Vec<Wakeup>,
}

impl Profile {
    /// A location's frames: first the function that holds the code, then those inlined into it.
    #[inline]
    pub fn frames(&self, location: LocationId) -> &[Frame] {
        let range = &self.locations[location].frames;
        &self.frames[range.start as usize..range.end as usize]
    }

    /// A stack's locations, leaf first.
    pub fn walk(&self, mut stack: StackId) -> impl Iterator<Item = LocationId> + '_ {
        std::iter::from_fn(move || {
            let node = (stack != StackId::EMPTY).then(|| self.stacks[stack])?;
            stack = node.parent;
            Some(node.location)
        })
    }

    pub fn function_name(&self, function: FunctionId) -> &str {
        &self.strings[self.functions[function].name]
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

    /// Sample records of all events.
    pub fn sample_count(&self) -> usize {
        self.events.iter().map(|event| event.samples.len()).sum()
    }

    pub fn lost(&self, kind: LossKind) -> u64 {
        let losses = self.losses.iter().filter(|loss| loss.kind == kind);
        losses.fold(0, |total, loss| total.saturating_add(loss.count))
    }

    /// Roughly how much memory the profile takes.
    pub fn byte_size(&self) -> usize {
        let points = self.counters.iter().map(|counter| size_of_val(&counter.points[..]));
        self.strings.byte_size()
            + self.sample_count() * size_of::<Sample>()
            + points.sum::<usize>()
            + size_of_val(&*self.details)
            + size_of_val(&*self.warnings)
            + size_of_val(&*self.events)
            + size_of_val(&*self.counters)
            + size_of_val(&*self.functions)
            + size_of_val(&*self.locations)
            + size_of_val(&*self.frames)
            + size_of_val(&*self.stacks)
            + size_of_val(&*self.processes)
            + size_of_val(&*self.threads)
            + size_of_val(&*self.heap)
            + size_of_val(&*self.marks)
            + size_of_val(&*self.logs)
            + size_of_val(&*self.bus_messages)
            + size_of_val(&*self.runs)
            + size_of_val(&*self.wakeups)
    }

    pub(crate) fn clear_timed_rows(&mut self) {
        self.events.iter_mut().for_each(|event| event.samples.clear());
        self.counters.iter_mut().for_each(|counter| counter.points.clear());
        self.losses.clear();
        self.heap.clear();
        self.call_counts.clear();
        self.marks.clear();
        self.logs.clear();
        self.bus_messages.clear();
        self.bus_names.clear();
        self.runs.clear();
        self.wakeups.clear();
    }

    pub(crate) fn sort_by_time(&mut self) {
        self.events.iter_mut().for_each(|event| event.samples.sort_by_time());
        self.counters.iter_mut().for_each(|counter| counter.points.sort_by_key(|row| row.time));
        self.losses.sort_by_key(|row| row.time);
        self.heap.sort_by_key(|row| row.time);
        self.marks.sort_by_key(|row| row.time);
        self.logs.sort_by_key(|row| row.time);
        self.bus_messages.sort_by_key(|row| row.time);
        self.bus_names.sort_by_key(|row| row.time);
        self.runs.sort_by_key(|row| row.time);
        self.wakeups.sort_by_key(|row| row.time);
    }
}
