use std::process::Command;

use smolder_tests::{Folded, Run, Scratch, Signal, workload};

use crate::{FILE, warnings};

pub fn with_mill(mut command: Command) -> Command {
    command.args(["--gjs", "--", "gjs"]).arg(workload("desktop/mill.js"));
    command
}

fn under(stacks: &Folded, function: &str) -> u64 {
    let name = format!("{function} (");
    stacks.weight(|stack| stack.frames.iter().any(|frame| frame.starts_with(&name)))
}

/// GJS samples each millisecond, but misses its turn while it waits for a CPU.
#[track_caller]
pub fn assert_mill(scratch: &Scratch, file: &str) {
    let stacks = scratch.folded(file, &["--weight", "script"]).of_process("gjs");
    assert!(under(&stacks, "grind") > 300 && under(&stacks, "nap") > 100, "{stacks}");
    let unnamed = stacks.weight(|stack| stack.frames.iter().any(|frame| frame.starts_with("0x")));
    assert_eq!(unnamed, 0, "{stacks}");
}

#[test]
fn stacks_have_their_names_and_are_said_to_include_sleep() {
    let scratch = Scratch::new();
    with_mill(scratch.smolder(&["record", "-o", FILE])).succeed();
    assert_mill(&scratch, FILE);
    let report = scratch.smolder(&["report", FILE, "--weight", "script"]).succeed().stdout;
    assert!(report.contains("include time asleep"), "{report}");
    assert!(!warnings(&scratch).contains("JavaScript"), "{}", warnings(&scratch));
}

#[test]
fn a_program_that_outlives_the_recording_hands_over_its_stacks() {
    let scratch = Scratch::new();
    // The shell keeps the signal that the recorder passes on from reaching the program.
    let script = format!("gjs {} waits & wait", workload("desktop/mill.js").display());
    let mut recorder =
        scratch.smolder(&["record", "-o", FILE, "--gjs", "--", "sh", "-c", &script]).start();
    recorder.wait_for_output("ground");
    recorder.stop(Signal::TERM);
    assert_mill(&scratch, FILE);
    assert!(!warnings(&scratch).contains("JavaScript"), "{}", warnings(&scratch));
    let milliseconds = scratch.info(FILE)["duration_s"].as_f64().unwrap() * 1000.0;
    assert!(scratch.folded(FILE, &["--weight", "script"]).total() as f64 <= milliseconds);
}

#[test]
fn stacks_that_die_with_their_program_are_reported() {
    let scratch = Scratch::new();
    with_mill(scratch.smolder(&["record", "-o", FILE])).arg("dies").run();
    assert_mill(&scratch, FILE);
    assert!(warnings(&scratch).contains("missing from the last"), "{}", warnings(&scratch));
}

#[test]
fn stacks_from_a_pid_namespace_belong_to_their_process() {
    let scratch = Scratch::new();
    let mut record = scratch.smolder(&["record", "-o", FILE, "--gjs", "--"]);
    // GJS starts no profiler unless /proc shows it under its own pid, as it does in a Flatpak.
    record.args(["unshare", "--pid", "--fork", "--mount-proc", "gjs"]);
    record.arg(workload("desktop/mill.js")).succeed();
    assert_mill(&scratch, FILE);
}

#[test]
fn without_the_kernels_walk_its_stacks_are_asked_for_and_join_the_samples_and_waits() {
    let scratch = Scratch::new();
    let mut record = scratch.smolder(&["record", "-o", FILE, "--unwind", "dwarf", "--off-cpu"]);
    record.args(["--", "gjs"]).arg(workload("desktop/mill.js")).succeed();
    let cpu = scratch.folded(FILE, &[]);
    let grinding = ["gjs_context_eval", "(top level)_[j]", "grind_[j]"];
    assert!(cpu.weight(|stack| stack.has_path(&grinding)) > 300, "{cpu}");
    let blocked = scratch.folded(FILE, &["--weight", "blocked"]);
    let napping = blocked.weight(|stack| stack.has_path(&["nap_[j]", "g_usleep"]));
    assert!(napping > 400_000, "{blocked}");
    assert_mill(&scratch, FILE);
}
