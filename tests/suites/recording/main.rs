//! `smolder record`, from launching a command to the file that it leaves.

mod bad_input;
mod basics;
mod cpu_time;
mod dates;
mod flight_recorder;
mod habits;
mod launching;
mod pipes;
mod remote;
mod repeating;
mod stopping;
mod storage;
mod thread_names;
mod top;

use std::path::Path;

use smolder_model::Snapshot;
use smolder_tests::*;

const FILE: &str = "out.smolder";

fn scratch_with_split() -> Scratch {
    let scratch = Scratch::new();
    scratch.compile("split.c", &["-O2", "-fomit-frame-pointer"]);
    scratch
}

fn read(path: impl AsRef<Path>) -> Option<Snapshot> {
    smolder_store::read(&std::fs::read(path).ok()?).ok()
}

fn samples_in(path: impl AsRef<Path>) -> usize {
    read(path).map_or(0, |profile| profile.sample_count())
}

/// How many samples `record` says that it wrote.
fn samples_said(outcome: &Outcome) -> usize {
    let (_, rest) = outcome.stderr.split_once("Recorded ").unwrap();
    rest.split(' ').next().unwrap().replace(',', "").parse().unwrap()
}

fn is_whole(profile: &Snapshot) -> bool {
    !profile.warnings.iter().any(|warning| warning.text.contains("truncated"))
}

/// Starts `smolder record -o FILE ARGS`, and returns once the file has samples.
fn start_recording(scratch: &Scratch, args: &[&str]) -> Running {
    let recorder = scratch.smolder(&["record", "-o", FILE]).args(args).start();
    wait_until("samples in the file", || samples_in(scratch.join(FILE)) >= 50);
    recorder
}

fn is_running(pid: i32) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    stat.rsplit_once(") ").is_some_and(|(_, rest)| !rest.starts_with('Z'))
}

fn pid_of(profile: &Snapshot, name: &str) -> i32 {
    profile.processes.iter().find(|process| &profile.strings[process.name] == name).unwrap().pid
}
