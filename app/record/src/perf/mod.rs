//! The collector's stream as a source.

mod pipeline;
mod processes;
mod syscalls;
#[cfg(test)]
mod tests;
mod walking;

use std::io;
use std::sync::mpsc::{self, RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use smolder_model::{Nanos, Warning, WarningKind};
use smolder_protocol::{Control, Controller, EndReason, Options, Receiver};

use crate::Ending;
use crate::owner::Owner;
use crate::sampler::{Lifeline, Stream};
use crate::source::Source;
use crate::state::State;
use pipeline::Pipeline;

/// How long a collector that says nothing at all may hold up a snapshot or the end.
const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct PerfSource {
    controller: Controller,
    owner: Owner,
    /// The tokens of the flushes that have been answered. It closes when the stream ends.
    progress: mpsc::Receiver<u64>,
    flushes: u64,
    _lifeline: Lifeline,
}

impl PerfSource {
    pub fn new(stream: Stream, options: Options, owner: &Owner) -> io::Result<Self> {
        let Stream { receiver, header, lifeline, .. } = stream;
        let controller = receiver.controller();
        let collector = controller.clone();
        let pipeline = owner.ask(move |state| {
            walking::start(&header, &options, collector.clone(), state);
            state.collector = Some(collector);
            Pipeline::new(&header, state)
        });
        let (report, progress) = channel();
        let reader = Box::new(StreamReader { receiver, pipeline });
        let guard = EndGuard { owner: owner.clone(), reason: None };
        thread::Builder::new().name("perf".into()).spawn(move || read(reader, guard, &report))?;
        Ok(Self { controller, owner: owner.clone(), progress, flushes: 0, _lifeline: lifeline })
    }

    pub fn controller(&self) -> &Controller {
        &self.controller
    }

    /// Sends `control` and waits until the stream has ended or has answered the flush `token`.
    fn ask(&mut self, control: Control, token: u64) {
        // If this fails, the stream is ending.
        let _ = self.controller.send(control);
        let mut watermark = self.owner.ask(|state| state.watermark);
        loop {
            match self.progress.recv_timeout(PATIENCE) {
                Ok(answered) if answered < token => {}
                Ok(_) | Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => {
                    let latest = self.owner.ask(|state| state.watermark);
                    if latest == watermark {
                        return self.owner.warn(Warning::new(
                            WarningKind::Incomplete,
                            "The collector stopped answering, so samples are missing.",
                        ));
                    }
                    watermark = latest;
                }
            }
        }
    }
}

impl Source for PerfSource {
    fn start(&mut self, _: Option<i32>) {}

    fn set_paused(&mut self, paused: bool) {
        let _ = self.controller.send(if paused { Control::Pause } else { Control::Resume });
    }

    fn flush(&mut self) {
        self.flushes += 1;
        self.ask(Control::Flush(self.flushes), self.flushes);
    }

    fn stop(&mut self) {
        self.ask(Control::Stop, u64::MAX);
        self.owner.tell(|state| state.watermark = Nanos::MAX);
    }
}

impl Drop for PerfSource {
    fn drop(&mut self) {
        self.owner.tell(|state| state.collector = None);
        let _ = self.controller.send(Control::Stop);
    }
}

/// A batch borrows the receiver's buffer, so the receiver itself goes to the owner whenever a batch
/// is ready. That copies no stack, and leaves any backlog with the collector, which can thin it.
struct StreamReader {
    receiver: Receiver,
    pipeline: Pipeline,
}

impl StreamReader {
    fn wait_for_batch(&self) {
        let mut watched = [PollFd::new(&self.receiver, PollFlags::IN)];
        let _ = rustix::io::retry_on_intr(|| poll(&mut watched, None));
    }

    /// Whether the stream goes on.
    fn apply_batch(&mut self, state: &mut State) -> bool {
        let Ok(Some(batch)) = self.receiver.receive() else { return false };
        self.pipeline.apply(batch, state).is_ok() && self.pipeline.end.is_none()
    }
}

fn read(mut reader: Box<StreamReader>, mut guard: EndGuard, report: &mpsc::Sender<u64>) {
    let mut reported = 0;
    loop {
        reader.wait_for_batch();
        let goes_on;
        (goes_on, reader) = guard.owner.ask(|state| (reader.apply_batch(state), reader));
        if !goes_on {
            guard.reason = reader.pipeline.end;
            return;
        }
        if reader.pipeline.flushed != reported {
            reported = reader.pipeline.flushed;
            let _ = report.send(reported);
        }
    }
}

/// Ends the recording when the reader does, however that comes about.
struct EndGuard {
    owner: Owner,
    reason: Option<EndReason>,
}

impl Drop for EndGuard {
    fn drop(&mut self) {
        self.owner.tell(|state| state.watermark = Nanos::MAX);
        let failed =
            |cause: &str| Ending::Failed(format!("{cause} What was recorded until then is kept."));
        self.owner.end(match self.reason {
            Some(EndReason::Stopped) => Ending::Stopped,
            Some(EndReason::TargetExited) => Ending::TargetExited,
            Some(EndReason::ClientStalled) => {
                failed("The recorder fell too far behind. Try a lower rate, or frame pointers.")
            }
            Some(EndReason::Shutdown | EndReason::Other) => {
                failed("The daemon ended the recording.")
            }
            None => failed("The daemon or collector died during the recording."),
        });
    }
}
