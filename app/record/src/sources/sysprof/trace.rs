//! Trace descriptors: files in memory to which a program writes a whole capture.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use rustix::fs::{FallocateFlags, MemfdFlags, fallocate, memfd_create};
use smolder_model::{Nanos, Warning, WarningKind};
use smolder_sysprof_capture::Endian;
use smolder_sysprof_capture::{Body, Frame, frame_length};

use super::{Frames, take_frame};
use crate::launch::Launch;
use crate::sources::feed::{Failure, Feed, Sink};
use crate::state::now;

const MAGIC: [u8; 4] = [0x5e, 0x97, 0xca, 0xfd];
const HEADER_BYTES: u64 = 256;
/// Where the header has the time of the writer's last flush.
const END_TIME_OFFSET: u64 = 80;
const BATCH_BYTES: u64 = 1 << 20;
pub(super) const REST: Duration = Duration::from_secs(1);
/// GJS flushes every three seconds, on a timer that GLib rounds to whole seconds.
const GJS_FLUSH_PATIENCE: Duration = Duration::from_secs(4);
/// A GJS that ends cleanly stops its profiler less than this before it exits.
const GJS_TEARDOWN: Nanos = 500_000_000;

/// Reads a capture as it grows, so that snapshots and the flight recorder cover it too.
pub(super) struct Capture {
    file: File,
    /// `None` once the capture has turned out to be damaged.
    read: Option<u64>,
    /// Its length at the last look. Reading lags by one look, so that the sampler has told of the
    /// program before its stacks come.
    settled: u64,
    /// What happened later than this is left out.
    end: Nanos,
    /// When the last thing that was read ended.
    latest: Option<Nanos>,
    /// The pid in the last frame that the owner has read.
    writer: Option<i32>,
    frames: Frames,
}

impl Capture {
    /// Also gives the descriptor for the program.
    pub fn new() -> io::Result<(Self, OwnedFd)> {
        let theirs = File::from(memfd_create("smolder-trace", MemfdFlags::CLOEXEC)?);
        // The lock lasts until the last copy of their descriptor is closed, so ours is no copy.
        theirs.lock_shared()?;
        let path = format!("/proc/self/fd/{}", theirs.as_raw_fd());
        let capture = Self {
            file: File::options().read(true).write(true).open(path)?,
            read: Some(HEADER_BYTES),
            settled: 0,
            end: Nanos::MAX,
            latest: None,
            writer: None,
            frames: Frames::default(),
        };
        Ok((capture, theirs.into()))
    }

    /// Whether a program has begun a capture here.
    fn has_header(&self) -> bool {
        let mut magic = [0; MAGIC.len()];
        self.file.read_exact_at(&mut magic, 0).is_ok() && magic == MAGIC
    }

    /// The time up to which the writer has handed over everything.
    pub fn flushed_at(&self) -> Option<Nanos> {
        let mut time = [0; 8];
        self.file.read_exact_at(&mut time, END_TIME_OFFSET).ok()?;
        Some(Nanos::from_ne_bytes(time)).filter(|&time| time > 0)
    }

    /// Waits until the writer has flushed what happened up to `time`, or has closed its descriptor.
    pub fn wait_for_flush(&self, time: Nanos, patience: Duration) {
        let deadline = Instant::now() + patience;
        while self.flushed_at() < Some(time)
            && self.file.try_lock().is_err()
            && Instant::now() < deadline
        {
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    pub fn latest(&self) -> Option<Nanos> {
        self.latest
    }

    fn is_empty(&self) -> bool {
        self.settled <= HEADER_BYTES
    }

    pub fn read_all(&mut self, sink: &Sink) {
        self.read_settled(sink);
        self.read_settled(sink);
    }

    pub fn read_settled(&mut self, sink: &Sink) {
        let length = self.file.metadata().map_or(0, |metadata| metadata.len());
        let end = std::mem::replace(&mut self.settled, length);
        let Some(start) = self.read.filter(|&start| start < end) else { return };
        self.read = self.read_frames(start, end, sink);
        if self.read.is_none() {
            sink.owner.warn(Warning::new(
                WarningKind::Incomplete,
                "A program's trace is damaged, so the rest of it is missing. Only one process can \
                 write to a trace descriptor.",
            ));
        }
    }

    fn note_writer(&mut self) {
        for (_, drained) in self.frames.drained.try_iter() {
            self.writer = drained.pid.or(self.writer);
        }
    }

    /// When the program that wrote the last frame ended, if it has.
    fn writer_exit(&mut self, sink: &Sink) -> Option<Nanos> {
        // The answer comes after the last frames are read.
        sink.owner.ask(|_| ());
        self.note_writer();
        let pid = self.writer?;
        sink.owner.ask(move |state| {
            state.builder.definitions().processes.iter().rfind(|process| process.pid == pid)?.end
        })
    }

    /// Gives the end of the last whole frame.
    fn read_frames(&mut self, mut start: u64, end: u64, sink: &Sink) -> Option<u64> {
        if !self.has_header() {
            return None;
        }
        loop {
            let mut bytes = vec![0; (end - start).min(BATCH_BYTES) as usize];
            self.file.read_exact_at(&mut bytes, start).ok()?;
            let mut rest = &bytes[..];
            let mut kept = Vec::new();
            while let Some(frame) = take_frame(&mut rest) {
                let time = time_of(frame);
                if time <= Some(self.end) {
                    self.latest = self.latest.max(time);
                    kept.extend_from_slice(frame);
                }
            }
            let whole = bytes.len() - rest.len();
            if whole == 0 {
                let is_damaged = rest.len() >= 2 && frame_length(rest, Endian::NATIVE).is_none();
                return (!is_damaged).then_some(start);
            }
            self.frames.send(0, None, kept, sink);
            self.note_writer();
            start += whole as u64;
            let free = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
            let _ = fallocate(&self.file, free, HEADER_BYTES, start - HEADER_BYTES);
        }
    }
}

/// When a frame's event ended. Names are written after the stacks that use them, so they have none.
fn time_of(frame: &[u8]) -> Option<Nanos> {
    let frame = Frame::parse(frame, Endian::NATIVE)?;
    match frame.body {
        Body::Jitmap(_) => None,
        Body::Mark { duration, .. } => Some(frame.time.saturating_add(duration)),
        _ => Some(frame.time),
    }
}

pub(super) fn duration(span: Nanos) -> String {
    format!("{:.2} s", span as f64 / 1e9)
}

/// A capture that a launched command finds through an environment variable.
pub struct Trace {
    is_gjs: bool,
    /// The user asked for it, and so is told if the program has no profiler.
    is_demanded: bool,
    capture: Option<Capture>,
}

impl Trace {
    pub fn generic() -> Self {
        Self { is_gjs: false, is_demanded: false, capture: None }
    }

    pub fn gjs(is_demanded: bool) -> Self {
        Self { is_gjs: true, is_demanded, capture: None }
    }
}

impl Feed for Trace {
    fn subject(&self) -> String {
        if self.is_gjs { "JavaScript stacks" } else { "The command's trace" }.into()
    }

    fn prepare(&mut self, launch: &mut Launch) -> Result<(), Failure> {
        let (capture, theirs) = Capture::new()?;
        self.capture = Some(capture);
        if self.is_gjs {
            launch.set_variable("GJS_ENABLE_PROFILER", "1");
        }
        launch
            .pass_descriptor(if self.is_gjs { "GJS_TRACE_FD" } else { "SYSPROF_TRACE_FD" }, theirs);
        Ok(())
    }

    fn open(&mut self, sink: &Sink) -> Result<Option<OwnedFd>, Failure> {
        if self.is_gjs {
            sink.owner.tell(|state| state.gjs.is_expected = true);
        }
        Ok(None)
    }

    fn collect(&mut self, sink: &Sink) -> Duration {
        self.capture.iter_mut().for_each(|capture| capture.read_settled(sink));
        REST
    }

    fn catch_up(&mut self, sink: &Sink) {
        self.capture.iter_mut().for_each(|capture| capture.read_all(sink));
        sink.owner.tell(|state| state.gjs.is_flushing = true);
    }

    fn close(&mut self, sink: &Sink) {
        let Some(capture) = &mut self.capture else { return };
        if !self.is_gjs {
            return capture.read_all(sink);
        }
        capture.end = now();
        if capture.has_header() {
            capture.wait_for_flush(capture.end, GJS_FLUSH_PATIENCE);
        }
        capture.read_all(sink);
        sink.owner.tell(|state| state.gjs.is_flushing = true);
        if (self.is_demanded || capture.has_header())
            && let Some(warning) = missing_from_gjs(capture, sink)
        {
            sink.owner.warn(warning);
        }
    }
}

fn missing_from_gjs(capture: &mut Capture, sink: &Sink) -> Option<Warning> {
    if !capture.has_header() {
        return Some(Warning::new(
            WarningKind::Incomplete,
            "No JavaScript stacks came. The command must run a GJS that was built with its \
             profiler.",
        ));
    }
    if capture.is_empty() {
        return Some(Warning::new(
            WarningKind::Incomplete,
            "No JavaScript stacks came. GJS hands them over only from its main loop and when it \
             ends by itself. Its own messages say whether its profiler started.",
        ));
    }
    let Some(flushed) = capture.flushed_at() else {
        return Some(Warning::new(
            WarningKind::Incomplete,
            "The last JavaScript stacks are missing, and some names. GJS hands them over only \
             from its main loop and when it ends by itself.",
        ));
    };
    let exit = capture.writer_exit(sink).unwrap_or(capture.end);
    let gap = exit.min(capture.end) - flushed;
    let warning = Warning::new(
        WarningKind::Incomplete,
        "JavaScript stacks are missing from the last {gap}. GJS hands them over only from its \
         main loop and when it ends by itself.",
    );
    (gap > GJS_TEARDOWN).then(|| warning.with("gap", duration(gap)))
}
