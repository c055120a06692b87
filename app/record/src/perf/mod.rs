//! The collector's stream as a source.

mod pipeline;
mod processes;
#[cfg(test)]
mod tests;

use std::io;
use std::sync::mpsc::{self, RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

use smolder_model::{Nanos, Warning, WarningKind};
use smolder_protocol::{Control, Controller, EndReason, Receiver};

use crate::Ending;
use crate::sampler::{Lifeline, Stream};
use crate::source::Source;
use crate::state::Shared;
use pipeline::Pipeline;

/// How long a collector that says nothing at all may hold up a snapshot or the end.
const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct PerfSource {
    controller: Controller,
    shared: Shared,
    /// The tokens of the flushes that have been answered. It closes when the stream ends.
    progress: mpsc::Receiver<u64>,
    flushes: u64,
    _lifeline: Lifeline,
}

impl PerfSource {
    pub fn new(stream: Stream, shared: &Shared) -> io::Result<Self> {
        let Stream { receiver, header, lifeline, .. } = stream;
        let pipeline = Pipeline::new(&header, &mut shared.lock());
        let (controller, (report, progress)) = (receiver.controller(), channel());
        shared.lock().collector = Some(controller.clone());
        let guard = EndGuard { shared: shared.clone(), reason: None };
        let read = move || read(receiver, pipeline, guard, &report);
        thread::Builder::new().name("unwinding".into()).spawn(read)?;
        let shared = shared.clone();
        Ok(Self { controller, shared, progress, flushes: 0, _lifeline: lifeline })
    }

    /// Sends `control` and waits until the stream has ended or has answered the flush `token`.
    fn ask(&mut self, control: Control, token: u64) {
        // If this fails, the stream is ending.
        let _ = self.controller.send(control);
        let mut watermark = self.shared.lock().watermark;
        loop {
            match self.progress.recv_timeout(PATIENCE) {
                Ok(answered) if answered < token => {}
                Ok(_) | Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => {
                    let mut state = self.shared.lock();
                    if std::mem::replace(&mut watermark, state.watermark) == state.watermark {
                        return state.builder.warn(Warning::new(
                            WarningKind::Incomplete,
                            "The collector stopped answering, so samples are missing.",
                        ));
                    }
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
        self.shared.lock().watermark = Nanos::MAX;
    }
}

impl Drop for PerfSource {
    fn drop(&mut self) {
        self.shared.lock().collector = None;
        let _ = self.controller.send(Control::Stop);
    }
}

fn read(
    mut receiver: Receiver,
    mut pipeline: Pipeline,
    mut guard: EndGuard,
    report: &mpsc::Sender<u64>,
) {
    let mut reported = 0;
    while let Ok(Some(batch)) = receiver.receive() {
        let outcome = pipeline.apply(batch, &mut guard.shared.lock());
        if outcome.is_err() || pipeline.end.is_some() {
            guard.reason = pipeline.end;
            return;
        }
        if std::mem::replace(&mut reported, pipeline.flushed) != pipeline.flushed {
            let _ = report.send(reported);
        }
    }
}

/// Ends the recording when the reader does, however that comes about.
struct EndGuard {
    shared: Shared,
    reason: Option<EndReason>,
}

impl Drop for EndGuard {
    fn drop(&mut self) {
        self.shared.lock().watermark = Nanos::MAX;
        let failed =
            |cause: &str| Ending::Failed(format!("{cause} What was recorded until then is kept."));
        self.shared.end(match self.reason {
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
