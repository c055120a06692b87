//! The `org.smolder.Profiler1` interface.

use std::collections::HashMap;
use std::os::fd::OwnedFd;

use smolder_collector::Handle;
use smolder_protocol::service::ServiceError;
use smolder_protocol::{Options, socket_pair};
use tokio::sync::oneshot;
use zbus::OwnedVariant;
use zbus::fdo::DBusProxy;
use zbus::message::Header;

use crate::authority::Authority;
use crate::clients::{Call, Clients};

pub struct Profiler {
    bus: DBusProxy<'static>,
    authority: Authority,
    clients: Clients,
}

impl Profiler {
    pub fn new(bus: DBusProxy<'static>, authority: Authority, clients: Clients) -> Self {
        Self { bus, authority, clients }
    }
}

#[zbus::interface(name = "org.smolder.Profiler1")]
impl Profiler {
    /// Starts a recording and returns its stream. It ends with the caller's connection.
    #[zbus(out_args("stream"))]
    async fn start(
        &self,
        options: HashMap<String, OwnedVariant>,
        #[zbus(header)] header: Header<'_>,
    ) -> Result<zbus::OwnedFd, ServiceError> {
        let caller = header.sender().ok_or(zbus::Error::MissingField)?;
        // Checked first, so that nobody types a password for a call that must fail.
        let options = Options::from_dict(options)
            .map_err(|failure| ServiceError::InvalidOptions(failure.message))?;

        // A caller that left before this is unknown to the bus; one that leaves later is noticed.
        let call = self.clients.enter(caller);
        let user = self.bus.get_connection_unix_user(caller.clone().into()).await;
        let user = user.map_err(zbus::Error::from)?;
        let log_refusal = |error: &ServiceError| tracing::info!(%caller, user, %error, "refused");
        call.charge_to(user).inspect_err(log_refusal)?;
        tokio::select! {
            verdict = self.authority.check(caller, options.action()) => verdict.inspect_err(log_refusal)?,
            () = call.abandoned() => return Err(ServiceError::Failed("The service is exiting.".into())),
        }
        call.start_recording().inspect_err(log_refusal)?;
        tracing::info!(%caller, user, "authorized");

        let (ours, theirs) = socket_pair()
            .map_err(|error| ServiceError::Failed(format!("No socket could be made: {error}")))?;
        tokio::spawn(record(call, options, ours));
        Ok(theirs.into())
    }
}

/// Holds the call's place in the quotas until its collector has really ended.
async fn record(call: Call, options: Options, socket: OwnedFd) {
    let (opened, handle) = oneshot::channel::<Handle>();
    let mut collecting = tokio::task::spawn_blocking(move || {
        smolder_collector::serve(&options, socket, |handle| drop(opened.send(handle)))
    });
    tokio::select! {
        _ = &mut collecting => return,
        () = call.abandoned() => {}
    }
    if let Ok(handle) = handle.await {
        handle.shut_down();
    }
    let _ = collecting.await;
}
