//! Joins a bus as a monitor.

use std::os::fd::OwnedFd;

use futures_lite::StreamExt;
use smolder_protocol::bus::{BusAddress, TraceRequest};
use smolder_protocol::now;
use zbus::{Connection, Message, MessageStream};

use crate::trace::Trace;
use crate::{BUS_NAME, BUS_PATH, MonitorError};

/// Sizes of the marker's argument: rare among messages, and small enough to be read at once.
const MARKER_PADDING: std::ops::Range<u64> = 900..1800;

pub(crate) struct Joined {
    pub messages: MessageStream,
    /// A monitor may send nothing, so this second connection asks the questions.
    pub asker: Connection,
    pub bus_pid: Option<i32>,
    pub trace: Option<Trace>,
    /// How many bytes have been taken from `messages`.
    pub position: u64,
}

pub(crate) async fn join(
    address: &BusAddress,
    tracer: Option<OwnedFd>,
) -> Result<Joined, MonitorError> {
    let asker = address.connect().await.map_err(MonitorError::Connect)?;
    let monitor = address.connect().await.map_err(MonitorError::Connect)?;
    // After this round trip the bus has nothing left to write, so both ends count from here.
    let bus_pid = router_pid(&monitor).await;
    let mut messages = MessageStream::from(&monitor);
    let trace = start_trace(&monitor, bus_pid, tracer).await;

    let everything = (Vec::<&str>::new(), 0u32);
    let interface = Some("org.freedesktop.DBus.Monitoring");
    let request =
        monitor.call_method(Some(BUS_NAME), BUS_PATH, interface, "BecomeMonitor", &everything);
    request.await.map_err(MonitorError::Refused)?;

    // The bus takes a new monitor's name away; what comes before that is no one's traffic.
    let mut position = 0;
    while let Some(Ok(message)) = messages.next().await {
        position += message.data().len() as u64;
        if message.header().member().is_some_and(|member| member.as_str() == "NameLost") {
            break;
        }
    }
    Ok(Joined { messages, asker, bus_pid, trace, position })
}

/// The process that routes messages. dbus-broker gives its launcher's pid as its own.
async fn router_pid(connection: &Connection) -> Option<i32> {
    let method = "GetConnectionUnixProcessID";
    let call = connection.call_method(Some(BUS_NAME), BUS_PATH, Some(BUS_NAME), method, &BUS_NAME);
    let pid = call.await.ok()?.body().deserialize::<u32>().ok()? as i32;
    let read = |path: String| std::fs::read_to_string(path).unwrap_or_default();
    let children = read(format!("/proc/{pid}/task/{pid}/children"));
    let mut children = children.split_whitespace().filter_map(|child| child.parse().ok());
    let broker = children.find(|child| read(format!("/proc/{child}/comm")) == "dbus-broker\n");
    Some(broker.unwrap_or(pid))
}

/// Shows the collector which of the bus's sockets is ours, by a message of a size that we name.
async fn start_trace(
    monitor: &Connection,
    bus_pid: Option<i32>,
    tracer: Option<OwnedFd>,
) -> Option<Trace> {
    let padding = MARKER_PADDING.start + now() % (MARKER_PADDING.end - MARKER_PADDING.start);
    let call = Message::method_call(BUS_PATH, "NameHasOwner").destination(BUS_NAME);
    let marker = call.interface(BUS_NAME).build(&"x".repeat(padding as usize)).ok()?;
    let request = TraceRequest { pid: bus_pid?, marker_size: marker.data().len() as u32 };
    let trace = Trace::start(tracer?, &request).await?;

    // Anything that was sent before the answer might be read together with the marker.
    let mut answers = MessageStream::from(monitor);
    monitor.send(&marker).await.ok()?;
    let serial = marker.primary_header().serial_num();
    while answers.next().await?.ok()?.header().reply_serial() != Some(serial) {}
    Some(trace)
}
