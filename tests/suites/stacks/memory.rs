//! Code that comes and goes leaves nothing behind in the recorder.

use smolder_tests::{Run, Scratch, have_program, workload};

use crate::builds::build;
use crate::recordings::{FILE, user_stacks};

/// Room for a backlog of samples on a busy machine.
const SLACK_KILOBYTES: u64 = 40_000;

/// The recorder's peak, which the command prints as it ends.
fn peak_kilobytes(scratch: &Scratch, command: &[&str], count: &str) -> u64 {
    let mut recorder = scratch.smolder(&["record", "--force", "-o", FILE, "--"]);
    let line = recorder.args(command).arg(count).succeed().stdout;
    line.split_whitespace().nth(1).unwrap().parse().unwrap()
}

#[test]
fn code_at_ever_new_addresses_is_named_and_takes_no_room() {
    let (scratch, _) = build("gcc -O1 -fno-stack-protector $SRC/remap.c -o remap");
    let [few, many] = ["4000", "60000"].map(|count| peak_kilobytes(&scratch, &["./remap"], count));
    assert!(many < few + SLACK_KILOBYTES, "from {few} to {many} kB");
    let stacks = user_stacks(&scratch, FILE).of_process("remap");
    for name in ["count_down", "generated_[j]"] {
        assert!(stacks.percent(|stack| stack.has(name)) > 10.0, "{stacks}");
    }
    let unnamed = stacks.percent(|it| it.has("[unknown]") || it.has("[anonymous code]_[j]"));
    assert!(unnamed < 1.0, "{stacks}");
}

#[test]
fn node_compiles_webassembly_in_a_loop() {
    if !have_program("node") {
        return;
    }
    let scratch = Scratch::new();
    let script = workload("stacks").join("wasm.js");
    let node = ["node", "--expose-gc", script.to_str().unwrap()];
    let [few, many] = ["2000", "20000"].map(|count| peak_kilobytes(&scratch, &node, count));
    assert!(many < few + SLACK_KILOBYTES, "from {few} to {many} kB");
}
