//! Fills a profile, storing each string, function and stack once.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::*;

/// Past this many, further warnings would only bury the first ones.
const MAX_WARNINGS: usize = 100;

/// Rows that were added or changed since a file last stored them.
#[derive(Default)]
pub(crate) struct Changes {
    pub libraries: Vec<LibraryId>,
    pub named_locations: Vec<LocationId>,
    pub processes: Vec<ProcessId>,
    pub threads: Vec<ThreadId>,
}

impl Changes {
    pub fn everything(profile: &Profile) -> Self {
        Self {
            libraries: profile.libraries.ids().collect(),
            named_locations: profile.locations.ids().collect(),
            processes: profile.processes.ids().collect(),
            threads: profile.threads.ids().collect(),
        }
    }
}

/// Rows may be added in any order of time. Ids must come from this builder.
pub struct ProfileBuilder {
    pub(crate) profile: Profile,
    pub(crate) changes: Changes,
    strings: HashTable<StringId>,
    functions: FxHashMap<Function, FunctionId>,
    plain_locations: FxHashMap<FunctionId, LocationId>,
    /// Only the stacks that do not directly follow their parent: most of a new stack does.
    stacks: Branches,
}

impl Default for ProfileBuilder {
    fn default() -> Self {
        let mut profile = Profile::default();
        profile.stacks.push(Stack::default());
        Self::resume(profile)
    }
}

macro_rules! appenders {
    ($($method:ident($row:ty) => $table:ident;)*) => {$(
        #[inline]
        pub fn $method(&mut self, row: $row) {
            self.profile.$table.push(row);
        }
    )*};
}

impl ProfileBuilder {
    pub fn new() -> Self {
        Self::default()
    }

    /// Goes on from a finished profile. Its ids stay valid.
    pub fn resume(profile: Profile) -> Self {
        let mut strings = HashTable::with_capacity(profile.strings.count());
        let hash_string = |id: &StringId| FxBuildHasher.hash_one(&profile.strings[*id]);
        for id in (0..profile.strings.count()).map(StringId::from_index) {
            strings.insert_unique(hash_string(&id), id, hash_string);
        }
        let mut stacks = Branches::default();
        for (id, stack) in profile.stacks.entries().skip(1) {
            if stack.parent.0 + 1 != id.0 {
                stacks.child(stack.parent.0, stack.location.0, || id.0);
            }
        }
        let functions = profile.functions.entries().map(|(id, row)| (*row, id)).collect();
        let (changes, plain_locations) = Default::default();
        Self { profile, changes, strings, functions, plain_locations, stacks }
    }

    /// What has been added so far: unsorted, and with locations that may still lack frames.
    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    pub fn set_span(&mut self, start: Nanos, end: Nanos) {
        (self.profile.start, self.profile.end) = (start, end.max(start));
    }

    pub fn set_sampler(&mut self, sampler: &str) {
        sampler.clone_into(&mut self.profile.sampler);
    }

    pub fn add_detail(&mut self, section: &str, key: &str, value: impl Into<String>) {
        let detail = Detail { section: section.into(), key: key.into(), value: value.into() };
        self.profile.details.push(detail);
    }

    /// Adds a sentence for the user, unless it is there already.
    pub fn warn(&mut self, warning: impl Into<String>) {
        let (warning, warnings) = (warning.into(), &mut self.profile.warnings);
        match warnings.len() {
            _ if warnings.contains(&warning) => {}
            ..MAX_WARNINGS => warnings.push(warning),
            MAX_WARNINGS => warnings.push("Further warnings were left out.".into()),
            _ => {}
        }
    }

    pub fn string(&mut self, text: &str) -> StringId {
        let strings = &mut self.profile.strings;
        let hash = FxBuildHasher.hash_one(text);
        let rehash = |id: &StringId| FxBuildHasher.hash_one(&strings[*id]);
        match self.strings.entry(hash, |id| &strings[*id] == text, rehash) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => *entry.insert(strings.push(text)).get(),
        }
    }

    pub fn add_library(&mut self, library: Library) -> LibraryId {
        let id = self.profile.libraries.push(library);
        self.changes.libraries.push(id);
        id
    }

    pub fn library_mut(&mut self, id: LibraryId) -> &mut Library {
        self.changes.libraries.push(id);
        &mut self.profile.libraries[id]
    }

    pub fn function(&mut self, function: Function) -> FunctionId {
        *self.functions.entry(function).or_insert_with(|| self.profile.functions.push(function))
    }

    /// Adds a location, to be named later. The caller sees to it that each is added once.
    pub fn add_location(&mut self, library: Option<LibraryId>, address: u64) -> LocationId {
        self.profile.locations.push(Location { library, address, frames: 0..0 })
    }

    /// Sets or replaces a location's frames, outermost first.
    pub fn name_location(&mut self, location: LocationId, frames: &[Frame]) {
        let start = self.profile.frames.len() as u32;
        self.profile.frames.extend_from_slice(frames);
        self.profile.locations[location].frames = start..self.profile.frames.len() as u32;
        self.changes.named_locations.push(location);
    }

    /// The one location of a function whose addresses and lines are unknown.
    pub fn location_of(&mut self, function: Function) -> LocationId {
        let (library, function) = (function.library, self.function(function));
        if let Some(&location) = self.plain_locations.get(&function) {
            return location;
        }
        let location = self.add_location(library, 0);
        self.name_location(location, &[Frame { function, ..Frame::default() }]);
        self.plain_locations.insert(function, location);
        location
    }

    /// The root for stacks whose outer callers are unknown.
    pub fn truncated_root(&mut self) -> StackId {
        let name = self.string(TRUNCATED);
        let kind = CodeKind::Truncated;
        let location = self.location_of(Function { name, kind, ..Function::default() });
        self.stack(StackId::EMPTY, location)
    }

    /// The stack in which `parent` calls `location`.
    #[inline]
    pub fn stack(&mut self, parent: StackId, location: LocationId) -> StackId {
        let (stacks, stack) = (&mut self.profile.stacks, Stack { parent, location });
        match stacks.get(parent.index() + 1) {
            None => stacks.push(stack),
            Some(next) if *next == stack => StackId(parent.0 + 1),
            Some(_) => StackId(self.stacks.child(parent.0, location.0, || stacks.push(stack).0)),
        }
    }

    pub fn add_process(&mut self, process: Process) -> ProcessId {
        let id = self.profile.processes.push(process);
        self.changes.processes.push(id);
        id
    }

    pub fn process_mut(&mut self, id: ProcessId) -> &mut Process {
        self.changes.processes.push(id);
        &mut self.profile.processes[id]
    }

    pub fn add_thread(&mut self, thread: Thread) -> ThreadId {
        let id = self.profile.threads.push(thread);
        self.changes.threads.push(id);
        id
    }

    pub fn thread_mut(&mut self, id: ThreadId) -> &mut Thread {
        self.changes.threads.push(id);
        &mut self.profile.threads[id]
    }

    pub fn add_event(
        &mut self,
        name: &str,
        kind: EventKind,
        unit: Unit,
        period: Option<Nanos>,
    ) -> EventId {
        let name = self.string(name);
        self.profile.events.push(Event { name, kind, unit, period, samples: Samples::default() })
    }

    pub fn set_period(&mut self, event: EventId, period: Nanos) {
        self.profile.events[event].period = Some(period);
    }

    #[inline]
    pub fn add_sample(&mut self, event: EventId, sample: Sample) {
        self.profile.events[event].samples.push(sample);
    }

    pub fn add_counter(&mut self, counter: Counter) -> CounterId {
        self.profile.counters.push(counter)
    }

    pub fn add_counter_point(&mut self, counter: CounterId, time: Nanos, value: f64) {
        self.profile.counters[counter].points.push(CounterPoint { time, value });
    }

    appenders! {
        add_loss(Loss) => losses;
        add_heap_event(HeapEvent) => heap;
        add_call_count(CallCount) => call_counts;
        add_mark(Mark) => marks;
        add_log(Log) => logs;
        add_bus_message(BusMessage) => bus_messages;
        add_bus_name(BusName) => bus_names;
        add_run(Run) => runs;
        add_wakeup(Wakeup) => wakeups;
    }

    /// Sorts the timed tables, and calls the locations that were never named by their addresses.
    pub fn finish(self) -> Profile {
        let mut profile = self.profile;
        drop((self.strings, self.stacks));
        profile.settle();
        profile
    }
}

impl Profile {
    /// Establishes what readers of a finished profile rely on.
    pub(crate) fn settle(&mut self) {
        for id in self.locations.ids() {
            let Location { library, address, ref frames } = self.locations[id];
            if !frames.is_empty() {
                continue;
            }
            let row = library.map(|library| self.libraries[library]).unwrap_or_default();
            let name = self.strings.push(&offset_name(&self.strings[row.name], address));
            let function = Function { name, library, kind: row.kind, identity: 0, unnamed: true };
            let frame = Frame { function: self.functions.push(function), ..Frame::default() };
            let start = self.frames.len() as u32;
            self.frames.push(frame);
            self.locations[id].frames = start..start + 1;
        }
        self.settle_date();
        self.sort_by_time();
    }
}
