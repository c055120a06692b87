//! The caller's handle on a recording.

use std::fs::File;
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use smolder_model::{Nanos, Warning};
use smolder_symbols::DebugSearch;

use crate::conductor::{Conductor, Message, nanos};
use crate::cpu_time::{CpuTimeCheck, Unsampled};
use crate::launch::{Launched, raise_descriptor_limit};
use crate::output::Reserved;
use crate::perf::PerfSource;
use crate::sampler::Stream;
use crate::setup::{self, Setup};
use crate::state::{Shared, now};
use crate::store::{Store, Totals};
use crate::{Error, Output, Settings};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    Delayed,
    #[default]
    Recording,
    Paused,
    /// It has ended and is written: [`Recording::stop`] returns at once.
    Over,
}

#[derive(Clone, Debug, Default)]
pub struct Status {
    pub phase: Phase,
    pub totals: Totals,
    /// `embedded`, `daemon`, `helper`, `timer` or `none`.
    pub sampler: &'static str,
    /// The list only grows.
    pub warnings: Vec<Warning>,
    pub unsampled: Option<Unsampled>,
    pub(crate) start: Nanos,
    pub(crate) end: Option<Nanos>,
}

impl Status {
    /// Since the end of any delay, pauses included.
    pub fn elapsed(&self) -> Duration {
        Duration::from_nanos((self.end.unwrap_or_else(now) - self.start).max(0) as u64)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Stopped,
    Duration,
    /// The command, or the process that was attached to, has ended.
    TargetExited,
    MemoryLimit,
    /// Sentences that say what broke. The file holds what came before.
    Failed(String),
}

pub struct Finished {
    /// A `.smolder` file, open at its start.
    pub file: File,
    pub ending: Ending,
    pub status: Status,
    pub command: Option<Launched>,
}

/// Lets the caller read the status without waiting for the recording's own lock.
pub(crate) struct StatusBoard(Mutex<Status>, Condvar);

impl StatusBoard {
    pub fn update(&self, change: impl FnOnce(&mut Status)) {
        let mut status = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        change(&mut status);
        if status.phase == Phase::Over {
            self.1.notify_all();
        }
    }
}

/// A snapshot that is being written.
pub struct PendingSnapshot(Receiver<Result<File, Error>>);

impl PendingSnapshot {
    /// A whole `.smolder` file, open at its start.
    pub fn wait(self) -> Result<File, Error> {
        self.0.recv().unwrap_or(Err(Error::Ended))
    }
}

/// Dropping it stops the recording in the background.
pub struct Recording {
    remote: Remote,
    board: Arc<StatusBoard>,
    conductor: JoinHandle<(File, Ending)>,
    command: Option<Launched>,
}

struct Remote(Sender<Message>);

impl Remote {
    fn send(&self, message: Message) {
        // Once the recording is over, there is nothing left to ask for.
        let _ = self.0.send(message);
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        self.send(Message::End(Ending::Stopped));
    }
}

impl Recording {
    /// Blocks while polkit prompts, until `cancel` is set. A failure leaves no file behind.
    pub fn start(settings: Settings, cancel: &AtomicBool) -> Result<Self, Error> {
        Self::start_with(settings, |settings, shared| setup::prepare(settings, shared, cancel))
    }

    /// Records a stream that the caller supplies, and no other source. This is for replays.
    pub fn of_stream(settings: Settings, stream: Stream) -> Result<Self, Error> {
        Self::start_with(settings, |_, shared| {
            let (sampler, start) = (stream.sampler.name(), stream.header.start as Nanos);
            let source = Box::new(PerfSource::new(stream, shared)?);
            Ok(Setup { sources: vec![source], sampler, held: None, start, cpu_time: None })
        })
    }

    fn start_with(
        settings: Settings,
        prepare: impl FnOnce(&Settings, &Shared) -> Result<Setup, Error>,
    ) -> Result<Self, Error> {
        settings.validate()?;
        raise_descriptor_limit();
        let reserved = Reserved::new(&settings.output)?;
        let (sender, messages) = channel();
        let search = DebugSearch::with_directories(settings.debug_directories.clone());
        let shared = Shared::new(search, sender.clone());
        let Setup { mut sources, sampler, held, start, mut cpu_time } =
            prepare(&settings, &shared)?;
        tracing::info!(sampler, recorded = ?settings.target, "recording");

        let start = start + settings.delay.map_or(0, nanos);
        let phase = if settings.delay.is_some() { Phase::Delayed } else { Phase::Recording };
        settings.describe(&mut shared.lock().builder);
        crate::sources::describe_machine(&mut shared.lock().builder);
        shared.lock().builder.set_sampler(smolder_model::Sampler::named(sampler));
        for source in &mut sources {
            if phase == Phase::Delayed {
                source.set_paused(true);
            }
            source.start(held.as_ref().map(|held| held.pid));
        }
        if let Some(check) = &mut cpu_time {
            check.set_paused(phase == Phase::Delayed);
        }
        let last_look = cpu_time.as_ref().map(CpuTimeCheck::last_look);
        let to_end = shared.clone();
        let on_exit = move || {
            if let Some(last_look) = last_look {
                last_look();
            }
            to_end.end(Ending::TargetExited);
        };
        let command = held.map(|held| held.release(on_exit));
        let command = command.transpose()?;
        let store = reserved.claim(|file| Store::new(file, settings.keep_last.map(nanos), now()));
        let store = store.inspect_err(|_| command.iter().for_each(Launched::terminate))?;

        let warnings = shared.lock().builder.definitions().warnings.clone();
        let status = Status { phase, sampler, start, warnings, ..Status::default() };
        let board = Arc::new(StatusBoard(Mutex::new(status), Condvar::new()));
        let conductor = Conductor {
            settings,
            shared,
            sources,
            cpu_time,
            store,
            board: board.clone(),
            start,
            phase,
        };
        let conductor =
            thread::Builder::new().name("recording".into()).spawn(|| conductor.run(messages))?;
        Ok(Self { remote: Remote(sender), board, conductor, command })
    }

    pub fn status(&self) -> Status {
        self.wait(Duration::ZERO)
    }

    /// The status as soon as the recording is over, or after `timeout`.
    pub fn wait(&self, timeout: Duration) -> Status {
        let status = self.board.0.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = self.board.1.wait_timeout_while(status, timeout, |s| s.phase != Phase::Over);
        waited.unwrap_or_else(PoisonError::into_inner).0.clone()
    }

    pub fn pause(&self) {
        self.remote.send(Message::SetPaused(true));
    }

    /// This also cuts a delay short.
    pub fn resume(&self) {
        self.remote.send(Message::SetPaused(false));
    }

    /// Writes what there is so far, while the recording goes on.
    pub fn snapshot(&self, output: Output) -> PendingSnapshot {
        let (reply, pending) = channel();
        self.remote.send(Message::Snapshot(output, reply));
        PendingSnapshot(pending)
    }

    /// Blocks until the file is whole. It does not wait for a launched command.
    pub fn stop(self) -> Finished {
        let Self { remote, board, conductor, command } = self;
        drop(remote);
        let (file, ending) =
            conductor.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        let status = board.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
        Finished { file, ending, status, command }
    }
}
