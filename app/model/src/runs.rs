//! A command that was run several times: one recording for all runs, and one for each again.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::copier::Copier;
use crate::*;

/// A file that claims more counts as a single run.
pub const MAX_RUNS: usize = 1000;

impl Builder {
    /// Adds a whole recording as the next run. What it has in common with earlier runs, such as
    /// events, libraries and the tasks that lived on, keeps its id.
    pub fn add_run(&mut self, run: &Snapshot) {
        let is_first = self.definitions.duration() == 0;
        if is_first {
            self.copy_notes(run);
            self.definitions.unsettle_date();
        } else if !run.tables.waits.is_empty() {
            let time = self.definitions.end;
            self.add(WaitGap { time, duration: (run.start - time).max(0) });
        }
        self.set_span(self.definitions.start, run.end);
        for warning in &run.warnings {
            self.warn(warning.clone());
        }
        self.add(CommandRun { time: run.start, duration: run.duration() });

        let mut copier = Copier::onto(std::mem::take(self), run);
        share_events_and_counters(run, &mut copier);
        share_libraries(run, &mut copier);
        share_tasks(run, &mut copier);
        copier.copy_tasks(Nanos::MIN..Nanos::MAX);
        copy_rows(run, Nanos::MIN..Nanos::MAX, &mut copier);
        *self = copier.builder;
    }
}

impl Snapshot {
    /// Empty unless there are several.
    pub fn runs(&self) -> &[CommandRun] {
        let runs = &self.tables.command_runs[..];
        if (2..=MAX_RUNS).contains(&runs.len()) { runs } else { &[] }
    }

    /// One of the [`runs`](Self::runs) as a recording of its own.
    pub fn run(&self, index: usize) -> Self {
        let runs = self.runs();
        // Rows can lie a little outside their run, so the pause between two is cut in half.
        let edge = |next: usize| match next {
            0 => Nanos::MIN,
            _ if next == runs.len() => Nanos::MAX,
            _ => runs[next - 1].end().midpoint(runs[next].time),
        };
        let times = edge(index)..edge(index + 1);
        let mut copier = Copier::within(self, times.clone());
        copy_rows(self, times, &mut copier);
        let mut builder = copier.builder;
        builder.tables.command_runs.clear();
        builder.set_span(runs[index].time, runs[index].end());
        builder.definitions.unsettle_date();
        builder.finish()
    }
}

fn share_events_and_counters(run: &Snapshot, copier: &mut Copier) {
    for (id, event) in run.events.entries() {
        let event = event.visited(copier);
        let events = &copier.builder.definitions.events;
        let known = events.ids().find(|&it| Event { period: event.period, ..events[it] } == event);
        let shared = known.unwrap_or_else(|| copier.builder.define_event(event));
        copier.ids.set(id, shared);
    }
    for (id, counter) in run.counters.entries() {
        let counter = counter.visited(copier);
        let counters = &copier.builder.definitions.counters;
        let known = counters.ids().find(|&it| counters[it] == counter);
        let shared = known.unwrap_or_else(|| copier.builder.add_counter(counter));
        copier.ids.set(id, shared);
    }
}

fn share_libraries(run: &Snapshot, copier: &mut Copier) {
    let key = |library: Library| Library { advice: None, ..library };
    let libraries = copier.builder.definitions.libraries.entries();
    let known: FxHashMap<_, _> = libraries.map(|(id, &library)| (key(library), id)).collect();
    for (id, library) in run.libraries.entries() {
        if let Some(&shared) = known.get(&key(library.visited(copier))) {
            copier.ids.set(id, shared);
        }
    }
}

/// A task that outlived one run and was there before the next is the same.
fn share_tasks(run: &Snapshot, copier: &mut Copier) {
    let processes = copier.builder.definitions.processes.entries();
    let alive = processes.filter(|(_, row)| row.end.is_none());
    let alive: FxHashMap<_, _> = alive.map(|(id, row)| ((row.pid, row.name), id)).collect();
    for (id, row) in run.processes.entries().filter(|(_, row)| row.start.is_none()) {
        if let Some(&shared) = alive.get(&(row.pid, row.name.visited(copier))) {
            copier.builder.process_mut(shared).end = row.end;
            copier.ids.set(id, shared);
        }
    }
    let key = |row: &Thread| (row.process, row.tid, row.name);
    let threads = copier.builder.definitions.threads.entries();
    let alive = threads.filter(|(_, row)| row.end.is_none());
    let alive: FxHashMap<_, _> = alive.map(|(id, row)| (key(row), id)).collect();
    for (id, row) in run.threads.entries().filter(|(_, row)| row.start.is_none()) {
        if let Some(&shared) = alive.get(&key(&row.visited(copier))) {
            copier.builder.thread_mut(shared).end = row.end;
            copier.ids.set(id, shared);
        }
    }
}

fn copy_rows(from: &Snapshot, times: Range<Nanos>, copier: &mut Copier) {
    for (event, samples) in from.samples.entries() {
        let event = event.visited(copier);
        for samples in samples.blocks().iter().map(|block| block.samples()) {
            let row_at = |time| samples.times().partition_point(|&it| it < time);
            for row in row_at(times.start)..row_at(times.end) {
                let sample = samples.get(row).visited(copier);
                copier.builder.add_sample(event, sample);
            }
        }
    }
    Tables::for_each(&mut TableCopier { from: &from.tables, times, copier });
}

struct TableCopier<'a, 'b> {
    from: &'a Tables,
    times: Range<Nanos>,
    copier: &'a mut Copier<'b>,
}

impl TableVisitor for TableCopier<'_, '_> {
    fn table<Row: Timed>(&mut self) {
        for row in Row::table(self.from).iter().filter(|row| self.times.contains(&row.time())) {
            let row = row.visited(self.copier);
            self.copier.builder.add(row);
        }
    }
}
