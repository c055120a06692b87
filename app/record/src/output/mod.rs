//! The thread that takes segments to the output and to the live views. Only it, and the threads
//! that it starts for snapshots, ever wait for a disk or a pipe.

mod appended;
mod destination;
mod job;
mod pipe;
mod recent;
mod relay;
mod snapshot;
mod store;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::mpsc::{Receiver, Sender, TryRecvError, channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use smolder_model::Nanos;

use crate::live::Live;
use crate::remote::link::Outbox;
use crate::remote::messages::Report;
use crate::request::{Request, SnapshotRequest};
use crate::state::Sealed;
use crate::status::Ending;
use crate::totals::Totals;
use appended::Appended;
use destination::Destination;
pub(crate) use destination::{Reserved, copy};
use job::Job;
use recent::Recent;
use store::Store;

/// A disk that is full for less than this, or only while a snapshot is written, costs nothing.
const FULL_DISK_PATIENCE: Duration = Duration::from_secs(2);
/// How long the reader of a pipe may take nothing at the end, and how long once the user waits.
const READER_PATIENCE: Duration = Duration::from_secs(10);
const AWAITED_READER_PATIENCE: Duration = Duration::from_secs(3);

pub(crate) struct OutputThread {
    jobs: Sender<Job>,
    byte_size: Arc<AtomicU64>,
    live: Option<Live>,
    thread: JoinHandle<Written>,
}

pub(crate) struct Written {
    pub file: File,
    /// What the file holds.
    pub totals: Totals,
    /// Why the file is not whole.
    pub failure: Option<Ending>,
}

impl OutputThread {
    /// A write that fails ends the recording, through `requests`.
    pub fn start(
        destination: Destination,
        keep_last: Option<Nanos>,
        live: Option<Live>,
        is_awaited: Arc<AtomicBool>,
        requests: Sender<Request>,
    ) -> io::Result<Self> {
        let store: Box<dyn Store> = match keep_last {
            Some(span) => Box::new(Recent::new(destination, span)),
            None => Box::new(Appended::new(destination)?),
        };
        let byte_size = Arc::<AtomicU64>::default();
        let worker = Worker {
            store,
            live: live.clone(),
            requests,
            byte_size: Arc::clone(&byte_size),
            is_awaited,
            snapshots: Vec::new(),
            full_since: None,
            is_reader_behind: false,
            refusal: None,
        };
        let (jobs, queue) = channel();
        let thread = thread::Builder::new().name("output".into());
        let thread = thread.spawn(move || worker.run(&queue))?;
        Ok(Self { jobs, byte_size, live, thread })
    }

    /// Writes nothing to `destination`, and sends the segments to another machine.
    pub fn relay(
        destination: Destination,
        keep_last: Option<Nanos>,
        reports: Outbox<Report>,
        requests: Sender<Request>,
    ) -> io::Result<Self> {
        let (jobs, queue) = channel();
        let thread = thread::Builder::new().name("output".into()).spawn(move || {
            let totals = relay::run(&queue, &reports, keep_last, &requests);
            Written { file: destination.file, totals, failure: None }
        })?;
        Ok(Self { jobs, byte_size: Arc::default(), live: None, thread })
    }

    pub fn send(&self, sealed: Sealed) {
        self.queue(Job::Add(Box::new(sealed)));
    }

    /// The snapshot holds the segments so far, and the names in those that come before its end.
    pub fn begin_snapshot(&self) {
        self.queue(Job::BeginSnapshot);
    }

    pub fn end_snapshot(&self, request: SnapshotRequest) {
        self.queue(Job::EndSnapshot(request));
    }

    pub fn byte_size(&self) -> u64 {
        self.byte_size.load(Relaxed)
    }

    pub fn live_byte_size(&self) -> u64 {
        self.live.as_ref().map_or(0, Live::byte_size)
    }

    /// Waits until the recording and its snapshots are written.
    pub fn finish(self) -> Written {
        drop(self.jobs);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    fn queue(&self, job: Job) {
        // The thread leaves early only by a panic, which `finish` passes on.
        let _ = self.jobs.send(job);
    }
}

struct Worker {
    store: Box<dyn Store>,
    live: Option<Live>,
    requests: Sender<Request>,
    byte_size: Arc<AtomicU64>,
    is_awaited: Arc<AtomicBool>,
    snapshots: Vec<JoinHandle<()>>,
    full_since: Option<Instant>,
    is_reader_behind: bool,
    /// Why a segment could not be encoded. The later ones would make no sense without it.
    refusal: Option<io::Error>,
}

impl Worker {
    fn run(mut self, queue: &Receiver<Job>) -> Written {
        loop {
            self.write();
            let job = if self.is_reader_behind {
                queue.try_recv()
            } else {
                queue.recv().map_err(TryRecvError::from)
            };
            match job {
                Ok(Job::Add(sealed)) => self.add(*sealed),
                Ok(Job::BeginSnapshot) => self.store.begin_snapshot(),
                Ok(Job::EndSnapshot(request)) => self.write_snapshot(request),
                Err(TryRecvError::Empty) => {}
                Err(TryRecvError::Disconnected) => break,
            }
        }
        for snapshot in self.snapshots.drain(..) {
            let _ = snapshot.join();
        }
        let failure = self.write_the_rest().err().map(|cause| failure(&cause));
        Written { totals: self.store.stored(), file: self.store.into_file(), failure }
    }

    fn add(&mut self, sealed: Sealed) {
        let segment = Arc::new(sealed.segment);
        if let Some(live) = &self.live {
            live.push(&segment, sealed.arrived);
        }
        if self.refusal.is_none()
            && let Err(cause) = self.store.add(segment, sealed.totals)
        {
            self.fail(&cause);
            self.refusal = Some(cause);
        }
    }

    fn write(&mut self) {
        let outcome = self.store.write();
        self.byte_size.store(self.store.byte_size(), Relaxed);
        self.snapshots.retain(|snapshot| !snapshot.is_finished());
        self.is_reader_behind = false;
        let Err(cause) = outcome else {
            self.full_since = None;
            return;
        };
        match cause.kind() {
            ErrorKind::WouldBlock => self.is_reader_behind = true,
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
                let since = self.full_since.get_or_insert_with(Instant::now);
                if since.elapsed() >= FULL_DISK_PATIENCE && self.snapshots.is_empty() {
                    self.fail(&cause);
                }
            }
            _ => self.fail(&cause),
        }
    }

    fn fail(&self, cause: &io::Error) {
        let _ = self.requests.send(Request::End(failure(cause)));
    }

    fn write_snapshot(&mut self, request: SnapshotRequest) {
        let content = self.store.end_snapshot();
        let write = move || _ = request.reply.send(snapshot::write(content, &request.output));
        // Without a thread the request is dropped, and whoever waits for it gets an error.
        self.snapshots.extend(thread::Builder::new().name("snapshot".into()).spawn(write));
    }

    fn write_the_rest(&mut self) -> io::Result<()> {
        self.store.end()?;
        let mut last_progress = Instant::now();
        loop {
            let before = self.store.stored().bytes;
            match self.store.write() {
                Err(cause) if cause.kind() == ErrorKind::WouldBlock => {}
                Err(cause) => return Err(cause),
                Ok(()) => return self.refusal.take().map_or(Ok(()), Err),
            }
            let is_awaited = self.is_awaited.load(Relaxed);
            let patience = if is_awaited { AWAITED_READER_PATIENCE } else { READER_PATIENCE };
            if self.store.stored().bytes > before {
                last_progress = Instant::now();
            } else if last_progress.elapsed() >= patience {
                return Err(io::Error::other("its reader has stopped reading"));
            }
        }
    }
}

fn failure(cause: &io::Error) -> Ending {
    Ending::Failed(match cause.kind() {
        ErrorKind::BrokenPipe => "The recording is cut short: its reader closed the pipe.".into(),
        _ => format!("Writing the recording failed: {cause}. What was written before is kept."),
    })
}
