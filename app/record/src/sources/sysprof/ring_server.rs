//! The thread that answers on the control descriptor, where each thread of a program asks for a ring.
//!
//! The asking thread blocks until it is answered, so this one never takes the recording's lock, and
//! every request gets a reply, with a ring or without. Once the socket is shut down, the program's
//! library turns itself off in each new thread.

use std::io::{self, IoSlice, IoSliceMut, PipeReader, PipeWriter, Read, Write};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{self, JoinHandle};

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};

use super::pid_namespace::inner_id;
use super::ring::Ring;
use super::watchdog::Watchdog;

const REQUEST: &[u8] = b"CreatRing\0";
/// Some 20,000 marks. Memory is taken only as it is written.
pub const RING_SIZE: u32 = 2 << 20;
const MAX_RINGS: usize = 4096;

/// The process that asked for a ring.
#[derive(Clone, Copy)]
pub struct Requester {
    pub pid: i32,
    /// The pid that it writes in its frames.
    pub inner_pid: i32,
}

pub struct GivenRing {
    pub ring: Ring,
    pub requester: Option<Requester>,
    /// Counts the rings that exist.
    _count: Arc<()>,
}

pub enum Event {
    Given(GivenRing),
    Refused,
    /// A program waited for too long, so no more requests are taken.
    TimedOut,
}

pub struct RingServer {
    socket: UnixStream,
    events: Receiver<Event>,
    /// Has input when there are events.
    signal: PipeReader,
    thread: Option<JoinHandle<()>>,
}

impl RingServer {
    /// Also gives the descriptor for the program.
    pub fn start() -> io::Result<(Self, OwnedFd)> {
        let (socket, theirs) = UnixStream::pair()?;
        rustix::net::sockopt::set_socket_passcred(&socket, true)?;
        let (signal, signal_writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&signal, true)?;
        rustix::io::ioctl_fionbio(&signal_writer, true)?;
        let (sender, events) = channel();
        let worker = Worker {
            socket: socket.try_clone()?,
            events: sender,
            signal: signal_writer,
            rings: Arc::default(),
        };
        let thread =
            thread::Builder::new().name("mark rings".into()).spawn(move || worker.run())?;
        Ok((Self { socket, events, signal, thread: Some(thread) }, theirs.into()))
    }

    pub fn signal(&self) -> io::Result<OwnedFd> {
        Ok(self.signal.try_clone()?.into())
    }

    pub fn take_events(&mut self) -> Vec<Event> {
        let _ = self.signal.read(&mut [0; 4096]);
        self.events.try_iter().collect()
    }

    /// After this there are no new events.
    pub fn stop(&mut self) {
        // Closing alone would not do while a fork of ours has a copy of the socket.
        let _ = self.socket.shutdown(Shutdown::Both);
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

impl Drop for RingServer {
    fn drop(&mut self) {
        self.stop();
    }
}

struct Worker {
    socket: UnixStream,
    events: Sender<Event>,
    signal: PipeWriter,
    rings: Arc<()>,
}

impl Worker {
    fn run(&self) {
        let watchdog = Watchdog::new(&self.socket);
        watchdog.during(|| self.serve(&watchdog));
        if watchdog.has_closed() {
            self.send(Event::TimedOut);
        }
        let _ = self.socket.shutdown(Shutdown::Both);
    }

    fn serve(&self, watchdog: &Watchdog) {
        let mut bytes = [0; 4096];
        let mut matched = 0;
        while let Some((length, pid)) = self.peek(&mut bytes) {
            for _ in 0..count_requests(&bytes[..length], &mut matched) {
                if self.answer(pid).is_err() {
                    return;
                }
            }
            if (&self.socket).read_exact(&mut bytes[..length]).is_err() {
                return;
            }
            watchdog.note_progress();
        }
    }

    /// Waits for bytes, all from one process, and gives their number and its pid.
    fn peek(&self, bytes: &mut [u8]) -> Option<(usize, Option<i32>)> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmCredentials(1))];
        let mut attached = RecvAncillaryBuffer::new(&mut space);
        let buffers = &mut [IoSliceMut::new(bytes)];
        let flags = RecvFlags::PEEK | RecvFlags::CMSG_CLOEXEC;
        let receive = || recvmsg(&self.socket, buffers, &mut attached, flags);
        let length = rustix::io::retry_on_intr(receive).ok()?.bytes;
        if length == 0 {
            return None;
        }
        let pid = attached.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmCredentials(sender) => Some(sender.pid.as_raw_pid()),
            _ => None,
        });
        Some((length, pid))
    }

    fn answer(&self, pid: Option<i32>) -> io::Result<()> {
        // It is still waiting, so it cannot have ended by itself.
        let requester = pid.and_then(|pid| Some(Requester { pid, inner_pid: inner_id(pid)? }));
        if Arc::strong_count(&self.rings) <= MAX_RINGS
            && let Ok((ring, file)) = Ring::new(RING_SIZE)
            && self.reply(Some(&file)).is_ok()
        {
            self.send(Event::Given(GivenRing { ring, requester, _count: self.rings.clone() }));
            return Ok(());
        }
        self.reply(None)?;
        self.send(Event::Refused);
        Ok(())
    }

    fn reply(&self, ring: Option<&OwnedFd>) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let descriptors: Vec<_> = ring.iter().map(AsFd::as_fd).collect();
        let mut attached = SendAncillaryBuffer::new(&mut space);
        if !descriptors.is_empty() {
            attached.push(SendAncillaryMessage::ScmRights(&descriptors));
        }
        let flags = SendFlags::DONTWAIT | SendFlags::NOSIGNAL;
        sendmsg(&self.socket, &[IoSlice::new(&[0])], &mut attached, flags)?;
        Ok(())
    }

    fn send(&self, event: Event) {
        let _ = self.events.send(event);
        // A full pipe has input already.
        let _ = (&self.signal).write(&[0]);
    }
}

/// Skips whatever else a program writes. `matched` is how much of a request has come so far.
fn count_requests(bytes: &[u8], matched: &mut usize) -> usize {
    let mut requests = 0;
    for &byte in bytes {
        if byte == REQUEST[*matched] {
            *matched += 1;
        } else {
            *matched = usize::from(byte == REQUEST[0]);
        }
        if *matched == REQUEST.len() {
            *matched = 0;
            requests += 1;
        }
    }
    requests
}
