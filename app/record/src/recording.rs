//! The caller's handle on a recording.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use smolder_model::{Nanos, Snapshot};
use smolder_symbols::DebugSearch;

use crate::cpu_time::CpuTimeCheck;
use crate::descendants::Descendants;
use crate::error::Error;
use crate::launch::{Launched, raise_descriptor_limit};
use crate::live::Live;
use crate::output::{OutputThread, Reserved};
use crate::owner::Owner;
use crate::perf::PerfSource;
use crate::process_names;
use crate::recording_loop::{RecordingLoop, Snapshots};
use crate::remote::link::Outbox;
use crate::remote::messages::Report;
use crate::remote::receiving::Receiving;
use crate::remote::ssh::Connection;
use crate::request::{Request, SnapshotRequest};
use crate::sampler::Stream;
use crate::settings::{Output, Settings, Target, nanos};
use crate::setup::{self, Setup};
use crate::state::State;
use crate::status::{Ending, Phase, SharedStatus, Status};
use crate::totals::KeptTotals;

pub struct Finished {
    /// A `.smolder` file, open at its start. A pipe cannot be read back.
    pub file: File,
    /// The whole recording, if [`Settings::live`] was set and it has not outgrown the memory limit.
    pub snapshot: Option<Snapshot>,
    pub ending: Ending,
    pub status: Status,
    pub command: Option<Launched>,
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
    requests: Requests,
    status: Arc<SharedStatus>,
    live: Option<Live>,
    thread: JoinHandle<(File, Ending)>,
    command: Option<Launched>,
}

struct Requests {
    sender: Sender<Request>,
    /// Tells the output that somebody now waits for the end.
    is_awaited: Arc<AtomicBool>,
}

impl Requests {
    fn send(&self, request: Request) {
        // Once the recording is over, there is nothing left to ask for.
        let _ = self.sender.send(request);
    }
}

impl Drop for Requests {
    fn drop(&mut self) {
        self.is_awaited.store(true, Ordering::Relaxed);
        self.send(Request::End(Ending::Stopped));
    }
}

impl Recording {
    /// Blocks while polkit prompts or a named pipe has no reader, until `cancel` is set. A failure
    /// leaves no file behind.
    pub fn start(settings: Settings, cancel: &AtomicBool) -> Result<Self, Error> {
        match &settings.ssh {
            Some(destination) => Self::start_remote(destination, &settings, cancel),
            None => Self::start_here(settings, None, cancel),
        }
    }

    /// With a `relay`, the segments go there and not to the output.
    pub(crate) fn start_here(
        mut settings: Settings,
        relay: Option<Outbox<Report>>,
        cancel: &AtomicBool,
    ) -> Result<Self, Error> {
        if let Target::Named(names) = &settings.target {
            settings.target = Target::Processes(process_names::pids(names)?);
        }
        Self::start_with(settings, relay, cancel, |settings, owner| {
            setup::prepare(settings, owner, cancel)
        })
    }

    /// Records a stream that the caller supplies, and no other source. This is for replays.
    pub fn of_stream(settings: Settings, stream: Stream) -> Result<Self, Error> {
        Self::start_with(settings, None, &AtomicBool::new(false), |_, owner| {
            let sampler = stream.sampler.into();
            let start = stream.header.start as Nanos;
            let source =
                Box::new(PerfSource::new(stream, smolder_protocol::Options::default(), owner)?);
            Ok(Setup { sources: vec![source], sampler, held: None, start, cpu_time: None })
        })
    }

    fn start_remote(
        destination: &str,
        settings: &Settings,
        cancel: &AtomicBool,
    ) -> Result<Self, Error> {
        settings.validate()?;
        let reserved = Reserved::new(&settings.output, cancel)?;
        let mut connection = Connection::open(destination, settings)?;
        let (progress, command) = connection.wait_for_start(cancel)?;
        let mut status = Status::default();
        progress.apply(&mut status);
        let status = Arc::new(SharedStatus::new(status));

        let (sender, received) = channel();
        let keep_last = settings.keep_last.map(nanos);
        let live = settings.live.then(|| Live::new(keep_last, settings.live_limit()));
        let requests = Requests { sender: sender.clone(), is_awaited: Arc::default() };
        let is_awaited = Arc::clone(&requests.is_awaited);
        let output =
            OutputThread::start(reserved.claim()?, keep_last, live.clone(), is_awaited, sender)?;
        let limit =
            if settings.output == Output::Memory { settings.memory_limit } else { u64::MAX };
        let receiving =
            Receiving::new(connection, output, Arc::clone(&status), command.clone(), limit);
        let thread = thread::Builder::new().name("recording".into());
        let thread = thread.spawn(move || receiving.run(&received))?;
        Ok(Self { requests, status, live, thread, command })
    }

    fn start_with(
        settings: Settings,
        relay: Option<Outbox<Report>>,
        cancel: &AtomicBool,
        prepare: impl FnOnce(&Settings, &Owner) -> Result<Setup, Error>,
    ) -> Result<Self, Error> {
        settings.validate()?;
        raise_descriptor_limit();
        let reserved = Reserved::new(&settings.output, cancel)?;
        let (sender, received) = channel();
        let keep_last = settings.keep_last.map(nanos);
        let search = DebugSearch::with_directories(settings.debug_directories.clone());
        let owner = Owner::start(State::new(search, keep_last), sender.clone())?;
        let mut setup = prepare(&settings, &owner)?;
        tracing::info!(sampler = setup.sampler.name(), recorded = ?settings.target, "recording");

        let start = setup.start + settings.delay.map_or(0, nanos);
        let phase = if settings.delay.is_some() { Phase::Delayed } else { Phase::Recording };
        describe(&settings, &setup, &owner);
        let command = launch(&mut setup, phase, sender.clone())?;
        let live = settings.live.then(|| Live::new(keep_last, settings.live_limit()));
        let requests = Requests { sender, is_awaited: Arc::default() };
        let output = reserved.claim().and_then(|destination| {
            let is_awaited = Arc::clone(&requests.is_awaited);
            let sender = requests.sender.clone();
            Ok(match relay {
                Some(reports) => OutputThread::relay(destination, keep_last, reports, sender)?,
                None => {
                    OutputThread::start(destination, keep_last, live.clone(), is_awaited, sender)?
                }
            })
        });
        if let (Err(_), Some(command)) = (&output, &command) {
            command.terminate();
        }

        let Setup { sources, sampler, cpu_time, .. } = setup;
        let warnings = owner.ask(|state| state.builder.definitions().warnings.clone());
        let descendants = Descendants::new(command.as_ref().map(Launched::pid), &sampler);
        let status = Status { phase, sampler, start, warnings, ..Status::default() };
        let status = Arc::new(SharedStatus::new(status));
        let recording_loop = RecordingLoop {
            settings,
            owner,
            sources,
            cpu_time,
            output: output?,
            status: Arc::clone(&status),
            start,
            phase,
            sealed: KeptTotals::new(keep_last),
            snapshots: Snapshots::default(),
            descendants,
            has_command_ended: false,
        };
        let thread = thread::Builder::new().name("recording".into());
        let thread = thread.spawn(move || recording_loop.run(&received))?;
        Ok(Self { requests, status, live, thread, command })
    }

    pub fn status(&self) -> Status {
        self.wait(Duration::ZERO)
    }

    /// The status as soon as the recording is over, or after `timeout`.
    pub fn wait(&self, timeout: Duration) -> Status {
        self.status.wait(timeout)
    }

    /// `None` without [`Settings::live`].
    pub fn live(&self) -> Option<Live> {
        self.live.clone()
    }

    pub fn command(&self) -> Option<&Launched> {
        self.command.as_ref()
    }

    pub fn pause(&self) {
        self.requests.send(Request::SetPaused(true));
    }

    /// This also cuts a delay short.
    pub fn resume(&self) {
        self.requests.send(Request::SetPaused(false));
    }

    /// Writes what there is so far, while the recording goes on. A file gets its name only when it
    /// is whole.
    pub fn snapshot(&self, output: Output) -> PendingSnapshot {
        let (reply, pending) = channel();
        self.requests.send(Request::Snapshot(SnapshotRequest { output, reply }));
        PendingSnapshot(pending)
    }

    /// Blocks until the file is whole. It does not wait for a launched command.
    pub fn stop(self) -> Finished {
        let Self { requests, status, live, thread, command } = self;
        drop(requests);
        let (file, ending) = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        let snapshot = live.filter(|live| !live.is_frozen()).map(|live| live.snapshot());
        let command = command.filter(|command| !command.is_lost());
        Finished { file, snapshot, ending, status: status.wait(Duration::ZERO), command }
    }
}

/// Notes the settings, the machine and the sampler in the recording.
fn describe(settings: &Settings, setup: &Setup, owner: &Owner) {
    let settings = settings.clone();
    let sampler = setup.sampler.clone();
    owner.ask(move |state| {
        settings.describe(&mut state.builder);
        crate::sources::describe_machine(&mut state.builder);
        state.builder.set_sampler(sampler);
    });
}

/// Starts the sources, and then lets the command run.
fn launch(
    setup: &mut Setup,
    phase: Phase,
    requests: Sender<Request>,
) -> Result<Option<Launched>, Error> {
    for source in &mut setup.sources {
        if phase == Phase::Delayed {
            source.set_paused(true);
        }
        source.start(setup.held.as_ref().map(|held| held.pid));
    }
    if let Some(check) = &mut setup.cpu_time {
        check.set_paused(phase == Phase::Delayed);
    }
    let last_look = setup.cpu_time.as_ref().map(CpuTimeCheck::last_look);
    let on_exit = move || {
        if let Some(last_look) = last_look {
            last_look();
        }
        let _ = requests.send(Request::CommandEnded);
    };
    setup.held.take().map(|held| held.release(on_exit)).transpose()
}
