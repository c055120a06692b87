//! Probes need more than permission to record.

use std::fs;

use smolder_tests::*;

use crate::*;

const COMMAND: [&str; 3] = ["--", "./shapes", "25"];

#[test]
fn without_privilege_it_says_what_it_needs_and_launches_nothing() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let program = scratch.compile(SHAPES, &OPTIMISED);
    let outcome = scratch.smolder_as(User::Nobody, &arguments(&["leaf"], &COMMAND)).run();
    assert_eq!(outcome.assert_error("need BPF and either root or Smolder's service").stdout, "");

    let own = Service::start(scratch.command_as(User::Nobody, program).arg("serve"));
    let pid = own.pid();
    let heap = arguments(&[], &["--memory", "--pid", &pid]);
    scratch.smolder_as(User::Nobody, &heap).run().assert_error("need BPF");
    assert!(!scratch.join(OUT).exists());
}

#[test]
fn permission_to_record_is_not_permission_to_trace() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    scratch.compile(SHAPES, &OPTIMISED);
    let bus = SystemBus::start(&scratch, Polkit::Grant);
    let outcome = bus.smolder(User::Nobody, &arguments(&["leaf"], &COMMAND)).run();
    assert_eq!(outcome.assert_error("org.smolder.trace").stdout, "");
    bus.smolder(User::Nobody, &arguments(&[], &COMMAND)).succeed();
}

#[test]
fn a_granted_user_traces_through_a_daemon_with_its_units_capabilities() {
    if !have_root() {
        return;
    }
    let unit = fs::read_to_string(checkout().join("data/smolderd.service.in")).unwrap();
    let kept = unit.lines().find_map(|line| line.strip_prefix("CapabilityBoundingSet=")).unwrap();
    let mut kept = kept.replace("CAP_", ",+").replace(' ', "").to_lowercase();
    let paranoia = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap();
    if paranoia.trim().parse::<i32>().unwrap() > 2 {
        kept += ",+sys_admin";
    }

    let scratch = Scratch::new();
    scratch.compile(SHAPES, &OPTIMISED);
    let mut bus = SystemBus::without_daemon(&scratch, Polkit::GrantTracing);
    let mut daemon = bus.command(User::Current, "setpriv");
    daemon.args(["--no-new-privs", &format!("--bounding-set=-all{kept}")]);
    bus.start_daemon(daemon.arg(scratch.program("smolderd")));
    bus.smolder(User::Nobody, &arguments(&["leaf"], &COMMAND)).succeed();
    assert_eq!(bus.prompts(), 1);
    assert_eq!(scratch.info(OUT)["sampler"], "daemon");
    assert_counts(&scratch, &[("leaf", 25, 0)]);
}
