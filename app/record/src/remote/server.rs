//! The end that records: `smolder serve`.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::link::{Broken, Inbox, Outbox};
use super::messages::{Order, Progress, Report};
use crate::launch::Launched;
use crate::recording::Recording;
use crate::settings::{Output, Settings, Streams};
use crate::status::Phase;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
const POLLS_PER_PROGRESS: u32 = 5;
/// The command's children can hold its output open for good.
const LAST_OUTPUT: Duration = Duration::from_millis(500);

struct Server<'a> {
    orders: Inbox<Order>,
    reports: Outbox<Report>,
    stop: &'a AtomicBool,
}

/// Makes one recording for whoever is at the other end of standard input and output. It ends early
/// when they go away, or when `stop` is set.
pub fn serve(stop: &AtomicBool) -> io::Result<()> {
    let orders = Inbox::start(io::stdin())?;
    let server = Server { orders, reports: Outbox::start(io::stdout())?, stop };
    // Every way leads to the other end's leaving.
    let _ = server.run();
    Ok(())
}

impl Server<'_> {
    fn run(&self) -> Result<(), Broken> {
        let command = match self.start()? {
            Ok((recording, leave_running)) => {
                let command = recording.command().filter(|_| !leave_running).cloned();
                let outcome = self.record(recording);
                if let (Err(_), Some(command)) = (&outcome, command) {
                    command.terminate();
                }
                outcome?
            }
            Err(reason) => {
                self.reports.send(&Report::Refused(reason));
                None
            }
        };
        self.watch(command)
    }

    fn next_order(&self) -> Result<Option<Order>, Broken> {
        Ok(self.orders.receive(POLL_INTERVAL)?.map(|(order, _)| order))
    }

    fn start(&self) -> Result<Result<(Recording, bool), String>, Broken> {
        let chosen = loop {
            match self.next_order()? {
                Some(Order::Start(chosen)) => break chosen,
                _ if self.stop.load(Ordering::Relaxed) => return Err(Broken::Closed),
                _ => {}
            }
        };
        let known = serde_json::to_value(Settings::default()).unwrap_or_default();
        let version = env!("CARGO_PKG_VERSION");
        if let Some(key) = chosen.keys().find(|key| known.get(key).is_none()) {
            return Ok(Err(format!("Smolder {version} has no setting `{key}`. Update it there.")));
        }
        let Ok(mut settings) = serde_json::from_value::<Settings>(chosen.into()) else {
            return Ok(Err(format!(
                "Smolder {version} cannot read the settings. Update it there."
            )));
        };
        if let Some(command) = &mut settings.command {
            command.streams = Streams::Forwarded;
        }
        let leave_running = settings.leave_running;
        let started = Recording::start_here(settings, Some(self.reports.clone()), self.stop);
        Ok(started.map(|recording| (recording, leave_running)).map_err(|error| error.to_string()))
    }

    /// Gives the command, if it still runs.
    fn record(&self, recording: Recording) -> Result<Option<Launched>, Broken> {
        let progress = Progress::of(&recording.status());
        let command_pid = recording.command().map(Launched::pid);
        self.reports.send(&Report::Started { progress, command_pid });
        for poll in 0.. {
            match self.next_order()? {
                Some(Order::SetPaused(true)) => recording.pause(),
                Some(Order::SetPaused(false)) => recording.resume(),
                // The output thread says where it begins and ends, and the other end writes it.
                Some(Order::Snapshot) => drop(recording.snapshot(Output::Memory)),
                Some(Order::TerminateCommand) => {
                    recording.command().into_iter().for_each(Launched::terminate)
                }
                Some(Order::Stop) => break,
                Some(Order::Start(_)) | None => {}
            }
            let status = recording.status();
            if status.phase == Phase::Over || self.stop.load(Ordering::Relaxed) {
                break;
            } else if poll % POLLS_PER_PROGRESS == 0 {
                self.reports.send(&Report::Progress(Progress::of(&status)));
            }
        }
        let finished = recording.stop();
        let command = finished.command.filter(|command| !self.report_end(command));
        let progress = Progress::of(&finished.status);
        self.reports.send(&Report::Finished { progress, ending: finished.ending });
        Ok(command)
    }

    /// Returns whether it has ended.
    fn report_end(&self, command: &Launched) -> bool {
        let Some(status) = command.wait(Duration::ZERO) else { return false };
        command.output().wait_for_end(LAST_OUTPUT);
        self.reports.send(&Report::CommandEnded(status.into_raw()));
        true
    }

    /// The other end leaves once it has all that it wants.
    fn watch(&self, mut command: Option<Launched>) -> Result<(), Broken> {
        loop {
            if let (Some(Order::TerminateCommand), Some(command)) = (self.next_order()?, &command) {
                command.terminate();
            }
            command.take_if(|command| self.report_end(command));
        }
    }
}
