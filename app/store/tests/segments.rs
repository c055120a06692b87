//! Recordings that are sealed, restarted, indexed and named late, against what went into them.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use smolder_model::*;
use smolder_store::{Damage, SegmentReader, Writer};

const CPU: EventId = EventId(0);

/// A sample's time, thread and function names, outermost first.
type Named = (Nanos, i32, Vec<String>);

/// A recorder whose functions and threads come and go, and that is told of each restart.
struct Recorder {
    builder: Builder,
    random: fastrand::Rng,
    locations: BTreeMap<u64, LocationId>,
    unnamed: Vec<u64>,
    thread: Option<(ThreadId, i32)>,
    time: Nanos,
    truth: Vec<Named>,
}

impl Recorder {
    fn new(seed: u64) -> Self {
        let mut builder = Builder::new();
        builder.add_event("cpu-clock", EventKind::Cpu, Unit::Samples, Some(1000));
        Self {
            builder,
            random: fastrand::Rng::with_seed(seed),
            locations: BTreeMap::new(),
            unnamed: Vec::new(),
            thread: None,
            time: 0,
            truth: Vec::new(),
        }
    }

    fn new_thread(&mut self) {
        let mut tid = 1;
        if let Some((old, old_tid)) = self.thread {
            self.builder.thread_mut(old).end = Some(self.time);
            let process = self.builder.definitions().threads[old].process;
            self.builder.process_mut(process).end = Some(self.time);
            tid += old_tid;
        }
        let name = self.builder.string(&format!("worker-{}", tid % 3));
        let process = self.builder.add_process(Process { pid: tid, name, ..Process::default() });
        let thread = self.builder.add_thread(Thread { process, tid, name, ..Thread::default() });
        self.thread = Some((thread, tid));
    }

    /// Samples of the code at these addresses. Two addresses make one function.
    fn sample(&mut self, count: usize, code: std::ops::Range<u64>) {
        self.new_thread();
        let (thread, tid) = self.thread.unwrap();
        for _ in 0..count {
            let mut stack = StackId::EMPTY;
            let mut names = Vec::new();
            for _ in 0..self.random.usize(..6) {
                let address = self.random.u64(code.clone());
                let location = *self.locations.entry(address).or_insert_with(|| {
                    self.unnamed.push(address);
                    self.builder.add_location(None, address)
                });
                stack = self.builder.stack(stack, location);
                names.push(format!("f{}", address / 2));
            }
            // Slightly out of order, as several CPUs' samples are.
            self.time += 1000;
            let time = self.time + self.random.i64(0..3) * 1001;
            self.builder.add_sample(CPU, Sample { time, thread, stack, cpu: 0, weight: 1.0 });
            self.truth.push((time, tid, names));
        }
        self.builder.set_span(0, self.time + 3000);
    }

    fn name(&mut self, address: u64, name: &str) {
        let name = self.builder.string(name);
        let function = self.builder.function(Function { name, ..Function::default() });
        self.builder
            .name_location(self.locations[&address], &[Frame { function, ..Frame::default() }]);
    }

    fn name_all(&mut self) {
        for address in std::mem::take(&mut self.unnamed) {
            self.name(address, &format!("f{}", address / 2));
        }
    }

    fn restart(&mut self) -> [Segment; 2] {
        let segments = self.builder.restart(self.time, &[]);
        let ids = segments[1].restart.as_ref().unwrap();
        self.locations.retain(|_, location| ids.update(location));
        assert!(ids.update(&mut self.thread.as_mut().unwrap().0));
        segments
    }

    /// Code that is used, then not for two restarts, and then again. Names come a segment late.
    fn churn(&mut self, rounds: u64, samples: usize, mut emit: impl FnMut(Segment)) {
        for round in 0..rounds {
            let first = round / 4 % 4 * 20;
            self.sample(samples, first..first + 20);
            if round % 3 == 0 {
                emit(self.builder.seal());
            }
            self.name_all();
            if round % 4 == 3 {
                self.restart().into_iter().for_each(&mut emit);
            }
        }
        emit(self.builder.seal());
    }

    fn truth(&self) -> Vec<Named> {
        sorted(self.truth.clone())
    }
}

fn sorted(mut samples: Vec<Named>) -> Vec<Named> {
    samples.sort();
    samples
}

fn by_stacks(snapshot: &Snapshot) -> Vec<Named> {
    let named = |sample: Sample| {
        let functions = snapshot.walk(sample.stack).map(|at| snapshot.frames(at)[0].function);
        let mut names = Vec::from_iter(functions.map(|it| snapshot.function_name(it).to_owned()));
        names.reverse();
        (sample.time, snapshot.threads[sample.thread].tid, names)
    };
    sorted(snapshot.samples[CPU].iter().map(named).collect())
}

fn by_index(snapshot: &Snapshot) -> Vec<Named> {
    let mut samples = Vec::new();
    for block in snapshot.samples[CPU].blocks() {
        let index = block.paths(snapshot);
        for (thread, paths) in index.threads() {
            for path in paths {
                let call = |depth| index.call_at(index.holder(path, depth), depth);
                let name = |depth| snapshot.function_name(call(depth).function()).to_owned();
                let names = Vec::from_iter((0..index.depth(path)).map(name));
                let times = index.rows(path..path + 1).map(|row| block.samples().times()[row]);
                samples
                    .extend(times.map(|time| (time, snapshot.threads[thread].tid, names.clone())));
            }
        }
    }
    sorted(samples)
}

fn finished(mut writer: Writer<Vec<u8>>) -> Vec<u8> {
    writer.end().unwrap();
    writer.flush().unwrap();
    writer.into_output()
}

fn churned_file(recorder: &mut Recorder, rounds: u64, samples: usize) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new());
    recorder.churn(rounds, samples, |segment| writer.append(segment).unwrap());
    finished(writer)
}

fn is_all_indexed(snapshot: &Snapshot) -> bool {
    snapshot.samples[CPU].blocks().iter().all(|block| block.has_paths())
}

#[test]
fn restarts_bound_the_builder_and_change_nothing_in_the_file() {
    let mut recorder = Recorder::new(1);
    let snapshot = smolder_store::read(&churned_file(&mut recorder, 40, 50)).unwrap();
    assert_eq!(by_stacks(&snapshot), recorder.truth());
    assert_eq!(by_index(&snapshot), recorder.truth());
    assert_eq!((snapshot.functions.len(), snapshot.processes.len()), (40, 40));
    let left = recorder.builder.definitions();
    assert_eq!((left.functions.len(), left.processes.len(), left.stacks.count()), (10, 1, 1));
}

#[test]
fn a_live_history_is_right_at_every_moment() {
    let mut recorder = Recorder::new(2);
    let mut history = History::new(None);
    let mut earlier = Vec::new();
    for round in 0..30 {
        recorder.sample(20, round..round + 10);
        history.push(Arc::new(recorder.builder.seal()));
        // Indexed before the names have come.
        let unnamed = history.snapshot();
        assert_eq!(by_index(&unnamed), by_stacks(&unnamed));
        recorder.name_all();
        recorder.restart().into_iter().for_each(|segment| history.push(Arc::new(segment)));
        earlier.push((history.snapshot(), recorder.truth()));
    }
    for (snapshot, truth) in earlier {
        assert_eq!(by_index(&snapshot), truth);
        assert!(snapshot.samples[CPU].blocks().len() <= 5);
    }
}

#[test]
fn a_flight_recorder_keeps_exactly_the_recent_past_in_flat_memory() {
    let mut recorder = Recorder::new(3);
    let length = 400_000;
    let mut history = History::new(Some(length));
    let mut sizes = Vec::new();
    recorder.churn(400, 50, |segment| {
        history.push(Arc::new(segment));
        sizes.push(history.byte_size());
    });
    let snapshot = history.finish();
    let mut recent = recorder.truth();
    recent.retain(|sample| sample.0 >= snapshot.end - length);
    assert_eq!(snapshot.duration(), length);
    assert_eq!(by_stacks(&snapshot), recent);
    assert!(snapshot.processes.len() <= 9);
    let (early, late) = sizes.split_at(sizes.len() / 4);
    assert!(*late.iter().max().unwrap() < early.iter().max().unwrap() * 5 / 4);
}

#[test]
fn a_large_recording_is_indexed_as_it_is_written() {
    let mut recorder = Recorder::new(4);
    let bytes = churned_file(&mut recorder, 6, 70_000);
    let snapshot = smolder_store::read(&bytes).unwrap();
    assert!(is_all_indexed(&snapshot));
    assert!(by_index(&snapshot) == recorder.truth());

    let mut again = Vec::new();
    smolder_store::write(&snapshot, &mut again).unwrap();
    let again = smolder_store::read(&again).unwrap();
    assert!(is_all_indexed(&again) && again == snapshot);
    assert!(by_index(&again) == recorder.truth());
}

#[test]
fn an_index_that_a_later_name_outdates_is_not_used() {
    let mut recorder = Recorder::new(5);
    let mut writer = Writer::new(Vec::new());
    recorder.sample(FEWEST_INDEXED_SAMPLES, 0..4);
    recorder.name_all();
    recorder.restart().into_iter().for_each(|segment| writer.append(segment).unwrap());
    recorder.name(1, "late");
    writer.append(recorder.builder.seal()).unwrap();

    let snapshot = smolder_store::read(&finished(writer)).unwrap();
    let samples = by_index(&snapshot);
    assert!(samples == by_stacks(&snapshot));
    assert!(samples.iter().any(|sample| sample.2.contains(&"late".into())));
}

fn golden_recorder() -> (Recorder, Vec<u8>) {
    let mut recorder = Recorder::new(6);
    recorder.sample(600, 0..400);
    recorder.name_all();
    let mut segment = recorder.builder.seal();
    let (event, samples) = segment.samples[0].clone();
    IndexedSamples::build(recorder.builder.definitions(), event, 0, &samples, &mut segment.indexes);
    let mut writer = Writer::new(Vec::new());
    writer.append(segment).unwrap();
    (recorder, finished(writer))
}

#[test]
fn the_golden_file_with_an_index_and_a_chunk_of_stacks_opens_whole() {
    let (recorder, bytes) = golden_recorder();
    for bytes in [&bytes[..], include_bytes!("golden/path-index.smolder")] {
        let snapshot = smolder_store::read(bytes).unwrap();
        assert!(is_all_indexed(&snapshot) && snapshot.warnings.is_empty());
        assert_eq!(by_index(&snapshot), by_stacks(&snapshot));
        assert_eq!(snapshot.sample_count(), recorder.truth.len());
    }
    assert_eq!(by_index(&smolder_store::read(&bytes).unwrap()), recorder.truth());
}

#[test]
fn a_mutated_index_is_refused_or_can_be_walked() {
    let snapshot = smolder_store::read(&golden_recorder().1).unwrap();
    let sound = snapshot.samples[CPU].blocks()[0].paths(&snapshot).columns().clone();
    let mut random = fastrand::Rng::with_seed(7);
    let mut accepted = 0;
    for _ in 0..2000 {
        let mut columns = sound.clone();
        let paths::PathColumns { shared, first_code, first_row, codes, rows, .. } = &mut columns;
        let column = random.choice([shared, first_code, first_row, codes, rows]).unwrap();
        let (width, bytes) = column.to_bytes();
        let mut bytes = bytes.to_vec();
        let at = random.usize(..bytes.len());
        bytes[at] ^= 1 << random.u8(..3);
        *column = paths::Packed::from_bytes(width, &bytes).unwrap();
        let Some(index) = paths::PathIndex::from_columns(columns) else { continue };
        accepted += 1;
        for path in 0..index.path_count() {
            assert!(index.rows(path..path + 1).all(|row| row < 600));
            for depth in 0..index.depth(path) {
                let call = index.call_at(index.holder(path, depth), depth);
                assert!(call.function().index() < snapshot.functions.len());
            }
        }
    }
    assert!((100..1900).contains(&accepted), "{accepted}");
}

#[test]
fn a_large_file_gives_its_stacks_late_or_says_that_it_has_changed() {
    let mut recorder = Recorder::new(8);
    let mut writer = Writer::new(Vec::new());
    recorder.sample(300_000, 0..5000);
    recorder.name_all();
    writer.append(recorder.builder.seal()).unwrap();
    let bytes = finished(writer);
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(&bytes).unwrap();
    let open = || smolder_store::read_file(file.try_clone().unwrap(), |_| true).unwrap().snapshot;
    assert!(by_stacks(&open()) == recorder.truth());

    let snapshot = open();
    file.write_all_at(&vec![0; bytes.len()], 0).unwrap();
    assert!(by_index(&snapshot) == recorder.truth());
    let leaf = snapshot.walk(StackId(1)).next().unwrap();
    assert!(snapshot.function_name(snapshot.frames(leaf)[0].function).contains("has changed"));
}

/// Takes at most `room` bytes in all, a few at a time.
struct Disk {
    bytes: Vec<u8>,
    room: Arc<std::sync::atomic::AtomicUsize>,
}

impl Write for Disk {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let room = self.room.load(std::sync::atomic::Ordering::Relaxed) - self.bytes.len();
        if room == 0 {
            return Err(io::ErrorKind::StorageFull.into());
        }
        self.bytes.write(&bytes[..bytes.len().min(room).min(100)])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_disk_that_is_full_at_any_byte_loses_nothing_once_there_is_room() {
    let mut segments = Vec::new();
    Recorder::new(9).churn(5, 5, |segment| segments.push(segment));
    let whole = churned_file(&mut Recorder::new(9), 5, 5);
    for size in 0..whole.len() {
        let room = Arc::new(std::sync::atomic::AtomicUsize::new(size));
        let mut writer = Writer::new(Disk { bytes: Vec::new(), room: room.clone() });
        for segment in &segments {
            writer.append(segment.clone()).unwrap();
            _ = writer.flush();
        }
        writer.end().unwrap();
        assert!(writer.flush().is_err());
        assert_eq!(writer.output().bytes, whole[..size]);
        room.store(usize::MAX, std::sync::atomic::Ordering::Relaxed);
        writer.flush().unwrap();
        assert_eq!(writer.output().bytes, whole);
    }
}

#[test]
fn segments_are_read_one_by_one() {
    let mut recorder = Recorder::new(10);
    let bytes = churned_file(&mut recorder, 8, 10);
    for (length, damage) in [(bytes.len(), None), (bytes.len() - 1, Some(Damage::CutShort))] {
        let mut reader = SegmentReader::new(&bytes[..length]).unwrap();
        let mut accumulator = Accumulator::default();
        while let Some(segment) = reader.next_segment().unwrap() {
            accumulator.append(segment).unwrap();
        }
        assert_eq!(reader.damage(), damage);
        assert_eq!(by_stacks(&accumulator.finish()), recorder.truth());
    }
}
