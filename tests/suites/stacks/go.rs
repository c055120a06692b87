//! Go's stacks continue across its switches between a goroutine's stack and a thread's.

use smolder_tests::{FoldedStack, Scratch, have_program};

use crate::builds::build;
use crate::recordings::{is_complete, record};

const UNKNOWN: &str = "[unknown]";

fn switches(flags: &str) -> Scratch {
    build(&format!("go build {flags} -o spin $SRC/switches.go")).0
}

/// Whether each of `calls` is in its place, or has its place marked.
fn has_calls_or_marks(stack: &FoldedStack, calls: &[&str]) -> bool {
    let is_in_place = |(frame, call): (&String, &&str)| frame == call || frame == UNKNOWN;
    stack.frames.windows(calls.len()).any(|frames| frames.iter().zip(calls).all(is_in_place))
}

#[test]
fn across_cgo_and_the_system_stack() {
    if !have_program("go") {
        return;
    }
    let scratch = switches("-ldflags=-w");
    for (shape, calls) in [
        ("cgo", ["main.throughC", "main._Cfunc_c_leaf", "runtime.cgocall", "runtime.asmcgocall"]),
        ("runtime", ["main.main", "main.throughRuntime", "runtime.callers", "runtime.systemstack"]),
    ] {
        for unwind in ["auto", "fp"] {
            let stacks = record(&scratch, &format!("--unwind {unwind} -- ./spin {shape}"));
            let is_whole = |s: &FoldedStack| is_complete(s) && has_calls_or_marks(s, &calls);
            assert!(stacks.percent(is_whole) > 70.0, "{shape}, {unwind}\n{stacks}");
        }
    }
}

#[test]
fn a_stripped_program_skips_no_caller_in_leaves_and_prologues() {
    if !have_program("go") {
        return;
    }
    let scratch = switches("-ldflags='-s -w'");
    for unwind in ["auto", "fp"] {
        let command = "env GODEBUG=asyncpreemptoff=1 ./spin small";
        let stacks = record(&scratch, &format!("--rate 4000 --unwind {unwind} -- {command}"));
        let calls = ["main.main", "main.callsSmall", "main.small", "main.tiny"];
        for depth in [3, 4] {
            let inside = stacks.filter(|stack| stack.leaf() == calls[depth - 1]);
            let wrong =
                inside.filter(|s| !is_complete(s) || !has_calls_or_marks(s, &calls[..depth]));
            assert_eq!(wrong.total(), 0, "{unwind}\n{wrong}");
        }
        assert!(stacks.weight_under("main.tiny") > 20, "{stacks}");
    }
}
