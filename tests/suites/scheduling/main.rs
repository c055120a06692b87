//! End-to-end tests of what the collector records besides CPU time, and of the kernel's limits.

mod cgroups;
mod critical;
mod events;
mod limits;
mod scheduler;
mod states;
mod waiting;

use smolder_tests::*;

/// Starts `smolder record -o out ARGS`, and waits until it is recording.
fn start_recording(scratch: &Scratch, args: &[&str]) -> Running {
    let mut recorder = scratch.smolder(&["record", "--force", "-o", "out"]).args(args).start();
    recorder.wait_for_output("Recording with");
    recorder
}

/// Records `waits WAY` to `out`, and gives what the program wrote.
fn record_waits(scratch: &Scratch, option: &str, way: &str) -> String {
    scratch.compile("waits.c", &["-O2", "-pthread"]);
    scratch.smolder(&["record", "-o", "out", option, "--", "./waits", way]).succeed().stdout
}

/// The microseconds that `waits` says a function of its own spent off the CPU.
#[track_caller]
fn measured(output: &str, function: &str) -> f64 {
    output.lines().find_map(|line| line.strip_prefix(function)).unwrap().trim().parse().unwrap()
}

#[track_caller]
fn assert_near(what: &str, found: f64, expected: f64, percent: f64) {
    let is_near = (found - expected).abs() <= expected * percent / 100.0;
    assert!(is_near, "{what}: {found} is not within {percent}% of {expected}");
}

/// Milliseconds that a hypervisor has taken so far. A thread holds its CPU through them, but its
/// own clock stands still.
fn stolen_ms() -> f64 {
    let stat = std::fs::read_to_string("/proc/stat").unwrap();
    10.0 * stat.split_whitespace().nth(8).unwrap().parse::<f64>().unwrap()
}

fn warnings(scratch: &Scratch, file: &str) -> String {
    scratch.info(file)["warnings"].to_string()
}
