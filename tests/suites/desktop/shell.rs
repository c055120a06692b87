use std::process::{Command, Stdio};

use smolder_tests::{Run, Scratch, Signal};

use crate::session::{SHELL, SHELL_IS_READY, Session};
use crate::{FILE, mark_count, warnings};

const FRAME: &str = "Clutter::FrameClock::dispatch()";

fn record(scratch: &Scratch, session: &Session, file: &str) -> Command {
    let mut command = session.command(scratch.program("smolder"));
    command.args(["record", "-o", file, "--gnome-shell"]);
    command
}

#[test]
fn a_shell_that_is_still_starting_gives_its_marks_and_its_javascript() {
    let scratch = Scratch::new();
    let session = Session::new(&scratch);
    let mut recorder = record(&scratch, &session, FILE).args(["--gjs", "--"]).args(SHELL).start();
    recorder.wait_for_output(SHELL_IS_READY);
    recorder.stop(Signal::INT);
    assert!(mark_count(&scratch, FRAME) > 0, "{}", warnings(&scratch));
    let stacks = scratch.folded(FILE, &["--weight", "script"]);
    let in_shell = stacks.weight(|stack| stack.frames.iter().any(|it| it.contains("/shell/ui/")));
    assert!(in_shell > 100, "{stacks}");
}

#[test]
fn after_a_recorder_was_killed_the_next_gets_the_frames_and_says_where_they_end() {
    let scratch = Scratch::new();
    let session = Session::new(&scratch);
    let shell = session.start_shell();
    let mut killed = record(&scratch, &session, "killed");
    let mut killed =
        killed.args(["--", "sh", "-c", "echo begun; cat"]).stdin(Stdio::piped()).start();
    killed.wait_for_output("begun");
    killed.stop(Signal::KILL);

    let mut recorder = record(&scratch, &session, FILE);
    recorder.args(["--pid", &shell.pid().to_string(), "--", "sh", "-c", "echo begun; cat"]);
    let mut recorder = recorder.stdin(Stdio::piped()).start();
    recorder.wait_for_output("begun");
    // The protocol's log is the client's own count of the frames that it was shown.
    let mut spinner = session.client("gtk4-demo");
    spinner.args(["--run", "spinner"]).envs([("GSK_RENDERER", "cairo"), ("WAYLAND_DEBUG", "1")]);
    let spinner = spinner.start();
    let shown = || spinner.stderr().matches(".presented(").count() as u64;
    smolder_tests::wait_until("30 frames", || shown() >= 30);
    let shown_before_the_end = shown();
    drop(recorder.take_stdin());
    recorder.finish().assert_success();

    let warnings = warnings(&scratch);
    let frames = mark_count(&scratch, FRAME);
    // Mutter 48 never writes out its last 16 KiB, and a frame's marks take more than 1 KiB.
    assert!(frames + 16 >= shown_before_the_end, "{frames} of {shown_before_the_end}: {warnings}");
    assert!(warnings.contains("still tracing") && warnings.contains("marks end"), "{warnings}");
    let during = scratch.folded(FILE, &["--during-mark", FRAME]).of_process("gnome-shell");
    assert!(during.total() > 0);
}

#[test]
fn a_running_shell_shows_its_javascript_among_native_frames() {
    let scratch = Scratch::new();
    let session = Session::new(&scratch);
    let shell = session.start_shell();
    let mut recorder = record(&scratch, &session, FILE);
    let recorder = recorder.args(["--pid", &shell.pid().to_string()]).start();
    // Each new window runs the Shell's scripts.
    smolder_tests::wait_until("samples of the Shell's scripts", || {
        let mut window = session.client("timeout");
        window.args(["1", "gtk4-demo", "--run", "spinner"]).env("GSK_RENDERER", "cairo").run();
        let files = scratch.smolder(&["report", FILE, "--view", "libraries"]).run().stdout;
        files.contains("resource:///org/gnome/shell/ui/")
    });
    recorder.stop(Signal::INT);
}
