use std::collections::BTreeMap;

use crate::*;

/// Each check's status by its id. Whatever is missing must come with a fix.
fn statuses(command: &mut Command) -> BTreeMap<String, String> {
    let report = command.succeed().json();
    let checks = report["checks"].as_array().unwrap().iter().map(|check| {
        let text = |key: &str| check[key].as_str().unwrap_or_default().to_owned();
        assert!(!text("finding").is_empty(), "{check}");
        assert_eq!(text("status") == "missing", !text("fix").is_empty(), "{check}");
        (text("id"), text("status"))
    });
    checks.collect()
}

#[track_caller]
fn assert_all(statuses: &BTreeMap<String, String>, ids: &[&str], status: &str) {
    assert!(ids.iter().all(|&id| statuses[id] == status), "{ids:?} in {statuses:?}");
}

#[test]
fn in_a_container_only_the_library_works() {
    let scratch = scratch_with(&[]);
    let statuses = statuses(&mut without_perf(&scratch, &["doctor", "--json"]));
    assert_all(&statuses, &["timer", "allocations"], "ok");
    assert_all(&statuses, &["hardware_counters"], "unknown");
    let rest =
        ["polkit", "service", "embedded", "daemon", "helper", "whole_system", "kernel_names"];
    assert_all(&statuses, &rest, "missing");
    assert_all(&statuses, &["kernel_unwinding"], "missing");

    let text = without_perf(&scratch, &["doctor"]).succeed().stdout;
    assert!(text.lines().any(|line| line.contains("fix") && line.contains("PERFMON")), "{text}");
}

#[test]
fn the_daemon_and_the_helper_are_really_tried() {
    if !have_root() {
        return;
    }
    let scratch = scratch_with(&[]);
    let bus = SystemBus::start(&scratch, Polkit::Grant);
    let doctor = |bus: &SystemBus, flags: &[&str]| {
        statuses(bus.smolder(User::Nobody, &["doctor", "--json"]).args(flags))
    };
    assert_all(&doctor(&bus, &["--no-prompt"]), &["daemon", "helper"], "unknown");
    assert_eq!(bus.prompts(), 0);
    let all = ["polkit", "service", "daemon", "helper", "timer", "whole_system", "kernel_names"];
    let granted = doctor(&bus, &[]);
    assert_all(&granted, &all, "ok");
    let walks = if cfg!(target_arch = "x86_64") { "ok" } else { "missing" };
    assert_all(&granted, &["kernel_unwinding"], walks);

    drop(bus);
    let bus = SystemBus::start(&scratch, Polkit::Refuse);
    assert_all(&doctor(&bus, &[]), &["daemon", "helper"], "missing");
}
