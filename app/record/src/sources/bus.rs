//! Stores what a bus monitor saw, be it our own or the collector's.

use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use smolder_bus_monitor::BusMonitor;
use smolder_model::{
    Builder, Bus, BusMessage, BusMessageKind, BusName, Loss, LossKind, NANOS_PER_SECOND, Nanos,
    Process, Warning, WarningKind,
};
use smolder_protocol::bus::{self, BusAddress, BusEvent, MessageKind};

use super::feed::{Failure, Feed, Sink, lock};
use crate::owner::{BatchHandler, BatchSender};
use crate::state::{State, now};

const REST: Duration = Duration::from_millis(200);
/// Twenty seconds of a very busy bus.
const MAX_BACKLOG: usize = 200_000;
/// How long a sampler may take to tell of a new process.
const SAMPLER_LAG: Nanos = NANOS_PER_SECOND;

pub(super) struct BusLog {
    bus: Bus,
    /// Tells apart the connections of several buses that are all [`Bus::Other`].
    number: usize,
    clients: Vec<Client>,
}

/// A process on the bus, which the sampler may not be following.
struct Client {
    time: Nanos,
    pid: i32,
    name: String,
}

impl BusLog {
    pub fn new(bus: Bus) -> Self {
        Self { bus, number: 0, clients: Vec::new() }
    }

    pub fn add(&mut self, event: BusEvent, builder: &mut Builder) {
        match event {
            BusEvent::Message(message) => self.add_message(message, builder),
            BusEvent::Name { time, name, owner, pid } => {
                let time = time as Nanos;
                let [name, owner] = [name, owner].map(|name| builder.string(&self.qualified(name)));
                builder.add(BusName { time, bus: self.bus, name, owner, pid });
                self.clients.extend(Client::read(time, pid));
            }
            BusEvent::Ended { reason, .. } => {
                let warning = Warning::new(
                    WarningKind::Incomplete,
                    "{bus} was lost during the recording, so its later messages are missing: \
                     {reason}.",
                );
                builder.warn(warning.with("bus", subject(self.bus)).with("reason", reason));
            }
        }
    }

    fn add_message(&self, message: bus::BusMessage, builder: &mut Builder) {
        if message.slack.is_none() {
            builder.warn(Warning::new(
                WarningKind::Inexact,
                "The daemon is older than this program, and its D-Bus times can be late on a busy \
                 machine. Update it.",
            ));
        }
        let row = BusMessage {
            time: message.time as Nanos,
            slack: message.slack.unwrap_or(0) as Nanos,
            bus: self.bus,
            kind: match message.kind {
                MessageKind::MethodCall => BusMessageKind::MethodCall,
                MessageKind::MethodReturn => BusMessageKind::MethodReturn,
                MessageKind::Error => BusMessageKind::Error,
                MessageKind::Signal => BusMessageKind::Signal,
            },
            serial: message.serial,
            reply_serial: message.reply_serial,
            sender: builder.string(&self.qualified(message.sender)),
            destination: builder.string(&self.qualified(message.destination)),
            path: builder.string(&message.path),
            interface: builder.string(&message.interface),
            member: builder.string(&message.member),
            error_name: builder.string(&message.error_name),
            signature: builder.string(&message.signature),
            size: message.size,
            body: builder.string(&message.body),
        };
        builder.add(row);
    }

    fn qualified(&self, name: String) -> String {
        if self.number > 0 && name.starts_with(':') {
            format!("{name}@{}", self.number + 1)
        } else {
            name
        }
    }

    /// Gives a row to each client that the sampler, having come as far as `time`, does not know.
    pub fn name_clients(&mut self, time: Nanos, builder: &mut Builder) {
        let due = self.clients.extract_if(.., |client| client.time < time - SAMPLER_LAG);
        for Client { pid, name, .. } in due {
            if builder.definitions().processes.iter().rev().all(|process| process.pid != pid) {
                let name = builder.string(&name);
                let end = (!std::path::Path::new(&format!("/proc/{pid}")).exists()).then(now);
                builder.add_process(Process { pid, name, end, ..Process::default() });
            }
        }
    }
}

impl Client {
    fn read(time: Nanos, pid: i32) -> Option<Self> {
        let name = (pid > 0).then(|| std::fs::read(format!("/proc/{pid}/comm")))?.ok()?;
        Some(Self { time, pid, name: String::from_utf8_lossy(&name).trim_end().into() })
    }
}

fn subject(bus: Bus) -> &'static str {
    match bus {
        Bus::System => "The system bus",
        Bus::Session => "The session bus",
        Bus::Other => "A bus",
    }
}

#[derive(Default)]
pub(super) struct Backlog {
    events: Vec<BusEvent>,
    dropped: u64,
    is_last: bool,
}

impl BatchHandler for BusLog {
    type Batch = Backlog;

    fn handle(&mut self, backlog: Backlog, state: &mut State) {
        let Backlog { events, dropped, is_last } = backlog;
        for event in events {
            self.add(event, &mut state.builder);
        }
        if dropped > 0 {
            state.builder.add(Loss { time: now(), kind: LossKind::BusMessages, count: dropped });
        }
        let time = if is_last { Nanos::MAX } else { now().min(state.watermark) };
        self.name_clients(time, &mut state.builder);
    }
}

/// A bus that the user may monitor.
pub(super) struct BusFeed {
    address: BusAddress,
    bodies: bool,
    monitor: Option<BusMonitor>,
    backlog: Arc<Mutex<Backlog>>,
    bus: Bus,
    log: BatchSender<BusLog>,
}

impl BusFeed {
    pub fn new(address: BusAddress, number: usize, bodies: bool) -> Self {
        let bus = match address {
            BusAddress::System => Bus::System,
            BusAddress::Session => Bus::Session,
            BusAddress::Other(_) => Bus::Other,
        };
        let log = BatchSender::new(BusLog { number, ..BusLog::new(bus) });
        Self { address, bodies, monitor: None, backlog: Arc::default(), bus, log }
    }

    fn send_backlog(&self, is_last: bool, sink: &Sink) {
        let mut backlog = std::mem::take(&mut *lock(&self.backlog));
        backlog.is_last = is_last;
        backlog.events.retain(|event| match event {
            BusEvent::Message(message) => !sink.pauses.contain(message.time as Nanos),
            _ => true,
        });
        self.log.send(backlog, &sink.owner);
    }
}

impl Feed for BusFeed {
    fn subject(&self) -> String {
        match &self.address {
            BusAddress::Other(address) => format!("The bus at {address}"),
            _ => subject(self.bus).into(),
        }
    }

    fn open(&mut self, sink: &Sink) -> Result<Option<OwnedFd>, Failure> {
        let backlog = Arc::clone(&self.backlog);
        let queue = move |event| match &mut *lock(&backlog) {
            Backlog { events, .. } if events.len() < MAX_BACKLOG => events.push(event),
            Backlog { dropped, .. } => *dropped += 1,
        };
        let collector = sink.owner.ask(|state| state.collector.clone());
        let tracer = collector.and_then(|collector| collector.trace_bus().ok());
        self.monitor = Some(BusMonitor::start(self.address.clone(), self.bodies, tracer, queue)?);
        Ok(None)
    }

    fn collect(&mut self, sink: &Sink) -> Duration {
        self.send_backlog(false, sink);
        REST
    }

    fn close(&mut self, sink: &Sink) {
        self.monitor = None;
        self.send_backlog(true, sink);
    }
}
