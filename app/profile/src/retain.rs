//! Forgets the distant past, and every definition that only the past used.

use rustc_hash::FxHashMap;

use crate::*;

/// The new ids of the rows that survived [`ProfileBuilder::recent`].
#[derive(Default)]
pub struct Renumbering {
    pub libraries: IdMap<LibraryId>,
    pub locations: IdMap<LocationId>,
    pub stacks: IdMap<StackId>,
    pub processes: IdMap<ProcessId>,
    pub threads: IdMap<ThreadId>,
}

#[derive(Default)]
pub struct IdMap<I>(Vec<Option<I>>);

impl<I: Id> IdMap<I> {
    /// `None` if the row is gone.
    pub fn get(&self, old: I) -> Option<I> {
        self.0.get(old.index()).copied().flatten()
    }

    /// Changes `id` to its new value, or returns false if the row is gone.
    pub fn update(&self, id: &mut I) -> bool {
        self.get(*id).map(|new| *id = new).is_some()
    }

    fn set(&mut self, old: I, new: I) -> I {
        if self.0.len() <= old.index() {
            self.0.resize(old.index() + 1, None);
        }
        *self.0[old.index()].insert(new)
    }
}

impl ProfileBuilder {
    /// A copy with only what happened at `cutoff` or later, the processes and threads that were
    /// alive then, and the `pinned` stacks. Events and counters keep their ids.
    pub fn recent(&self, cutoff: Nanos, pinned: &[StackId]) -> (Self, Renumbering) {
        let old = &self.profile;
        let mut copy = Copier { old, cutoff, new: Self::new(), ids: Renumbering::default() };
        copy.ids.stacks.set(StackId::EMPTY, StackId::EMPTY);
        copy.notes();
        copy.living_tasks();
        copy.samples();
        copy.activity();
        copy.bus();
        for &stack in pinned {
            copy.stack(stack);
        }
        (copy.new, copy.ids)
    }
}

/// Copies rows, and on demand the definitions that they refer to.
struct Copier<'a> {
    old: &'a Profile,
    cutoff: Nanos,
    new: ProfileBuilder,
    ids: Renumbering,
}

impl Copier<'_> {
    fn strings<const N: usize>(&mut self, ids: [&mut StringId; N]) {
        for id in ids {
            *id = self.new.string(&self.old.strings[*id]);
        }
    }

    fn library(&mut self, id: LibraryId) -> LibraryId {
        self.ids.libraries.get(id).unwrap_or_else(|| {
            let mut row = self.old.libraries[id];
            self.strings([&mut row.name, &mut row.path, &mut row.build_id, &mut row.advice]);
            self.ids.libraries.set(id, self.new.add_library(row))
        })
    }

    fn function(&mut self, id: FunctionId) -> Function {
        let mut function = self.old.functions[id];
        self.strings([&mut function.name]);
        Function { library: function.library.map(|id| self.library(id)), ..function }
    }

    fn location(&mut self, id: LocationId) -> LocationId {
        if let Some(copied) = self.ids.locations.get(id) {
            return copied;
        }
        let (old, mut frames) = (&self.old.locations[id], self.old.frames(id).to_vec());
        if let ([Frame { function, file: StringId::EMPTY, .. }], 0) = (&frames[..], old.address) {
            let function = self.function(*function);
            return self.ids.locations.set(id, self.new.location_of(function));
        }
        for frame in &mut frames {
            let function = self.function(frame.function);
            frame.function = self.new.function(function);
            self.strings([&mut frame.file]);
        }
        let library = old.library.map(|id| self.library(id));
        let copied = self.new.add_location(library, old.address);
        self.new.name_location(copied, &frames);
        self.ids.locations.set(id, copied)
    }

    fn stack(&mut self, mut id: StackId) -> StackId {
        let mut missing = Vec::new();
        let mut copied = loop {
            match self.ids.stacks.get(id) {
                Some(copied) => break copied,
                None => missing.push(id),
            }
            id = self.old.stacks[id].parent;
        };
        for id in missing.into_iter().rev() {
            let location = self.location(self.old.stacks[id].location);
            copied = self.ids.stacks.set(id, self.new.stack(copied, location));
        }
        copied
    }

    fn process(&mut self, id: ProcessId) -> ProcessId {
        self.ids.processes.get(id).unwrap_or_else(|| {
            let mut row = self.old.processes[id];
            self.strings([&mut row.name, &mut row.command_line, &mut row.cgroup]);
            self.ids.processes.set(id, self.new.add_process(row))
        })
    }

    fn thread(&mut self, id: ThreadId) -> ThreadId {
        self.ids.threads.get(id).unwrap_or_else(|| {
            let mut row = self.old.threads[id];
            row.process = self.process(row.process);
            self.strings([&mut row.name]);
            self.ids.threads.set(id, self.new.add_thread(row))
        })
    }

    fn notes(&mut self) {
        let (old, new) = (self.old, &mut self.new.profile);
        (new.start, new.end) = (old.start.max(self.cutoff).min(old.end), old.end);
        (new.sampler, new.details) = (old.sampler.clone(), old.details.clone());
        new.clock_origin = old.clock_origin;
        new.warnings = old.warnings.clone();
        new.losses.extend(old.losses.iter().filter(|loss| loss.time >= self.cutoff));
    }

    fn living_tasks(&mut self) {
        let (old, cutoff) = (self.old, self.cutoff);
        let alive = |end: Option<Nanos>| end.is_none_or(|end| end >= cutoff);
        for (id, _) in old.processes.entries().filter(|(_, process)| alive(process.end)) {
            self.process(id);
        }
        for (id, _) in old.threads.entries().filter(|(_, thread)| alive(thread.end)) {
            self.thread(id);
        }
    }

    fn samples(&mut self) {
        let (old, cutoff) = (self.old, self.cutoff);
        for event in old.events.iter() {
            let id =
                self.new.add_event(&old.strings[event.name], event.kind, event.unit, event.period);
            for mut sample in event.samples.iter() {
                if sample.time < cutoff {
                    // Of a wait that began earlier, the recent part remains.
                    let is_wait = matches!(event.kind, EventKind::Blocked | EventKind::Runnable);
                    sample.weight -= ((cutoff - sample.time) / 1000) as f64;
                    sample.time = cutoff;
                    if !is_wait || sample.weight <= 0.0 {
                        continue;
                    }
                }
                let (thread, stack) = (self.thread(sample.thread), self.stack(sample.stack));
                self.new.add_sample(id, Sample { thread, stack, ..sample });
            }
        }
        for row in old.heap.iter().filter(|row| row.time >= cutoff) {
            let (thread, stack) = (self.thread(row.thread), self.stack(row.stack));
            self.new.add_heap_event(HeapEvent { thread, stack, ..*row });
        }
    }

    fn activity(&mut self) {
        let (old, cutoff) = (self.old, self.cutoff);
        let lasts = |time: Nanos, duration: Nanos| time.saturating_add(duration) >= cutoff;
        for mut row in old.marks.iter().copied().filter(|row| lasts(row.time, row.duration)) {
            self.strings([&mut row.group, &mut row.name, &mut row.message]);
            self.new.add_mark(row);
        }
        for mut row in old.logs.iter().copied().filter(|row| row.time >= cutoff) {
            self.strings([&mut row.domain, &mut row.message]);
            self.new.add_log(row);
        }
        for counter in old.counters.iter() {
            let points = counter.points.iter().copied().filter(|point| point.time >= cutoff);
            let mut row = Counter { points: points.collect(), ..*counter };
            self.strings([&mut row.category, &mut row.name, &mut row.description, &mut row.unit]);
            self.new.add_counter(row);
        }
        for row in old.runs.iter().filter(|row| lasts(row.time, row.duration)) {
            let thread = self.thread(row.thread);
            self.new.add_run(Run { thread, ..*row });
        }
        for mut row in old.wakeups.iter().copied().filter(|row| row.time >= cutoff) {
            row.thread = self.thread(row.thread);
            match &mut row.waker {
                Waker::Thread(thread) => *thread = self.thread(*thread),
                Waker::Interrupt(cause) => self.strings([cause]),
            }
            self.new.add_wakeup(row);
        }
    }

    fn bus(&mut self) {
        let (old, cutoff) = (self.old, self.cutoff);
        for mut row in old.bus_messages.iter().copied().filter(|row| row.time >= cutoff) {
            self.strings([&mut row.sender, &mut row.destination, &mut row.path, &mut row.body]);
            self.strings([&mut row.interface, &mut row.member, &mut row.error_name]);
            self.strings([&mut row.signature]);
            self.new.add_bus_message(row);
        }
        // Recent messages still need to know who owned each name at the cutoff.
        let earlier = old.bus_names.iter().filter(|row| row.time < cutoff);
        let owners: FxHashMap<_, _> = earlier.map(|row| ((row.bus, row.name), row)).collect();
        let held = owners.into_values().filter(|row| row.owner != StringId::EMPTY);
        for mut row in held.chain(old.bus_names.iter().filter(|row| row.time >= cutoff)).copied() {
            self.strings([&mut row.name, &mut row.owner]);
            self.new.add_bus_name(row);
        }
    }
}
