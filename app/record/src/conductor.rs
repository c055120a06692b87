//! The thread that runs a recording: it keeps time, writes, and starts and stops the sources.

use std::fs::File;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, SystemTime};

use smolder_model::{NANOS_PER_SECOND, Nanos, Warning, WarningKind};

use crate::cpu_time::CpuTimeCheck;
use crate::output::Reserved;
use crate::recording::StatusBoard;
use crate::source::Source;
use crate::state::{Shared, State, now};
use crate::store::Store;
use crate::{Ending, Error, Output, Phase, Settings};

const TICK: Nanos = NANOS_PER_SECOND / 4;
/// How long ended processes stay known, for the sources that lag behind perf.
const GRACE: Nanos = 5 * NANOS_PER_SECOND;

pub(crate) enum Message {
    SetPaused(bool),
    Snapshot(Output, Sender<Result<File, Error>>),
    End(Ending),
}

/// A span on the recording's clock, bounded so that adding a few cannot overflow.
pub(crate) fn nanos(duration: Duration) -> Nanos {
    duration.as_nanos().min(1 << 60) as Nanos
}

pub(crate) struct Conductor {
    pub settings: Settings,
    pub shared: Shared,
    /// The sampler comes first, since the others wait for its news of processes.
    pub sources: Vec<Box<dyn Source>>,
    pub cpu_time: Option<CpuTimeCheck>,
    pub store: Store,
    pub board: Arc<StatusBoard>,
    /// After any delay.
    pub start: Nanos,
    pub phase: Phase,
}

impl Conductor {
    pub fn run(mut self, messages: Receiver<Message>) -> (File, Ending) {
        let mut ending = self.conduct(&messages);
        // What ran after the collector failed is outside the recording.
        self.cpu_time.take_if(|_| matches!(ending, Ending::Failed(_)));
        tracing::info!(?ending, "stopping");
        let end = self.gather(|source| source.stop());
        match &ending {
            Ending::Failed(reason) => self
                .shared
                .warn(Warning::verbatim(WarningKind::Failed, reason)),
            Ending::MemoryLimit => self.shared.warn(Warning::new(WarningKind::Limit, "Recording stopped at the memory limit of {limit} MiB. Record to a file, or keep only \
                 the recent past, to go on for longer.").with("limit", self.settings.memory_limit >> 20)),
            _ => {}
        }
        self.complete(end);
        if let Err(cause) = self.store.finish(&self.shared) {
            ending = write_failure(&cause);
        }
        self.phase = Phase::Over;
        self.publish();
        (self.store.into_file(), ending)
    }

    fn conduct(&mut self, messages: &Receiver<Message>) -> Ending {
        let deadline = self.settings.duration.map_or(Nanos::MAX, |span| self.start + nanos(span));
        let mut last_sweep = now();
        loop {
            if now() >= deadline {
                return Ending::Duration;
            }
            if self.phase == Phase::Delayed && now() >= self.start {
                self.set_paused(false);
            }
            if now() - last_sweep > GRACE / 2 {
                last_sweep = now();
                let State { builder, assembler, watermark, preload_watermark, .. } =
                    &mut *self.shared.lock();
                let settled = last_sweep.min(*watermark).min(*preload_watermark);
                assembler.forget_ended(builder, settled - GRACE);
            }
            if let Err(ending) = self.tick() {
                return ending;
            }
            let next_event = if self.phase == Phase::Delayed { self.start } else { deadline };
            let wait = (next_event - now()).clamp(0, TICK);
            match messages.recv_timeout(Duration::from_nanos(wait as u64)) {
                Ok(Message::SetPaused(paused)) => self.set_paused(paused),
                Ok(Message::Snapshot(output, reply)) => drop(reply.send(self.snapshot(&output))),
                Ok(Message::End(ending)) => return ending,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Ending::Stopped,
            }
        }
    }

    fn tick(&mut self) -> Result<(), Ending> {
        if let Some(check) = &mut self.cpu_time {
            check.tick(&self.shared);
        }
        {
            let State { builder, assembler, .. } = &mut *self.shared.lock();
            assembler.advance_naming(builder);
            builder.set_span(self.start, now());
            // The start still moves, and a suspend stops the recording's clock but not the calendar.
            if self.phase == Phase::Delayed || self.settings.keep_last.is_some() {
                builder.set_date(now(), SystemTime::now());
            }
        }
        self.store.tick(&self.shared, now()).map_err(|cause| write_failure(&cause))?;
        let bytes = self.publish();
        match self.settings.output == Output::Memory && bytes >= self.settings.memory_limit {
            true => Err(Ending::MemoryLimit),
            false => Ok(()),
        }
    }

    fn set_paused(&mut self, paused: bool) {
        let phase = if paused { Phase::Paused } else { Phase::Recording };
        if self.phase == Phase::Delayed {
            self.start = self.start.min(now());
        }
        if (self.phase == Phase::Recording) == paused {
            self.sources.iter_mut().for_each(|source| source.set_paused(paused));
            if let Some(check) = &mut self.cpu_time {
                check.set_paused(paused);
            }
        }
        self.phase = phase;
    }

    fn snapshot(&mut self, output: &Output) -> Result<File, Error> {
        let reserved = Reserved::new(output)?;
        let end = self.gather(|source| source.flush());
        self.complete(end);
        reserved.claim(|file| {
            let mut file = self.store.snapshot(&self.shared, file)?;
            std::io::Seek::rewind(&mut file).map(|()| file)
        })
    }

    /// Brings in what every source holds, and gives the time up to which that is.
    fn gather(&mut self, flush: impl Fn(&mut dyn Source)) -> Nanos {
        if let Some(check) = &mut self.cpu_time {
            check.take_reading(&self.shared);
        }
        let end = now();
        self.sources.iter_mut().for_each(|source| flush(source.as_mut()));
        tracing::debug!(milliseconds = (now() - end) / 1_000_000, "the sources have answered");
        if let Some(check) = &mut self.cpu_time {
            let state = &mut *self.shared.lock();
            check.compare(state);
            check.explain(self.store.totals(state), state);
        }
        end
    }

    /// Makes the profile ready to be read. Its span covers the samples taken while stopping.
    fn complete(&self, end: Nanos) {
        let State { builder, assembler, .. } = &mut *self.shared.lock();
        assembler.finish_naming(builder);
        let events = builder.samples().iter();
        let last_sample = events.flat_map(|samples| samples.iter().map(|it| it.time)).max();
        let end = last_sample.map_or(end, |time| end.max(time + 1));
        builder.set_span(self.start.min(end), end);
    }

    /// Tells the caller's threads how things stand, and gives the size of the recording.
    fn publish(&self) -> u64 {
        let state = self.shared.lock();
        let (totals, profile) = (self.store.totals(&state), state.builder.definitions());
        self.board.update(|status| {
            (status.phase, status.start, status.totals) = (self.phase, self.start, totals);
            status.end = (self.phase == Phase::Over).then_some(profile.end);
            status.unsampled = self.cpu_time.as_ref().and_then(|check| check.unsampled(totals));
            status.warnings.clone_from(&profile.warnings);
        });
        totals.bytes
    }
}

fn write_failure(cause: &std::io::Error) -> Ending {
    Ending::Failed(format!(
        "Writing the recording failed: {cause}. What was written before is kept."
    ))
}
