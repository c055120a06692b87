//! GJS and GNOME Shell, played by a C program. The desktop suite has the real ones.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use smolder_tests::{Run, Running, Scratch, SessionBus, Signal, User};

use crate::marks::count;
use crate::{FILE, compile, warnings};

fn scripted(scratch: &Scratch) -> PathBuf {
    compile(scratch, "scripted.c", &["gio-unix-2.0", "sysprof-capture-4"])
}

fn assert_script(scratch: &Scratch) {
    let stacks = scratch.folded(FILE, &["--weight", "script"]);
    let under = |leaf| stacks.weight(|stack| stack.has_calls(&["main (app.js:1)_[j]", leaf]));
    assert_eq!((under("draw (app.js:20)_[j]"), under("layout (app.js:30)_[j]")), (30, 10));
    assert_eq!(count(scratch, "Garbage collection"), 1);
    let report = scratch.smolder(&["report", FILE, "--weight", "script"]).succeed().stdout;
    assert!(report.contains("include time asleep"), "{report}");
}

#[test]
fn trace_descriptors_bring_script_stacks() {
    let scratch = Scratch::new();
    let scripted = scripted(&scratch);
    for (options, variable) in
        [(&["--"][..], "SYSPROF_TRACE_FD"), (&["--gjs", "--"], "GJS_TRACE_FD")]
    {
        let mut record = scratch.smolder(&["record", "--force", "-o", FILE]);
        record.args(options).arg(&scripted).arg(variable).succeed();
        assert_script(&scratch);
        assert_eq!(
            scratch.folded(FILE, &["--weight", "script"]).of_process("scripted").total(),
            40
        );
    }
    scratch.smolder(&["record", "--force", "-o", FILE, "--gjs", "--", "true"]).succeed();
    assert!(warnings(&scratch).contains("No JavaScript stacks came"));
}

#[test]
fn a_sysprof_capture_keeps_script_stacks_apart_from_cpu_time() {
    let scratch = Scratch::new();
    let mut record = scratch.smolder(&["record", "-o", "original", "--gjs", "--"]);
    record.arg(scripted(&scratch)).arg("GJS_TRACE_FD").succeed();
    for weight in ["script", "cpu"] {
        let mut export = scratch.smolder(&["export", "original", "--format", "syscap"]);
        scratch.write(FILE, export.args(["--weight", weight]).succeed().stdout_bytes);
        assert_script(&scratch);
    }
    let cpu_samples = |file| scratch.folded(file, &["--weight", "cpu"]).total();
    assert_eq!(cpu_samples(FILE), cpu_samples("original"));
}

fn shell(scratch: &Scratch, bus: &SessionBus) -> Command {
    let mut command = scratch.command(scripted(scratch));
    command.env("DBUS_SESSION_BUS_ADDRESS", bus.address());
    command
}

/// Records to `file` until its input is closed.
fn record_shell(scratch: &Scratch, bus: &SessionBus, file: &str) -> Running {
    let mut record = scratch.smolder(&["record", "-o", file, "--gnome-shell", "--"]);
    record.args(["sh", "-c", "echo begun; cat"]).env("DBUS_SESSION_BUS_ADDRESS", bus.address());
    let mut recorder = record.stdin(Stdio::piped()).start();
    recorder.wait_for_output("begun");
    recorder
}

/// Gives what the recorder said.
fn finish(mut recorder: Running) -> String {
    drop(recorder.take_stdin());
    recorder.finish().assert_success().stderr
}

#[test]
fn a_shell_that_starts_late_is_waited_for_and_so_is_its_flush() {
    let scratch = Scratch::new();
    let bus = SessionBus::start(&scratch, User::Current);
    let recorder = record_shell(&scratch, &bus, FILE);
    let mut shell = shell(&scratch, &bus).start();
    shell.wait_for_output("Start");
    let said = finish(recorder);
    assert!(!said.contains("GNOME Shell"), "{said}");
    assert_script(&scratch);
}

#[test]
fn a_shell_that_never_comes_or_never_flushes_is_reported() {
    let scratch = Scratch::new();
    let bus = SessionBus::start(&scratch, User::Current);
    let said = finish(record_shell(&scratch, &bus, "absent"));
    assert!(said.contains("never appeared on the session bus"), "{said}");

    let mut shell = shell(&scratch, &bus).env("NEVER_FLUSH", "1").start();
    shell.wait_for_output("serving");
    finish(record_shell(&scratch, &bus, FILE));
    assert!(warnings(&scratch).contains("No marks came from GNOME Shell: it kept back"));
}

#[test]
fn a_trace_that_another_recorder_began_is_taken_over_and_both_say_so() {
    let scratch = Scratch::new();
    let bus = SessionBus::start(&scratch, User::Current);
    let mut shell = shell(&scratch, &bus).start();
    shell.wait_for_output("serving");
    record_shell(&scratch, &bus, "killed").stop(Signal::KILL);
    let overtaken = record_shell(&scratch, &bus, "overtaken");
    let said = finish(record_shell(&scratch, &bus, FILE));
    assert!(said.contains("still tracing for another profiler"), "{said}");
    assert_script(&scratch);
    let said = finish(overtaken);
    assert!(said.contains("another profiler stopped its tracing"), "{said}");
}
