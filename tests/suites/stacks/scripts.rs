//! What the tests of the runtimes that the kernel reads have in common.

use smolder_tests::{
    Folded, FoldedStack, Run, Scratch, Signal, have_program, have_root, wait_until,
};

use crate::recordings::{FILE, is_complete, start_recording, user_stacks};

/// The distribution's `program`, and the others that `./dev runtimes-check` lists in `variable`.
pub fn interpreters(program: &str, variable: &str) -> Vec<String> {
    if !cfg!(target_arch = "x86_64") || !have_root() || !have_program(program) {
        return Vec::new();
    }
    let others = std::env::var(variable).unwrap_or_default();
    [program].into_iter().chain(others.split_terminator(':')).map(String::from).collect()
}

/// A stack's script frames, without their suffix.
pub fn script_calls(stack: &FoldedStack) -> Vec<&str> {
    stack.frames.iter().filter_map(|frame| frame.strip_suffix("_[j]")).collect()
}

/// Asserts that the first of `calls` has samples, and nearly all in whole stacks that end so.
#[track_caller]
pub fn assert_script(stacks: &Folded, calls: &[&str]) {
    let under = stacks.filter(|stack| script_calls(stack).contains(&calls[0]));
    assert!(under.total() >= 20, "{calls:?} in\n{stacks}");
    let is_right = |stack: &FoldedStack| script_calls(stack).ends_with(calls) && is_complete(stack);
    assert!(under.percent(is_right) > 90.0, "{calls:?} in\n{under}");
}

/// Records `target` until `frame` has 100 samples. That also leaves the runtime's table in the cache,
/// so that the next recording has it from the start however loaded the machine is.
pub fn record_until(scratch: &Scratch, target: &[&str], frame: &str) -> Folded {
    let recorder = start_recording(scratch, target);
    wait_until(frame, || {
        let export = scratch.smolder(&["export", FILE, "--format", "folded"]).run();
        Folded::parse(&export.stdout).weight_under(frame) >= 100
    });
    recorder.stop(Signal::INT);
    user_stacks(scratch, FILE)
}

/// Like [`record_until`], but gives only the stacks since those of `frame` first were whole, which
/// takes a table for each library in them.
pub fn record_once_whole(scratch: &Scratch, target: &[&str], frame: &str) -> Folded {
    let recorder = start_recording(scratch, target);
    let wait_for_whole = |from: &str, count: u64| {
        wait_until(frame, || {
            let export = ["export", FILE, "--format", "folded", "--from", from];
            let stacks = Folded::parse(&scratch.smolder(&export).run().stdout);
            stacks.weight(|stack| stack.has(frame) && is_complete(stack)) >= count
        });
    };
    wait_for_whole("0", 10);
    let from = scratch.info(FILE)["duration_s"].to_string();
    wait_for_whole(&from, 100);
    recorder.stop(Signal::INT);
    scratch.folded(FILE, &["--from", &from])
}

/// Without those about lost samples, which a loaded machine brings.
pub fn warnings(scratch: &Scratch) -> String {
    let info = scratch.info(FILE);
    let texts = info["warnings"].as_array().unwrap().iter().map(|text| text.as_str().unwrap());
    texts.filter(|text| !text.contains("were lost")).collect()
}
