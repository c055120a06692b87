//! A blocking, cancellable connection to the system bus.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_lite::future;
use smolder_model::{N_, Sentence};
use smolder_protocol::service::is_activatable;
use tokio::runtime::Runtime;
use zbus::Connection;
use zbus::fdo::DBusProxy;

use super::{CANCEL_INTERVAL, Error};

pub const POLKIT_NAME: &str = "org.freedesktop.PolicyKit1";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(25);

/// Needs no thread: between calls nothing arrives that must be read.
pub struct SystemBus {
    proxy: DBusProxy<'static>,
    runtime: Runtime,
}

impl SystemBus {
    pub fn connect(cancel: &AtomicBool) -> Result<Self, Error> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let connect = async { DBusProxy::new(&Connection::system().await?).await };
        let connect = async { tokio::time::timeout(CONNECT_TIMEOUT, connect).await };
        let cause = match wait(&runtime, connect, cancel)? {
            Ok(Ok(proxy)) => return Ok(Self { proxy, runtime }),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "it does not answer".into(),
        };
        Err(Error::missing(
            Sentence::new(N_(
                "The system bus, which leads to smolderd and polkit, cannot be reached ({cause}). \
             Start D-Bus, or record as root.",
            ))
            .with("cause", cause),
        ))
    }

    pub fn connection(&self) -> &Connection {
        self.proxy.inner().connection()
    }

    /// Whether a service runs, or would be started by a call.
    pub fn offers(&self, name: &'static str, cancel: &AtomicBool) -> Result<bool, Error> {
        let offered = async {
            let owned = self.proxy.name_has_owner(name.try_into().ok()?).await;
            Some(owned.unwrap_or(false) || is_activatable(&self.proxy, name).await)
        };
        Ok(self.wait(offered, cancel)? == Some(true))
    }

    /// Whether our process ids mean the same to the bus, which is not so in most containers.
    pub fn shares_process_ids(&self, cancel: &AtomicBool) -> Result<bool, Error> {
        let our_pid = async {
            let name = self.connection().unique_name()?.as_ref().into();
            self.proxy.get_connection_unix_process_id(name).await.ok()
        };
        Ok(self.wait(our_pid, cancel)? == Some(std::process::id()))
    }

    pub fn wait<T>(&self, work: impl Future<Output = T>, cancel: &AtomicBool) -> Result<T, Error> {
        wait(&self.runtime, work, cancel)
    }
}

fn wait<T>(
    runtime: &Runtime,
    work: impl Future<Output = T>,
    cancel: &AtomicBool,
) -> Result<T, Error> {
    let cancelled = async {
        while !cancel.load(Ordering::Relaxed) {
            tokio::time::sleep(CANCEL_INTERVAL).await;
        }
        Err(Error::Cancelled)
    };
    runtime.block_on(future::or(cancelled, async { Ok(work.await) }))
}
