//! A real sshd on loopback, with keys, a root account and a home directory of its own.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Command;

use crate::{Run, Running, Scratch};

/// In a mount namespace of its own, so that the machine's accounts and `/run` stay as they are.
const START: &str = "mount -t tmpfs none /run; mkdir /run/sshd; mount --bind passwd /etc/passwd; \
    mount --bind shadow /etc/shadow; exec /usr/sbin/sshd -D -e -f \"$PWD/sshd_config\"";

pub struct Sshd<'a> {
    scratch: &'a Scratch,
    _server: Running,
}

impl<'a> Sshd<'a> {
    /// The name that only the client's configuration gives it.
    pub const NAME: &'static str = "granary";

    /// Needs root. Its `smolder` is in `~/.local/bin`, and its login prints a line.
    pub fn start(scratch: &'a Scratch) -> Self {
        let here = scratch.path().display();
        for key in ["host-key", "user-key"] {
            scratch
                .command("ssh-keygen")
                .args(["-q", "-t", "ed25519", "-N", "", "-f", key])
                .succeed();
        }
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        scratch.write(
            "passwd",
            format!("root:*:0:0::{here}/remote:/bin/sh\nsshd:*:74:74::/:/bin/false\n"),
        );
        // No password has this hash, and yet the account does not count as locked.
        scratch.write("shadow", "root:NP:::::::\n");
        scratch.write("remote/.ssh/rc", "printf 'Welcome to the granary'\n");
        fs::create_dir_all(scratch.join("remote/.local/bin")).unwrap();
        symlink(scratch.program("smolder"), scratch.join("remote/.local/bin/smolder")).unwrap();
        let server = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {here}/host-key\nPidFile none\n\
             AuthorizedKeysFile {here}/user-key.pub\nStrictModes no\nPasswordAuthentication no\n\
             KbdInteractiveAuthentication no\nSetEnv DBUS_SYSTEM_BUS_ADDRESS=unix:path={here}/no-bus\n"
        );
        scratch.write("sshd_config", server);

        let host_key = fs::read_to_string(scratch.join("host-key.pub")).unwrap();
        scratch.write("known-hosts", format!("[127.0.0.1]:{port} {host_key}"));
        let client = format!(
            "HostName 127.0.0.1\nPort {port}\nUserKnownHostsFile {here}/known-hosts\n\
             IdentityFile {here}/user-key\nIdentitiesOnly yes\nBatchMode yes\n"
        );
        scratch.write("ssh_config", client);
        // ssh finds its configuration by the account's home, whatever HOME says.
        let wrapper = format!(
            "#!/bin/sh\necho $$ > {here}/ssh.pid\nexec /usr/bin/ssh -F {here}/ssh_config \"$@\"\n"
        );
        let wrapper = scratch.write("path/ssh", wrapper);
        fs::set_permissions(wrapper, fs::Permissions::from_mode(0o755)).unwrap();

        let mut server = scratch.command("unshare").args(["--mount", "sh", "-ec", START]).start();
        server.wait_for_output("Server listening");
        Self { scratch, _server: server }
    }

    pub fn home(&self) -> PathBuf {
        self.scratch.join("remote")
    }

    /// A `PATH` whose `ssh` leads to this server, whatever it is asked for.
    pub fn path(&self) -> String {
        format!("{}:/usr/bin:/bin", self.scratch.join("path").display())
    }

    /// `smolder record --ssh NAME ARGS`.
    pub fn record(&self, args: &[&str]) -> Command {
        let mut command = self.scratch.smolder(&["record", "--ssh", Self::NAME]);
        command.args(args).env("PATH", self.path());
        command
    }

    /// Of the `ssh` that was started last.
    pub fn client_pid(&self) -> i32 {
        fs::read_to_string(self.scratch.join("ssh.pid")).unwrap().trim().parse().unwrap()
    }
}
