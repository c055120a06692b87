//! The samples add up to the CPU time that the kernel charged, or the recording says what they lack.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use smolder_model::LossKind;

use crate::*;

const CAVEAT: &str = "of CPU time has no samples";
const SHORT_TASKS: &str = "too short to be sampled";

fn scratch_with_brief() -> Scratch {
    let scratch = Scratch::new();
    scratch.compile("brief.c", &["-O2", "-pthread"]);
    scratch
}

/// The milliseconds that were sampled, and those that the file says are missing.
fn sampled_and_missing(scratch: &Scratch) -> (f64, f64) {
    let missing = read(scratch.join(FILE)).unwrap().tables.lost(LossKind::CpuTime);
    (scratch.folded(FILE, &[]).total() as f64 / 0.997, missing as f64 / 1e6)
}

/// A clock goes on while a hypervisor has the CPU, and the kernel charges nothing.
fn stolen_ms() -> f64 {
    let stat = std::fs::read_to_string("/proc/stat").unwrap();
    10.0 * stat.split_whitespace().nth(8).unwrap().parse::<f64>().unwrap()
}

#[track_caller]
fn assert_all_is_sampled(scratch: &Scratch, way: &str) {
    let stolen = stolen_ms();
    let outcome = scratch.smolder(&["record", "-f", "-o", FILE, "./brief", way, "6000"]).succeed();
    let charged: f64 = outcome.stdout.trim().parse().unwrap();
    let (sampled, _) = sampled_and_missing(scratch);
    let range = charged * 0.95..charged * 1.05 + stolen_ms() - stolen;
    assert!(range.contains(&sampled), "{sampled} ms of {way} sampled\n{outcome}");
    assert!(!outcome.stderr.contains(CAVEAT), "{outcome}");
    let profile = read(scratch.join(FILE)).unwrap();
    assert!(profile.processes.iter().all(|process| &profile.strings[process.name] == "brief"));
}

#[test]
fn root_samples_short_processes_and_threads_and_no_others() {
    if !have_root() {
        return;
    }
    let scratch = scratch_with_brief();
    let _stranger = scratch.command("sh").args(["-c", "while sleep 0.01; do :; done"]).start();
    for way in ["processes", "threads"] {
        assert_all_is_sampled(&scratch, way);
    }
}

#[track_caller]
fn assert_gap_is_told(scratch: &Scratch, outcome: &Outcome, charged: f64, cause: &str) {
    let (sampled, missing) = sampled_and_missing(scratch);
    let error = (sampled + missing - charged).abs();
    assert!(error < 50.0 + charged * 0.05, "{sampled} + {missing} ms of {charged}\n{outcome}");
    assert!(outcome.stderr.contains(CAVEAT) && outcome.stderr.contains(cause), "{outcome}");
    let summary = scratch.view(FILE, "summary", &[]);
    assert!(summary["findings"].to_string().contains(CAVEAT), "{summary}");
    assert!(summary["warnings"].to_string().contains(cause), "{summary}");
}

#[test]
fn without_privilege_the_time_of_short_tasks_is_told_as_missing() {
    if !have_root() {
        return;
    }
    let scratch = scratch_with_brief();
    scratch.program("libsmolder_preload.so");
    for sampler in ["auto", "timer"] {
        for way in ["processes", "threads"] {
            let record = ["record", "-f", "-o", FILE, "--sampler", sampler, "--"];
            let mut record = scratch.smolder_as(User::Nobody, &record);
            let outcome = record.args(["./brief", way, "1500"]).succeed();
            let charged = outcome.stdout.trim().parse().unwrap();
            assert_gap_is_told(&scratch, &outcome, charged, SHORT_TASKS);
        }
    }
}

#[test]
fn a_setuid_child_is_sampled_with_privilege_and_named_as_the_cause_without() {
    if !have_root() {
        return;
    }
    let scratch = scratch_with_split();
    scratch.program("libsmolder_preload.so");
    let copy = scratch.compile_as("raised", "split.c", &["-O2"]);
    std::os::unix::fs::chown(&copy, Some(NOBODY - 1), None).unwrap();
    std::fs::set_permissions(&copy, PermissionsExt::from_mode(0o4755)).unwrap();
    let command = ["--", "sh", "-c", "./split 0.4; ./raised 0.4; true"];
    for sampler in ["auto", "timer"] {
        let record = ["record", "-f", "-o", FILE, "--sampler", sampler];
        let outcome = scratch.smolder_as(User::Nobody, &record).args(command).succeed();
        assert_gap_is_told(&scratch, &outcome, 800.0, "probably in a setuid");
    }

    // The kernel reports an exit at the exec, and an ended process is forgotten after a while.
    let late = ["--", "sh", "-c", "./raised 2.5; true"];
    let outcome = scratch.smolder(&["record", "-o", "root.smolder"]).args(late).succeed();
    let raised = scratch.folded("root.smolder", &[]).of_process("raised").weight_under("main");
    assert!(raised > 2350 && !outcome.stderr.contains("warning"), "{raised}\n{outcome}");
}

#[test]
fn a_flight_recorder_tells_what_is_missing_from_the_time_that_it_kept() {
    if !have_root() {
        return;
    }
    let scratch = scratch_with_brief();
    let record = ["record", "-o", FILE, "--keep-last", "2", "--duration", "4"];
    let mut record = scratch.smolder_as(User::Nobody, &record);
    let outcome = record.args(["./brief", "threads", "9000000"]).succeed();
    let told = outcome.stderr.lines().find(|line| line.contains(CAVEAT)).unwrap();
    let findings = scratch.view(FILE, "summary", &[])["findings"].to_string();
    assert!(findings.contains(told.trim_start_matches("smolder: ")), "{told}\n{findings}");
    assert!(sampled_and_missing(&scratch).1 < 3000.0);
}

#[test]
fn time_before_a_delay_ends_is_not_missing() {
    if !have_root() {
        return;
    }
    let scratch = scratch_with_split();
    let record = ["record", "-o", FILE, "--delay", "0.5", "--duration", "0.5", "./split", "600"];
    let outcome = scratch.smolder(&record).succeed();
    assert!(!outcome.stderr.contains(CAVEAT), "{outcome}");
}

#[test]
fn several_pids_are_recorded_with_the_children_that_they_already_have() {
    if !have_root() {
        return;
    }
    let scratch = scratch_with_brief();
    for (user, file) in [(User::Current, FILE), (User::Nobody, "own.smolder")] {
        let mut servers = [(); 3].map(|()| {
            let mut server = scratch.command_as(user, "./brief");
            let mut server = server.args(["server", "200"]).stdin(Stdio::piped()).start();
            server.wait_for_output("ready");
            server
        });
        let pids = servers.each_ref().map(|server| server.pid().to_string());
        let record = ["record", "-o", file, "--pid", &pids[0], "--pid", &pids[1]];
        let mut recorder = scratch.smolder_as(user, &record).start();
        recorder.wait_for_output("Recording with");
        for server in &mut servers {
            server.take_stdin().write_all(b"!").unwrap();
        }
        recorder.finish().assert_success();

        let profile = read(scratch.join(file)).unwrap();
        assert_eq!(profile.processes.len(), 4);
        let worked = scratch.folded(file, &[]).weight(|stack| stack.has_path(&["main", "work"]));
        assert!((340..500).contains(&worked), "{worked} samples");
    }
}

#[test]
fn the_log_is_silent_unless_it_is_asked_for() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let mut record = scratch.smolder(&["record", "-f", "-o", FILE, "true"]);
    assert!(record.succeed().stderr.lines().all(|line| line.starts_with("smolder: ")));
    let log = record.env("SMOLDER_LOG", "debug").succeed().stderr;
    assert!(log.contains("smolder_collector") && log.contains("smolder_record"), "{log}");
}
