//! A private system bus with a real polkitd, under the policy files that Smolder installs.
//!
//! Everything runs in a mount namespace in which the bus has its usual path and the machine's own
//! configuration, so `pkexec` and D-Bus activation work as on a desktop. Needs root.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::bus::{SOCKET_ACTIVATOR, add_broker_arguments, uses_broker, wait_for_broker};
use crate::{Run, Running, Scratch, User, checkout, wait_until};

const POLKIT_NAME: &str = "org.freedesktop.PolicyKit1";
const DAEMON_NAME: &str = "org.smolder.Profiler1";

/// Runs in the new namespace. When the test dies its input closes, and it ends its process group,
/// which holds the services.
const NAMESPACE: &str = r#"
set -e
cp /usr/share/polkit-1/actions/org.freedesktop.policykit.policy system/actions/
mkdir -p system/journal
[ -z "$SMOLDER_TEST_BROKER" ] || mount --bind /run/systemd/journal system/journal
mount -t tmpfs -o mode=755 tmpfs /run
[ -z "$SMOLDER_TEST_BROKER" ] || mount --mkdir --bind system/journal /run/systemd/journal
mkdir /run/dbus
mount --bind system/run /run/dbus
mount --bind system/policy /etc/dbus-1/system.d
mount --bind system/services /usr/share/dbus-1/system-services
mount --bind system/actions /usr/share/polkit-1/actions
mount --bind system/rules /etc/polkit-1/rules.d
mount --bind system/pam /etc/pam.d
mountpoint -q /sys/kernel/tracing || mount -t tracefs tracefs /sys/kernel/tracing || true
echo mounted
cat
kill -KILL 0
"#;

/// What polkit answers when an unprivileged user asks to record. It always grants root.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Polkit {
    Grant,
    /// Grants the action for probes, which the others leave to the packaged policy.
    GrantTracing,
    Refuse,
    /// Grants, but only after [`SystemBus::answer_prompt`]. polkitd waits 10 s at most.
    Stall,
    /// No rule: the packaged policy asks an agent for [`SystemBus::PASSWORD`].
    Ask,
    /// polkitd is not running.
    Absent,
}

pub struct SystemBus<'a> {
    scratch: &'a Scratch,
    daemon: Option<Running>,
    polkitd: Option<Running>,
    dbus_daemon: Option<Running>,
    namespace: Running,
}

impl<'a> SystemBus<'a> {
    /// The administrator's password in this namespace, which has its own PAM configuration.
    pub const PASSWORD: &'static str = "barley";

    /// Starts the bus, polkitd and `smolderd`.
    pub fn start(scratch: &'a Scratch, polkit: Polkit) -> Self {
        let mut bus = Self::without_daemon(scratch, polkit);
        bus.start_daemon(&mut bus.command(User::Current, scratch.program("smolderd")));
        bus
    }

    /// Starts the bus and polkitd, as on a machine where Smolder's service is not installed.
    pub fn without_daemon(scratch: &'a Scratch, polkit: Polkit) -> Self {
        write_configuration(scratch, polkit);
        let mut namespace = scratch
            .command("unshare")
            .args(["--mount", "--propagation", "private", "sh", "-c", NAMESPACE])
            .stdin(Stdio::piped())
            .start();
        namespace.wait_for_output("mounted");
        let mut bus = Self { scratch, daemon: None, polkitd: None, dbus_daemon: None, namespace };
        bus.restart_bus();
        if polkit != Polkit::Absent {
            bus.restart_polkitd();
        }
        bus
    }

    /// Starts a new bus at the same address, after killing the one that runs.
    pub fn restart_bus(&mut self) {
        self.dbus_daemon = None;
        if uses_broker() {
            let socket = self.scratch.join("system/run/system_bus_socket");
            let mut activator = self.command(User::Current, SOCKET_ACTIVATOR);
            add_broker_arguments(&mut activator, &socket, "system");
            self.dbus_daemon = Some(Running::in_group(&mut activator, self.namespace.pid()));
            return wait_for_broker(&socket);
        }
        let mut dbus = self.command(User::Current, "dbus-daemon");
        dbus.args(["--system", "--nofork", "--nopidfile", "--nosyslog", "--print-address"]);
        let dbus = Running::in_group(&mut dbus, self.namespace.pid());
        self.dbus_daemon.insert(dbus).wait_for_output("unix:path=");
    }

    /// Starts polkitd, after killing the one that runs.
    pub fn restart_polkitd(&mut self) {
        self.polkitd = None;
        let places = ["/usr/lib/polkit-1/polkitd", "/usr/libexec/polkitd"];
        let polkitd = places.into_iter().find(|path| Path::new(path).exists());
        let mut polkitd = self.command(User::Current, polkitd.expect("polkitd is missing"));
        self.polkitd = Some(self.serve(&mut polkitd, POLKIT_NAME));
    }

    /// Runs `command`, which comes from [`command`](Self::command), as the daemon.
    pub fn start_daemon(&mut self, command: &mut Command) {
        self.daemon = Some(self.serve(command, DAEMON_NAME));
    }

    pub fn daemon(&mut self) -> &mut Running {
        self.daemon.as_mut().expect("no daemon was started")
    }

    /// Installs the packaged activation file, with `exec` as its command line.
    pub fn install_activation(&self, exec: &str) {
        let template =
            fs::read_to_string(checkout().join(format!("data/{DAEMON_NAME}.service.in")));
        let service = template.unwrap().replace("@libexecdir@/smolderd", exec);
        self.scratch.write(format!("system/services/{DAEMON_NAME}.service"), service);
        self.call_bus("ReloadConfig", &[]);
    }

    /// The address for connections made by the test itself.
    pub fn address(&self) -> String {
        format!("unix:path={}", self.scratch.join("system/run/system_bus_socket").display())
    }

    /// A command that sees this bus as the system bus. The program keeps the child's pid.
    pub fn command(&self, user: User, program: impl AsRef<OsStr>) -> Command {
        let (pid, directory) = (self.namespace.pid().to_string(), self.scratch.path());
        let enter =
            ["nsenter", "--mount", "--target", &pid, "env", "-C", directory.to_str().unwrap()];
        let mut command =
            self.scratch.wrapped_command(enter.map(String::from).into(), user, program.as_ref());
        command.env("DBUS_SYSTEM_BUS_ADDRESS", self.address());
        command
    }

    /// `smolder ARGS` on this bus.
    pub fn smolder(&self, user: User, args: &[&str]) -> Command {
        let mut command = self.command(user, self.scratch.program("smolder"));
        command.args(args);
        command
    }

    /// How often polkit has been asked about an unprivileged user.
    pub fn prompts(&self) -> usize {
        fs::read_to_string(self.scratch.join("prompts")).map_or(0, |log| log.lines().count())
    }

    /// Ends the wait of [`Polkit::Stall`].
    pub fn answer_prompt(&self) {
        self.scratch.write("answered", "");
    }

    /// The process that owns a bus name, if any does.
    pub fn owner_pid(&self, name: &str) -> Option<u32> {
        let reply = self.call_bus("GetConnectionUnixProcessID", &[&format!("string:{name}")]);
        reply.split_whitespace().last()?.parse().ok()
    }

    fn call_bus(&self, method: &str, args: &[&str]) -> String {
        let mut send = self.scratch.command("dbus-send");
        send.arg(format!("--bus={}", self.address()));
        send.args([
            "--print-reply=literal",
            "--dest=org.freedesktop.DBus",
            "/org/freedesktop/DBus",
        ]);
        send.arg(format!("org.freedesktop.DBus.{method}")).args(args).run().stdout
    }

    fn serve(&self, command: &mut Command, name: &str) -> Running {
        let mut service = Running::in_group(command, self.namespace.pid());
        wait_until(name, || {
            assert!(!service.has_exited(), "{name} exited");
            self.owner_pid(name) == Some(service.pid())
        });
        service
    }
}

fn write_configuration(scratch: &Scratch, polkit: Polkit) {
    let packaged = |name: &str| fs::read(checkout().join("data").join(name)).unwrap();
    scratch.write("system/policy/smolder.conf", packaged("org.smolder.Profiler1.conf"));
    scratch.write("system/policy/patience.conf", PATIENT_LIMITS);
    scratch.write("system/actions/org.smolder.policy", packaged("org.smolder.policy.in"));
    scratch.write("system/rules/00-test.rules", rules(scratch.path(), polkit));
    scratch.write("system/pam/other", "");
    scratch.write("system/pam/polkit-1", pam_configuration());
    for directory in ["system/run", "system/services"] {
        fs::create_dir_all(scratch.join(directory)).unwrap();
    }
}

fn pam_configuration() -> String {
    format!(
        "auth required pam_exec.so expose_authtok quiet /usr/bin/grep -qzx {}\n\
         account required pam_permit.so\n\
         session required pam_permit.so\n",
        SystemBus::PASSWORD
    )
}

const PATIENT_LIMITS: &str = r#"<busconfig><limit name="auth_timeout">120000</limit></busconfig>"#;

/// Covers the daemon's action, and `pkexec` for this test's own copy of `smolderd`.
fn rules(scratch: &Path, polkit: Polkit) -> String {
    let scratch = scratch.display();
    let action = if polkit == Polkit::GrantTracing { "trace" } else { "profile" };
    let (wait, result) = match polkit {
        Polkit::Grant | Polkit::GrantTracing => ("true", "YES"),
        Polkit::Refuse => ("true", "NO"),
        Polkit::Stall => ("until [ -e answered ]; do sleep 0.05; done", "YES"),
        Polkit::Ask | Polkit::Absent => ("true", "NOT_HANDLED"),
    };
    format!(
        r#"polkit.addAdminRule(function () {{ return ["unix-user:root"]; }});
polkit.addRule(function (action, subject) {{
    if (action.id != "org.smolder.{action}" && action.lookup("program") != "{scratch}/bin/smolderd")
        return polkit.Result.NOT_HANDLED;
    polkit.spawn(["/bin/sh", "-c", "cd {scratch}; echo >>prompts; {wait}"]);
    return polkit.Result.{result};
}});
"#
    )
}
