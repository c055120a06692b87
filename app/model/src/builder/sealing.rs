//! Cuts segments from a builder, and lets it forget what is no longer used.

use super::Builder;
use crate::copier::Copier;
use crate::references::ByKind;
use crate::*;

/// Tells what no segment has yet.
#[derive(Default)]
pub(super) struct Unsealed {
    /// How many rows of each table that only grows are in segments.
    sealed: ByKind<usize>,
    details: usize,
    warnings: usize,
    call_counts: usize,
    /// Rows of the other tables that were added or changed, some more than once.
    pub changed: ByKind<Vec<u32>>,
    /// A restart carries these over.
    owned_names: Vec<BusName>,
}

impl Unsealed {
    fn everything(definitions: &Definitions) -> Self {
        let mut unsealed = Self::default();
        unsealed.sealed[IdKind::String] = 1;
        unsealed.sealed[IdKind::Stack] = 1;
        for (kind, count) in [
            (IdKind::Library, definitions.libraries.len()),
            (IdKind::Location, definitions.locations.len()),
            (IdKind::Process, definitions.processes.len()),
            (IdKind::Thread, definitions.threads.len()),
        ] {
            unsealed.changed[kind].extend(0..count as u32);
        }
        unsealed
    }

    fn take_changed<I: Id>(&mut self) -> impl Iterator<Item = I> + use<I> {
        let mut ids = std::mem::take(&mut self.changed[I::KIND]);
        ids.sort_unstable();
        ids.dedup();
        ids.into_iter().map(|id| I::from_index(id as usize))
    }

    fn take_rows<I: Id, Row: Copy>(&mut self, table: &Table<I, Row>) -> Vec<(I, Row)> {
        self.take_changed().map(|id| (id, table[id])).collect()
    }

    /// All but the stacks, which are too many to copy where that is not needed.
    fn take_definitions(&mut self, from: &Definitions) -> Segment {
        let mut strings = Strings::default();
        let first_string =
            std::mem::replace(&mut self.sealed[IdKind::String], from.strings.count());
        for text in from.strings.starting_at(first_string) {
            strings.push(text);
        }
        let mut names = Names::default();
        for location in self.take_changed().filter(|&id| !from.frames(id).is_empty()) {
            names.push(location, from.frames(location));
        }
        let locations = take_new(&from.locations, &mut self.sealed[IdKind::Location]);
        Segment {
            span: Some(Span { start: from.start, end: from.end, sampler: from.sampler.clone() }),
            clock_origin: from.clock_origin,
            details: take_new(&from.details, &mut self.details).to_vec(),
            warnings: take_new(&from.warnings, &mut self.warnings).to_vec(),
            strings,
            libraries: self.take_rows(&from.libraries),
            functions: take_new(&from.functions, &mut self.sealed[IdKind::Function]).to_vec(),
            locations: locations.iter().map(|row| (row.library, row.address)).collect(),
            names,
            processes: self.take_rows(&from.processes),
            threads: self.take_rows(&from.threads),
            events: take_new(&from.events, &mut self.sealed[IdKind::Event]).to_vec(),
            periods: self.take_changed().map(|id| (id, from.events[id].period)).collect(),
            counters: take_new(&from.counters, &mut self.sealed[IdKind::Counter]).to_vec(),
            call_counts: take_new(&from.call_counts, &mut self.call_counts).to_vec(),
            ..Segment::default()
        }
    }
}

/// The rows past `sealed`, which then counts them too.
fn take_new<'a, Row>(rows: &'a [Row], sealed: &mut usize) -> &'a [Row] {
    &rows[std::mem::replace(sealed, rows.len())..]
}

impl Definitions {
    /// A first segment with all definitions but the stacks.
    pub fn to_segment(&self) -> Segment {
        Unsealed::everything(self).take_definitions(self)
    }

    /// The stacks from the `first` on, as segments give them.
    pub fn new_stacks(&self, first: usize) -> impl Iterator<Item = NewStack> + '_ {
        self.stacks.pages().starting_at(first).map(|(id, stack)| NewStack {
            parent_distance: id.0 - stack.parent.0,
            location: stack.location,
        })
    }
}

impl Builder {
    /// Moves what is new into a segment. The definitions stay, and the timed rows do not.
    pub fn seal(&mut self) -> Segment {
        let Self { definitions, samples, tables, unsealed, .. } = self;
        let unsealed = unsealed.get_or_insert_with(|| Unsealed::everything(definitions));
        let mut segment = unsealed.take_definitions(definitions);
        let sealed_stacks = &mut unsealed.sealed[IdKind::Stack];
        segment.stacks = definitions.new_stacks(*sealed_stacks).collect();
        *sealed_stacks = definitions.stacks.count();

        for event in samples.ids() {
            if !samples[event].is_empty() {
                segment.samples.push((event, samples[event].take_all()));
            }
        }
        segment.tables = std::mem::take(tables);
        if !segment.tables.bus_names.is_empty() {
            let changes = unsealed.owned_names.iter().chain(&segment.tables.bus_names);
            unsealed.owned_names = owned_names(changes);
        }
        segment
    }

    /// Seals, and then starts anew with only what is likely to be needed again: the tasks that had
    /// not ended before `cutoff`, the `pinned` stacks, and the locations that were used since the
    /// last restart or still wait for names. Events and counters keep their ids.
    ///
    /// The second segment holds those rows. Whoever has kept other ids must look them up in its
    /// [`restart`](Segment::restart), or drop them.
    pub fn restart(&mut self, cutoff: Nanos, pinned: &[StackId]) -> [Segment; 2] {
        let last = self.seal();
        let old = &self.definitions;
        let mut is_kept: Table<LocationId, bool> =
            old.locations.ids().map(|id| old.frames(id).is_empty()).collect();
        for (_, stack) in old.stacks.pages().starting_at(1) {
            is_kept[stack.location] = true;
        }

        let mut copier = Copier::new(old, cutoff);
        for location in old.locations.ids().filter(|&id| is_kept[id]) {
            location.visited(&mut copier);
        }
        for stack in pinned {
            stack.visited(&mut copier);
        }
        let owned_names = self.unsealed.as_ref().map(|unsealed| &unsealed.owned_names);
        let bus_names = owned_names.map(|names| names.visited(&mut copier)).unwrap_or_default();

        let Copier { builder, ids, .. } = copier;
        *self = builder;
        self.tables.bus_names = bus_names;
        [last, Segment { restart: Some(ids), ..self.seal() }]
    }
}
