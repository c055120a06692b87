//! The monitor's thread.

use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::JoinHandle;

use futures_lite::StreamExt;
use rustix::process::setpriority_process;
use smolder_protocol::bus::{BusAddress, BusEvent};
use smolder_protocol::{Nanos, now};
use tokio::runtime::Runtime;
use tokio::sync::oneshot;
use tokio::time::timeout;
use zbus::{Message, MessageStream};

use crate::PATIENCE;
use crate::arrival::Arrival;
use crate::backlog::{Backlog, Read};
use crate::connect::join;
use crate::observer::Observer;
use crate::trace::{Monitored, Timing};

const NICENESS: i32 = -10;

#[derive(Debug, thiserror::Error)]
pub enum MonitorError {
    #[error("could not connect ({0})")]
    Connect(zbus::Error),
    #[error("the bus refused to be monitored ({0})")]
    Refused(zbus::Error),
    #[error("the bus did not answer")]
    Silent,
    #[error("could not start a thread ({0})")]
    Thread(#[from] std::io::Error),
}

/// Watches a bus until it is dropped. Dropping waits for all that was sent up to then.
pub struct BusMonitor {
    stop: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl BusMonitor {
    /// Blocks until the bus is being watched. `tracer` is a socket whose other end a collector has
    /// been given with `Control::TraceBus`. `sink` runs on the monitor's thread and must not wait,
    /// because that would widen the bounds of the messages that follow.
    pub fn start(
        address: BusAddress,
        bodies: bool,
        tracer: Option<OwnedFd>,
        sink: impl FnMut(BusEvent) + Send + 'static,
    ) -> Result<Self, MonitorError> {
        let (stop, stopped) = oneshot::channel();
        let (report, outcome) = mpsc::channel();
        let run = move || -> Result<(), MonitorError> {
            // Where it is allowed, this narrows bounds and catches more short-lived clients.
            let _ = setpriority_process(Some(rustix::thread::gettid()), NICENESS);
            let start = now();
            let arrival = Arc::new(Mutex::new(Arrival::new()));
            runtime(&arrival)?.block_on(async {
                let joined = timeout(PATIENCE, join(&address, tracer)).await;
                let joined = joined.map_err(|_| MonitorError::Silent)??;
                if let Some(pid) = joined.bus_pid {
                    lock(&arrival).follow_bus(pid);
                }
                let watch = Watch {
                    messages: joined.messages,
                    position: joined.position,
                    observer: Observer::new(joined.asker, bodies),
                    arrival,
                    backlog: Backlog::default(),
                    timing: Timing::new(joined.trace, sink),
                };
                let _ = report.send(());
                watch.run(start, stopped).await;
                Ok(())
            })
        };
        let (fail, failure) = mpsc::channel();
        let thread = std::thread::Builder::new().name("bus monitor".into()).spawn(move || {
            if let Err(error) = run() {
                let _ = fail.send(error);
            }
        })?;
        match outcome.recv() {
            Ok(()) => Ok(Self { stop: Some(stop), thread: Some(thread) }),
            Err(_) => Err(failure.recv().unwrap_or(MonitorError::Silent)),
        }
    }
}

impl Drop for BusMonitor {
    fn drop(&mut self) {
        self.stop = None;
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

fn lock(arrival: &Mutex<Arrival>) -> MutexGuard<'_, Arrival> {
    arrival.lock().unwrap_or_else(PoisonError::into_inner)
}

fn runtime(arrival: &Arc<Mutex<Arrival>>) -> std::io::Result<Runtime> {
    let before = Arc::clone(arrival);
    let after = Arc::clone(arrival);
    tokio::runtime::Builder::new_current_thread()
        .on_thread_park(move || lock(&before).before_sleep())
        .on_thread_unpark(move || lock(&after).after_sleep())
        .enable_all()
        .build()
}

struct Watch<Sink> {
    messages: MessageStream,
    /// How many bytes have been taken from `messages`.
    position: u64,
    observer: Observer,
    arrival: Arc<Mutex<Arrival>>,
    backlog: Backlog,
    timing: Timing<Sink>,
}

impl<Sink: FnMut(BusEvent)> Watch<Sink> {
    async fn run(mut self, start: Nanos, stopped: oneshot::Receiver<()>) {
        let outcome = self.until_stopped(start, stopped).await;
        while self.timing.is_waiting() {
            self.timing.advance().await;
        }
        if let Err(error) = outcome {
            (self.timing.sink)(BusEvent::Ended { time: now(), reason: error.to_string() });
        }
    }

    async fn until_stopped(
        &mut self,
        start: Nanos,
        stopped: oneshot::Receiver<()>,
    ) -> zbus::Result<()> {
        self.observer.ask_for_names(start).await?;
        tokio::select! {
            outcome = self.observe() => outcome?,
            _ = stopped => {}
        }
        let rest = async {
            self.observer.ask_for_end().await?;
            self.observe().await
        };
        let late = || zbus::Error::Failure("its last messages did not arrive in time".into());
        timeout(PATIENCE, rest).await.map_err(|_| late())?
    }

    /// Dropping each message closes the descriptors that came with it.
    async fn observe(&mut self) -> zbus::Result<()> {
        let closed = || zbus::Error::Failure("the bus closed the connection".into());
        while !self.observer.has_ended() {
            lock(&self.arrival).is_listening = true;
            let message = tokio::select! {
                message = self.messages.next() => message.ok_or_else(closed)??,
                () = self.timing.advance(), if self.timing.is_waiting() => continue,
            };
            lock(&self.arrival).is_listening = false;
            self.take(&message)?;
            self.observer.send_questions().await?;
        }
        Ok(())
    }

    fn take(&mut self, message: &Message) -> zbus::Result<()> {
        let read = {
            let arrival = lock(&self.arrival);
            Read {
                time: now(),
                earliest: arrival.earliest,
                sleeps: arrival.sleeps,
                size: message.data().len(),
                has_descriptors: message.header().unix_fds().is_some_and(|count| count > 0),
            }
        };
        let bytes = self.position..self.position + read.size as u64;
        self.position = bytes.end;
        let seen = self.observer.observe(message, read.time)?;
        self.timing.add(Monitored {
            bytes,
            arrival: read.earliest..read.time,
            suspicion: self.backlog.suspicion,
            events: seen.events,
        });
        self.backlog.note(&read);
        if seen.is_probe {
            self.backlog.probe_returned();
        }
        if self.backlog.start_probe(read.time) {
            self.observer.probe();
        }
        Ok(())
    }
}
