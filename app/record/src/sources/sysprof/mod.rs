//! The ways in which programs instrumented for Sysprof hand over marks, logs, counters and stacks.
//! All of them carry the frames of Sysprof's capture format.

mod control;
mod ring;
mod shell;
mod time_namespace;
mod trace;

use smolder_formats::Endian;
use smolder_formats::syscap::{Body, Drained, Frame, Merger, frame_length};
use smolder_profile::{Loss, LossKind};

pub(super) use control::Control;
pub(super) use shell::Shell;
pub(super) use trace::Trace;

use super::feed::Sink;
use crate::state::now;

/// Adds frames to the recording.
#[derive(Default)]
struct Frames {
    merger: Merger,
    generation: u64,
}

impl Frames {
    /// `writer` tells apart those whose counter ids and jitmap addresses may collide.
    fn add(&mut self, writer: u64, bytes: &[u8], sink: &Sink) -> Drained {
        let mut bytes = bytes.to_vec();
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
            state.builder.add_loss(Loss {
                time: now(),
                kind: LossKind::Marks,
                count: drained.damaged,
            });
        }
        drained
    }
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
