//! One whole recording, as the daemon, the helper and the embedded sampler all run it.

use std::os::fd::OwnedFd;

use smolder_bus_monitor::BusMonitor;
use smolder_protocol::bus::{BusAddress, BusEvent};
use smolder_protocol::{BusCapture, Options, socket_pair};

use crate::perf::BusTracer;
use crate::{Collector, Handle, refuse};

/// Writes a recording to `socket`, or the reason why there is none. Blocks until it has ended.
pub fn serve(options: &Options, socket: OwnedFd, opened: impl FnOnce(Handle)) {
    tracing::debug!(?options, "opening");
    match Collector::open(options) {
        Ok(mut collector) => {
            opened(collector.handle());
            let monitor = monitor_system_bus(options.system_bus, &collector.handle);
            // Dropping it waits for the bus's last messages.
            collector.before_end(|| drop(monitor));
            tracing::info!(recorded = ?options.target, "recording");
            let reason = collector.run(socket);
            tracing::info!(recorded = ?options.target, ?reason, "ended");
        }
        Err(failure) => {
            tracing::info!(%failure, "refused");
            let _ = refuse(socket, &failure);
        }
    }
}

/// The monitor comes first, so that its tracer outlasts it.
fn monitor_system_bus(
    capture: BusCapture,
    handle: &Handle,
) -> Option<(BusMonitor, Option<BusTracer>)> {
    if capture == BusCapture::Off {
        return None;
    }
    let stream = handle.clone();
    let forward = move |event: BusEvent| {
        let mut bytes = Vec::new();
        event.encode(&mut bytes);
        stream.bus(bytes);
    };
    let (monitors_end, tracers_end) = socket_pair().ok().unzip();
    let tracer = tracers_end.and_then(BusTracer::start);
    let bodies = capture == BusCapture::Bodies;
    match BusMonitor::start(BusAddress::System, bodies, monitors_end, forward) {
        Ok(monitor) => Some((monitor, tracer)),
        Err(error) => {
            handle.notice(format!("The system bus was not recorded: {error}."));
            None
        }
    }
}
