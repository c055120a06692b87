//! Gives each message its time: the kernel's where a collector traces the bus, or else a bound.
//!
//! The collector says when the bus had whatever it wrote at each position of our connection. A
//! message waits here until the write of its last byte is known.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags, recv, send};
use smolder_protocol::bus::{BusEvent, BusWrite, BusWrites, TraceRequest};
use smolder_protocol::{MAX_MESSAGE, Nanos};
use tokio::io::Interest;
use tokio::net::UnixDatagram;
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::backlog::Suspicion;
use crate::{PATIENCE, TOLERANCE};

/// How long messages gather before the collector is asked about them.
const GATHER: Duration = Duration::from_millis(10);
/// After so many answers without news, the collector is taken to watch the wrong process.
const MAX_EMPTY_ANSWERS: u32 = 200;

/// One message on the monitor's connection.
pub(crate) struct Monitored {
    pub bytes: Range<u64>,
    /// From the earliest that it can have arrived, to when it was read.
    pub arrival: Range<Nanos>,
    pub suspicion: Option<Suspicion>,
    /// What it led to, at the time when it was read.
    pub events: Vec<BusEvent>,
}

impl Monitored {
    /// `write` is that of its first byte.
    fn emit(self, write: Option<&BusWrite>, sink: &mut impl FnMut(BusEvent)) {
        let read = self.arrival.end;
        let latest = write.map_or(read, |write| write.handled.min(read));
        let mut earliest = if write.is_some() { latest } else { self.arrival.start };
        if let Some(queue) = self.suspicion
            && (queue.has_descriptors || write.is_none_or(|write| write.refused >= queue.since))
        {
            earliest = earliest.min(queue.oldest);
        }
        let slack = latest.saturating_sub(earliest);
        for mut event in self.events {
            match &mut event {
                BusEvent::Message(message) => {
                    message.time = latest;
                    message.slack = Some(if slack > TOLERANCE { slack } else { 0 });
                }
                BusEvent::Name { time, .. } if *time == read => *time = latest,
                _ => {}
            }
            sink(event);
        }
    }
}

/// Puts out the events of each copy, in order, once its time is as well known as it will be.
pub(crate) struct Timing<Sink> {
    trace: Option<Trace>,
    waiting: VecDeque<Monitored>,
    pub sink: Sink,
}

impl<Sink: FnMut(BusEvent)> Timing<Sink> {
    pub fn new(trace: Option<Trace>, sink: Sink) -> Self {
        Self { trace, waiting: VecDeque::new(), sink }
    }

    pub fn add(&mut self, copy: Monitored) {
        if let Some(trace) = &mut self.trace
            && self.waiting.is_empty()
        {
            trace.next_question = Instant::now() + GATHER;
        }
        self.waiting.push_back(copy);
        self.release();
    }

    pub fn is_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Hears from the collector once. Nothing is lost if this is cancelled.
    pub async fn advance(&mut self) {
        if let Some(trace) = &mut self.trace
            && trace.ask().await.is_err()
        {
            self.trace = None;
        }
        self.release();
    }

    fn release(&mut self) {
        while let Some(Monitored { bytes, .. }) = self.waiting.front() {
            let mut first_write = None;
            if let Some(Trace { writes, .. }) = &mut self.trace {
                while writes.pop_front_if(|write| write.end <= bytes.start).is_some() {}
                match writes.iter().find(|write| write.end >= bytes.end) {
                    None => return,
                    Some(last) if last.end == bytes.end => first_write = writes.front().cloned(),
                    // Buses end a write with each message, so these are not our bytes.
                    Some(_) => self.trace = None,
                }
            }
            if let Some(copy) = self.waiting.pop_front() {
                copy.emit(first_write.as_ref(), &mut self.sink);
            }
        }
    }
}

/// The conversation with a collector.
pub(crate) struct Trace {
    /// Of sequenced packets, which Tokio can wait for as it does for datagrams.
    socket: UnixDatagram,
    buffer: Vec<u8>,
    writes: VecDeque<BusWrite>,
    next_question: Instant,
    /// Set while a question is open.
    deadline: Option<Instant>,
    empty_answers: u32,
}

impl Trace {
    /// Returns once the bus is being traced; `None` if it cannot be.
    pub async fn start(socket: OwnedFd, request: &TraceRequest) -> Option<Self> {
        rustix::io::ioctl_fionbio(&socket, true).ok()?;
        let mut trace = Self {
            socket: UnixDatagram::from_std(socket.into()).ok()?,
            buffer: vec![0; MAX_MESSAGE],
            writes: VecDeque::new(),
            next_question: Instant::now(),
            deadline: None,
            empty_answers: 0,
        };
        trace.send(&request.to_bytes());
        trace.receive(Instant::now() + PATIENCE / 2).await.ok()?;
        Some(trace)
    }

    async fn ask(&mut self) -> io::Result<()> {
        if self.deadline.is_none() {
            sleep_until(self.next_question).await;
            self.send(&[0]);
        }
        let deadline = *self.deadline.get_or_insert(Instant::now() + PATIENCE);
        self.receive(deadline).await?;
        self.deadline = None;
        self.next_question = Instant::now() + GATHER;
        Ok(())
    }

    /// A collector that has gone has left its last answer, so only receiving tells of failure.
    fn send(&self, bytes: &[u8]) {
        let _ = send(&self.socket, bytes, SendFlags::DONTWAIT | SendFlags::NOSIGNAL);
    }

    async fn receive(&mut self, deadline: Instant) -> io::Result<()> {
        let read = self.socket.async_io(Interest::READABLE, || {
            loop {
                match recv(&self.socket, &mut self.buffer[..], RecvFlags::DONTWAIT) {
                    // It left with a question unread. Its last answer still follows.
                    Err(Errno::CONNRESET) => {}
                    received => return Ok(received?.0),
                }
            }
        });
        let length = timeout_at(deadline, read).await??;
        let answer = BusWrites::from_bytes(&self.buffer[..length]);
        let writes = answer.ok_or(io::ErrorKind::UnexpectedEof)?.writes;
        self.empty_answers = if writes.is_empty() { self.empty_answers + 1 } else { 0 };
        if self.empty_answers > MAX_EMPTY_ANSWERS {
            return Err(io::ErrorKind::TimedOut.into());
        }
        self.writes.extend(writes);
        Ok(())
    }
}
