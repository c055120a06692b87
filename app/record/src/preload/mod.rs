//! The recorder's side of the preload library, which serves allocations and the timer sampler.
//!
//! One thread does nothing but empty the processes' rings, so that a program seldom waits. Another
//! hands what it took to the owner. All that a process sends is untrusted.

mod bypass;
mod code;
mod context;
mod heap;
mod library;
mod listener;
mod memory;
mod process;
mod program;
mod reader;
mod timer;
mod translator;
mod uninstrumented;

use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::sync::mpsc::{Sender, channel};
use std::thread;

use smolder_channel::{Config, Word};
use smolder_model::{Explain, N_, NANOS_PER_SECOND, Sentence, Warning, WarningKind};

use crate::launch::Launch;
use crate::owner::Owner;
use crate::source::Source;
use crate::{SamplerChoice, Settings, Target};
use listener::RingListener;
use program::Obstacle;
pub(crate) use program::executable;
use reader::{Request, RingReader};
use translator::Translator;

/// Only the pages that a process fills take memory.
const RING_BYTES: usize = 8 << 20;

#[derive(Debug, thiserror::Error)]
#[error("{}", self.explain())]
pub enum Error {
    NoLibrary,
    Unpack(io::Error),
    Obstacle(Obstacle),
}

impl Explain for Error {
    fn explain(&self) -> Sentence {
        match self {
            Self::NoLibrary => Sentence::new(N_(
                "Allocations and the timer sampler need {library}, which was not found. Install it \
                 with Smolder, or build it (cargo build -p smolder-preload) and put it beside this \
                 program.",
            ))
            .with("library", library::NAME),
            Self::Unpack(cause) => Sentence::new(N_(
                "{library} could not be copied to where programs can load it: {cause}. Set \
                 XDG_CACHE_HOME to a directory of your own.",
            ))
            .with("library", library::NAME)
            .with("cause", cause),
            Self::Obstacle(obstacle) => Sentence::new(N_(
                "{obstacle}, which the timer sampler needs. Only perf events can sample it: see \
                 `smolder doctor`.",
            ))
            .with_part("obstacle", obstacle.explain()),
        }
    }
}

pub(crate) struct PreloadSource {
    owner: Owner,
    config: Config,
    /// Perf events follow the command too, and they report its processes and threads.
    beside_perf: bool,
    paused: bool,
    /// The user knows already that the command itself cannot load the library.
    has_warned: bool,
    /// From `prepare` until `start`.
    listener: Option<RingListener>,
    /// From `start` on. Dropping it ends the threads.
    requests: Option<Sender<Request>>,
}

impl PreloadSource {
    /// `None` if the settings need no library.
    pub fn new(settings: &Settings, owner: &Owner) -> Option<Self> {
        let uses_timer = settings.sampler == SamplerChoice::Timer;
        let follows_heap = settings.memory && !settings.probes_heap();
        let random = || RandomState::new().hash_one(());
        let config = Config {
            socket: random(),
            secret: random(),
            recorder_uid: rustix::process::geteuid().as_raw().into(),
            ring_words: (RING_BYTES / size_of::<Word>()) as u64,
            timer_period: if uses_timer {
                NANOS_PER_SECOND as u64 / u64::from(settings.rate)
            } else {
                0
            },
            heap_interval: if follows_heap {
                settings.memory_sample.unwrap_or(1).max(1)
            } else {
                0
            },
        };
        (uses_timer || follows_heap).then(|| Self {
            owner: owner.clone(),
            config,
            beside_perf: !uses_timer
                && settings.sampler != SamplerChoice::None
                && matches!(settings.target, Target::Command | Target::System),
            paused: false,
            has_warned: false,
            listener: None,
            requests: None,
        })
    }

    fn spawn(&self, listener: RingListener, command: i32) -> io::Result<Sender<Request>> {
        let (requests, asked) = channel();
        let (rounds, taken) = channel();
        let Self { config, beside_perf, has_warned, .. } = *self;
        let owner = self.owner.clone();
        let translator =
            owner.ask(move |state| Translator::new(config, beside_perf, has_warned, state));
        let reader = RingReader::new(listener, command, self.paused, rounds);
        let forward = move || translator::forward(taken, translator, &owner);
        thread::Builder::new().name("preload records".into()).spawn(forward)?;
        thread::Builder::new().name("preload rings".into()).spawn(|| reader.run(asked))?;
        Ok(requests)
    }

    fn ask(&self, request: Request) {
        // If this fails the threads are gone, and nothing more can be recorded.
        if let Some(requests) = &self.requests {
            let _ = requests.send(request);
        }
    }

    /// Waits until the request's sender has been dropped.
    fn ask_and_wait(&self, request: impl FnOnce(Sender<()>) -> Request) {
        let (done, waiting) = channel();
        self.ask(request(done));
        let _ = waiting.recv();
    }
}

impl Source for PreloadSource {
    fn prepare(&mut self, launch: &mut Launch) -> Result<(), crate::Error> {
        let mut libraries = OsString::from(library::find()?);
        if let Some(obstacle) = program::obstacle(launch.program()) {
            if self.config.timer_period != 0 {
                return Err(Error::Obstacle(obstacle).into());
            }
            self.owner.warn(
                Warning::new(
                    WarningKind::Incomplete,
                    "{obstacle}, so its allocations are not recorded.",
                )
                .with("obstacle", &obstacle),
            );
            self.has_warned = true;
            if !obstacle.ignores_library() {
                return Ok(());
            }
        }
        // Ours comes first, so that it wraps an allocator that the user preloads.
        if let Some(users) = launch.variable("LD_PRELOAD").filter(|list| !list.is_empty()) {
            libraries.extend([":".as_ref(), users.as_os_str()]);
        }
        self.listener = Some(RingListener::open(self.config)?);
        launch.set_variable("LD_PRELOAD", libraries);
        launch.set_variable(Config::VARIABLE, self.config.to_string());
        Ok(())
    }

    fn start(&mut self, command: Option<i32>) {
        let Some((listener, command)) = self.listener.take().zip(command) else { return };
        match self.spawn(listener, command) {
            Ok(requests) => self.requests = Some(requests),
            Err(cause) => self.owner.warn(
                Warning::new(WarningKind::Incomplete, "The command cannot be followed: {cause}.")
                    .with("cause", cause),
            ),
        }
    }

    fn set_paused(&mut self, paused: bool) {
        self.paused = paused;
        self.ask(Request::SetPaused(paused));
    }

    fn flush(&mut self) {
        self.ask_and_wait(Request::Flush);
    }

    fn stop(&mut self) {
        self.ask_and_wait(Request::Stop);
    }
}
