//! A private screen, with a window manager, a pointer, a keyboard and a clipboard.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use smolder_tests::*;

const WIDTH: i32 = 1024;
const HEIGHT: i32 = 600;

pub struct Desktop<'a> {
    scratch: &'a Scratch,
    pub display: String,
    _manager: Running,
    _screen: Running,
}

impl<'a> Desktop<'a> {
    pub fn start(scratch: &'a Scratch) -> Self {
        let mut xvfb = scratch.command("Xvfb");
        xvfb.args(["-displayfd", "1", "-noreset", "-ac", "-nolisten", "tcp", "-screen", "0"]);
        let screen = xvfb.arg(format!("{WIDTH}x{HEIGHT}x24")).start();
        let display =
            wait_for("a display", || screen.stdout().strip_suffix('\n').map(|it| format!(":{it}")));
        let mut openbox = scratch.command("openbox");
        let mut manager =
            openbox.args(["--startup", "echo ready"]).env("DISPLAY", &display).start();
        manager.wait_for_output("ready");
        Self { scratch, display, _manager: manager, _screen: screen }
    }

    fn command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = self.scratch.command(program);
        command.args(args).env("DISPLAY", &self.display);
        command
    }

    pub fn xdotool(&self, args: &[&str]) {
        self.command("xdotool", args).succeed();
    }

    pub fn keys(&self, keys: &[&str]) {
        self.xdotool(&[&["key"], keys].concat());
    }

    pub fn type_text(&self, text: &str) {
        self.xdotool(&["type", "--delay", "2", "--", text]);
    }

    pub fn clipboard(&self) -> String {
        self.command("xclip", &["-o", "-selection", "clipboard"]).run().stdout
    }

    fn active_title(&self) -> String {
        self.command("xdotool", &["getactivewindow", "getwindowname"]).run().stdout.trim().into()
    }

    /// Waits until keys go to the window called `title`.
    #[track_caller]
    pub fn wait_for_window(&self, title: &str) {
        wait_until(title, || self.active_title() == title);
    }

    pub fn window_fits(&self) -> bool {
        let (width, height) = self.window_size();
        width <= WIDTH && height <= HEIGHT
    }

    /// The active window's width and height.
    pub fn window_size(&self) -> (i32, i32) {
        let mut command =
            self.command("xdotool", &["getactivewindow", "getwindowgeometry", "--shell"]);
        wait_for("a window", || {
            let geometry = command.run().stdout;
            let size = |key| geometry.lines().find_map(|line| line.strip_prefix(key)?.parse().ok());
            size("WIDTH=").zip(size("HEIGHT="))
        })
    }

    /// Answers the file chooser called `title`. It pastes, since typing races with completion.
    #[track_caller]
    pub fn choose_file(&self, title: &str, path: &Path) {
        let path = path.to_str().unwrap();
        self.scratch.write("clipboard", path);
        let owner =
            self.command("xclip", &["-quiet", "-selection", "clipboard", "clipboard"]).start();
        wait_until("the clipboard", || self.clipboard() == path);
        self.wait_for_window(title);
        let pastes = |owner: &Running| owner.stderr().matches("Waiting for selection").count();
        let before = pastes(&owner);
        self.keys(&["ctrl+l", "ctrl+a", "ctrl+v"]);
        wait_until("the paste", || pastes(&owner) > before);
        // The chooser ignores Return until it has looked the folder up. One too many would
        // answer the next dialog, so tries are far apart.
        let mut next_try = Instant::now() + Duration::from_millis(300);
        wait_until("the file chooser to close", || {
            let is_open = self.active_title() == title;
            if is_open && Instant::now() > next_try {
                self.keys(&["Return"]);
                next_try = Instant::now() + Duration::from_secs(5);
            }
            !is_open
        });
    }
}
