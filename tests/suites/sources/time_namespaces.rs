//! Whatever clock the recorder or the program has, all sources end up on one.

use std::process::Command;

use smolder_tests::{Polkit, Run, Scratch, SessionBus, SystemBus, User, have_root};

use crate::{FILE, compile, having, number};

/// The two clocks differ, as they do in a container that was restored on another machine.
const NAMESPACES: [[&str; 5]; 2] = [
    ["unshare", "--time", "--fork", "--monotonic=-10", "--boottime=-20"],
    ["unshare", "--time", "--fork", "--monotonic=100000", "--boottime=50"],
];

fn scratch_with_marker() -> Scratch {
    let scratch = Scratch::new();
    compile(&scratch, "marker.c", &["sysprof-capture-4"]);
    scratch.program("libsmolder_preload.so");
    scratch
}

/// `command` in a time namespace.
fn inside(namespace: [&str; 5], scratch: &Scratch, command: &Command) -> Command {
    let mut wrapped = scratch.command(namespace[0]);
    wrapped.args(&namespace[1..]).arg(command.get_program()).args(command.get_args());
    wrapped.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    wrapped
}

/// Marks have the program's clock, the span the recorder's, and samples the sampler's.
#[track_caller]
fn assert_on_one_clock(scratch: &Scratch) {
    let duration = number(&scratch.info(FILE), "duration_s");
    assert!((0.15..60.0).contains(&duration), "{duration} s");
    let marks = scratch.view(FILE, "marks", &[]);
    let marks = marks.as_array().unwrap();
    assert!(marks.len() >= 30);
    for mark in marks {
        assert!((0.0..duration).contains(&number(mark, "time_s")), "{mark} in {duration} s");
    }
    let all = scratch.folded(FILE, &[]).weight_under("slow_frame");
    let name = marks[0]["name"].as_str().unwrap();
    let during = scratch.folded(FILE, &["--during-mark", name]).weight_under("slow_frame");
    assert!(all > 100 && during == all, "{during} of {all} samples are within their marks");
}

#[test]
fn the_recorder_is_inside() {
    if !have_root() {
        return;
    }
    let scratch = scratch_with_marker();
    for (namespace, sampler) in NAMESPACES.into_iter().zip(["embedded", "timer"]) {
        let mut record = scratch.smolder(&["record", "-f", "-o", FILE, "--sampler", sampler]);
        inside(namespace, &scratch, record.args(["--", "./marker", "frames"])).succeed();
        assert_on_one_clock(&scratch);
    }
}

#[test]
fn the_program_is_inside() {
    if !have_root() {
        return;
    }
    let scratch = scratch_with_marker();
    for (namespace, sampler) in NAMESPACES.into_iter().zip(["timer", "embedded"]) {
        let mut record = scratch.smolder(&["record", "-f", "-o", FILE, "--sampler", sampler, "--"]);
        record.args(namespace).args(["./marker", "frames"]).succeed();
        assert_on_one_clock(&scratch);
    }
}

#[test]
fn the_daemon_is_outside() {
    if !have_root() {
        return;
    }
    let scratch = scratch_with_marker();
    let system = SystemBus::start(&scratch, Polkit::Grant);
    let session = SessionBus::start(&scratch, User::Nobody);
    let script = "./marker frames; for bus in session system; do \
                  dbus-send --$bus --print-reply --dest=org.freedesktop.DBus / \
                  org.freedesktop.DBus.ListActivatableNames; done";
    let mut record = system.smolder(User::Nobody, &["record", "-o", FILE, "--sampler", "daemon"]);
    record.args(["--session-bus", "--system-bus", "--", "sh", "-c", script]);
    record.env("DBUS_SESSION_BUS_ADDRESS", session.address());
    inside(NAMESPACES[1], &scratch, &record).succeed();
    assert_on_one_clock(&scratch);

    let duration = number(&scratch.info(FILE), "duration_s");
    let messages = scratch.view(FILE, "dbus", &[]);
    let calls = having(&messages, "member", "ListActivatableNames");
    assert_eq!(calls.len(), 2);
    assert!(calls.iter().all(|call| (0.15..duration).contains(&number(call, "time_s"))));
}
