//! The thread that runs a recording: it keeps time, starts and stops the sources, and takes each
//! segment from the owner to the output. Whatever must wait for a source waits here.

use std::collections::VecDeque;
use std::fs::File;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, SystemTime};

use smolder_model::{NANOS_PER_SECOND, Nanos, Warning, WarningKind};
use smolder_unwind::NamingPoint;

use crate::cpu_time::CpuTimeCheck;
use crate::descendants::Descendants;
use crate::output::OutputThread;
use crate::owner::Owner;
use crate::request::{Request, SnapshotRequest};
use crate::settings::{Output, Settings, nanos};
use crate::source::Source;
use crate::state::{GRACE, Sealed, State, now};
use crate::status::{Ending, Phase, SharedStatus};
use crate::totals::{KeptTotals, Totals};

const TICK: Nanos = NANOS_PER_SECOND / 4;
const TICK_DURING_SNAPSHOT: Nanos = NANOS_PER_SECOND / 50;
/// The most that SIGKILL can cost, besides what the collector had not yet sent.
const SEAL_INTERVAL: Nanos = NANOS_PER_SECOND / 2;

pub(crate) struct RecordingLoop {
    pub settings: Settings,
    pub owner: Owner,
    /// The sampler comes first, since the others wait for its news of processes.
    pub sources: Vec<Box<dyn Source>>,
    pub cpu_time: Option<CpuTimeCheck>,
    pub output: OutputThread,
    pub status: Arc<SharedStatus>,
    /// After any delay.
    pub start: Nanos,
    pub phase: Phase,
    pub sealed: KeptTotals,
    pub snapshots: Snapshots,
    pub descendants: Descendants,
    pub has_command_ended: bool,
}

/// They are taken one at a time.
#[derive(Default)]
pub(crate) struct Snapshots {
    /// Its rows are fixed, and it waits for their names. The builder must not restart meanwhile.
    begun: Option<(SnapshotRequest, NamingPoint)>,
    queued: VecDeque<SnapshotRequest>,
}

impl RecordingLoop {
    pub fn run(mut self, requests: &Receiver<Request>) -> (File, Ending) {
        let ending = self.record(requests);
        tracing::info!(?ending, "stopping");
        self.finish(ending, requests)
    }

    fn record(&mut self, requests: &Receiver<Request>) -> Ending {
        let deadline = self.settings.duration.map_or(Nanos::MAX, |span| self.start + nanos(span));
        let mut next_sweep = now() + GRACE / 2;
        let mut next_seal = now() + SEAL_INTERVAL;
        loop {
            if now() >= deadline {
                return Ending::Duration;
            }
            if self.phase == Phase::Delayed && now() >= self.start {
                self.set_paused(false);
            }
            if now() >= next_sweep {
                next_sweep = now() + GRACE / 2;
                self.owner.tell(State::forget_ended);
            }
            self.tick();
            if now() >= next_seal {
                next_seal = now() + SEAL_INTERVAL;
                self.seal();
            }
            self.advance_snapshots();
            self.publish(self.totals());
            if self.is_out_of_memory() {
                return Ending::MemoryLimit;
            }

            if self.settings.follow && self.is_family_gone() {
                return Ending::TargetExited;
            }

            let next_event = if self.phase == Phase::Delayed { self.start } else { deadline };
            let tick = if self.snapshots.begun.is_some() { TICK_DURING_SNAPSHOT } else { TICK };
            let wait = (next_event.min(next_seal) - now()).clamp(0, tick);
            match requests.recv_timeout(Duration::from_nanos(wait as u64)) {
                Ok(Request::SetPaused(paused)) => self.set_paused(paused),
                Ok(Request::Snapshot(request)) => self.snapshots.queued.push_back(request),
                Ok(Request::CommandEnded) => {
                    self.has_command_ended = true;
                    if !self.settings.follow {
                        return Ending::TargetExited;
                    }
                }
                Ok(Request::End(ending)) => return ending,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Ending::Stopped,
            }
        }
    }

    fn is_family_gone(&mut self) -> bool {
        if !self.descendants.survivors(&self.owner).is_empty() || !self.has_command_ended {
            return false;
        }
        // The last to end may just have forked.
        self.gather(|source| source.flush());
        self.descendants.survivors(&self.owner).is_empty() && !self.descendants.may_be_late()
    }

    fn finish(mut self, mut ending: Ending, requests: &Receiver<Request>) -> (File, Ending) {
        if let Ending::Failed(_) = ending {
            // What ran after the collector failed is outside the recording.
            self.cpu_time = None;
        }
        let end = self.gather(|source| source.stop());
        // News of a source's failure can come after that of a later end.
        for request in requests.try_iter() {
            if let Request::End(failure @ Ending::Failed(_)) = request
                && !matches!(ending, Ending::Failed(_))
            {
                ending = failure;
            }
        }
        if let Some(warning) = self.warning_of(&ending) {
            self.owner.warn(warning);
        }
        let mut survivor = None;
        if self.has_command_ended {
            survivor = self.descendants.survivors(&self.owner).into_iter().next();
        }
        if let Some(survivor) = &survivor {
            self.owner.warn(survivor.warning(self.settings.follow));
        }
        // The last names can take seconds, and a kill meanwhile must not cost the last samples.
        let end = self.seal_until(end);
        let names = self.owner.ask(|state| {
            state.assembler.finish_naming(&mut state.builder);
            state.seal()
        });
        self.send(names);
        if let Some((request, _)) = self.snapshots.begun.take() {
            self.output.end_snapshot(request);
        }
        for request in self.snapshots.queued.drain(..) {
            self.output.begin_snapshot();
            self.output.end_snapshot(request);
        }

        let written = self.output.finish();
        if let Some(failure) = written.failure {
            ending = failure;
        }
        let warnings = self.owner.ask(|state| state.builder.definitions().warnings.clone());
        self.status.update(|status| {
            status.phase = Phase::Over;
            status.start = self.start;
            status.end = Some(end);
            status.survivor = survivor;
            status.totals = written.totals;
            status.unsampled = self.cpu_time.and_then(|check| check.unsampled(written.totals));
            status.warnings = warnings;
        });
        (written.file, ending)
    }

    fn warning_of(&self, ending: &Ending) -> Option<Warning> {
        match ending {
            Ending::Failed(reason) => Some(Warning::verbatim(WarningKind::Failed, reason)),
            Ending::MemoryLimit => {
                let warning = Warning::new(
                    WarningKind::Limit,
                    "Recording stopped at the memory limit of {limit} MiB. Record to a file, or \
                     keep only the recent past, to go on for longer.",
                );
                Some(warning.with("limit", self.settings.memory_limit >> 20))
            }
            Ending::Stopped | Ending::Duration | Ending::TargetExited => None,
        }
    }

    fn tick(&mut self) {
        if let Some(check) = &mut self.cpu_time {
            check.tick(&self.owner);
        }
        let start = self.start;
        // The start still moves, and a suspend stops the recording's clock but not the calendar.
        let needs_date = self.phase == Phase::Delayed || self.settings.keep_last.is_some();
        self.owner.tell(move |state| {
            state.assembler.advance_naming(&mut state.builder);
            state.builder.set_span(start, now());
            if needs_date {
                state.builder.set_date(now(), SystemTime::now());
            }
        });
    }

    fn seal(&mut self) {
        let segments = match self.snapshots.begun {
            Some(_) => vec![self.owner.ask(State::seal)],
            None => self.owner.ask(State::seal_or_restart),
        };
        for sealed in segments {
            self.send(sealed);
        }
    }

    /// Gives the end of the span, which also covers the samples that were taken after `end`.
    fn seal_until(&mut self, end: Nanos) -> Nanos {
        let start = self.start;
        let (sealed, end) = self.owner.ask(move |state| {
            let events = state.builder.samples().iter();
            let last_sample = events.flat_map(|samples| samples.iter().map(|it| it.time)).max();
            let end = last_sample.map_or(end, |time| end.max(time + 1));
            state.builder.set_span(start.min(end), end);
            (state.seal(), end)
        });
        self.send(sealed);
        end
    }

    fn send(&mut self, sealed: Sealed) {
        self.sealed.add(now(), sealed.totals);
        self.output.send(sealed);
    }

    fn set_paused(&mut self, paused: bool) {
        if self.phase == Phase::Delayed {
            self.start = self.start.min(now());
        }
        let was_paused = self.phase != Phase::Recording;
        if paused != was_paused {
            for source in &mut self.sources {
                source.set_paused(paused);
            }
            if let Some(check) = &mut self.cpu_time {
                check.set_paused(paused);
            }
        }
        self.phase = if paused { Phase::Paused } else { Phase::Recording };
    }

    /// Names can take seconds, so the recording goes on between a snapshot's beginning and its end.
    fn advance_snapshots(&mut self) {
        if let Some(&(_, point)) = self.snapshots.begun.as_ref()
            && self.owner.ask(move |state| state.assembler.has_names_up_to(point))
        {
            self.seal();
            if let Some((request, _)) = self.snapshots.begun.take() {
                self.output.end_snapshot(request);
            }
        }
        if self.snapshots.begun.is_none()
            && let Some(request) = self.snapshots.queued.pop_front()
        {
            let end = self.gather(|source| source.flush());
            self.seal_until(end);
            self.output.begin_snapshot();
            let point = self.owner.ask(|state| state.assembler.ask_for_names(&mut state.builder));
            self.snapshots.begun = Some((request, point));
        }
    }

    /// Brings in what every source holds, and gives the time up to which that is.
    fn gather(&mut self, flush: impl Fn(&mut dyn Source)) -> Nanos {
        if let Some(check) = &mut self.cpu_time {
            check.take_reading(&self.owner);
        }
        let end = now();
        for source in &mut self.sources {
            flush(source.as_mut());
        }
        tracing::debug!(milliseconds = (now() - end) / 1_000_000, "the sources have answered");
        if let Some(check) = &mut self.cpu_time {
            check.compare(&self.owner);
        }
        if let Some(check) = &self.cpu_time {
            check.explain(self.totals(), &self.owner);
        }
        end
    }

    fn totals(&self) -> Totals {
        let unsealed = self.owner.ask(|state| Totals::of_unsealed(&state.builder));
        Totals { bytes: self.output.byte_size(), ..self.sealed.sum() + unsealed }
    }

    fn is_out_of_memory(&self) -> bool {
        self.settings.output == Output::Memory
            && self.output.byte_size() + self.output.live_byte_size() >= self.settings.memory_limit
    }

    /// Tells the caller's threads how things stand.
    fn publish(&self, totals: Totals) {
        let warnings = self.owner.ask(|state| state.builder.definitions().warnings.clone());
        self.status.update(|status| {
            status.phase = self.phase;
            status.start = self.start;
            status.totals = totals;
            status.unsampled = self.cpu_time.as_ref().and_then(|check| check.unsampled(totals));
            status.warnings = warnings;
        });
    }
}
