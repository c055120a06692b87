mod times;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use smolder_tests::{
    Polkit, Run, Running, Scratch, SessionBus, SystemBus, User, have_root, wait_until,
};

use crate::{FILE, compile, having, number, warnings};

fn granary(scratch: &Scratch) -> PathBuf {
    compile(scratch, "granary.c", &["gio-unix-2.0"])
}

fn serve(scratch: &Scratch, granary: &Path, bus: &SessionBus) -> Running {
    let mut service = scratch.command(granary).args([bus.address(), "serve"]).start();
    service.wait_for_output("serving");
    service
}

/// Records the session bus. The caller adds options, `--` and a command.
fn record(scratch: &Scratch, bus: &SessionBus) -> Command {
    let mut command = scratch.smolder(&["record", "--force", "-o", FILE, "--session-bus"]);
    command.env("DBUS_SESSION_BUS_ADDRESS", bus.address());
    command
}

#[test]
fn calls_are_timed_and_lead_to_the_code_that_served_them() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let (granary, bus) = (granary(&scratch), SessionBus::start(&scratch, User::Current));
    let service = serve(&scratch, &granary, &bus);
    let target = ["--pid", &service.pid().to_string(), "--"];
    record(&scratch, &bus).args(target).arg(&granary).args([bus.address(), "call"]).succeed();

    let messages = scratch.view(FILE, "dbus", &[]);
    let calls = having(&messages, "member", "Grind");
    assert_eq!(calls.len(), 10);
    for call in &calls {
        assert_eq!((&call["type"], &call["bus"]), (&"method_call".into(), &"session".into()));
        assert_eq!(call["destination_pid"], service.pid());
        assert_eq!(call["sender_process"], "granary");
        assert!(call["sender_pid"].is_u64() && call["sender_pid"] != service.pid(), "{call}");
        let reply = &messages[number(call, "reply_id") as usize];
        assert_eq!(reply["sender_service"], "org.example.Granary");
    }
    assert!(having(&messages, "member", "GetConnectionUnixProcessID").is_empty(), "our own calls");

    let methods = scratch.view(FILE, "dbus-summary", &[]);
    assert_eq!((&methods[0]["member"], &methods[0]["answered"]), (&"Grind".into(), &10.into()));
    assert!(number(&methods[0], "median_ms") > 30.0, "{methods}");
    assert_eq!(having(&methods, "member", "Jam")[0]["errors"], 2);
    let summary = scratch.smolder(&["report", FILE]).succeed().stdout;
    assert!(summary.contains("`org.example.Granary.Grind` took up to"), "{summary}");

    for (member, function) in [("Grind", "grind_sack"), ("Sift", "sift_sack")] {
        let mut calls = having(&messages, "member", member);
        calls.sort_by(|a, b| number(a, "latency_ms").total_cmp(&number(b, "latency_ms")));
        let functions = scratch.view(FILE, "functions", &["--call", &calls[5]["id"].to_string()]);
        assert_eq!(functions[0]["name"], function, "{functions}");
    }
    scratch.smolder(&["report", FILE, "--call", "99999"]).run().assert_error("no answered call");
}

#[test]
fn bodies_stay_out_of_the_file_unless_asked_for() {
    let scratch = Scratch::new();
    let (granary, bus) = (granary(&scratch), SessionBus::start(&scratch, User::Current));
    for (options, is_kept) in [(&["--"][..], false), (&["--bus-bodies", "--"], true)] {
        record(&scratch, &bus).args(options).arg(&granary).args([bus.address(), "call"]).succeed();
        let messages = scratch.view(FILE, "dbus", &[]);
        let call = having(&messages, "member", "Unlock")[0];
        assert_eq!(call["signature"], "s");
        assert_eq!(call["body"], if is_kept { r#"("open sesame",)"#.into() } else { Value::Null });

        let profile = smolder_store::read(&std::fs::read(scratch.join(FILE)).unwrap()).unwrap();
        let mut texts = (0..profile.strings.count() as u32).map(smolder_model::StringId);
        assert_eq!(texts.any(|id| profile.strings[id].contains("sesame")), is_kept);
    }
}

#[test]
fn passed_descriptors_are_closed_and_services_outside_the_target_are_named() {
    let scratch = Scratch::new();
    let (granary, bus) = (granary(&scratch), SessionBus::start(&scratch, User::Current));
    let _service = serve(&scratch, &granary, &bus);
    // The client ends only when no copy of its pipe is left, and the recording only with it.
    record(&scratch, &bus).arg("--").arg(&granary).args([bus.address(), "pass"]).succeed();
    let messages = scratch.view(FILE, "dbus", &[]);
    assert_eq!(having(&messages, "member", "Take")[0]["destination_process"], "granary");
    assert_eq!(having(&messages, "member", "Hello")[0]["destination_pid"], bus.pid());
}

#[test]
fn ten_thousand_messages_a_second_are_all_kept() {
    let scratch = Scratch::new();
    let (granary, bus) = (granary(&scratch), SessionBus::start(&scratch, User::Current));
    let flood = [bus.address(), "flood", "20000"];
    record(&scratch, &bus).arg("--").arg(&granary).args(flood).succeed();
    assert_eq!(having(&scratch.view(FILE, "dbus", &[]), "member", "Grain").len(), 20_000);
}

#[test]
fn an_absent_bus_and_one_that_dies_only_warn() {
    let scratch = Scratch::new();
    scratch
        .smolder(&["record", "-o", FILE, "--session-bus", "--gnome-shell", "--", "true"])
        .succeed();
    assert!(warnings(&scratch).contains("The session bus could not be recorded"));
    assert!(warnings(&scratch).contains("GNOME Shell could not be recorded"));

    let bus = SessionBus::start(&scratch, User::Current);
    let script = "touch started; until [ -e gone ]; do sleep 0.05; done";
    let recorder = record(&scratch, &bus).args(["--", "sh", "-c", script]).start();
    wait_until("the command", || scratch.join("started").exists());
    drop(bus);
    scratch.write("gone", "");
    recorder.finish().assert_success();
    assert!(warnings(&scratch).contains("The session bus was lost"));
}

#[test]
fn an_ordinary_user_sees_the_system_bus_through_the_daemon() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let mut bus = SystemBus::start(&scratch, Polkit::Grant);
    let ping = "dbus-send --system --print-reply --dest=org.smolder.Profiler1 \
                /org/smolder/Profiler1 org.freedesktop.DBus.Peer.Ping";
    let mut record = bus.smolder(User::Nobody, &["record", "-o", FILE, "--system-bus", "--"]);
    record.args(["sh", "-c", &format!("for n in 1 2 3; do {ping}; done")]).succeed();

    let (messages, daemon) = (scratch.view(FILE, "dbus", &[]), bus.daemon().pid());
    let pings = having(&messages, "member", "Ping");
    assert_eq!((pings.len(), bus.prompts()), (3, 1));
    for ping in pings {
        assert_eq!((&ping["bus"], &ping["destination_pid"]), (&"system".into(), &daemon.into()));
        assert!(number(ping, "latency_ms") > 0.0);
    }
}

#[test]
fn the_daemon_keeps_up_closes_descriptors_and_sends_bodies_only_on_request() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let policy =
        r#"<allow own="org.example.Granary"/><allow send_destination="org.example.Granary"/>"#;
    let policy = format!(r#"<busconfig><policy context="default">{policy}</policy></busconfig>"#);
    scratch.write("system/policy/granary.conf", policy);
    let (granary, bus) = (granary(&scratch), SystemBus::start(&scratch, Polkit::Grant));
    let mut service = scratch.command(&granary).args([&bus.address(), "serve"]).start();
    service.wait_for_output("serving");
    let record = |options: &[&str], script: &str| {
        let mut record =
            bus.smolder(User::Nobody, &["record", "--force", "-o", FILE, "--system-bus"]);
        record.args(options).args(["--", "sh", "-ec", script, &bus.address()]).succeed();
        scratch.view(FILE, "dbus", &[])
    };

    let messages = record(&[], "./granary $0 call; ./granary $0 pass; ./granary $0 flood 20000");
    assert_eq!(having(&messages, "member", "Unlock")[0]["body"], Value::Null);
    assert_eq!(having(&messages, "member", "Grain").len(), 20_000);
    let messages = record(&["--bus-bodies"], "./granary $0 call");
    assert_eq!(having(&messages, "member", "Unlock")[0]["body"], r#"("open sesame",)"#);
}
