//! Copies the definitions that some rows need into a new builder, and leaves the rest behind.

use std::ops::Range;

use crate::*;

/// As a [`Visitor`], it copies what an id refers to, and puts the new id in its place.
pub(crate) struct Copier<'a> {
    old: &'a Definitions,
    pub builder: Builder,
    pub ids: Renumbering,
}

impl<'a> Copier<'a> {
    /// Starts with the notes, the events and counters, which keep their ids, and the processes and
    /// threads that had not ended before `cutoff`.
    pub fn new(old: &'a Definitions, cutoff: Nanos) -> Self {
        Self::within(old, cutoff..Nanos::MAX)
    }

    /// The same with the tasks that were alive at some of these times.
    pub fn within(old: &'a Definitions, times: Range<Nanos>) -> Self {
        let mut copier = Self::onto(Builder::new(), old);
        copier.builder.copy_notes(old);
        for (id, event) in old.events.entries() {
            let event = event.visited(&mut copier);
            copier.ids.set(id, copier.builder.define_event(event));
        }
        for (id, counter) in old.counters.entries() {
            let counter = counter.visited(&mut copier);
            copier.ids.set(id, copier.builder.add_counter(counter));
        }
        copier.copy_tasks(times);
        copier
    }

    /// Copies nothing yet. The caller must give each event and counter its id.
    pub fn onto(builder: Builder, old: &'a Definitions) -> Self {
        let mut ids = Renumbering::default();
        ids.set(StringId::EMPTY, StringId::EMPTY);
        ids.set(StackId::EMPTY, StackId::EMPTY);
        Self { old, builder, ids }
    }

    pub fn copy_tasks(&mut self, times: Range<Nanos>) {
        let is_alive = |start: Option<Nanos>, end: Option<Nanos>| {
            start.is_none_or(|start| start < times.end) && end.is_none_or(|end| end >= times.start)
        };
        let old = self.old;
        for (id, _) in old.processes.entries().filter(|(_, row)| is_alive(row.start, row.end)) {
            id.visited(self);
        }
        for (id, _) in old.threads.entries().filter(|(_, row)| is_alive(row.start, row.end)) {
            id.visited(self);
        }
    }

    fn once<I: Id>(&mut self, old: u32, copy: impl FnOnce(&mut Self, I) -> I) -> u32 {
        let old = I::from_index(old as usize);
        let new = self.ids.get(old).unwrap_or_else(|| {
            let new = copy(self, old);
            self.ids.set(old, new)
        });
        new.index() as u32
    }

    fn location(&mut self, id: LocationId) -> LocationId {
        let Location { library, address, .. } = self.old.locations[id];
        let frames = self.old.frames(id).to_vec().visited(self);
        let library = library.visited(self);
        let copy = self.builder.add_location(library, address);
        if !frames.is_empty() {
            self.builder.name_location(copy, &frames);
        }
        self.builder.note_if_plain(copy);
        copy
    }

    /// Without recursion, since stacks can be very deep.
    fn stack(&mut self, mut id: StackId) -> StackId {
        let mut missing = Vec::new();
        let mut copy = loop {
            match self.ids.get(id) {
                Some(copy) => break copy,
                None => missing.push(id),
            }
            id = self.old.stacks[id].parent;
        };
        for id in missing.into_iter().rev() {
            let location = self.old.stacks[id].location.visited(self);
            copy = self.ids.set(id, self.builder.stack(copy, location));
        }
        copy
    }
}

impl Visitor for Copier<'_> {
    fn id(&mut self, kind: IdKind, id: &mut u32) {
        let old = self.old;
        *id = match kind {
            IdKind::String => self.once(*id, |this, id| this.builder.string(&old.strings[id])),
            IdKind::Library => self.once(*id, |this, id| {
                let library = old.libraries[id].visited(this);
                this.builder.add_library(library)
            }),
            IdKind::Function => self.once(*id, |this, id| {
                let function = old.functions[id].visited(this);
                this.builder.function(function)
            }),
            IdKind::Location => self.once(*id, Self::location),
            IdKind::Stack => self.once(*id, Self::stack),
            IdKind::Process => self.once(*id, |this, id| {
                let process = old.processes[id].visited(this);
                this.builder.add_process(process)
            }),
            IdKind::Thread => self.once(*id, |this, id| {
                let thread = old.threads[id].visited(this);
                this.builder.add_thread(thread)
            }),
            IdKind::Event => self.once(*id, |_, id: EventId| id),
            IdKind::Counter => self.once(*id, |_, id: CounterId| id),
        };
    }
}
