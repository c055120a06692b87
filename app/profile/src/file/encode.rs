//! From a profile to records.

use serde::Serialize;

use super::chunk::MAX_RECORDS_SIZE;
use super::records::{self, Coded, Steps, kind};
use crate::builder::Changes;
use crate::*;

/// A chunk is closed once it has passed this size.
const CHUNK_SIZE: usize = 1 << 20;
const ROWS_PER_RECORD: usize = 1 << 15;
/// Longer text is cut, so that one string cannot overfill a chunk.
const MAX_TEXT_SIZE: usize = MAX_RECORDS_SIZE / 4;

/// How many rows of each table that only grows are in the file.
#[derive(Default)]
struct Stored {
    strings: usize,
    functions: usize,
    locations: usize,
    stacks: usize,
    events: usize,
    counters: usize,
    details: usize,
    warnings: usize,
}

#[derive(Default)]
pub struct Encoder {
    stored: Stored,
    /// Of each event, as the file has it.
    periods: Vec<Option<Nanos>>,
    clock_origin: Option<i64>,
    chunks: Vec<Vec<u8>>,
}

/// The rows past `stored`, which then counts them too.
fn fresh<'a, T>(rows: &'a [T], stored: &mut usize) -> &'a [T] {
    &rows[std::mem::replace(stored, rows.len())..]
}

fn unique<I: Ord>(mut ids: Vec<I>) -> Vec<I> {
    ids.sort_unstable();
    ids.dedup();
    ids
}

fn bounded(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_TEXT_SIZE)]
}

fn append(bytes: Vec<u8>, value: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(value, bytes).expect("records have no unsized sequences")
}

impl Encoder {
    pub fn ending() -> Vec<u8> {
        append(Vec::new(), &(kind::END, 0u32))
    }

    pub fn take_chunks(&mut self) -> Vec<Vec<u8>> {
        std::mem::take(&mut self.chunks)
    }

    /// Encodes the definitions that are new or changed, then every timed row. Whatever a record
    /// refers to comes before it, so that any prefix of the file stands alone.
    pub fn encode(&mut self, profile: &Profile, changes: Changes) {
        self.notes(profile);
        self.strings(profile);
        self.code(profile, unique(changes.libraries));
        self.names(profile, &unique(changes.named_locations));
        self.stacks(profile);
        self.tasks(profile, unique(changes.processes), unique(changes.threads));
        self.samples(profile);
        self.heap(&profile.heap);
        self.counters(profile);
        self.marks_and_logs(profile);
        self.bus(profile);
        self.scheduling(profile);
    }

    fn record(&mut self, kind: u32, body: &impl Serialize) {
        let body = append(Vec::new(), body);
        let open = self.chunks.pop_if(|chunk| chunk.len() < CHUNK_SIZE).unwrap_or_default();
        let mut chunk = append(open, &(kind, body.len() as u32));
        chunk.extend_from_slice(&body);
        self.chunks.push(chunk);
    }

    fn rows<T, R: Serialize>(
        &mut self,
        kind: u32,
        rows: &[T],
        convert: impl Fn(&T, &mut Steps) -> R,
    ) {
        for rows in rows.chunks(ROWS_PER_RECORD) {
            let mut steps = Steps::default();
            self.record(kind, &rows.iter().map(|row| convert(row, &mut steps)).collect::<Vec<R>>());
        }
    }

    fn notes(&mut self, profile: &Profile) {
        let (start, end, sampler) = (profile.start, profile.end, bounded(&profile.sampler).into());
        self.record(kind::SPAN, &records::Span { start, end, sampler });
        if let Some(origin) = profile.clock_origin.filter(|&it| self.clock_origin != Some(it)) {
            self.clock_origin = Some(origin);
            self.record(kind::CLOCK_ORIGIN, &origin);
        }
        for Detail { section, key, value } in fresh(&profile.details, &mut self.stored.details) {
            let [section, key, value] = [section, key, value].map(|text| bounded(text).into());
            self.record(kind::DETAILS, &vec![records::Detail { section, key, value }]);
        }
        for warning in fresh(&profile.warnings, &mut self.stored.warnings) {
            self.record(kind::WARNINGS, &vec![bounded(warning)]);
        }
        let (unsampled, losses): (Vec<Loss>, Vec<Loss>) =
            profile.losses.iter().partition(|loss| loss.kind == LossKind::CpuTime);
        for (kind, rows) in [(kind::LOSSES, losses), (kind::UNSAMPLED_TIME, unsampled)] {
            self.rows(kind, &rows, |loss, _| records::Loss {
                time: loss.time,
                kind: loss.kind.code(),
                count: loss.count,
            });
        }
    }

    fn strings(&mut self, profile: &Profile) {
        let count = profile.strings.count();
        let (mut batch, mut size) = (Vec::new(), 0);
        for index in std::mem::replace(&mut self.stored.strings, count).max(1)..count {
            let text = bounded(&profile.strings[StringId::from_index(index)]);
            batch.push(text);
            size += text.len() + 1;
            if size >= CHUNK_SIZE || index + 1 == count {
                self.record(kind::STRINGS, &batch);
                (batch, size) = (Vec::new(), 0);
            }
        }
    }

    fn code(&mut self, profile: &Profile, libraries: Vec<LibraryId>) {
        self.rows(kind::LIBRARIES, &libraries, |&id, _| {
            let library = profile.libraries[id];
            records::Library {
                id: id.0,
                name: library.name.0,
                path: library.path.0,
                build_id: library.build_id.0,
                kind: library.kind.code(),
                advice: library.advice.0,
                by_file_offset: library.by_file_offset,
            }
        });
        let functions = fresh(&profile.functions, &mut self.stored.functions);
        self.rows(kind::FUNCTIONS, functions, |function, _| records::Function {
            name: function.name.0,
            library: function.library.map(|id| id.0),
            kind: function.kind.code(),
            identity: function.identity,
            unnamed: function.unnamed,
        });
        for rows in fresh(&profile.locations, &mut self.stored.locations).chunks(ROWS_PER_RECORD) {
            let libraries = rows.iter().map(|row| row.library.map(|id| id.0)).collect();
            let address_steps = Steps::column(rows.iter().map(|row| row.address as i64));
            self.record(kind::LOCATIONS, &records::Locations { libraries, address_steps });
        }
        self.rows(kind::CALL_COUNTS, &profile.call_counts, |calls, _| records::CallCount {
            caller: calls.caller.map(|id| id.0),
            callee: calls.callee.0,
            count: calls.count,
        });
    }

    fn names(&mut self, profile: &Profile, locations: &[LocationId]) {
        let (mut names, mut steps) = (records::Names::default(), Steps::default());
        for (index, &location) in locations.iter().enumerate() {
            let frames = profile.frames(location);
            names.location_steps.push(steps.to(location.0.into()));
            names.depths.push(frames.len() as u32);
            names.functions.extend(frames.iter().map(|frame| frame.function.0));
            names.files.extend(frames.iter().map(|frame| frame.file.0));
            names.lines.extend(frames.iter().map(|frame| frame.line));
            if names.lines.len() >= ROWS_PER_RECORD || index + 1 == locations.len() {
                self.record(kind::NAMES, &names);
                (names, steps) = Default::default();
            }
        }
    }

    fn stacks(&mut self, profile: &Profile) {
        self.stored.stacks = self.stored.stacks.max(1).min(profile.stacks.len());
        let mut ids = self.stored.stacks as u32..;
        for rows in fresh(&profile.stacks, &mut self.stored.stacks).chunks(ROWS_PER_RECORD) {
            let distances = rows.iter().zip(&mut ids).map(|(stack, id)| id - stack.parent.0);
            let parent_distances = distances.collect();
            let locations = rows.iter().map(|stack| stack.location.0).collect();
            self.record(kind::STACKS, &records::Stacks { parent_distances, locations });
        }
    }

    fn tasks(&mut self, profile: &Profile, processes: Vec<ProcessId>, threads: Vec<ThreadId>) {
        self.rows(kind::PROCESSES, &processes, |&id, _| {
            let process = profile.processes[id];
            records::Process {
                id: id.0,
                pid: process.pid,
                parent_pid: process.parent_pid,
                name: process.name.0,
                command_line: process.command_line.0,
                cgroup: process.cgroup.0,
                start: process.start,
                end: process.end,
            }
        });
        self.rows(kind::THREADS, &threads, |&id, _| {
            let Thread { process, tid, name, start, end } = profile.threads[id];
            records::Thread { id: id.0, process: process.0, tid, name: name.0, start, end }
        });
    }

    fn samples(&mut self, profile: &Profile) {
        let events = fresh(&profile.events, &mut self.stored.events);
        self.rows(kind::EVENTS, events, |event, _| records::Event {
            name: event.name.0,
            kind: event.kind.code(),
            unit: event.unit.code(),
            period: event.period,
        });
        let periods = profile.events.iter().map(|event| event.period).collect();
        let stored = std::mem::replace(&mut self.periods, periods);
        let changed =
            profile.events.entries().zip(stored).filter(|((_, it), old)| it.period != *old);
        self.rows(kind::PERIODS, &Vec::from_iter(changed), |((id, it), _), _| (id.0, it.period));
        for (event, Event { samples, .. }) in profile.events.entries() {
            for first in (0..samples.len()).step_by(ROWS_PER_RECORD) {
                let rows = || first..samples.len().min(first + ROWS_PER_RECORD);
                let mut record = records::Samples {
                    event: event.0,
                    time_steps: Steps::column(samples.times[rows()].iter().copied()),
                    threads: samples.threads[rows()].iter().map(|id| id.0).collect(),
                    stack_steps: Steps::column(samples.stacks[rows()].iter().map(|s| s.0.into())),
                    cpus: samples.cpus[rows()].to_vec(),
                    ..Default::default()
                };
                let weights = &samples.weights[rows()];
                if weights.iter().all(|&weight| weight as i64 as f64 == weight) {
                    record.whole_weights = weights.iter().map(|&weight| weight as i64).collect();
                } else {
                    record.fractional_weights = weights.to_vec();
                }
                self.record(kind::SAMPLES, &record);
            }
        }
    }

    fn heap(&mut self, heap: &[HeapEvent]) {
        for rows in heap.chunks(ROWS_PER_RECORD) {
            let record = records::Heap {
                time_steps: Steps::column(rows.iter().map(|row| row.time)),
                threads: rows.iter().map(|row| row.thread.0).collect(),
                stacks: rows.iter().map(|row| row.stack.0).collect(),
                address_steps: Steps::column(rows.iter().map(|row| row.address as i64)),
                bytes: rows.iter().map(|row| row.bytes).collect(),
                counts: rows.iter().map(|row| row.count).collect(),
            };
            self.record(kind::HEAP, &record);
        }
    }

    fn counters(&mut self, profile: &Profile) {
        let counters = fresh(&profile.counters, &mut self.stored.counters);
        self.rows(kind::COUNTERS, counters, |counter, _| records::Counter {
            category: counter.category.0,
            name: counter.name.0,
            description: counter.description.0,
            unit: counter.unit.0,
            pid: counter.pid,
        });
        for (id, counter) in profile.counters.entries() {
            for points in counter.points.chunks(ROWS_PER_RECORD) {
                let time_steps = Steps::column(points.iter().map(|point| point.time));
                let values = points.iter().map(|point| point.value).collect();
                let record = records::CounterPoints { counter: id.0, time_steps, values };
                self.record(kind::COUNTER_POINTS, &record);
            }
        }
    }

    fn marks_and_logs(&mut self, profile: &Profile) {
        self.rows(kind::MARKS, &profile.marks, |mark, steps| records::Mark {
            time_step: steps.to(mark.time),
            duration: mark.duration,
            pid: mark.pid,
            group: mark.group.0,
            name: mark.name.0,
            message: mark.message.0,
        });
        self.rows(kind::LOGS, &profile.logs, |log, steps| records::Log {
            time_step: steps.to(log.time),
            pid: log.pid,
            severity: log.severity.code(),
            domain: log.domain.0,
            message: log.message.0,
        });
    }

    fn bus(&mut self, profile: &Profile) {
        self.rows(kind::BUS_NAMES, &profile.bus_names, |name, steps| records::BusName {
            time_step: steps.to(name.time),
            bus: name.bus.code(),
            name: name.name.0,
            owner: name.owner.0,
            pid: name.pid,
        });
        for messages in profile.bus_messages.chunks(ROWS_PER_RECORD) {
            self.bus_messages(messages);
        }
    }

    fn bus_messages(&mut self, messages: &[BusMessage]) {
        // The slack goes first, so that no prefix of the file shows a bound as a true time.
        let bounded = (0u32..).zip(messages).filter(|(_, message)| message.slack > 0);
        self.rows(kind::BUS_SLACK, &Vec::from_iter(bounded), |(row, it), _| (*row, it.slack));
        self.rows(kind::BUS_MESSAGES, messages, |message, steps| records::BusMessage {
            time_step: steps.to(message.time),
            bus: message.bus.code(),
            kind: message.kind.code(),
            serial: message.serial,
            reply_serial: message.reply_serial,
            sender: message.sender.0,
            destination: message.destination.0,
            path: message.path.0,
            interface: message.interface.0,
            member: message.member.0,
            error_name: message.error_name.0,
            signature: message.signature.0,
            size: message.size,
            body: message.body.0,
        });
    }

    fn scheduling(&mut self, profile: &Profile) {
        self.rows(kind::RUNS, &profile.runs, |run, steps| records::Run {
            time_step: steps.to(run.time),
            duration: run.duration,
            cpu: run.cpu,
            thread: run.thread.0,
            delay: run.delay,
        });
        self.rows(kind::WAKEUPS, &profile.wakeups, |wakeup, steps| {
            let (by_interrupt, waker) = match wakeup.waker {
                Waker::Thread(thread) => (false, thread.0),
                Waker::Interrupt(cause) => (true, cause.0),
            };
            records::Wakeup {
                time_step: steps.to(wakeup.time),
                cpu: wakeup.cpu,
                thread: wakeup.thread.0,
                by_interrupt,
                waker,
                from_idle: wakeup.from_idle,
                count: wakeup.count,
            }
        });
    }
}
