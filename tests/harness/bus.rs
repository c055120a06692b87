//! A private session bus.

use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;

use crate::{Run, Running, Scratch, User, wait_until};

/// Whether the private buses are dbus-broker's, as they are under `./dev desktop-check`.
pub(crate) fn uses_broker() -> bool {
    std::env::var_os("SMOLDER_TEST_BROKER").is_some()
}

/// dbus-broker takes its socket as from systemd, so this program starts it.
pub(crate) const SOCKET_ACTIVATOR: &str = "systemd-socket-activate";

/// Completes a command for [`SOCKET_ACTIVATOR`]. `scope` is `user` or `system`.
pub(crate) fn add_broker_arguments(activator: &mut Command, socket: &Path, scope: &str) {
    let _ = std::fs::remove_file(socket);
    // The launcher is a client of its own bus.
    for variable in ["DBUS_SESSION_BUS_ADDRESS", "DBUS_SYSTEM_BUS_ADDRESS"] {
        activator.arg(format!("--setenv={variable}=unix:path={}", socket.display()));
    }
    activator.arg("--listen").arg(socket).args(["dbus-broker-launch", "--scope", scope]);
}

/// The first connection starts the broker.
pub(crate) fn wait_for_broker(socket: &Path) {
    wait_until("dbus-broker's socket", || UnixStream::connect(socket).is_ok());
    let for_everyone = std::os::unix::fs::PermissionsExt::from_mode(0o777);
    std::fs::set_permissions(socket, for_everyone).unwrap();
}

/// A bus that activates nothing and admits every user. Give its
/// [`address`](Self::address) to commands as `DBUS_SESSION_BUS_ADDRESS`.
pub struct SessionBus {
    address: String,
    daemon: Running,
}

impl SessionBus {
    /// Starts a bus owned by `user`. Only the owner and root may monitor it.
    pub fn start(scratch: &Scratch, user: User) -> Self {
        let name = format!("session-{:08x}", fastrand::u32(..));
        let address = format!("unix:path={}", scratch.join(&name).display());
        let config = scratch.write(format!("{name}.conf"), config(&address));
        if uses_broker() {
            let mut activator = scratch.command_as(user, SOCKET_ACTIVATOR);
            add_broker_arguments(&mut activator, &scratch.join(&name), "user");
            let daemon = activator.arg("--config-file").arg(config).start();
            wait_for_broker(&scratch.join(&name));
            return Self { address, daemon };
        }
        let mut daemon = scratch
            .command_as(user, "dbus-daemon")
            .args(["--nofork", "--print-address", "--config-file"])
            .arg(config)
            .start();
        daemon.wait_for_output(&address);
        Self { address, daemon }
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    pub fn pid(&self) -> u32 {
        self.daemon.pid()
    }
}

/// The limits are those of a desktop's session bus.
fn config(address: &str) -> String {
    format!(
        r#"<busconfig>
  <type>session</type>
  <listen>{address}</listen>
  <auth>EXTERNAL</auth>
  <policy context="default">
    <allow user="*"/>
    <allow own="*"/>
    <allow send_destination="*" eavesdrop="true"/>
    <allow eavesdrop="true"/>
  </policy>
  <limit name="auth_timeout">240000</limit>
  <limit name="max_incoming_bytes">1000000000</limit>
  <limit name="max_outgoing_bytes">1000000000</limit>
  <limit name="max_replies_per_connection">50000</limit>
</busconfig>"#
    )
}
