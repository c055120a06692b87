//! Watches the traffic on a D-Bus bus, and finds when the bus had each message.
//!
//! The collector watches the system bus and forwards what it sees; the recorder watches the buses
//! that its user may watch. Both use this one monitor. It needs no privilege, and never knows of
//! profiles, of perf events or of where its events go.
//!
//! The moment at which a copy is read says little on a busy machine: the monitor waits for a CPU,
//! and so does the bus, between passing a message on and copying it. So `arrival` bounds each
//! time, and `trace` replaces the bound by the kernel's time where a collector supplies that.

mod arrival;
mod backlog;
mod connect;
mod message;
mod monitor;
mod observer;
mod trace;

pub use monitor::{BusMonitor, MonitorError};

use std::time::Duration;

use smolder_protocol::Nanos;

const BUS_NAME: &str = "org.freedesktop.DBus";
const BUS_PATH: &str = "/org/freedesktop/DBus";

/// A time that is known this well counts as true.
const TOLERANCE: Nanos = 1_000_000;
/// How long a bus or a collector may take to answer.
const PATIENCE: Duration = Duration::from_secs(10);
