//! The unit in which a recording travels.

use crate::paths::PathIndex;
use crate::references::{ByKind, refers_to};
use crate::*;

/// The time that the recording covers so far, and how it is sampled.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Span {
    pub start: Nanos,
    pub end: Nanos,
    pub sampler: Sampler,
}

/// Frames for locations, which can come long after the samples that use them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Names {
    locations: Vec<(LocationId, u32)>,
    frames: Vec<Frame>,
}

impl Names {
    pub fn push(&mut self, location: LocationId, frames: &[Frame]) {
        self.locations.push((location, frames.len() as u32));
        self.frames.extend_from_slice(frames);
    }

    pub fn iter(&self) -> impl Iterator<Item = (LocationId, &[Frame])> {
        let mut rest = &self.frames[..];
        self.locations.iter().map(move |&(location, count)| {
            let frames;
            (frames, rest) = rest.split_at(count as usize);
            (location, frames)
        })
    }
}

/// A stack that takes the next id.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NewStack {
    /// How far below its own id its parent's is.
    pub parent_distance: u32,
    pub location: LocationId,
}

/// An index of some of an event's samples, which came in this segment or in earlier ones.
#[derive(Clone, Debug, PartialEq)]
pub struct IndexedSamples {
    pub event: EventId,
    /// How many samples of the event come before them.
    pub first: u64,
    pub paths: PathIndex,
}

/// The definitions that are new or changed since the segment before, and the rows that were added
/// since then. Rows without an id take the next one. A row with an id replaces an earlier one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Segment {
    /// Set when ids start anew, so that this segment needs no earlier one. It then holds only what
    /// was carried over, and this says which ids those rows had. A [`Joiner`] removes such breaks.
    pub restart: Option<Renumbering>,
    pub span: Option<Span>,
    /// When the recording's clock read 0, in nanoseconds since 1970.
    pub clock_origin: Option<i64>,
    pub details: Vec<Detail>,
    pub warnings: Vec<Warning>,
    /// Its string 0 is not one of the new ones.
    pub strings: Strings,
    pub libraries: Vec<(LibraryId, Library)>,
    pub functions: Vec<Function>,
    pub locations: Vec<(Option<LibraryId>, u64)>,
    pub names: Names,
    pub stacks: Vec<NewStack>,
    pub processes: Vec<(ProcessId, Process)>,
    pub threads: Vec<(ThreadId, Thread)>,
    pub events: Vec<Event>,
    pub periods: Vec<(EventId, Option<Nanos>)>,
    pub counters: Vec<Counter>,
    pub call_counts: Vec<CallCount>,
    pub samples: Vec<(EventId, Samples)>,
    pub indexes: Vec<IndexedSamples>,
    pub tables: Tables,
}

refers_to! {
    Span: start, end;
    Names: locations, frames;
    NewStack: location;
    IndexedSamples: event, paths;
    Segment: span, libraries, functions, locations, names, stacks, processes, threads, events,
        periods, counters, call_counts, samples, indexes, tables;
}

/// How many ids of each kind there are.
pub(crate) type Counts = ByKind<u32>;

impl Counts {
    /// Before the first segment, there are the empty string and the empty stack.
    pub fn initial() -> Self {
        let mut counts = Self::default();
        counts[IdKind::String] = 1;
        counts[IdKind::Stack] = 1;
        counts
    }

    /// `None` past the number of ids that there can be.
    pub fn add(&mut self, kind: IdKind, count: usize) -> Option<()> {
        self[kind] = self[kind].checked_add(count.try_into().ok()?)?;
        Some(())
    }

    fn add_numbered<I: Id, Row>(&mut self, rows: &[(I, Row)]) -> Option<()> {
        for (id, _) in rows {
            if id.index() == self[I::KIND] as usize {
                self.add(I::KIND, 1)?;
            }
        }
        Some(())
    }

    pub fn after(&self, segment: &Segment) -> Option<Self> {
        let mut counts = self.clone();
        counts.add(IdKind::String, segment.strings.count() - 1)?;
        counts.add_numbered(&segment.libraries)?;
        counts.add(IdKind::Function, segment.functions.len())?;
        counts.add(IdKind::Location, segment.locations.len())?;
        counts.add(IdKind::Stack, segment.stacks.len())?;
        counts.add_numbered(&segment.processes)?;
        counts.add_numbered(&segment.threads)?;
        counts.add(IdKind::Event, segment.events.len())?;
        counts.add(IdKind::Counter, segment.counters.len())?;
        Some(counts)
    }
}

impl Segment {
    pub fn sample_count(&self) -> usize {
        self.samples.iter().map(|(_, samples)| samples.len()).sum()
    }

    /// Roughly how much memory it takes.
    pub fn byte_size(&self) -> usize {
        let samples = self.samples.iter().map(|(_, samples)| samples.byte_size());
        self.strings.byte_size()
            + size_of_val(&self.functions[..])
            + size_of_val(&self.locations[..])
            + size_of_val(&self.names.frames[..])
            + size_of_val(&self.stacks[..])
            + size_of_val(&self.processes[..])
            + size_of_val(&self.threads[..])
            + samples.sum::<usize>()
            + self.tables.byte_size()
    }
}
