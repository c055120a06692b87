//! Records a command and judges its stacks.

use smolder_model::TRUNCATED;
use smolder_tests::{Folded, FoldedStack, Run, Running, Scratch, wait_until};

pub const FILE: &str = "out.smolder";
pub const SPIN: [&str; 3] = ["main", "mid", "leaf"];
/// A low rate, or a test build on a loaded machine would fall behind and shed stack copies.
pub const WHOLE_SYSTEM: [&str; 3] = ["--all", "--rate", "250"];

/// `smolder record ARGUMENTS`, where the arguments are words for the shell.
#[track_caller]
pub fn record(scratch: &Scratch, arguments: &str) -> Folded {
    let script = format!("exec \"$0\" record --force -o {FILE} {arguments}");
    let mut command = scratch.command("sh");
    command.args(["-c", &script]).arg(scratch.program("smolder"));
    command.env("SRC", smolder_tests::workload("stacks")).succeed();
    // With `SMOLDER_CHECK_WALKS=1` this compares every walk, and otherwise the unfinished ones.
    assert_eq!(scratch.info(FILE)["walks_compared"]["different"], 0, "{arguments}");
    user_stacks(scratch, FILE)
}

/// Starts to record `target`, and returns once samples are being taken.
pub fn start_recording(scratch: &Scratch, target: &[&str]) -> Running {
    // An earlier recording would pass for this one.
    let _ = std::fs::remove_file(scratch.join(FILE));
    let mut recorder = scratch.smolder(&["record", "--force", "-o", FILE]).args(target).start();
    wait_until("the recording to start", || {
        assert!(!recorder.has_exited(), "{}", recorder.stderr());
        scratch.join(FILE).metadata().is_ok_and(|file| file.len() > 100)
    });
    recorder
}

/// A recording's stacks without their kernel frames.
#[track_caller]
pub fn user_stacks(scratch: &Scratch, file: &str) -> Folded {
    let mut folded = scratch.folded(file, &[]);
    folded
        .stacks
        .iter_mut()
        .for_each(|stack| stack.frames.retain(|frame| !frame.ends_with("_[k]")));
    folded
}

pub fn is_complete(stack: &FoldedStack) -> bool {
    !stack.has(TRUNCATED)
}

/// Asserts that the last of `calls` has most samples, and that every one of them came through
/// exactly these calls from the thread's entry point.
#[track_caller]
pub fn assert_calls(stacks: &Folded, calls: &[&str]) {
    let in_last = stacks.filter(|stack| stack.has(calls[calls.len() - 1]));
    assert!(
        in_last.total() >= 20 && 2 * in_last.total() > stacks.total(),
        "{calls:?} in\n{stacks}"
    );
    let wrong = in_last.filter(|stack| !stack.has_calls(calls) || !is_complete(stack));
    assert!(wrong.total() == 0, "not complete stacks of {calls:?}:\n{wrong}");
}
