//! Messages over a pair of pipes, whose two ends notice when the other falls silent.
//!
//! After a line of greeting, a frame is two little-endian `u32` lengths, a message in JSON, and
//! bytes that go with it. An empty frame only says that its sender is alive.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicUsize};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, SyncSender, channel, sync_channel};
use std::thread;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use smolder_model::{NANOS_PER_SECOND, Nanos};

use crate::state::now;

/// Its number changes only when an older end could no longer skip what is new.
const GREETING: &str = "smolder link 1";
const ANY_GREETING: &str = "smolder link ";
/// A login script may print this much before the greeting.
const MOST_NOISE: u64 = 1 << 20;
const MOST_BYTES_IN_FRAME: u32 = 256 << 20;
const QUEUED_FRAMES: usize = 16;
const HEARTBEAT: Duration = Duration::from_secs(1);
const LONGEST_SILENCE: Nanos = 20 * NANOS_PER_SECOND;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Broken {
    Closed,
    Silent,
    Damaged,
    OtherVersion,
}

/// It never waits for the other end.
pub(crate) struct Outbox<T> {
    /// `None` closes the pipe.
    frames: Sender<Option<Vec<u8>>>,
    backlog: Arc<AtomicUsize>,
    message: PhantomData<fn(T)>,
}

impl<T> Clone for Outbox<T> {
    fn clone(&self) -> Self {
        Self { frames: self.frames.clone(), backlog: self.backlog.clone(), message: PhantomData }
    }
}

impl<T: Serialize> Outbox<T> {
    pub fn start(output: impl Write + Send + 'static) -> io::Result<Self> {
        let (frames, queue) = channel();
        let backlog = Arc::<AtomicUsize>::default();
        let counted = Arc::clone(&backlog);
        let write = move || write_frames(output, &queue, &counted);
        thread::Builder::new().name("link-out".into()).spawn(write)?;
        Ok(Self { frames, backlog, message: PhantomData })
    }

    pub fn send(&self, message: &T) {
        self.send_with(message, &[]);
    }

    /// If the pipe is broken, the inbox says so.
    pub fn send_with(&self, message: &T, bytes: &[u8]) {
        let message = serde_json::to_vec(message).expect("messages are plain data");
        let lengths = [message.len(), bytes.len()].map(|length| (length as u32).to_le_bytes());
        let frame = [lengths.as_flattened(), &message, bytes].concat();
        self.backlog.fetch_add(frame.len(), Relaxed);
        let _ = self.frames.send(Some(frame));
    }

    /// How many bytes the pipe has not taken yet.
    pub fn backlog(&self) -> usize {
        self.backlog.load(Relaxed)
    }

    /// Closes the pipe after what has been sent.
    pub fn close(&self) {
        let _ = self.frames.send(None);
    }
}

fn write_frames(
    mut output: impl Write,
    queue: &Receiver<Option<Vec<u8>>>,
    backlog: &AtomicUsize,
) -> io::Result<()> {
    writeln!(output, "\n{GREETING}")?;
    loop {
        output.flush()?;
        match queue.recv_timeout(HEARTBEAT) {
            Ok(Some(frame)) => {
                output.write_all(&frame)?;
                backlog.fetch_sub(frame.len(), Relaxed);
            }
            Err(RecvTimeoutError::Timeout) => output.write_all(&[0; 8])?,
            Ok(None) | Err(RecvTimeoutError::Disconnected) => return Ok(()),
        }
    }
}

type Arrival<T> = Result<(T, Vec<u8>), Broken>;

pub(crate) struct Inbox<T> {
    arrivals: Receiver<Arrival<T>>,
    /// When the last byte came, or 0 before the greeting, when a password may be asked for.
    heard: Arc<AtomicI64>,
}

impl<T: DeserializeOwned + Send + 'static> Inbox<T> {
    pub fn start(input: impl Read + Send + 'static) -> io::Result<Self> {
        let (sender, arrivals) = sync_channel(QUEUED_FRAMES);
        let heard = Arc::<AtomicI64>::default();
        let input = BufReader::new(Watched { input, heard: Arc::clone(&heard) });
        thread::Builder::new().name("link-in".into()).spawn(move || {
            let Err(broken) = read_frames(input, &sender);
            let _ = sender.send(Err(broken));
        })?;
        Ok(Self { arrivals, heard })
    }

    /// `None` if nothing has come within `timeout`.
    pub fn receive(&self, timeout: Duration) -> Result<Option<(T, Vec<u8>)>, Broken> {
        match self.arrivals.recv_timeout(timeout) {
            Ok(arrival) => arrival.map(Some),
            Err(RecvTimeoutError::Disconnected) => Err(Broken::Closed),
            Err(RecvTimeoutError::Timeout) => match self.heard.load(Relaxed) {
                heard if heard != 0 && now() - heard > LONGEST_SILENCE => Err(Broken::Silent),
                _ => Ok(None),
            },
        }
    }
}

/// On a slow line, one frame can take longer than the longest silence.
struct Watched<R> {
    input: R,
    heard: Arc<AtomicI64>,
}

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        if self.heard.load(Relaxed) != 0 {
            self.heard.store(now(), Relaxed);
        }
        Ok(count)
    }
}

fn read_frames<T: DeserializeOwned>(
    mut input: BufReader<Watched<impl Read>>,
    arrivals: &SyncSender<Arrival<T>>,
) -> Result<std::convert::Infallible, Broken> {
    let mut lines = input.by_ref().take(MOST_NOISE).split(b'\n').map_while(Result::ok);
    let greeting = lines.find(|line| line.starts_with(ANY_GREETING.as_bytes()));
    if greeting.ok_or(Broken::Closed)? != GREETING.as_bytes() {
        return Err(Broken::OtherVersion);
    }
    input.get_ref().heard.store(now(), Relaxed);
    loop {
        let mut lengths = [[0; 4]; 2];
        input.read_exact(lengths.as_flattened_mut()).map_err(|_| Broken::Closed)?;
        let message = read_part(&mut input, u32::from_le_bytes(lengths[0]))?;
        let bytes = read_part(&mut input, u32::from_le_bytes(lengths[1]))?;
        match serde_json::from_slice(&message) {
            Ok(message) => arrivals.send(Ok((message, bytes))).map_err(|_| Broken::Closed)?,
            // A heartbeat, or a message of a later release.
            Err(error) if message.is_empty() || error.is_data() => {}
            Err(_) => return Err(Broken::Damaged),
        }
    }
}

fn read_part(input: &mut impl Read, length: u32) -> Result<Vec<u8>, Broken> {
    if length > MOST_BYTES_IN_FRAME {
        return Err(Broken::Damaged);
    }
    let mut part = Vec::new();
    match input.take(length.into()).read_to_end(&mut part) {
        Ok(count) if count == length as usize => Ok(part),
        _ => Err(Broken::Closed),
    }
}
