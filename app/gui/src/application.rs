//! The command line, and the actions that belong to no window.

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::rc::Rc;

use adw::prelude::*;
use gtk::{gio, glib};

use crate::i18n::gettext;
use crate::identity::ID;
use crate::loading::Loading;
use crate::timings::Start;
use crate::widgets::add_action;
use crate::window::{Request, Routes, Window};
use crate::{checkup, greeter, help, preferences, recording};

/// GLib's name for the arguments that are no option.
const FILES: &str = "";

const ACCELERATORS: &[(&str, &[&str])] = &[
    ("app.help", &["F1"]),
    ("app.new", &["<Control>n"]),
    ("app.quit", &["<Control>q"]),
    ("app.shortcuts", &["<Control>question"]),
    ("window.close", &["<Control>w"]),
    ("win.open", &["<Control>o"]),
    ("screen.record", &["<Control>r"]),
    ("screen.pause", &["<Control>p"]),
    ("screen.snapshot", &["<Control>t"]),
    ("screen.save", &["<Control>s", "<Control><Shift>s"]),
    ("screen.search", &["<Control>f"]),
    ("screen.back", &["<Alt>Left"]),
    ("screen.forward", &["<Alt>Right"]),
    ("screen.clear", &["<Control><Shift>a"]),
    ("screen.sidebar", &["F9"]),
    ("screen.fold-timeline", &["<Control><Shift>l"]),
    ("screen.timeline", &["<Control>l"]),
];

pub fn run() -> glib::ExitCode {
    let launched = Start::now();
    gio::resources_register_include!("app.gresource").expect("build.rs made a valid bundle");
    glib::set_application_name("Smolder");
    // Each launch is its own process, so a recorded command gets the environment it was given.
    let flags = gio::ApplicationFlags::NON_UNIQUE;
    let app = adw::Application::builder().application_id(ID).flags(flags).build();
    add_options(&app);
    let files = Rc::new(RefCell::new(Vec::new()));
    let started = files.clone();
    app.connect_handle_local_options(move |_, options| {
        if options.contains("version") {
            println!("smolder-gui {}", env!("CARGO_PKG_VERSION"));
            return ControlFlow::Break(glib::ExitCode::SUCCESS);
        }
        // Files are read while GTK starts.
        started.replace(requests(options, launched).map(Loading::start).collect());
        ControlFlow::Continue(())
    });
    app.connect_startup(start_up);
    app.connect_shutdown(|_| preferences::save());
    app.connect_activate(move |_| match files.take() {
        files if files.is_empty() => greeter::show(&Window::new()),
        files => files.into_iter().for_each(|file| file.show_in(&Window::new())),
    });
    app.run()
}

fn add_options(app: &adw::Application) {
    let option = |name, kind, help: String, value: Option<&str>| {
        app.add_main_option(name, 0.into(), glib::OptionFlags::NONE, kind, &help, value);
    };
    let page = gettext("The page to show first, such as flamegraph");
    option("page", glib::OptionArg::String, page, Some("NAME"));
    let binary = gettext("The program that a gmon.out file belongs to");
    option("binary", glib::OptionArg::Filename, binary, Some("PROGRAM"));
    option("version", glib::OptionArg::None, gettext("Print the version"), None);
    option(FILES, glib::OptionArg::FilenameArray, String::new(), Some("[FILE…]"));
}

fn requests(options: &glib::VariantDict, asked: Start) -> impl Iterator<Item = Request> {
    let page: Option<String> = options.lookup("page").ok().flatten();
    let binary: Option<PathBuf> = options.lookup("binary").ok().flatten();
    let files: Vec<PathBuf> = options.lookup(FILES).ok().flatten().unwrap_or_default();
    files.into_iter().map(move |file| {
        // A file manager may pass a URI. `-` is standard input.
        let is_uri = file.to_string_lossy().starts_with("file://");
        let path = gio::File::for_commandline_arg(&file).path().filter(|_| is_uri).unwrap_or(file);
        Request { path, binary: binary.clone(), page: page.clone(), asked }
    })
}

fn start_up(app: &adw::Application) {
    gtk::Window::set_default_icon_name(ID);
    Window::set_routes(Routes {
        greet: greeter::show,
        open: |window, request| Loading::start(request).show_in(window),
        record: recording::start,
    });
    let with_window = |run: fn(Option<gtk::Window>)| {
        let app = app.clone();
        move || run(app.active_window())
    };
    add_action(app, "about", with_window(help::show_about));
    add_action(app, "checkup", with_window(checkup::show));
    add_action(app, "help", with_window(help::show_guide));
    add_action(app, "shortcuts", with_window(help::show_shortcuts));
    add_action(app, "new", || greeter::show(&Window::new()));
    add_action(app, "quit", Window::close_all);
    for (action, keys) in ACCELERATORS {
        app.set_accels_for_action(action, keys);
    }
    for page in 0..9 {
        app.set_accels_for_action(
            &format!("screen.page({page})"),
            &[&format!("<Alt>{}", page + 1)],
        );
    }
}
