//! Takes a recording's rows, and stores each string, function and stack once.

mod sealing;
mod taking_back;

use std::hash::BuildHasher;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use rustc_hash::{FxBuildHasher, FxHashMap};
use sealing::Unsealed;
pub use taking_back::StackRow;

use crate::branches::Branches;
use crate::*;

/// Past this many, further warnings would only bury the first ones.
const MAX_WARNINGS: usize = 100;

/// A recorder [`seal`](Self::seal)s it again and again, and an importer [`finish`](Self::finish)es
/// it once. Rows may be added in any order of time. Ids must come from this builder.
pub struct Builder {
    pub(crate) definitions: Definitions,
    pub(crate) samples: Table<EventId, EventSamples>,
    pub(crate) tables: Tables,
    /// `None` until the first seal, when everything is new.
    unsealed: Option<Unsealed>,
    /// The lowest location whose functions have changed since indexes were last dropped.
    renamed: Option<LocationId>,
    strings: HashTable<StringId>,
    functions: FxHashMap<Function, FunctionId>,
    plain_locations: FxHashMap<FunctionId, LocationId>,
    /// Only the stacks that do not directly follow their parent: most of a new stack does.
    stacks: Branches,
}

impl Default for Builder {
    fn default() -> Self {
        Self::resume(Snapshot::default())
    }
}

impl Builder {
    pub fn new() -> Self {
        Self::default()
    }

    /// Goes on from a snapshot, to add names. Its ids stay valid.
    pub fn resume(snapshot: Snapshot) -> Self {
        let Snapshot { definitions, samples, tables } = snapshot;
        let mut strings = HashTable::with_capacity(definitions.strings.count());
        let hash = |id: &StringId| FxBuildHasher.hash_one(&definitions.strings[*id]);
        for id in (0..definitions.strings.count()).map(StringId::from_index) {
            strings.insert_unique(hash(&id), id, hash);
        }
        Self {
            functions: definitions.functions.entries().map(|(id, row)| (*row, id)).collect(),
            definitions,
            samples,
            tables,
            unsealed: None,
            renamed: None,
            strings,
            plain_locations: FxHashMap::default(),
            stacks: Branches::default(),
        }
    }

    /// With locations that may still lack frames.
    pub fn definitions(&self) -> &Definitions {
        &self.definitions
    }

    /// Those that are not sealed yet.
    pub fn samples(&self) -> &Table<EventId, EventSamples> {
        &self.samples
    }

    pub fn sample_count(&self) -> usize {
        self.samples.iter().map(EventSamples::len).sum()
    }

    /// The rows that are not sealed yet, unsorted.
    pub fn tables(&self) -> &Tables {
        &self.tables
    }

    /// Whether some location still waits for its names.
    pub fn has_unnamed_locations(&self) -> bool {
        self.definitions.locations.iter().rev().any(|location| location.frames.is_empty())
    }

    /// Roughly how much memory its rows take.
    pub fn byte_size(&self) -> usize {
        let samples = self.samples.iter().map(EventSamples::byte_size);
        self.definitions.byte_size() + self.tables.byte_size() + samples.sum::<usize>()
    }

    pub fn set_span(&mut self, start: Nanos, end: Nanos) {
        self.definitions.start = start;
        self.definitions.end = end.max(start);
    }

    pub fn set_sampler(&mut self, sampler: Sampler) {
        self.definitions.sampler = sampler;
    }

    pub fn add_detail(&mut self, section: &str, key: &str, value: impl Into<String>) {
        let detail = Detail { section: section.into(), key: key.into(), value: value.into() };
        self.definitions.details.push(detail);
    }

    /// Adds a warning, unless it is there already.
    pub fn warn(&mut self, warning: Warning) {
        let warnings = &mut self.definitions.warnings;
        match warnings.len() {
            _ if warnings.iter().any(|known| known.text == warning.text) => {}
            ..MAX_WARNINGS => warnings.push(warning),
            MAX_WARNINGS => {
                warnings.push(Warning::new(WarningKind::Limit, "Further warnings were left out."))
            }
            _ => {}
        }
    }

    pub fn advice(&mut self, kind: AdviceKind, text: &str) -> Advice {
        Advice { kind, text: self.string(text) }
    }

    pub(crate) fn copy_notes(&mut self, from: &Definitions) {
        self.set_span(from.start, from.end);
        self.set_sampler(from.sampler.clone());
        self.definitions.clock_origin = from.clock_origin;
        self.definitions.details.clone_from(&from.details);
        self.definitions.warnings.clone_from(&from.warnings);
    }

    pub fn string(&mut self, text: &str) -> StringId {
        let strings = &mut self.definitions.strings;
        let hash = FxBuildHasher.hash_one(text);
        let rehash = |id: &StringId| FxBuildHasher.hash_one(&strings[*id]);
        match self.strings.entry(hash, |id| &strings[*id] == text, rehash) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => *entry.insert(strings.push(text)).get(),
        }
    }

    pub fn add_library(&mut self, library: Library) -> LibraryId {
        let id = self.definitions.libraries.push(library);
        self.note_change(id);
        id
    }

    pub fn library_mut(&mut self, id: LibraryId) -> &mut Library {
        self.note_change(id);
        &mut self.definitions.libraries[id]
    }

    pub fn function(&mut self, function: Function) -> FunctionId {
        let functions = &mut self.definitions.functions;
        *self.functions.entry(function).or_insert_with(|| functions.push(function))
    }

    /// Adds a location, to be named later. The caller sees to it that each is added once.
    pub fn add_location(&mut self, library: Option<LibraryId>, address: u64) -> LocationId {
        self.definitions.locations.push(Location { library, address, frames: 0..0 })
    }

    /// For a builder that is never sealed, once a file offset can be turned into an ELF address.
    pub fn set_address(&mut self, location: LocationId, address: u64) {
        self.definitions.locations[location].address = address;
    }

    /// Sets or replaces a location's frames, outermost first.
    pub fn name_location(&mut self, location: LocationId, frames: &[Frame]) {
        let old = self.definitions.frames(location);
        let function = |frame: &Frame| frame.function;
        if !old.is_empty() && !old.iter().map(function).eq(frames.iter().map(function)) {
            self.renamed = Some(self.renamed.map_or(location, |lowest| lowest.min(location)));
        }
        let Definitions { locations, frames: all, .. } = &mut self.definitions;
        let start = all.len() as u32;
        all.extend_from_slice(frames);
        locations[location].frames = start..all.len() as u32;
        self.note_change(location);
    }

    /// The one location of a function whose addresses and lines are unknown.
    pub fn location_of(&mut self, function: Function) -> LocationId {
        let library = function.library;
        let function = self.function(function);
        if let Some(&location) = self.plain_locations.get(&function) {
            return location;
        }
        let location = self.add_location(library, 0);
        self.name_location(location, &[Frame { function, ..Frame::default() }]);
        self.plain_locations.insert(function, location);
        location
    }

    /// Lets [`location_of`](Self::location_of) find a copied location.
    pub(crate) fn note_if_plain(&mut self, location: LocationId) {
        if let [Frame { function, file: StringId::EMPTY, .. }] = *self.definitions.frames(location)
            && self.definitions.locations[location].address == 0
        {
            self.plain_locations.insert(function, location);
        }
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
        let stacks = self.definitions.stacks.pages_mut();
        let stack = Stack { parent, location };
        let next = StackId(parent.0 + 1);
        if next.index() == stacks.count() {
            stacks.push(stack)
        } else if stacks[next] == stack {
            next
        } else {
            StackId(self.stacks.child(parent.0, location.0, || stacks.push(stack).0))
        }
    }

    pub fn add_call_count(&mut self, count: CallCount) {
        self.definitions.call_counts.push(count);
    }

    pub fn add_process(&mut self, process: Process) -> ProcessId {
        let id = self.definitions.processes.push(process);
        self.note_change(id);
        id
    }

    pub fn process_mut(&mut self, id: ProcessId) -> &mut Process {
        self.note_change(id);
        &mut self.definitions.processes[id]
    }

    pub fn add_thread(&mut self, thread: Thread) -> ThreadId {
        let id = self.definitions.threads.push(thread);
        self.note_change(id);
        id
    }

    pub fn thread_mut(&mut self, id: ThreadId) -> &mut Thread {
        self.note_change(id);
        &mut self.definitions.threads[id]
    }

    pub fn add_event(
        &mut self,
        name: &str,
        kind: EventKind,
        unit: Unit,
        period: Option<Nanos>,
    ) -> EventId {
        let name = self.string(name);
        self.define_event(Event { name, kind, unit, period })
    }

    pub(crate) fn define_event(&mut self, event: Event) -> EventId {
        self.samples.push(EventSamples::default());
        self.definitions.events.push(event)
    }

    pub fn set_period(&mut self, event: EventId, period: Nanos) {
        self.note_change(event);
        self.definitions.events[event].period = Some(period);
    }

    pub fn add_counter(&mut self, counter: Counter) -> CounterId {
        self.definitions.counters.push(counter)
    }

    #[inline]
    pub fn add_sample(&mut self, event: EventId, sample: Sample) {
        self.samples[event].push(sample, &self.definitions);
    }

    /// Adds a row to the timed table of its type.
    #[inline]
    pub fn add<Row: Timed>(&mut self, row: Row) {
        Row::table_mut(&mut self.tables).push(row);
    }

    /// Everything, for a builder that was never sealed.
    pub fn finish(mut self) -> Snapshot {
        self.settle();
        Snapshot::new(self.definitions, self.samples, self.tables)
    }

    pub(crate) fn snapshot(&mut self) -> Snapshot {
        self.settle();
        self.tables.sort_by_time();
        Snapshot::new(self.definitions.clone(), self.samples.clone(), self.tables.clone())
    }

    /// Calls the locations that have no names by their addresses, and closes the blocks.
    fn settle(&mut self) {
        for id in self.definitions.locations.ids() {
            if self.definitions.frames(id).is_empty() {
                self.name_by_address(id);
            }
        }
        self.forget_outdated_paths();
        for samples in self.samples.iter_mut() {
            samples.close_all(&self.definitions);
        }
    }

    fn name_by_address(&mut self, id: LocationId) {
        let Location { library, address, .. } = self.definitions.locations[id];
        let row = library.map(|library| self.definitions.libraries[library]).unwrap_or_default();
        let name = self.string(&offset_name(&self.definitions.strings[row.name], address));
        let function = Function { name, library, kind: row.kind, identity: 0, unnamed: true };
        let frame = Frame { function: self.function(function), ..Frame::default() };
        self.name_location(id, &[frame]);
    }

    pub(crate) fn forget_outdated_paths(&mut self) {
        if let Some(renamed) = self.renamed.take() {
            self.samples.iter_mut().for_each(|samples| samples.forget_paths_through(renamed));
        }
    }

    fn note_change<I: Id>(&mut self, id: I) {
        if let Some(unsealed) = &mut self.unsealed {
            unsealed.changed[I::KIND].push(id.index() as u32);
        }
    }
}
