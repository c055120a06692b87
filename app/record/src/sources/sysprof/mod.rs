//! The ways in which programs instrumented for Sysprof hand over marks, logs, counters and stacks.
//! All of them carry the frames of Sysprof's capture format.

mod control;
mod pid_namespace;
mod ring;
mod ring_server;
mod shell;
mod time_namespace;
mod trace;
mod watchdog;

use std::sync::mpsc::{Receiver, Sender, channel};

use smolder_model::{Loss, LossKind};
use smolder_sysprof_capture::{Body, Drained, Endian, Frame, Merger, frame_length};

pub(super) use control::Control;
pub(super) use shell::Shell;
pub(super) use trace::Trace;

use super::feed::{Pauses, Sink};
use crate::owner::{BatchHandler, BatchSender};
use crate::state::{State, now};
use ring_server::Requester;

/// Sends frames to the recording.
struct Frames {
    batches: BatchSender<FrameWriter>,
    /// What the owner has found in each writer's batches.
    drained: Receiver<(u64, Drained)>,
}

impl Default for Frames {
    fn default() -> Self {
        let (report, drained) = channel();
        let writer = FrameWriter { merger: Merger::default(), generation: 0, report };
        Self { batches: BatchSender::new(writer), drained }
    }
}

impl Frames {
    /// `writer` tells apart those whose counter ids and jitmap addresses may collide. The frames
    /// most likely come from `requester`.
    fn send(&self, writer: u64, requester: Option<Requester>, bytes: Vec<u8>, sink: &Sink) {
        let pauses = sink.pauses.clone();
        let batch = FrameBatch { writer, requester, command: sink.command, pauses, bytes };
        self.batches.send(batch, &sink.owner);
    }
}

struct FrameBatch {
    writer: u64,
    requester: Option<Requester>,
    command: Option<i32>,
    pauses: Pauses,
    bytes: Vec<u8>,
}

impl FrameBatch {
    fn outer_pid(&self, inner_pid: i32, state: &State) -> i32 {
        // Two processes that ask at the same moment can get each other's rings.
        if let Some(requester) = self.requester
            && requester.inner_pid == inner_pid
        {
            return requester.pid;
        }
        let Some(command) = self.command else { return inner_pid };
        state.inner_pids.find(inner_pid, command, state.builder.definitions()).unwrap_or(inner_pid)
    }
}

struct FrameWriter {
    merger: Merger,
    generation: u64,
    report: Sender<(u64, Drained)>,
}

impl BatchHandler for FrameWriter {
    type Batch = FrameBatch;

    fn handle(&mut self, mut batch: FrameBatch, state: &mut State) {
        let mut bytes = std::mem::take(&mut batch.bytes);
        pid_namespace::translate(&mut bytes, |inner_pid| batch.outer_pid(inner_pid, state));
        time_namespace::translate(&mut bytes, |pid| state.clock_offsets.of(pid));
        if !batch.pauses.is_empty() {
            bytes = without_pauses(&bytes, &batch.pauses);
        }
        if self.generation != state.generation {
            self.generation = state.generation;
            self.merger.forget_ids();
        }
        let drained = self.merger.add_frames(batch.writer, &bytes, &mut state.builder);
        if drained.damaged > 0 {
            state.builder.add(Loss { time: now(), kind: LossKind::Marks, count: drained.damaged });
        }
        let _ = self.report.send((batch.writer, drained));
    }
}

/// Definitions stay, since later frames need them.
fn without_pauses(mut bytes: &[u8], pauses: &Pauses) -> Vec<u8> {
    let mut kept = Vec::new();
    while let Some(frame) = take_frame(&mut bytes) {
        let time = Frame::parse(frame, Endian::NATIVE).and_then(|frame| match frame.body {
            Body::Mark { duration, .. } => Some(frame.time.saturating_add(duration)),
            Body::Sample { .. } | Body::Log { .. } | Body::CounterValues(_) => Some(frame.time),
            _ => None,
        });
        if !time.is_some_and(|time| pauses.contain(time)) {
            kept.extend_from_slice(frame);
        }
    }
    kept.extend_from_slice(bytes);
    kept
}

/// Splits off the first frame, if it is whole.
fn take_frame<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    bytes.split_off(..frame_length(bytes, Endian::NATIVE)?)
}
