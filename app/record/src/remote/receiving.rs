//! Stands in for the recording loop: it passes requests to the other machine, and that machine's
//! segments to the output.

use std::collections::VecDeque;
use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use smolder_model::{Nanos, Segment, SegmentChecker, Warning, WarningKind};

use super::link::Broken;
use super::messages::{Order, Report};
use super::ssh::{Connection, POLL_INTERVAL};
use crate::launch::Launched;
use crate::output::OutputThread;
use crate::request::{Request, SnapshotRequest};
use crate::state::{Sealed, now};
use crate::status::{Ending, Phase, SharedStatus};
use crate::totals::Totals;

pub(crate) struct Receiving {
    connection: Connection,
    output: OutputThread,
    status: Arc<SharedStatus>,
    command: Option<Launched>,
    memory_limit: u64,
    checker: SegmentChecker,
    /// The other machine takes them in turn.
    snapshots: VecDeque<SnapshotRequest>,
    has_begun_snapshot: bool,
    /// Why this end has asked the other to stop.
    own_ending: Option<Ending>,
    command_status: Option<ExitStatus>,
}

impl Receiving {
    pub fn new(
        connection: Connection,
        output: OutputThread,
        status: Arc<SharedStatus>,
        command: Option<Launched>,
        memory_limit: u64,
    ) -> Self {
        Self {
            connection,
            output,
            status,
            command,
            memory_limit,
            checker: SegmentChecker::default(),
            snapshots: VecDeque::new(),
            has_begun_snapshot: false,
            own_ending: None,
            command_status: None,
        }
    }

    pub fn run(mut self, requests: &Receiver<Request>) -> (File, Ending) {
        let outcome = self.receive(requests);
        let is_connected = outcome.is_ok();
        let ending = outcome.unwrap_or_else(|broken| self.note_loss(broken));
        for request in std::mem::take(&mut self.snapshots) {
            if !std::mem::take(&mut self.has_begun_snapshot) {
                self.output.begin_snapshot();
            }
            self.output.end_snapshot(request);
        }
        let Self { mut connection, output, status, command, command_status, .. } = self;
        let written = output.finish();
        match command {
            Some(command) if is_connected && command_status.is_none() => {
                let watch = move || watch_command(connection, &command);
                let _ = std::thread::Builder::new().name("command".into()).spawn(watch);
            }
            command => {
                connection.close();
                if let Some(command) = command {
                    command.note_remote_end(command_status);
                }
            }
        }
        status.update(|status| {
            status.phase = Phase::Over;
            status.end.get_or_insert_with(now);
            status.totals = written.totals;
        });
        (written.file, written.failure.unwrap_or(ending))
    }

    fn receive(&mut self, requests: &Receiver<Request>) -> Result<Ending, Broken> {
        loop {
            for request in requests.try_iter() {
                self.pass_on(request);
            }
            let bytes = self.output.byte_size();
            self.status.update(|status| status.totals.bytes = bytes);
            if bytes + self.output.live_byte_size() >= self.memory_limit {
                self.pass_on(Request::End(Ending::MemoryLimit));
            }
            let Some((report, bytes)) = self.connection.receive(POLL_INTERVAL)? else {
                continue;
            };
            match report {
                Report::Segment { totals, arrived } => self.add(&bytes, totals, arrived)?,
                Report::Progress(progress) => self.status.update(|status| progress.apply(status)),
                Report::SnapshotBegins
                    if !self.has_begun_snapshot && !self.snapshots.is_empty() =>
                {
                    self.has_begun_snapshot = true;
                    self.output.begin_snapshot();
                }
                Report::SnapshotEnds if self.has_begun_snapshot => {
                    self.has_begun_snapshot = false;
                    let request = self.snapshots.pop_front().ok_or(Broken::Damaged)?;
                    self.output.end_snapshot(request);
                }
                Report::CommandEnded(raw) => self.command_status = Some(ExitStatus::from_raw(raw)),
                Report::Finished { progress, ending } => {
                    self.status.update(|status| progress.apply(status));
                    let own = self.own_ending.take().filter(|_| ending == Ending::Stopped);
                    return Ok(own.unwrap_or(ending));
                }
                _ => return Err(Broken::Damaged),
            }
        }
    }

    fn pass_on(&mut self, request: Request) {
        let order = match request {
            Request::SetPaused(paused) => Order::SetPaused(paused),
            Request::Snapshot(request) => {
                self.snapshots.push_back(request);
                Order::Snapshot
            }
            Request::CommandEnded => return,
            Request::End(_) if self.own_ending.is_some() => return,
            Request::End(ending) => {
                self.own_ending = Some(ending);
                Order::Stop
            }
        };
        self.connection.orders.send(&order);
    }

    fn add(&mut self, packed: &[u8], totals: Totals, arrived: Nanos) -> Result<(), Broken> {
        let mut segment = smolder_store::unpack_segment(packed).ok_or(Broken::Damaged)?;
        self.checker.check(&mut segment).map_err(|_| Broken::Damaged)?;
        // A restart repeats the earlier warnings.
        if segment.restart.is_none() {
            self.status.update(|status| status.warnings.extend_from_slice(&segment.warnings));
        }
        self.output.send(Sealed { segment, totals, arrived });
        Ok(())
    }

    fn note_loss(&mut self, broken: Broken) -> Ending {
        let destination = &self.connection.destination;
        let cause = match broken {
            Broken::Closed => format!("The connection to {destination} was lost."),
            Broken::Silent => format!("{destination} stopped answering."),
            Broken::Damaged | Broken::OtherVersion => format!("{destination} sent damaged data."),
        };
        let reason = format!("{cause} What had arrived until then is kept.");
        let warnings = vec![Warning::verbatim(WarningKind::Failed, &reason)];
        let segment = Segment { warnings, ..Segment::default() };
        self.output.send(Sealed { segment, totals: Totals::default(), arrived: Nanos::MAX });
        Ending::Failed(reason)
    }
}

/// Keeps the connection while the command runs on.
fn watch_command(mut connection: Connection, command: &Launched) {
    let status = loop {
        match connection.receive(Duration::from_secs(1)) {
            Ok(Some((Report::CommandEnded(raw), _))) => break Some(ExitStatus::from_raw(raw)),
            Ok(_) => {}
            Err(_) => break None,
        }
    };
    connection.close();
    command.note_remote_end(status);
}
