//! Moves the profile from memory to the output: all of it as it comes, or only the recent past.

use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;

use smolder_model::{
    Event, EventKind, History, LossKind, NANOS_PER_SECOND, Nanos, Sample, Snapshot, Tables,
};

use crate::output::{copy, empty};
use crate::state::{Shared, State};

/// The most that SIGKILL can cost, besides what the collector had not yet sent.
const APPEND_INTERVAL: Nanos = NANOS_PER_SECOND / 2;
/// The flight recorder holds up to this fraction more than it keeps, or one second.
const SLACK_DIVISOR: Nanos = 4;

/// How much the recording holds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    /// On a CPU, as reports count them.
    pub samples: u64,
    /// Times that a thread was blocked or waited for a CPU.
    pub waits: u64,
    /// Records of the events that `--event` adds.
    pub events: u64,
    pub lost: u64,
    /// CPU time that no sample stands for, in nanoseconds.
    pub unsampled: u64,
    pub allocations: u64,
    pub bytes: u64,
}

impl Totals {
    fn add_samples(&mut self, event: &Event, samples: impl Iterator<Item = Sample>) {
        match event.kind {
            EventKind::Cpu => {
                let samples: f64 = samples.map(|it| event.cpu_samples(it.weight)).sum();
                self.samples += samples.round() as u64;
            }
            EventKind::Blocked | EventKind::Runnable => self.waits += samples.count() as u64,
            EventKind::Other => self.events += samples.count() as u64,
        }
    }

    fn add_tables(&mut self, tables: &Tables) {
        self.lost = self.lost.saturating_add(tables.lost(LossKind::Samples));
        self.unsampled = self.unsampled.saturating_add(tables.lost(LossKind::CpuTime));
        self.allocations += tables.heap.iter().map(|row| u64::from(row.count)).sum::<u64>();
    }

    fn of(snapshot: &Snapshot) -> Self {
        let mut totals = Self::default();
        for (id, event) in snapshot.events.entries() {
            totals.add_samples(event, snapshot.samples[id].iter());
        }
        totals.add_tables(&snapshot.tables);
        totals
    }
}

enum Mode {
    Append(Box<smolder_store::Writer<File>>),
    /// The output is written anew whenever the oldest segments are dropped.
    KeepLast(Nanos, History),
}

pub(crate) struct Store {
    file: File,
    mode: Mode,
    /// What is in the output.
    stored: Totals,
    last_write: Nanos,
}

impl Store {
    pub fn new(file: File, keep_last: Option<Nanos>, now: Nanos) -> io::Result<Self> {
        let mut writer = smolder_store::Writer::new(file.try_clone()?);
        writer.flush()?;
        let mode = match keep_last {
            Some(span) => Mode::KeepLast(span, History::new(keep_last)),
            None => Mode::Append(Box::new(writer)),
        };
        Ok(Self { file, mode, stored: Totals::default(), last_write: now })
    }

    pub fn totals(&self, state: &State) -> Totals {
        let mut totals = self.stored;
        for (id, event) in state.builder.definitions().events.entries() {
            totals.add_samples(event, state.builder.samples()[id].iter());
        }
        totals.add_tables(state.builder.tables());
        totals
    }

    /// Writes, if it is time to.
    pub fn tick(&mut self, shared: &Shared, now: Nanos) -> io::Result<()> {
        let interval = match self.mode {
            Mode::Append(_) => APPEND_INTERVAL,
            Mode::KeepLast(span, _) => NANOS_PER_SECOND.max(span / SLACK_DIVISOR),
        };
        if now - self.last_write < interval {
            return Ok(());
        }
        self.last_write = now;
        self.write(shared)
    }

    fn write(&mut self, shared: &Shared) -> io::Result<()> {
        let mut state = shared.lock();
        self.stored = self.totals(&state);
        match &mut self.mode {
            Mode::Append(writer) => {
                let segment = state.builder.seal();
                drop(state);
                writer.append(segment)?;
                writer.flush()?;
                self.stored.bytes = writer.written();
            }
            Mode::KeepLast(span, history) => {
                let cutoff = state.builder.definitions().end.saturating_sub(*span);
                let segments = state.restart(cutoff);
                drop(state);
                segments.into_iter().for_each(|segment| history.push(Arc::new(segment)));
                let recent = history.snapshot();
                let mut bytes = Vec::new();
                smolder_store::write(&recent, &mut bytes)?;
                empty(&self.file)?;
                self.file.write_all(&bytes)?;
                self.stored = Totals { bytes: bytes.len() as u64, ..Totals::of(&recent) };
            }
        }
        Ok(())
    }

    /// Writes a whole recording of what there is so far to `to`.
    pub fn snapshot(&mut self, shared: &Shared, mut to: File) -> io::Result<File> {
        self.write(shared)?;
        copy(&self.file, &to)?;
        if let Mode::Append(_) = self.mode {
            to.write_all(&smolder_store::ending()?)?;
        }
        Ok(to)
    }

    pub fn finish(&mut self, shared: &Shared) -> io::Result<()> {
        self.write(shared)?;
        if let Mode::Append(writer) = &mut self.mode {
            writer.end()?;
            writer.flush()?;
        }
        Ok(())
    }

    pub fn into_file(mut self) -> File {
        // A pipe cannot be read back in any case.
        let _ = io::Seek::rewind(&mut self.file);
        self.file
    }
}
