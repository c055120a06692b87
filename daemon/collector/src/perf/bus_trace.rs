//! Tells a bus monitor when the bus had each message, from the kernel's record of its socket calls.
//!
//! A bus reads a message, delivers it, and copies it to its monitors, and can lose its CPU at any
//! point: most often to the very client that it woke. So a write's own time would not do. The last
//! read before it lies between the sending of the message and its delivery. Only sizes and times
//! of the monitor's own connection leave this module.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use perf_event_open_sys::bindings::{
    PERF_RECORD_LOST, PERF_RECORD_MISC_SWITCH_OUT, PERF_RECORD_MISC_SWITCH_OUT_PREEMPT,
    PERF_RECORD_SAMPLE, PERF_RECORD_SWITCH, PERF_SAMPLE_RAW, PERF_SAMPLE_TIME,
    PERF_TYPE_TRACEPOINT,
};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::net::{RecvFlags, SendFlags, Shutdown, recv, send, shutdown};
use smolder_protocol::Nanos;
use smolder_protocol::bus::{BusWrite, BusWrites, TraceRequest};

use super::decode::header;
use super::plan::new_attr;
use super::ring::Ring;
use super::tracefs::Tracefs;
use crate::sys::{Event, Subject, is_one_of_a_pair};

/// About 4,000 messages.
const RING_SIZE: usize = 1 << 20;
const LONGEST_RECORD: usize = 256;
const ANY_CPU: u32 = u32::MAX;

/// Serves one monitor, until either is dropped.
pub struct BusTracer(Arc<OwnedFd>);

impl BusTracer {
    pub fn start(socket: OwnedFd) -> Option<Self> {
        if !is_one_of_a_pair(&socket) {
            return None;
        }
        let socket = Arc::new(socket);
        let theirs = Arc::clone(&socket);
        let run = move || {
            let _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), -10);
            // After a failure the monitor goes on with bounds.
            let _ = serve(&theirs);
            let _ = shutdown(&theirs, Shutdown::Both);
        };
        std::thread::Builder::new().name("bus tracer".into()).spawn(run).ok()?;
        Some(Self(socket))
    }
}

impl Drop for BusTracer {
    /// The thread sends what it has, and ends.
    fn drop(&mut self) {
        let _ = shutdown(&self.0, Shutdown::Read);
    }
}

fn serve(socket: &OwnedFd) -> io::Result<()> {
    let mut question = [0; 64];
    let (length, _) = retry_on_intr(|| recv(socket, &mut question, RecvFlags::empty()))?;
    let request = TraceRequest::from_bytes(&question[..length]).filter(|request| request.pid > 0);
    let request = request.ok_or(io::ErrorKind::InvalidInput)?;

    let tracefs = Tracefs::open()?;
    let reads = Tracepoint::find(&tracefs, "sock_recv_length")?;
    let writes = Tracepoint::find(&tracefs, "sock_send_length")?;
    let mut ring = Ring::map(reads.open(request.pid, true)?, RING_SIZE)?;
    let write_event = writes.open(request.pid, false)?;
    write_event.write_to(&ring.owner)?;
    write_event.set_enabled(true);
    ring.owner.set_enabled(true);

    let mut bus = Bus { marker_size: request.marker_size, ..Bus::default() };
    let mut scratch = Vec::new();
    let mut is_asked = true;
    let mut is_last = false;
    loop {
        let free = ring.drain(&mut scratch, |words| {
            bus.follow(words, &reads, &writes);
            true
        });
        if is_asked || !bus.writes.is_empty() {
            answer(socket, &mut bus.writes)?;
        }
        if is_last || free < LONGEST_RECORD || bus.has_lost {
            return Ok(());
        }
        let mut watched = [socket, &ring.owner.0].map(|fd| PollFd::new(fd, PollFlags::IN));
        retry_on_intr(|| poll(&mut watched, None))?;
        is_asked = !watched[0].revents().is_empty();
        is_last = watched[1].revents().contains(PollFlags::HUP)
            || is_asked && recv(socket, &mut question, RecvFlags::DONTWAIT)?.0 == 0;
    }
}

fn answer(socket: &OwnedFd, writes: &mut Vec<BusWrite>) -> io::Result<()> {
    loop {
        let count = writes.len().min(BusWrites::MAX_WRITES);
        let message = BusWrites { writes: writes.drain(..count).collect() };
        send(socket, &message.to_bytes(), SendFlags::DONTWAIT | SendFlags::NOSIGNAL)?;
        if writes.is_empty() {
            return Ok(());
        }
    }
}

/// Both that are used exist since Linux 6.3.
struct Tracepoint {
    id: u64,
    socket_offset: usize,
    result_offset: usize,
}

impl Tracepoint {
    fn find(tracefs: &Tracefs, name: &str) -> io::Result<Self> {
        let format = tracefs.format("sock", name)?;
        let found = || {
            Some(Self {
                id: format.id()?,
                socket_offset: format.offset("sk", size_of::<u64>())?,
                result_offset: format.offset("ret", size_of::<i32>())?,
            })
        };
        found().ok_or(io::ErrorKind::Unsupported.into())
    }

    fn open(&self, pid: i32, with_switches: bool) -> io::Result<Event> {
        let mut attr = new_attr(PERF_TYPE_TRACEPOINT, self.id);
        attr.sample_type = (PERF_SAMPLE_TIME | PERF_SAMPLE_RAW).into();
        attr.sample_period = 1;
        attr.set_exclude_kernel(0);
        attr.set_context_switch(with_switches.into());
        Event::open(attr, Subject::Thread(pid), ANY_CPU)
    }

    /// The socket and the call's result, if the payload is of this tracepoint.
    fn decode(&self, payload: &[u8]) -> Option<(u64, i32)> {
        let id = u16::from_ne_bytes(*payload.first_chunk()?);
        let socket = u64::from_ne_bytes(*payload.get(self.socket_offset..)?.first_chunk()?);
        let result = i32::from_ne_bytes(*payload.get(self.result_offset..)?.first_chunk()?);
        (u64::from(id) == self.id).then_some((socket, result))
    }
}

/// What the bus has done so far.
#[derive(Default)]
struct Bus {
    marker_size: u32,
    /// The kernel's address of the bus's end of the monitor's connection.
    monitor: Option<u64>,
    is_asleep: bool,
    has_lost: bool,
    state: BusWrite,
    writes: Vec<BusWrite>,
}

impl Bus {
    fn follow(&mut self, words: &[u64], reads: &Tracepoint, writes: &Tracepoint) {
        let [first, time, rest @ ..] = words else { return };
        let header = header(*first);
        match header.kind {
            _ if self.has_lost => {}
            PERF_RECORD_LOST => self.has_lost = true,
            PERF_RECORD_SWITCH => self.switch(*time, header.misc),
            PERF_RECORD_SAMPLE => {
                let raw: &[u8] = bytemuck::cast_slice(rest);
                let payload = raw.get(size_of::<u32>()..).unwrap_or_default();
                if let Some((socket, result)) = reads.decode(payload) {
                    self.read(*time, socket, result);
                } else if let Some((socket, result)) = writes.decode(payload) {
                    self.wrote(*time, socket, result);
                }
            }
            _ => {}
        }
    }

    /// The bus's own messages, such as a timeout's error, follow no read.
    fn switch(&mut self, time: Nanos, flags: u32) {
        if flags & PERF_RECORD_MISC_SWITCH_OUT != 0 {
            self.is_asleep = flags & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT == 0;
        } else if self.is_asleep {
            self.state.handled = time;
        }
    }

    fn read(&mut self, time: Nanos, socket: u64, result: i32) {
        let Ok(size) = u32::try_from(result) else { return };
        self.state.handled = time;
        if size == self.marker_size {
            self.monitor.get_or_insert(socket);
        }
    }

    fn wrote(&mut self, time: Nanos, socket: u64, result: i32) {
        if self.monitor != Some(socket) {
            return;
        }
        match u64::try_from(result) {
            Ok(size) => {
                self.state.end += size;
                self.writes.push(self.state.clone());
            }
            Err(_) => self.state.refused = time,
        }
    }
}
