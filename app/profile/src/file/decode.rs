//! From records to a profile.
//!
//! `None` means damage. A row is added only after all its ids have been checked, so the profile
//! is sound wherever decoding stops.

use serde::Deserialize;

use super::records::{self, Coded, Steps, kind};
use crate::*;

/// Times and durations beyond this (73 years) are damage, and sums of a few could overflow.
const MAX_TIME: u64 = 1 << 61;

pub struct Decoder {
    pub profile: Profile,
    ended: bool,
    /// For the next record of bus messages.
    bus_slack: Vec<(u32, i64)>,
}

impl Default for Decoder {
    fn default() -> Self {
        Self { profile: ProfileBuilder::new().profile, ended: false, bus_slack: Vec::new() }
    }
}

fn parse<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Option<T> {
    postcard::from_bytes(body).ok()
}

#[inline]
fn id<I: Id, T>(table: &Table<I, T>, raw: u32) -> Option<I> {
    ((raw as usize) < table.len()).then(|| I::from_index(raw as usize))
}

fn optional<T, U>(raw: Option<T>, check: impl FnOnce(T) -> Option<U>) -> Option<Option<U>> {
    raw.map_or(Some(None), |raw| check(raw).map(Some))
}

#[inline]
fn time(nanos: i64) -> Option<Nanos> {
    (nanos.unsigned_abs() < MAX_TIME).then_some(nanos)
}

fn same_length<const N: usize>(lengths: [usize; N]) -> Option<usize> {
    lengths.iter().all(|&length| length == lengths[0]).then_some(lengths[0])
}

/// Replaces a row, or adds it if it is the next one.
fn upsert<I: Id, T>(table: &mut Table<I, T>, raw: u32, row: T) -> Option<()> {
    match id(table, raw) {
        Some(id) => table[id] = row,
        None if raw as usize == table.len() => drop(table.push(row)),
        None => return None,
    }
    Some(())
}

impl Decoder {
    pub fn has_ended(&self) -> bool {
        self.ended
    }

    pub fn apply(&mut self, mut records: &[u8]) -> Option<()> {
        while !records.is_empty() {
            let ((kind, body), rest) = postcard::take_from_bytes::<(u32, &[u8])>(records).ok()?;
            self.ended = kind == kind::END;
            self.record(kind, body)?;
            records = rest;
        }
        Some(())
    }

    fn record(&mut self, kind: u32, body: &[u8]) -> Option<()> {
        match kind {
            kind::SPAN => self.span(parse(body)?),
            kind::CLOCK_ORIGIN => parse(body).map(|it| self.profile.clock_origin = Some(it)),
            kind::DETAILS => self.rows(body, Self::detail),
            kind::WARNINGS => self.rows(body, Self::warning),
            kind::LOSSES | kind::UNSAMPLED_TIME => self.rows(body, Self::loss),
            kind::STRINGS => self.rows(body, Self::text),
            kind::LIBRARIES => self.rows(body, Self::library),
            kind::FUNCTIONS => self.rows(body, Self::function),
            kind::LOCATIONS => self.locations(parse(body)?),
            kind::NAMES => self.names(parse(body)?),
            kind::STACKS => self.stacks(parse(body)?),
            kind::PROCESSES => self.rows(body, Self::process),
            kind::THREADS => self.rows(body, Self::thread),
            kind::EVENTS => self.rows(body, Self::event),
            kind::PERIODS => self.rows(body, Self::period),
            kind::SAMPLES => self.samples(parse(body)?),
            kind::HEAP => self.heap(parse(body)?),
            kind::CALL_COUNTS => self.rows(body, Self::call_count),
            kind::MARKS => self.rows(body, Self::mark),
            kind::LOGS => self.rows(body, Self::log),
            kind::COUNTERS => self.rows(body, Self::counter),
            kind::COUNTER_POINTS => self.counter_points(parse(body)?),
            kind::BUS_SLACK => parse(body).map(|rows| self.bus_slack = rows),
            kind::BUS_MESSAGES => self.bus_messages(body),
            kind::BUS_NAMES => self.rows(body, Self::bus_name),
            kind::RUNS => self.rows(body, Self::run),
            kind::WAKEUPS => self.rows(body, Self::wakeup),
            _ => Some(()),
        }
    }

    fn rows<'a, R: Deserialize<'a>>(
        &mut self,
        body: &'a [u8],
        add: impl Fn(&mut Self, R, &mut Steps) -> Option<()>,
    ) -> Option<()> {
        let mut steps = Steps::default();
        parse::<Vec<R>>(body)?.into_iter().try_for_each(|row| add(self, row, &mut steps))
    }

    fn string(&self, raw: u32) -> Option<StringId> {
        ((raw as usize) < self.profile.strings.count()).then_some(StringId(raw))
    }

    fn span(&mut self, span: records::Span) -> Option<()> {
        (self.profile.start, self.profile.end) = (time(span.start)?, time(span.end)?);
        self.profile.end = self.profile.end.max(self.profile.start);
        self.profile.sampler = span.sampler;
        Some(())
    }

    fn detail(&mut self, row: records::Detail, _: &mut Steps) -> Option<()> {
        self.profile.details.push(Detail { section: row.section, key: row.key, value: row.value });
        Some(())
    }

    fn warning(&mut self, warning: String, _: &mut Steps) -> Option<()> {
        self.profile.warnings.push(warning);
        Some(())
    }

    fn loss(&mut self, row: records::Loss, _: &mut Steps) -> Option<()> {
        let kind = LossKind::from_code(row.kind);
        self.profile.losses.push(Loss { time: time(row.time)?, kind, count: row.count });
        Some(())
    }

    fn text(&mut self, text: &str, _: &mut Steps) -> Option<()> {
        self.profile.strings.push(text);
        Some(())
    }

    fn library(&mut self, row: records::Library, _: &mut Steps) -> Option<()> {
        let library = Library {
            name: self.string(row.name)?,
            path: self.string(row.path)?,
            build_id: self.string(row.build_id)?,
            kind: CodeKind::from_code(row.kind),
            advice: self.string(row.advice)?,
            by_file_offset: row.by_file_offset,
        };
        upsert(&mut self.profile.libraries, row.id, library)
    }

    fn function(&mut self, row: records::Function, _: &mut Steps) -> Option<()> {
        self.profile.functions.push(Function {
            name: self.string(row.name)?,
            library: optional(row.library, |raw| id(&self.profile.libraries, raw))?,
            kind: CodeKind::from_code(row.kind),
            identity: row.identity,
            unnamed: row.unnamed,
        });
        Some(())
    }

    fn locations(&mut self, columns: records::Locations) -> Option<()> {
        same_length([columns.libraries.len(), columns.address_steps.len()])?;
        let mut steps = Steps::default();
        for (library, step) in columns.libraries.into_iter().zip(columns.address_steps) {
            let library = optional(library, |raw| id(&self.profile.libraries, raw))?;
            let address = steps.take(step) as u64;
            self.profile.locations.push(Location { library, address, frames: 0..0 });
        }
        Some(())
    }

    fn names(&mut self, columns: records::Names) -> Option<()> {
        same_length([columns.location_steps.len(), columns.depths.len()])?;
        let mut start = u32::try_from(self.profile.frames.len()).ok()?;
        for row in
            0..same_length([columns.functions.len(), columns.files.len(), columns.lines.len()])?
        {
            self.profile.frames.push(Frame {
                function: id(&self.profile.functions, columns.functions[row])?,
                file: self.string(columns.files[row])?,
                line: columns.lines[row],
            });
        }
        let mut steps = Steps::default();
        for (step, depth) in columns.location_steps.into_iter().zip(columns.depths) {
            let location = id(&self.profile.locations, steps.take(step).try_into().ok()?)?;
            let end = start.checked_add(depth)?;
            self.profile.frames.get(..end as usize)?;
            self.profile.locations[location].frames = start..end;
            start = end;
        }
        Some(())
    }

    fn stacks(&mut self, columns: records::Stacks) -> Option<()> {
        same_length([columns.parent_distances.len(), columns.locations.len()])?;
        let Profile { stacks, locations, .. } = &mut self.profile;
        for (distance, location) in columns.parent_distances.into_iter().zip(columns.locations) {
            let parent = id(stacks, (stacks.len() as u32).checked_sub(distance)?)?;
            stacks.push(Stack { parent, location: id(locations, location)? });
        }
        Some(())
    }

    fn process(&mut self, row: records::Process, _: &mut Steps) -> Option<()> {
        let process = Process {
            pid: row.pid,
            parent_pid: row.parent_pid,
            name: self.string(row.name)?,
            command_line: self.string(row.command_line)?,
            cgroup: self.string(row.cgroup)?,
            start: optional(row.start, time)?,
            end: optional(row.end, time)?,
        };
        upsert(&mut self.profile.processes, row.id, process)
    }

    fn thread(&mut self, row: records::Thread, _: &mut Steps) -> Option<()> {
        let thread = Thread {
            process: id(&self.profile.processes, row.process)?,
            tid: row.tid,
            name: self.string(row.name)?,
            start: optional(row.start, time)?,
            end: optional(row.end, time)?,
        };
        upsert(&mut self.profile.threads, row.id, thread)
    }

    fn event(&mut self, row: records::Event, _: &mut Steps) -> Option<()> {
        self.profile.events.push(Event {
            name: self.string(row.name)?,
            kind: EventKind::from_code(row.kind),
            unit: Unit::from_code(row.unit),
            period: optional(row.period, time)?,
            samples: Samples::default(),
        });
        Some(())
    }

    fn period(&mut self, (event, period): (u32, Option<i64>), _: &mut Steps) -> Option<()> {
        let event = id(&self.profile.events, event)?;
        self.profile.events[event].period = optional(period, time)?;
        Some(())
    }

    fn samples(&mut self, columns: records::Samples) -> Option<()> {
        let Profile { events, threads, stacks, .. } = &mut self.profile;
        let mut weights = columns.fractional_weights;
        weights.extend(columns.whole_weights.into_iter().map(|weight| weight as f64));
        let count = same_length([
            columns.time_steps.len(),
            columns.threads.len(),
            columns.stack_steps.len(),
            columns.cpus.len(),
            weights.len(),
        ])?;
        let event = id(events, columns.event)?;
        let samples = &mut events[event].samples;
        let (mut times, mut stack_ids) = (Steps::default(), Steps::default());
        for (row, weight) in (0..count).zip(weights) {
            samples.push(Sample {
                time: time(times.take(columns.time_steps[row]))?,
                thread: id(threads, columns.threads[row])?,
                stack: id(stacks, stack_ids.take(columns.stack_steps[row]).try_into().ok()?)?,
                cpu: columns.cpus[row],
                weight: weight.is_finite().then_some(weight)?,
            });
        }
        Some(())
    }

    fn heap(&mut self, columns: records::Heap) -> Option<()> {
        let count = same_length([
            columns.time_steps.len(),
            columns.threads.len(),
            columns.stacks.len(),
            columns.address_steps.len(),
            columns.bytes.len(),
            columns.counts.len(),
        ])?;
        let (mut times, mut addresses) = (Steps::default(), Steps::default());
        for row in 0..count {
            self.profile.heap.push(HeapEvent {
                time: time(times.take(columns.time_steps[row]))?,
                thread: id(&self.profile.threads, columns.threads[row])?,
                stack: id(&self.profile.stacks, columns.stacks[row])?,
                address: addresses.take(columns.address_steps[row]) as u64,
                bytes: columns.bytes[row],
                count: columns.counts[row],
            });
        }
        Some(())
    }

    fn call_count(&mut self, row: records::CallCount, _: &mut Steps) -> Option<()> {
        self.profile.call_counts.push(CallCount {
            caller: optional(row.caller, |raw| id(&self.profile.functions, raw))?,
            callee: id(&self.profile.functions, row.callee)?,
            count: row.count,
        });
        Some(())
    }

    fn mark(&mut self, row: records::Mark, times: &mut Steps) -> Option<()> {
        self.profile.marks.push(Mark {
            time: time(times.take(row.time_step))?,
            duration: time(row.duration)?,
            pid: row.pid,
            group: self.string(row.group)?,
            name: self.string(row.name)?,
            message: self.string(row.message)?,
        });
        Some(())
    }

    fn log(&mut self, row: records::Log, times: &mut Steps) -> Option<()> {
        self.profile.logs.push(Log {
            time: time(times.take(row.time_step))?,
            pid: row.pid,
            severity: Severity::from_code(row.severity),
            domain: self.string(row.domain)?,
            message: self.string(row.message)?,
        });
        Some(())
    }

    fn counter(&mut self, row: records::Counter, _: &mut Steps) -> Option<()> {
        self.profile.counters.push(Counter {
            category: self.string(row.category)?,
            name: self.string(row.name)?,
            description: self.string(row.description)?,
            unit: self.string(row.unit)?,
            pid: row.pid,
            points: Vec::new(),
        });
        Some(())
    }

    fn counter_points(&mut self, columns: records::CounterPoints) -> Option<()> {
        same_length([columns.time_steps.len(), columns.values.len()])?;
        let counter = id(&self.profile.counters, columns.counter)?;
        let mut times = Steps::default();
        for (step, value) in columns.time_steps.into_iter().zip(columns.values) {
            let point = CounterPoint { time: time(times.take(step))?, value };
            self.profile.counters[counter].points.push(point);
        }
        Some(())
    }

    fn bus_messages(&mut self, body: &[u8]) -> Option<()> {
        let first = self.profile.bus_messages.len();
        self.rows(body, Self::bus_message)?;
        for (row, slack) in std::mem::take(&mut self.bus_slack) {
            self.profile.bus_messages[first..].get_mut(row as usize)?.slack = time(slack)?.max(0);
        }
        Some(())
    }

    fn bus_message(&mut self, row: records::BusMessage, times: &mut Steps) -> Option<()> {
        self.profile.bus_messages.push(BusMessage {
            slack: 0,
            time: time(times.take(row.time_step))?,
            bus: Bus::from_code(row.bus),
            kind: BusMessageKind::from_code(row.kind),
            serial: row.serial,
            reply_serial: row.reply_serial,
            sender: self.string(row.sender)?,
            destination: self.string(row.destination)?,
            path: self.string(row.path)?,
            interface: self.string(row.interface)?,
            member: self.string(row.member)?,
            error_name: self.string(row.error_name)?,
            signature: self.string(row.signature)?,
            size: row.size,
            body: self.string(row.body)?,
        });
        Some(())
    }

    fn bus_name(&mut self, row: records::BusName, times: &mut Steps) -> Option<()> {
        self.profile.bus_names.push(BusName {
            time: time(times.take(row.time_step))?,
            bus: Bus::from_code(row.bus),
            name: self.string(row.name)?,
            owner: self.string(row.owner)?,
            pid: row.pid,
        });
        Some(())
    }

    fn run(&mut self, row: records::Run, times: &mut Steps) -> Option<()> {
        self.profile.runs.push(Run {
            time: time(times.take(row.time_step))?,
            duration: time(row.duration)?,
            cpu: row.cpu,
            thread: id(&self.profile.threads, row.thread)?,
            delay: time(row.delay)?,
        });
        Some(())
    }

    fn wakeup(&mut self, row: records::Wakeup, times: &mut Steps) -> Option<()> {
        let waker = match row.by_interrupt {
            true => Waker::Interrupt(self.string(row.waker)?),
            false => Waker::Thread(id(&self.profile.threads, row.waker)?),
        };
        self.profile.wakeups.push(Wakeup {
            time: time(times.take(row.time_step))?,
            cpu: row.cpu,
            thread: id(&self.profile.threads, row.thread)?,
            waker,
            from_idle: row.from_idle,
            count: row.count,
        });
        Some(())
    }
}
