//! The daemon's life on the system bus.

use std::time::Duration;

use anyhow::{Context, Result};
use futures_lite::{StreamExt, future};
use smolder_protocol::service::is_activatable;
use smolder_protocol::{BUS_NAME, OBJECT_PATH};
use tokio::signal::unix::{SignalKind, signal};
use zbus::Connection;
use zbus::fdo::{DBusProxy, NameOwnerChangedStream, RequestNameFlags};

use crate::authority::Authority;
use crate::clients::Clients;
use crate::profiler::Profiler;

/// How long recordings have to send what they still hold when the daemon must go.
const FAREWELL: Duration = Duration::from_secs(5);

pub fn run(idle_timeout: Duration) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(serve(idle_timeout));
    // A collector may be stuck on a file system that does not answer.
    runtime.shutdown_background();
    outcome
}

async fn serve(idle_timeout: Duration) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let connection = Connection::system().await.context("cannot reach the system bus")?;
    let bus = DBusProxy::new(&connection).await?;
    let clients = Clients::default();
    tokio::spawn(watch_departures(bus.receive_name_owner_changed().await?, clients.clone()));

    let profiler = Profiler::new(bus.clone(), Authority::start()?, clients.clone());
    connection.object_server().at(OBJECT_PATH, profiler).await?;
    let request = connection.request_name_with_flags(BUS_NAME, RequestNameFlags::DO_NOT_QUEUE);
    request.await.with_context(|| {
        format!("cannot own {BUS_NAME}, which takes root, its bus policy and no other smolderd")
    })?;

    tracing::info!(version = env!("CARGO_PKG_VERSION"), "serving");
    tokio::select! {
        () = retire_when_idle(&bus, &clients, idle_timeout) => tracing::info!("exiting, since nobody records"),
        () = connection.closed() => tracing::warn!("exiting, since the bus has gone"),
        _ = terminate.recv() => tracing::info!("exiting on SIGTERM"),
        _ = interrupt.recv() => tracing::info!("exiting on SIGINT"),
    }
    clients.abandon(|_| true);
    let _ = tokio::time::timeout(FAREWELL, clients.all_gone()).await;
    Ok(())
}

async fn watch_departures(mut changes: NameOwnerChangedStream, clients: Clients) {
    while let Some(change) = changes.next().await {
        if let Ok(change) = change.args()
            && change.new_owner.is_none()
        {
            clients.abandon(|caller| caller == change.name.as_str());
        }
    }
}

async fn retire_when_idle(bus: &DBusProxy<'_>, clients: &Clients, timeout: Duration) {
    clients.idle_for(timeout).await;
    if !is_activatable(bus, BUS_NAME).await {
        // Started by hand, and nothing would start it again.
        return future::pending().await;
    }
    // From here on calls start a new daemon. Those already on their way are still served.
    let _ = bus.inner().connection().release_name(BUS_NAME).await;
    clients.idle_for(Duration::from_millis(100)).await;
}
