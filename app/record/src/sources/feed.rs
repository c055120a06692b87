//! The thread, the pausing and the warnings that all these sources have in common.

use std::ops::Range;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use smolder_model::{Nanos, Warning, WarningKind};

use crate::Error;
use crate::launch::Launch;
use crate::owner::Owner;
use crate::source::Source;
use crate::state::now;

/// Why a source cannot record, as the end of a sentence that starts with its subject.
pub type Failure = Box<dyn std::error::Error>;

/// A source that is asked again and again for what it has.
pub trait Feed: Send + 'static {
    /// What it records, such as `The journal`.
    fn subject(&self) -> String;

    fn prepare(&mut self, _launch: &mut Launch) -> Result<(), Failure> {
        Ok(())
    }

    /// May give a descriptor, input on which makes it collect at once.
    fn open(&mut self, _sink: &Sink) -> Result<Option<OwnedFd>, Failure> {
        Ok(None)
    }

    /// Sends what has come since the last call, and says how long it may rest.
    fn collect(&mut self, sink: &Sink) -> Duration;

    /// Sends all that has happened so far, even if that is slow.
    fn catch_up(&mut self, sink: &Sink) {
        self.collect(sink);
    }

    /// Catches up for the last time.
    fn close(&mut self, sink: &Sink) {
        self.catch_up(sink);
    }
}

/// For a feed that only its descriptor need wake.
pub const LONG_REST: Duration = Duration::from_secs(3600);

pub struct Sink {
    pub owner: Owner,
    /// The pid of the launched command.
    pub command: Option<i32>,
    pub pauses: Pauses,
}

/// In order. Events come late, so each is judged by its own time.
#[derive(Clone, Default)]
pub struct Pauses(Vec<Range<Nanos>>);

impl Pauses {
    pub fn contain(&self, time: Nanos) -> bool {
        let next = self.0.get(self.0.partition_point(|pause| pause.end <= time));
        next.is_some_and(|pause| pause.contains(&time))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn set_paused(&mut self, paused: bool) {
        match self.0.last_mut().filter(|pause| pause.end == Nanos::MAX) {
            Some(pause) if !paused => pause.end = now(),
            None if paused => self.0.push(now()..Nanos::MAX),
            _ => {}
        }
    }
}

struct Work<F> {
    /// `None` once it has failed or closed.
    feed: Option<F>,
    sink: Sink,
}

impl<F: Feed> Work<F> {
    fn attempt<T>(&mut self, step: impl FnOnce(&mut F, &Sink) -> Result<T, Failure>) -> Option<T> {
        let feed = self.feed.as_mut()?;
        let failure = match step(feed, &self.sink) {
            Ok(value) => return Some(value),
            Err(failure) => failure.to_string(),
        };
        let subject = feed.subject();
        let failure = failure.trim_end_matches('.');
        self.sink.owner.warn(
            Warning::new(WarningKind::Incomplete, "{subject} could not be recorded: {failure}.")
                .with("subject", subject)
                .with("failure", failure),
        );
        self.feed = None;
        None
    }
}

struct Runner<F: Feed> {
    work: Arc<Mutex<Work<F>>>,
    /// The thread ends when the socket is closed.
    thread: Option<(UnixStream, JoinHandle<()>)>,
}

pub fn source(feed: impl Feed, owner: &Owner) -> Box<dyn Source> {
    let sink = Sink { owner: owner.clone(), command: None, pauses: Pauses::default() };
    Box::new(Runner { work: Arc::new(Mutex::new(Work { feed: Some(feed), sink })), thread: None })
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<F: Feed> Source for Runner<F> {
    fn prepare(&mut self, launch: &mut Launch) -> Result<(), Error> {
        lock(&self.work).attempt(|feed, _| feed.prepare(launch));
        Ok(())
    }

    fn start(&mut self, command: Option<i32>) {
        lock(&self.work).sink.command = command;
        let work = Arc::clone(&self.work);
        self.thread = lock(&self.work).attempt(|feed, sink| {
            let input = feed.open(sink)?;
            let (keep_going, stopped) = UnixStream::pair()?;
            let thread = std::thread::Builder::new().name("smolder-source".into());
            Ok((keep_going, thread.spawn(move || run(&work, input, &stopped))?))
        });
    }

    fn set_paused(&mut self, paused: bool) {
        lock(&self.work).sink.pauses.set_paused(paused);
    }

    fn flush(&mut self) {
        if let Work { feed: Some(feed), sink } = &mut *lock(&self.work) {
            feed.catch_up(sink);
        }
    }

    fn stop(&mut self) {
        let Some((keep_going, thread)) = self.thread.take() else { return };
        // A held command has a copy of the socket, so closing ours would not be enough.
        let _ = keep_going.shutdown(std::net::Shutdown::Both);
        let _ = thread.join();
        let Work { feed, sink } = &mut *lock(&self.work);
        if let Some(mut feed) = feed.take() {
            feed.close(sink);
        }
    }
}

impl<F: Feed> Drop for Runner<F> {
    fn drop(&mut self) {
        self.stop();
    }
}

fn run<F: Feed>(work: &Mutex<Work<F>>, mut input: Option<OwnedFd>, stopped: &UnixStream) {
    while let Some(rest) = { lock(work).attempt(|feed, sink| Ok(feed.collect(sink))) } {
        let mut watched = vec![PollFd::new(stopped, PollFlags::IN)];
        watched.extend(
            input.as_ref().map(|input| PollFd::new(input, PollFlags::IN | PollFlags::RDHUP)),
        );
        let _ = poll(&mut watched, Timespec::try_from(rest).ok().as_ref());
        if !watched[0].revents().is_empty() {
            return;
        }
        if watched.get(1).is_some_and(|input| !(input.revents() - PollFlags::IN).is_empty()) {
            input = None;
        }
    }
}
