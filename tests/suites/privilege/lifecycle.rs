//! How the daemon starts, what it runs with, and how it ends.

use std::fs;

use smolder_protocol::BUS_NAME;
use smolder_tests::*;

use crate::{OUTPUT, assert_sees_everything, has_ended, paranoia, start_recording, status_field};

fn activated(scratch: &Scratch) -> SystemBus<'_> {
    let bus = SystemBus::without_daemon(scratch, Polkit::Grant);
    bus.install_activation(&format!("{} --idle-timeout 1", scratch.program("smolderd").display()));
    bus
}

fn assert_kept(scratch: &Scratch, mut recorder: Running) {
    drop(recorder.take_stdin());
    let outcome = recorder.finish();
    let ground = scratch.folded(OUTPUT, &[]).of_process("split").weight_under("grind_barley");
    assert!(ground > 0, "{outcome}");
    assert_ne!(scratch.info(OUTPUT)["warnings"][0].as_str(), None, "{outcome}");
}

/// Waits until the recorder has written `split`'s samples, which the daemon holds for a moment.
fn wait_for_samples(scratch: &Scratch) {
    wait_until("the samples", || {
        let export = scratch.smolder(&["export", OUTPUT, "--format", "folded"]).run();
        export.folded().of_process("split").weight_under("grind_barley") > 0
    });
}

#[test]
fn it_starts_on_demand_and_exits_only_when_idle() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let bus = activated(&scratch);
    for name in ["first.smolder", "second.smolder"] {
        assert_eq!(bus.owner_pid(BUS_NAME), None);
        let seconds = if name == "first.smolder" { 2.0 } else { 0.5 };
        let args = ["record", "-o", name, "--all", "--duration", &seconds.to_string()];
        let recorder = bus.smolder(User::Nobody, &args).start();
        let daemon = wait_for("the daemon", || bus.owner_pid(BUS_NAME));
        recorder.finish().assert_success();
        assert!(scratch.info(name)["duration_s"].as_f64().unwrap() > 0.9 * seconds);
        wait_until("the daemon to exit", || has_ended(daemon));
    }
}

#[test]
fn a_restarted_bus_ends_the_daemon_and_keeps_the_recording() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let mut bus = activated(&scratch);
    let recorder = start_recording(&scratch, &bus);
    let daemon = bus.owner_pid(BUS_NAME).unwrap();
    bus.restart_bus();
    wait_until("the daemon to exit", || has_ended(daemon));
    assert_kept(&scratch, recorder);

    bus.restart_polkitd();
    bus.smolder(User::Nobody, &["record", "--all", "--duration", "0.1"]).succeed();
}

#[test]
fn when_the_daemon_dies_what_was_recorded_is_kept() {
    if !have_root() {
        return;
    }
    for signal in [Signal::TERM, Signal::KILL] {
        let scratch = Scratch::new();
        let mut bus = SystemBus::start(&scratch, Polkit::Grant);
        let recorder = start_recording(&scratch, &bus);
        if signal == Signal::KILL {
            wait_for_samples(&scratch);
        }
        bus.daemon().signal(signal);
        wait_until("the daemon to exit", || bus.daemon().has_exited());
        assert_kept(&scratch, recorder);
    }
}

#[test]
fn the_daemons_death_is_reported_when_the_command_ends_at_the_same_time() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let mut bus = SystemBus::start(&scratch, Polkit::Grant);
    let mut recorder = start_recording(&scratch, &bus);
    recorder.suspend();
    bus.daemon().signal(Signal::KILL);
    wait_until("the daemon to exit", || bus.daemon().has_exited());
    drop(recorder.take_stdin());
    recorder.wait_for_output("input closed");
    let outcome = recorder.stop(Signal::CONT);
    let warnings = scratch.info(OUTPUT)["warnings"].to_string();
    assert!(warnings.contains("died during the recording"), "{warnings}\n{outcome}");
}

fn unit_setting(name: &str) -> Vec<String> {
    let unit = fs::read_to_string(checkout().join("data/smolderd.service.in")).unwrap();
    let values = unit.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix('='));
    values.map(str::to_owned).collect()
}

#[test]
fn the_units_capabilities_are_enough() {
    if !have_root() {
        return;
    }
    let mut capabilities = unit_setting("CapabilityBoundingSet").join(" ");
    if paranoia() > 2 {
        capabilities += " CAP_SYS_ADMIN";
    }
    let kept = capabilities.replace("CAP_", ",+").replace(' ', "").to_lowercase();

    let scratch = Scratch::new();
    let mut bus = SystemBus::without_daemon(&scratch, Polkit::Grant);
    let mut daemon = bus.command(User::Current, "setpriv");
    daemon.args(["--no-new-privs", &format!("--bounding-set=-all{kept}")]);
    bus.start_daemon(daemon.arg(scratch.program("smolderd")));
    let effective = status_field(bus.daemon().pid(), "CapEff").unwrap();
    let count = u64::from_str_radix(&effective, 16).unwrap().count_ones() as usize;
    assert_eq!(count, capabilities.split(' ').count());

    assert_sees_everything(&scratch, &bus, "daemon");

    // Another user's private library, deleted while it runs, with every privileged source on.
    let library = scratch.compile_as("libsplit.so", "split.c", &["-O2", "-shared", "-fPIC"]);
    let program = scratch.compile_as("linked", scratch.write("empty.c", ""), &["./libsplit.so"]);
    let script = format!("chown {NOBODY} libsplit.so; chmod 700 libsplit.so");
    scratch.command("sh").args(["-ec", &script]).succeed();
    let target = scratch.command_as(User::Nobody, program).arg("100").start();
    let maps = format!("/proc/{}/maps", target.pid());
    wait_until("the library", || fs::read_to_string(&maps).unwrap().contains("libsplit.so"));
    fs::remove_file(library).unwrap();
    let mut record = bus.smolder(User::Nobody, &["record", "-o", "all.smolder", "--duration", "1"]);
    record.args(["--off-cpu", "--scheduler", "--system-bus", "--pid", &target.pid().to_string()]);
    record.arg("--syscalls").succeed();
    assert!(scratch.folded("all.smolder", &[]).weight_under("grind_barley") > 0);
    let info = scratch.info("all.smolder");
    assert_eq!(info["warnings"], serde_json::json!([]));
    assert!(!cfg!(target_arch = "x86_64") || !info.to_string().contains("off, because"), "{info}");
}
