//! Adds segments up to snapshots.

use rustc_hash::FxHashMap;

use crate::checker::place;
use crate::segment::Counts;
use crate::*;

const UNREADABLE: &str = "[the file has changed since it was opened]";

/// Takes segments in one numbering, from anywhere: they are checked before anything is added.
pub struct Accumulator {
    builder: Builder,
    counts: Counts,
    merged: Merged,
    /// Libraries that are known by more than their path.
    libraries: FxHashMap<Library, LibraryId>,
}

/// The builder's id for each id of the segments. Equal rows share one, since analysis tells
/// strings and functions apart by their ids. All other ids stay as they are.
struct Merged {
    strings: Vec<StringId>,
    libraries: Vec<LibraryId>,
    functions: Vec<FunctionId>,
}

impl Visitor for Merged {
    #[inline]
    fn id(&mut self, kind: IdKind, id: &mut u32) {
        match kind {
            IdKind::String => *id = self.strings[*id as usize].0,
            IdKind::Library => *id = self.libraries[*id as usize].0,
            IdKind::Function => *id = self.functions[*id as usize].0,
            _ => {}
        }
    }
}

impl Default for Accumulator {
    fn default() -> Self {
        let strings = vec![StringId::EMPTY];
        Self {
            builder: Builder::new(),
            counts: Counts::initial(),
            merged: Merged { strings, libraries: Vec::new(), functions: Vec::new() },
            libraries: FxHashMap::default(),
        }
    }
}

impl Accumulator {
    /// With locations that may still lack frames.
    pub fn definitions(&self) -> &Definitions {
        self.builder.definitions()
    }

    pub fn byte_size(&self) -> usize {
        self.builder.byte_size()
    }

    /// Adds all of a segment, or nothing of it.
    pub fn append(&mut self, mut segment: Segment) -> Result<(), BadSegment> {
        self.counts = self.counts.check(&mut segment).ok_or(BadSegment)?;
        self.add_notes(&mut segment);
        self.add_code(&segment);
        self.add_tasks_and_events(&segment);

        let Builder { definitions, samples, tables, .. } = &mut self.builder;
        for (event, new) in &segment.samples {
            samples[*event].append(new, definitions);
        }
        for mut indexed in segment.indexes {
            indexed.visit(&mut self.merged);
            samples[indexed.event].close_with(indexed.first as usize, indexed.paths, definitions);
        }
        tables.add_since(&segment.tables, Nanos::MIN, &mut self.merged);
        Ok(())
    }

    pub fn snapshot(&mut self) -> Snapshot {
        self.builder.snapshot()
    }

    pub fn finish(self) -> Snapshot {
        self.builder.finish()
    }

    /// Counts stacks that the caller keeps out of the segments, for
    /// [`finish_with_stacks`](Self::finish_with_stacks). Then it must keep all of them out.
    pub fn skip_stacks(&mut self, count: usize) -> Result<(), BadSegment> {
        self.counts.add(IdKind::Stack, count).ok_or(BadSegment)
    }

    /// `read` runs when a stack is first needed, and passes the skipped stacks on in order. Any
    /// that it no longer has, or that make no sense, get a frame that says so.
    pub fn finish_with_stacks(
        mut self,
        read: impl FnOnce(&mut dyn FnMut(&[NewStack])) + Send + 'static,
    ) -> Snapshot {
        let count = self.counts[IdKind::Stack] as usize;
        let name = self.builder.string(UNREADABLE);
        let function = Function { name, kind: CodeKind::Truncated, ..Function::default() };
        let unreadable =
            Stack { parent: StackId::EMPTY, location: self.builder.location_of(function) };
        let locations = self.counts[IdKind::Location];
        let load = move || {
            let mut pages = StackPages::default();
            read(&mut |stacks| {
                for &stack in stacks.iter().take(count - pages.count()) {
                    let stack = place(stack, pages.count()).filter(|it| it.location.0 < locations);
                    pages.push(stack.unwrap_or(unreadable));
                }
            });
            while pages.count() < count {
                pages.push(unreadable);
            }
            pages
        };
        self.builder.definitions.stacks = Stacks::deferred(count, Box::new(load));
        self.finish()
    }

    fn add_notes(&mut self, segment: &mut Segment) {
        if let Some(span) = &segment.span {
            self.builder.set_span(span.start, span.end);
            self.builder.set_sampler(span.sampler.clone());
        }
        let clock_origin = &mut self.builder.definitions.clock_origin;
        *clock_origin = segment.clock_origin.or(*clock_origin);
        self.builder.definitions.details.append(&mut segment.details);
        self.builder.definitions.warnings.append(&mut segment.warnings);
    }

    fn add_code(&mut self, segment: &Segment) {
        let strings = segment.strings.starting_at(1).map(|text| self.builder.string(text));
        self.merged.strings.extend(strings);
        for (id, library) in &segment.libraries {
            let library = library.visited(&mut self.merged);
            self.add_library(*id, library);
        }
        let Self { builder, merged, .. } = self;
        for function in &segment.functions {
            let function = builder.function(function.visited(merged));
            merged.functions.push(function);
        }
        for location in &segment.locations {
            let (library, address) = location.visited(merged);
            builder.add_location(library, address);
        }
        for (location, frames) in segment.names.visited(merged).iter() {
            builder.name_location(location, frames);
        }
        builder.forget_outdated_paths();
        builder.definitions.call_counts.extend(segment.call_counts.visited(merged));
        for &stack in &segment.stacks {
            let stacks = builder.definitions.stacks.pages_mut();
            stacks.push(place(stack, stacks.count()).unwrap_or_default());
        }
    }

    fn add_library(&mut self, id: LibraryId, library: Library) {
        let libraries = &mut self.builder.definitions.libraries;
        if let Some(&known) = self.merged.libraries.get(id.index()) {
            libraries[known] = library;
            return;
        }
        // Two programs without a build id can be at one path in turn.
        let id = if library.kind == CodeKind::User && library.build_id == StringId::EMPTY {
            libraries.push(library)
        } else {
            let key = Library { advice: None, ..library };
            *self.libraries.entry(key).or_insert_with(|| libraries.push(library))
        };
        self.merged.libraries.push(id);
    }

    fn add_tasks_and_events(&mut self, segment: &Segment) {
        let Self { builder, merged, .. } = self;
        for (id, process) in &segment.processes {
            builder.definitions.processes.set(*id, process.visited(merged));
        }
        for (id, thread) in &segment.threads {
            builder.definitions.threads.set(*id, thread.visited(merged));
        }
        for event in &segment.events {
            builder.define_event(event.visited(merged));
        }
        for &(event, period) in &segment.periods {
            builder.definitions.events[event].period = period;
        }
        for counter in &segment.counters {
            builder.add_counter(counter.visited(merged));
        }
    }
}
