//! Moves the profile from memory to the output: all of it as it comes, or only the recent past.

use std::fs::File;
use std::io::{self, Write};

use smolder_profile::{EventKind, LossKind, NANOS_PER_SECOND, Nanos, Profile, file};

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
    /// Nanoseconds of CPU time that no sample stands for.
    pub unsampled: u64,
    pub allocations: u64,
    pub bytes: u64,
}

impl Totals {
    fn plus(mut self, profile: &Profile) -> Self {
        for event in profile.events.iter() {
            let weights = &event.samples.weights;
            match event.kind {
                EventKind::Cpu => {
                    let samples: f64 = weights.iter().map(|&it| event.cpu_samples(it)).sum();
                    self.samples += samples.round() as u64;
                }
                EventKind::Blocked | EventKind::Runnable => self.waits += weights.len() as u64,
                EventKind::Other => self.events += weights.len() as u64,
            }
        }
        Self {
            lost: self.lost.saturating_add(profile.lost(LossKind::Samples)),
            unsampled: self.unsampled.saturating_add(profile.lost(LossKind::CpuTime)),
            allocations: profile
                .heap
                .iter()
                .fold(self.allocations, |sum, row| sum + u64::from(row.count)),
            ..self
        }
    }
}

enum Mode {
    Append(Box<file::Writer<File>>),
    /// The profile stays in memory, and the output is written anew whenever it is trimmed.
    KeepLast(Nanos),
}

pub(crate) struct Store {
    file: File,
    mode: Mode,
    /// What is in the output and no longer in memory.
    stored: Totals,
    last_write: Nanos,
}

impl Store {
    pub fn new(file: File, keep_last: Option<Nanos>, now: Nanos) -> io::Result<Self> {
        let writer = file::Writer::new(file.try_clone()?)?;
        let mode = keep_last.map_or(Mode::Append(Box::new(writer)), Mode::KeepLast);
        Ok(Self { file, mode, stored: Totals::default(), last_write: now })
    }

    pub fn totals(&self, state: &State) -> Totals {
        self.stored.plus(state.builder.profile())
    }

    /// Writes, if it is time to.
    pub fn tick(&mut self, shared: &Shared, now: Nanos) -> io::Result<()> {
        let interval = match self.mode {
            Mode::Append(_) => APPEND_INTERVAL,
            Mode::KeepLast(span) => NANOS_PER_SECOND.max(span / SLACK_DIVISOR),
        };
        if now - self.last_write < interval {
            return Ok(());
        }
        self.last_write = now;
        self.write(shared)
    }

    fn write(&mut self, shared: &Shared) -> io::Result<()> {
        let mut state = shared.lock();
        match &mut self.mode {
            Mode::Append(writer) => {
                self.stored = self.stored.plus(state.builder.profile());
                writer.stage(&mut state.builder);
                drop(state);
                writer.flush()?;
                self.stored.bytes = writer.size();
            }
            Mode::KeepLast(span) => {
                let cutoff = state.builder.profile().end.saturating_sub(*span);
                state.keep_recent(cutoff);
                let recent = state.builder.profile().clone();
                drop(state);
                let mut bytes = Vec::new();
                file::write(&recent, &mut bytes)?;
                empty(&self.file)?;
                self.file.write_all(&bytes)?;
                self.stored.bytes = bytes.len() as u64;
            }
        }
        Ok(())
    }

    /// Writes a whole recording of what there is so far to `to`.
    pub fn snapshot(&mut self, shared: &Shared, mut to: File) -> io::Result<File> {
        self.write(shared)?;
        copy(&self.file, &to)?;
        if let Mode::Append(writer) = &mut self.mode {
            to.write_all(&writer.ending()?)?;
        }
        Ok(to)
    }

    pub fn finish(&mut self, shared: &Shared) -> io::Result<()> {
        self.write(shared)?;
        match &mut self.mode {
            Mode::Append(writer) => self.file.write_all(&writer.ending()?),
            Mode::KeepLast(_) => Ok(()),
        }
    }

    pub fn into_file(mut self) -> File {
        // A pipe cannot be read back in any case.
        let _ = io::Seek::rewind(&mut self.file);
        self.file
    }
}
