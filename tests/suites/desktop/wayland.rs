use smolder_tests::{Run, Scratch};

use crate::FILE;
use crate::session::Session;

/// `ngl` draws with OpenGL, here on Mesa's software rasterizer.
#[test]
fn the_app_shows_a_recording_without_warnings() {
    let scratch = Scratch::new();
    scratch.compile("split.c", &["-O2", "-g"]);
    scratch.smolder(&["record", "-o", FILE, "--", "./split", "0.3"]).succeed();
    let session = Session::new(&scratch);
    let _shell = session.start_shell();
    for (renderer, page) in [("cairo", "overview"), ("ngl", "callgraph"), ("ngl", "flamegraph")] {
        let mut app = session.client(scratch.program("smolder-gui"));
        app.args(["--page", page, FILE]).env("GSK_RENDERER", renderer).env("SMOLDER_TIMINGS", "1");
        let mut app = app.env("G_DEBUG", "fatal-criticals").start();
        app.wait_for_output("window-painted");
        session.see(&mut app, if page == "flamegraph" { "Flamegraph" } else { "grind_barley" });
        let close = session.find(&mut app, "the close button", |widget| {
            widget.name == "Close" && session.accessibility.can_activate(widget)
        });
        session.accessibility.activate(&close);
        let outcome = app.finish().assert_success();
        assert!(!outcome.stderr.contains("WARNING"), "{outcome}");
    }
}
