//! The stores, with segments that are made by hand.

use std::io::{Read, Write};

use smolder_model::{
    EventId, EventKind, Frame, Function, LocationId, NANOS_PER_SECOND, Process, Sample, Snapshot,
    StackId, Thread, ThreadId, Unit,
};
use smolder_symbols::DebugSearch;

use super::destination::{Place, memory_file};
use super::*;
use crate::state::State;

const SAMPLES_PER_ROUND: usize = 10;

/// Stands in for the sources.
struct Rows {
    state: State,
    event: EventId,
    time: Nanos,
}

impl Rows {
    fn new() -> Self {
        let mut state = State::new(DebugSearch::default(), None);
        let event = state.builder.add_event("cpu-clock", EventKind::Cpu, Unit::Samples, None);
        let process = state.builder.add_process(Process::default());
        state.builder.add_thread(Thread { process, ..Thread::default() });
        Self { state, event, time: 0 }
    }

    /// At a new location, which has no name yet.
    fn add_samples(&mut self) -> LocationId {
        let builder = &mut self.state.builder;
        let location = builder.add_location(None, self.time as u64 + 1);
        let stack = builder.stack(StackId::EMPTY, location);
        for _ in 0..SAMPLES_PER_ROUND {
            self.time += 1;
            let sample =
                Sample { time: self.time, thread: ThreadId(0), stack, cpu: 0, weight: 1.0 };
            builder.add_sample(self.event, sample);
        }
        builder.set_span(0, self.time + 1);
        location
    }

    fn name(&mut self, location: LocationId, name: &str) {
        let builder = &mut self.state.builder;
        let name = builder.string(name);
        let function = builder.function(Function { name, ..Function::default() });
        builder.name_location(location, &[Frame { function, ..Frame::default() }]);
    }

    fn seal_into(&mut self, store: &mut dyn Store) {
        for sealed in self.state.seal_or_restart() {
            store.add(Arc::new(sealed.segment), sealed.totals).unwrap();
        }
    }
}

fn in_memory() -> Destination {
    Destination { file: memory_file().unwrap(), place: Place::Memory }
}

fn read_back(store: Box<dyn Store>) -> Option<Snapshot> {
    let mut bytes = Vec::new();
    store.into_file().read_to_end(&mut bytes).unwrap();
    smolder_store::read(&bytes).ok()
}

fn end_snapshot(store: &mut dyn Store) -> Snapshot {
    let mut bytes = Vec::new();
    store.end_snapshot().unwrap()(&mut bytes).unwrap();
    smolder_store::read(&bytes).unwrap()
}

/// One for each round of samples.
fn leaf_names(snapshot: &Snapshot) -> Vec<&str> {
    let samples = snapshot.samples[EventId(0)].iter().step_by(SAMPLES_PER_ROUND);
    let leaves = samples.map(|sample| snapshot.stacks[sample.stack].location);
    leaves.map(|leaf| snapshot.function_name(snapshot.frames(leaf)[0].function)).collect()
}

/// Takes a few bytes at a time, and refuses the writes whose numbers are in `refused`.
struct FillingDisk {
    file: File,
    writes: usize,
    refused: std::ops::Range<usize>,
}

impl Write for FillingDisk {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writes += 1;
        if self.refused.contains(&self.writes) {
            return Err(ErrorKind::StorageFull.into());
        }
        self.file.write(&bytes[..bytes.len().min(7)])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Records three rounds, with a snapshot of the first two. Also says whether any write failed.
fn record_refusing(refused: std::ops::Range<usize>) -> (Box<dyn Store>, bool) {
    let destination = in_memory();
    let disk = FillingDisk { file: destination.file.try_clone().unwrap(), writes: 0, refused };
    let mut store = Box::new(Appended::through(Box::new(disk), destination));
    let mut rows = Rows::new();
    let mut has_failed = false;
    for name in ["a", "b", "c"] {
        if name == "c" {
            store.begin_snapshot();
        }
        let location = rows.add_samples();
        rows.name(location, name);
        rows.seal_into(&mut *store);
        has_failed |= store.write().is_err();
    }
    let snapshot = end_snapshot(&mut *store);
    assert_eq!(leaf_names(&snapshot), ["a", "b"]);
    assert!(snapshot.warnings.is_empty());
    store.end().unwrap();
    has_failed |= store.write().is_err();
    (store, has_failed)
}

#[test]
fn a_write_that_fails_once_costs_nothing() {
    for nth in 1.. {
        let (mut store, has_failed) = record_refusing(nth..nth + 1);
        store.write().unwrap();
        let file = read_back(store).unwrap();
        assert_eq!(leaf_names(&file), ["a", "b", "c"]);
        assert!(file.warnings.is_empty(), "write {nth}");
        if !has_failed {
            return assert!(nth > 20);
        }
    }
}

#[test]
fn a_disk_that_stays_full_holds_just_what_is_said() {
    let mut counts = Vec::new();
    for nth in 1.. {
        let (store, has_failed) = record_refusing(nth..usize::MAX);
        let said = store.stored().samples as usize;
        assert_eq!(read_back(store).map_or(0, |file| file.sample_count()), said, "write {nth}");
        counts.push(said);
        if !has_failed {
            break;
        }
    }
    counts.dedup();
    assert_eq!(counts, [0, 10, 20, 30]);
}

#[test]
fn a_snapshot_gets_later_names_and_no_later_samples() {
    let stores: [Box<dyn Store>; 2] = [
        Box::new(Appended::new(in_memory()).unwrap()),
        Box::new(Recent::new(in_memory(), NANOS_PER_SECOND)),
    ];
    for mut store in stores {
        let mut rows = Rows::new();
        let early = rows.add_samples();
        rows.seal_into(&mut *store);
        store.begin_snapshot();
        let end = rows.time + 1;
        let late = rows.add_samples();
        rows.seal_into(&mut *store);
        store.write().unwrap();
        rows.name(early, "early");
        rows.seal_into(&mut *store);
        let snapshot = end_snapshot(&mut *store);
        assert_eq!(leaf_names(&snapshot), ["early"]);
        assert_eq!(snapshot.end, end);

        rows.name(late, "late");
        rows.seal_into(&mut *store);
        store.end().unwrap();
        store.write().unwrap();
        assert_eq!(leaf_names(&read_back(store).unwrap()), ["early", "late"]);
    }
}

#[test]
fn a_long_recording_forgets_definitions_that_its_file_keeps() {
    let mut store = Box::new(Appended::new(in_memory()).unwrap());
    let mut rows = Rows::new();
    let names = Vec::from_iter((0..30).map(|round| format!("round_{round}")));
    for name in &names {
        let location = rows.add_samples();
        rows.name(location, name);
        rows.state.builder.string(&name.repeat(1 << 17));
        rows.seal_into(&mut *store);
        assert!(rows.state.builder.byte_size() <= 24 << 20);
    }
    assert_eq!(rows.state.generation, 1);
    store.end().unwrap();
    store.write().unwrap();
    assert_eq!(leaf_names(&read_back(store).unwrap()), names);
}

#[test]
fn a_pipe_that_was_stalled_gets_everything() {
    let (mut reader, writer) = io::pipe().unwrap();
    let file = File::from(std::os::fd::OwnedFd::from(writer));
    let mut store = Appended::new(Destination { file, place: Place::Stream }).unwrap();
    let mut rows = Rows::new();
    let mut rounds = 0;
    while store.write().is_ok() {
        rows.add_samples();
        rows.seal_into(&mut store);
        rounds += 1;
    }
    assert_eq!(store.write().unwrap_err().kind(), ErrorKind::WouldBlock);

    let reading = thread::spawn(move || {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).unwrap();
        smolder_store::read(&bytes).unwrap()
    });
    store.end().unwrap();
    while let Err(error) = store.write() {
        assert_eq!(error.kind(), ErrorKind::WouldBlock);
    }
    drop(store);
    let received = reading.join().unwrap();
    assert!(received.warnings.is_empty());
    assert_eq!(received.sample_count(), rounds * SAMPLES_PER_ROUND);
}
