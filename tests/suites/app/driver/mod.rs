//! Runs the real app on a private screen, and works it as a user would.

mod accessible;
mod desktop;

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use accessible::Accessibility;
pub use accessible::Widget;
use desktop::Desktop;
use smolder_tests::*;

pub struct App<'a> {
    pub accessibility: Accessibility,
    process: Option<Running>,
    _registry: Running,
    bus: SessionBus,
    desktop: Desktop<'a>,
}

impl<'a> std::ops::Deref for App<'a> {
    type Target = Desktop<'a>;

    fn deref(&self) -> &Desktop<'a> {
        &self.desktop
    }
}

impl<'a> App<'a> {
    /// Starts a screen and an accessibility bus, with no app yet.
    pub fn on_new_desktop(scratch: &'a Scratch) -> Self {
        let (desktop, bus) = (Desktop::start(scratch), SessionBus::start(scratch, User::Current));
        let mut registry = scratch.command("/usr/libexec/at-spi2-registryd");
        let _registry = registry.env("AT_SPI_BUS_ADDRESS", bus.address()).start();
        let accessibility = Accessibility::connect(bus.address());
        wait_until("the accessibility registry", || !accessibility.widgets().is_empty());
        Self { accessibility, process: None, _registry, bus, desktop }
    }

    /// The app on a desktop of its own, with no system bus.
    pub fn start(scratch: &'a Scratch, args: &[&str]) -> Self {
        let mut app = Self::on_new_desktop(scratch);
        app.launch(scratch.command(scratch.program("smolder-gui")).args(args));
        app
    }

    pub fn launch(&mut self, command: &mut Command) {
        command.envs([
            ("DISPLAY", self.desktop.display.as_str()),
            ("AT_SPI_BUS_ADDRESS", self.bus.address()),
            ("DBUS_SESSION_BUS_ADDRESS", self.bus.address()),
            ("GSK_RENDERER", "cairo"),
            ("GSETTINGS_BACKEND", "memory"),
            ("GIO_USE_VFS", "local"),
            ("G_DEBUG", "fatal-criticals"),
            ("SMOLDER_TIMINGS", "1"),
        ]);
        if let Some(libraries) = std::env::var_os("SMOLDER_TEST_GTK") {
            // GTK's file chooser aborts on the settings schemas of another version.
            let schemas = Path::new(&libraries).join("../share/glib-2.0/schemas");
            command.env("LD_LIBRARY_PATH", libraries).env("GSETTINGS_SCHEMA_DIR", schemas);
        }
        self.process.insert(command.start()).wait_for_output("window-painted");
    }

    pub fn process(&mut self) -> &mut Running {
        self.process.as_mut().expect("the app is not running")
    }

    /// Asserts that the app ends by itself, and cleanly.
    #[track_caller]
    pub fn wait_for_exit(&mut self) {
        let outcome =
            self.process.take().expect("the app is not running").finish().assert_success();
        assert!(!outcome.stderr.contains("panicked"), "{outcome}");
    }

    /// Reads the screen until `probe` finds something on it. On failure, prints every name there.
    #[track_caller]
    pub fn watch<T>(&mut self, what: &str, probe: impl Fn(&Self, &[Widget]) -> Option<T>) -> T {
        let deadline = Instant::now() + PATIENCE / 2;
        loop {
            let is_last_try = Instant::now() > deadline;
            let mut widgets = self.accessibility.widgets();
            widgets.retain(|widget| !widget.name.is_empty());
            assert!(!self.process().has_exited(), "the app exited while waiting for {what}");
            if let Some(found) = probe(self, &widgets) {
                return found;
            }
            let names: Vec<_> = widgets.iter().map(|widget| &widget.name).collect();
            assert!(!is_last_try, "timed out waiting for {what} among {names:?}");
        }
    }

    #[track_caller]
    pub fn wait_for(&mut self, what: &str, wanted: impl Fn(&Self, &Widget) -> bool) -> Widget {
        self.watch(what, |app, widgets| widgets.iter().find(|it| wanted(app, it)).cloned())
    }

    /// Waits for a widget whose name contains `text`.
    #[track_caller]
    pub fn see(&mut self, text: &str) -> Widget {
        self.wait_for(text, |_, widget| widget.name.contains(text))
    }

    #[track_caller]
    pub fn see_no(&mut self, text: &str) {
        self.watch(&format!("{text} to go"), |_, widgets| {
            widgets.iter().all(|widget| !widget.name.contains(text)).then_some(())
        });
    }

    /// Waits for names that follow each other, as the cells of a row do.
    #[track_caller]
    pub fn see_row(&mut self, cells: &[&str]) {
        self.watch(&cells.join(" | "), |app, widgets| {
            // Later versions of GTK also name a row or a cell after the labels inside it.
            let repeats = |widget: &Widget, next: &Widget| {
                let is_around = next.depth > widget.depth && widget.name.starts_with(&next.name);
                is_around
                    && (next.name == widget.name || app.accessibility.role(widget).ends_with("row"))
            };
            let names: Vec<&str> = (widgets.iter().enumerate())
                .filter(|&(at, it)| !widgets.get(at + 1).is_some_and(|next| repeats(it, next)))
                .map(|(_, widget)| widget.name.as_str())
                .collect();
            names.windows(cells.len()).any(|run| run == cells).then_some(())
        });
    }

    /// Waits until no job is running.
    pub fn wait_until_idle(&mut self) {
        wait_until("the app to settle", || {
            let log = self.process().stderr();
            log.rfind(" settled ") > log.rfind(" busy ")
        });
    }

    /// Activates the button or switch whose accessible name is `name`.
    #[track_caller]
    pub fn click(&mut self, name: &str) {
        let is_it = |app: &Self, it: &Widget| it.name == name && app.accessibility.can_activate(it);
        let button = self.wait_for(name, is_it);
        self.accessibility.activate(&button);
    }

    /// Moves the pointer into a widget of the active window. `place` is given the widget's size.
    pub fn point_at(&self, widget: &Widget, place: impl Fn(i32, i32) -> (i32, i32)) {
        let (left, top, width, height) = wait_for("the widget to have a size", || {
            self.accessibility.extents(widget).filter(|extents| extents.2 > 0)
        });
        let (x, y) = place(width, height);
        let [x, y] = [left + x, top + y].map(|position| position.to_string());
        self.xdotool(&["getactivewindow", "mousemove", "--window", "%1", &x, &y]);
    }

    /// Clicks with the pointer on the first widget whose name contains `text`.
    #[track_caller]
    pub fn press(&mut self, text: &str) {
        let widget = self.see(text);
        self.point_at(&widget, |width, height| (width / 2, height / 2));
        self.click_pointer();
    }

    /// Clicks where the pointer is.
    pub fn click_pointer(&self) {
        self.xdotool(&["mousedown", "1"]);
        self.release_button();
    }

    /// After a layout, GTK asks the server for the buttons' state, and drops a gesture whose button
    /// is up already. So the button stays down until the app has answered, and caught up with it.
    pub fn release_button(&self) {
        self.accessibility.widgets();
        self.xdotool(&["mouseup", "1"]);
    }
}
