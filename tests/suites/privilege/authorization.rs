//! What polkit's answer decides.

use smolder_protocol::{BUS_NAME, OBJECT_PATH};
use smolder_tests::*;

use crate::{OUTPUT, assert_sees_everything, is_recording, paranoia, record};

#[test]
fn a_granted_user_sees_the_kernel_and_roots_programs() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let bus = SystemBus::start(&scratch, Polkit::Grant);
    assert_sees_everything(&scratch, &bus, "daemon");
    assert_eq!(bus.prompts(), 1);
}

#[test]
fn without_a_grant_nothing_is_recorded_and_nothing_falls_back() {
    if !have_root() {
        return;
    }
    for (polkit, cause) in [(Polkit::Refuse, "polkit refused"), (Polkit::Ask, "no agent")] {
        let scratch = Scratch::new();
        let bus = SystemBus::start(&scratch, polkit);
        scratch.program("libsmolder_preload.so");
        for target in [&["--all", "--duration", "1"], &["--", "touch", "ran"]] {
            let before = bus.prompts();
            bus.smolder(User::Nobody, &record(target)).run().assert_error(cause);
            assert_eq!(bus.prompts(), before + 1);
            assert!(!scratch.join(OUTPUT).exists() && !scratch.join("ran").exists());
        }
    }
}

#[test]
fn every_method_needs_authorization() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let mut bus = SystemBus::start(&scratch, Polkit::Refuse);
    let gdbus = |verb: &str, args: &[&str]| {
        let place = ["--system", "--dest", BUS_NAME, "--object-path", OBJECT_PATH];
        bus.command(User::Nobody, "gdbus").arg(verb).args(place).args(args).run()
    };

    let xml = gdbus("introspect", &["--xml"]).assert_success().stdout;
    let ours = xml.split("<interface name=\"").filter(|part| part.starts_with("org.smolder"));
    let members = ours.flat_map(str::lines).map(str::trim);
    let members: Vec<_> = members
        .filter(|line| ["<method", "<property", "<signal"].iter().any(|tag| line.starts_with(tag)))
        .collect();
    assert_eq!(members, ["<method name=\"Start\">"], "a new member needs its own test");

    let call = gdbus("call", &["--method", "org.smolder.Profiler1.Start", "{}"]);
    assert!(call.stderr.contains("org.smolder.Profiler1.Error.NotAuthorized"), "{call}");
    assert!(!is_recording(bus.daemon().pid()));
}

#[test]
fn only_root_may_pose_as_the_daemon() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let bus = SystemBus::without_daemon(&scratch, Polkit::Absent);
    bus.command(User::Nobody, scratch.program("smolderd")).run().assert_error("cannot own");
}

#[test]
fn a_launched_command_keeps_its_user_and_its_input() {
    if !have_root() {
        return;
    }
    for sampler in ["daemon", "helper"] {
        let scratch = Scratch::new();
        let bus = SystemBus::start(&scratch, Polkit::Grant);
        let args = record(&["--sampler", sampler, "--", "sh", "-c", "id -u; cat"]);
        let outcome = bus.smolder(User::Nobody, &args).run_with_input(b"oats\n").assert_success();
        assert_eq!(outcome.stdout, format!("{NOBODY}\noats\n"));
        assert_eq!(bus.prompts(), 1);
    }
}

#[test]
fn leaving_during_the_prompt_starts_nothing() {
    if !have_root() {
        return;
    }
    for (sampler, signal) in
        [("daemon", Signal::INT), ("daemon", Signal::KILL), ("helper", Signal::INT)]
    {
        let scratch = Scratch::new();
        let mut bus = SystemBus::start(&scratch, Polkit::Stall);
        let args = record(&["--sampler", sampler, "--", "touch", "ran"]);
        let mut monitor = bus.command(User::Current, "dbus-monitor");
        let mut monitor = monitor.args(["--system", "member=CancelCheckAuthorization"]).start();
        monitor.wait_for_output("NameLost");
        let recorder = bus.smolder(User::Nobody, &args).start();
        wait_until("the prompt", || bus.prompts() == 1);
        let outcome = recorder.stop(signal);
        if signal == Signal::INT {
            outcome.assert_error("ancelled");
            assert!(!scratch.join(OUTPUT).exists());
        }
        if sampler == "daemon" {
            monitor.wait_for_output("CancelCheckAuthorization");
        }

        bus.answer_prompt();
        bus.smolder(User::Nobody, &["record", "-o", "next.smolder", "--", "true"]).succeed();
        let daemon = bus.daemon().pid();
        wait_until("the daemon to rest", || !is_recording(daemon));
        assert!(!scratch.join("ran").exists());
    }
}

/// SELinux is not here, but what the client sees of it is: its mode, and a daemon that leaves the
/// bus without answering.
#[test]
fn selinux_is_named_when_it_enforces_and_the_daemon_is_dropped() {
    if !have_root() {
        return;
    }
    for mode in ["0", "1"] {
        let scratch = Scratch::new();
        let mut bus = SystemBus::start(&scratch, Polkit::Stall);
        let script = format!(
            "mount -t tmpfs tmpfs /sys/fs; mkdir /sys/fs/selinux; echo {mode} >/sys/fs/selinux/enforce"
        );
        bus.command(User::Current, "sh").args(["-ec", &script]).succeed();
        let args = record(&["--sampler", "daemon", "--", "true"]);
        let recorder = bus.smolder(User::Nobody, &args).start();
        wait_until("the prompt", || bus.prompts() == 1);
        bus.daemon().signal(Signal::KILL);
        let outcome = recorder.finish().assert_error("smolderd");
        assert_eq!(outcome.stderr.contains("selinux-policy"), mode == "1", "{outcome}");
        bus.answer_prompt();
    }
}

#[test]
fn without_polkitd_nobody_is_served() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let mut bus = SystemBus::start(&scratch, Polkit::Absent);
    let args = record(&["--all", "--duration", "0.1"]);
    bus.smolder(User::Nobody, &args).run().assert_error("start polkit");
    assert!(!scratch.join(OUTPUT).exists());

    // The same daemon finds polkitd when it comes, and again when it has been restarted.
    for _ in 0..2 {
        bus.restart_polkitd();
        bus.smolder(User::Nobody, &args).run().assert_error("no agent");
    }
}

#[test]
fn with_no_daemon_and_no_bus_each_sampler_says_what_it_lacks() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let args = record(&["--all", "--duration", "0.1"]);
    if paranoia() < 1 {
        return skip("a kernel that keeps whole-system sampling from ordinary users");
    }
    scratch
        .smolder_as(User::Nobody, &args)
        .run()
        .assert_error("perf_event_paranoid")
        .assert_error("system bus")
        .assert_error("smolderd is neither");

    let bus = SystemBus::without_daemon(&scratch, Polkit::Grant);
    let args = record(&["--sampler", "daemon", "--all"]);
    bus.smolder(User::Nobody, &args).run().assert_error("not installed");
    assert!(!scratch.join(OUTPUT).exists());
}
