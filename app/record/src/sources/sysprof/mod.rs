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

use smolder_model::{Loss, LossKind};
use smolder_sysprof_capture::Endian;
use smolder_sysprof_capture::{Body, Drained, Frame, Merger, frame_length};

pub(super) use control::Control;
pub(super) use shell::Shell;
pub(super) use trace::Trace;

use super::feed::Sink;
use crate::state::now;
use ring_server::Requester;

/// Adds frames to the recording.
#[derive(Default)]
struct Frames {
    merger: Merger,
    generation: u64,
}

impl Frames {
    /// `writer` tells apart those whose counter ids and jitmap addresses may collide.
    fn add(&mut self, writer: u64, bytes: &[u8], sink: &Sink) -> Drained {
        self.add_from(writer, None, bytes, sink)
    }

    /// Like [`add`](Self::add), for frames that most likely come from `requester`.
    fn add_from(
        &mut self,
        writer: u64,
        requester: Option<Requester>,
        bytes: &[u8],
        sink: &Sink,
    ) -> Drained {
        let mut bytes = bytes.to_vec();
        pid_namespace::translate(&mut bytes, |inner_pid| outer_pid(inner_pid, requester, sink));
        time_namespace::translate(&mut bytes, |pid| sink.shared.lock().clock_offsets.of(pid));
        if sink.was_ever_paused() {
            bytes = without_pauses(&bytes, sink);
        }
        let state = &mut *sink.shared.lock();
        if std::mem::replace(&mut self.generation, state.generation) != state.generation {
            self.merger.forget_ids();
        }
        let drained = self.merger.add_frames(writer, &bytes, &mut state.builder);
        if drained.damaged > 0 {
            state.builder.add(Loss { time: now(), kind: LossKind::Marks, count: drained.damaged });
        }
        drained
    }
}

fn outer_pid(inner_pid: i32, requester: Option<Requester>, sink: &Sink) -> i32 {
    // Two processes that ask at the same moment can get each other's rings.
    if let Some(requester) = requester
        && requester.inner_pid == inner_pid
    {
        return requester.pid;
    }
    let Some(command) = sink.command else { return inner_pid };
    let state = sink.shared.lock();
    state.inner_pids.find(inner_pid, command, state.builder.definitions()).unwrap_or(inner_pid)
}

/// Definitions stay, since later frames need them.
fn without_pauses(mut bytes: &[u8], sink: &Sink) -> Vec<u8> {
    let mut kept = Vec::new();
    while let Some(frame) = take_frame(&mut bytes) {
        let time = Frame::parse(frame, Endian::NATIVE).and_then(|frame| match frame.body {
            Body::Mark { duration, .. } => Some(frame.time.saturating_add(duration)),
            Body::Sample { .. } | Body::Log { .. } | Body::CounterValues(_) => Some(frame.time),
            _ => None,
        });
        if !time.is_some_and(|time| sink.was_paused_at(time)) {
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
