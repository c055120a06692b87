//! A private GNOME session without a screen.

use std::ffi::OsStr;
use std::os::unix::fs::DirBuilderExt;
use std::process::Command;

use smolder_tests::{Run, Running, Scratch, SessionBus, User, wait_for, wait_until};

use crate::accessible::{Accessibility, Widget};

pub const SHELL: [&str; 6] =
    ["gnome-shell", "--headless", "--wayland", "--no-x11", "--virtual-monitor", "1280x800"];
pub const SHELL_IS_READY: &str = "GNOME Shell started";

pub struct Session<'a> {
    scratch: &'a Scratch,
    pub accessibility: Accessibility,
    _registry: Running,
    bus: SessionBus,
}

impl<'a> Session<'a> {
    /// Starts the buses, with no Shell yet.
    pub fn new(scratch: &'a Scratch) -> Self {
        std::fs::DirBuilder::new().mode(0o700).create(scratch.join("run")).unwrap();
        let bus = SessionBus::start(scratch, User::Current);
        let mut registry = scratch.command("/usr/libexec/at-spi2-registryd");
        let _registry = registry.env("AT_SPI_BUS_ADDRESS", bus.address()).start();
        let accessibility = Accessibility::connect(bus.address());
        wait_until("the accessibility registry", || !accessibility.widgets().is_empty());
        Self { scratch, accessibility, _registry, bus }
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.scratch.command(program);
        // The Shell needs a system bus, but nothing on it.
        for bus in ["DBUS_SESSION_BUS_ADDRESS", "DBUS_SYSTEM_BUS_ADDRESS", "AT_SPI_BUS_ADDRESS"] {
            command.env(bus, self.bus.address());
        }
        command.env("XDG_RUNTIME_DIR", self.scratch.join("run"));
        command.env("GSETTINGS_BACKEND", "memory");
        // The Shell's own widgets would crowd the accessibility tree.
        command.env("NO_AT_BRIDGE", "1");
        command
    }

    /// A command that can reach the Shell, and no X server.
    pub fn client(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.command(program);
        command.envs([("WAYLAND_DISPLAY", "wayland-0"), ("GDK_BACKEND", "wayland")]);
        command
    }

    pub fn start_shell(&self) -> Running {
        let mut shell = self.command(SHELL[0]).args(&SHELL[1..]).start();
        shell.wait_for_output(SHELL_IS_READY);
        shell
    }

    /// Waits until `app` shows a widget that is `wanted`.
    #[track_caller]
    pub fn find(&self, app: &mut Running, what: &str, wanted: impl Fn(&Widget) -> bool) -> Widget {
        wait_for(what, || {
            assert!(!app.has_exited(), "the app exited while waiting for {what}");
            self.accessibility.widgets().into_iter().find(&wanted)
        })
    }

    #[track_caller]
    pub fn see(&self, app: &mut Running, text: &str) -> Widget {
        self.find(app, text, |widget| widget.name.contains(text))
    }
}
