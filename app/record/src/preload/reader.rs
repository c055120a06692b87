//! The thread that empties the rings. It never waits for the owner.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};
use smolder_channel::{Header, Reader, Word};
use smolder_model::{NANOS_PER_SECOND, Nanos};

use super::listener::RingListener;
use super::memory::{Origin, SharedMemory};
use super::uninstrumented::{Uninstrumented, UninstrumentedChildren};
use crate::state::now;

/// The wait between rounds, and that after a round which took more than `BUSY_WORDS`.
const CALM_WAIT: Duration = Duration::from_millis(10);
const BUSY_WAIT: Duration = Duration::from_millis(2);
const BUSY_WORDS: usize = 1 << 13;
/// How often to ask which processes have ended.
const ALIVE_CHECK_INTERVAL: Nanos = NANOS_PER_SECOND / 20;
/// With this much not yet in the profile, the rings are left to fill, which slows the program.
const MAX_BACKLOG_WORDS: usize = 8 << 20;

/// A sender is dropped once all that came before the request is in the profile.
pub enum Request {
    SetPaused(bool),
    Flush(Sender<()>),
    Stop(Sender<()>),
}

/// Why no more will come from a ring.
#[derive(Clone, Copy)]
pub enum RingEnd {
    Exited {
        last_seen: Nanos,
    },
    /// It ran another program, or the pid has a new owner.
    Replaced,
    Damaged,
}

/// What one ring held.
pub struct RingContents {
    pub origin: Origin,
    pub words: Vec<Word>,
    pub lost_samples: u64,
    pub lost_heap_events: u64,
    pub has_untimed_threads: bool,
    pub has_small_signal_stacks: bool,
    pub end: Option<RingEnd>,
}

/// What all the rings held.
#[derive(Default)]
pub struct Round {
    /// No record is later.
    pub time: Nanos,
    /// A new process does not know at once that it should record nothing.
    pub paused: bool,
    /// A process's earlier program comes before its later one.
    pub rings: Vec<RingContents>,
    pub uninstrumented: Vec<Uninstrumented>,
    pub is_last: bool,
    pub waiter: Option<Sender<()>>,
    backlog: Arc<AtomicUsize>,
    words: usize,
}

impl Drop for Round {
    fn drop(&mut self) {
        self.backlog.fetch_sub(self.words, Relaxed);
    }
}

struct OpenRing {
    origin: Origin,
    memory: SharedMemory,
    reader: Reader,
    last_seen: Nanos,
    end: Option<RingEnd>,
}

impl OpenRing {
    fn check_alive(&mut self, time: Nanos) {
        match Pid::from_raw(self.origin.pid).map(test_kill_process) {
            Some(Err(Errno::SRCH)) => {
                self.end.get_or_insert(RingEnd::Exited { last_seen: self.last_seen });
            }
            _ => self.last_seen = time,
        }
    }

    fn take(&mut self) -> Option<RingContents> {
        let ring = self.memory.ring();
        let mut words = Vec::new();
        let taken = match self.end {
            Some(_) => self.reader.take_rest(ring, &mut words),
            None => self.reader.take(ring, &mut words),
        };
        if taken.is_err() {
            self.end = Some(RingEnd::Damaged);
        }
        let drain = |counter: &AtomicU64| counter.swap(0, Relaxed).min(u32::MAX.into());
        let lost_samples = drain(&ring.header.lost_samples);
        let lost_heap_events = drain(&ring.header.lost_heap_events);
        let has_news =
            !words.is_empty() || lost_samples + lost_heap_events > 0 || self.end.is_some();
        has_news.then(|| RingContents {
            origin: self.origin,
            words,
            lost_samples,
            lost_heap_events,
            has_untimed_threads: drain(&ring.header.untimed_threads) != 0,
            has_small_signal_stacks: drain(&ring.header.small_signal_stacks) != 0,
            end: self.end,
        })
    }
}

impl Drop for OpenRing {
    fn drop(&mut self) {
        self.memory.ring().header.heartbeat.store(Header::OVER, Relaxed);
    }
}

pub struct RingReader {
    listener: RingListener,
    /// Oldest first.
    open_rings: Vec<OpenRing>,
    uninstrumented: UninstrumentedChildren,
    paused: bool,
    last_alive_check: Nanos,
    rounds: Sender<Round>,
    /// The words in the rounds that still exist.
    backlog: Arc<AtomicUsize>,
}

impl RingReader {
    pub fn new(listener: RingListener, command: i32, paused: bool, rounds: Sender<Round>) -> Self {
        Self {
            listener,
            open_rings: Vec::new(),
            uninstrumented: UninstrumentedChildren::new(command),
            paused,
            last_alive_check: 0,
            rounds,
            backlog: Arc::default(),
        }
    }

    pub fn run(mut self, requests: Receiver<Request>) {
        let mut wait = CALM_WAIT;
        loop {
            let request = match requests.recv_timeout(wait) {
                Err(RecvTimeoutError::Disconnected) => return,
                request => request.ok(),
            };
            self.admit();
            if request.is_some() || self.backlog.load(Relaxed) < MAX_BACKLOG_WORDS {
                let round = self.take_round(request);
                wait = if round.words > BUSY_WORDS { BUSY_WAIT } else { CALM_WAIT };
                let is_last = round.is_last;
                if self.rounds.send(round).is_err() || is_last {
                    return;
                }
            }
            let heartbeat = now() as u64;
            for header in self.open_rings.iter().map(|open| open.memory.ring().header) {
                header.heartbeat.store(heartbeat, Relaxed);
                header.paused.store(self.paused.into(), Relaxed);
            }
        }
    }

    fn admit(&mut self) {
        for (pid, memory) in self.listener.new_rings() {
            for earlier in self.open_rings.iter_mut().filter(|open| open.origin.pid == pid) {
                earlier.end.get_or_insert(RingEnd::Replaced);
            }
            let origin = Origin { pid, inode: memory.inode };
            let reader = Reader::default();
            self.open_rings.push(OpenRing { origin, memory, reader, last_seen: 0, end: None });
        }
    }

    fn take_round(&mut self, request: Option<Request>) -> Round {
        let time = now();
        if request.is_some() || time - self.last_alive_check >= ALIVE_CHECK_INTERVAL {
            self.last_alive_check = time;
            self.open_rings.iter_mut().for_each(|open| open.check_alive(time));
        }
        let rings: Vec<RingContents> =
            self.open_rings.iter_mut().filter_map(OpenRing::take).collect();
        self.open_rings.retain(|open| open.end.is_none());
        let words = rings.iter().map(|contents| contents.words.len()).sum();
        self.backlog.fetch_add(words, Relaxed);

        let paused = self.paused;
        let is_last = matches!(request, Some(Request::Stop(_)));
        let waiter = match request {
            Some(Request::Flush(waiter) | Request::Stop(waiter)) => Some(waiter),
            Some(Request::SetPaused(paused)) => {
                self.paused = paused;
                None
            }
            None => None,
        };
        let uninstrumented =
            self.uninstrumented.look(time, self.open_rings.iter().map(|open| open.origin));
        let backlog = self.backlog.clone();
        Round { time: now(), paused, rings, uninstrumented, is_last, waiter, backlog, words }
    }
}
