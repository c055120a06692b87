//! Python's functions, from a program that was started with no flags.

use std::io::Write;
use std::process::Stdio;

use smolder_tests::{Folded, FoldedStack, Run, Scratch, Signal, wait_until, workload};

use crate::builds::{build, shell};
use crate::recordings::{FILE, is_complete, record, start_recording, user_stacks};
use crate::scripts::{assert_script, interpreters, record_until, script_calls, warnings};

fn pythons() -> Vec<String> {
    interpreters("/usr/bin/python3", "SMOLDER_TEST_PYTHONS")
}

/// With the interpreter's table in its cache.
fn prepared(python: &str) -> Scratch {
    eprintln!("{python}");
    let scratch = Scratch::new();
    record_until(&scratch, &["--", python, "-c", "while True: pass"], "<module>_[j]");
    scratch
}

fn bake(scratch: &Scratch, python: &str, parts: &str) -> Folded {
    record(scratch, &format!("-- {python} $SRC/bakery.py rest {parts}"))
}

/// Python 3.10 keeps no class with a method's code.
fn methods(scratch: &Scratch, python: &str) -> [String; 2] {
    let is_old = shell(scratch, &format!("{python} --version")).contains(" 3.10.");
    ["handle", "pack"].map(|name| format!("{}{name}", if is_old { "" } else { "Oven." }))
}

fn lines_tagged(tag: &str) -> Vec<u64> {
    let source = std::fs::read_to_string(workload("stacks/bakery.py")).unwrap();
    let lines = (1..).zip(source.lines()).filter(|(_, line)| line.ends_with(&format!("# {tag}")));
    lines.map(|(number, _)| number).collect()
}

/// The share of a function's total that these lines have.
fn percent_at(scratch: &Scratch, function: &str, file: &str, lines: &[u64]) -> f64 {
    let rows = scratch.view(FILE, "lines", &["--function", function]);
    let rows = rows.as_array().unwrap();
    assert!(rows.iter().all(|row| row["file"].as_str().unwrap().ends_with(file)), "{rows:?}");
    let total = |row: &serde_json::Value| row["total"].as_f64().unwrap();
    let wanted = rows.iter().filter(|row| lines.contains(&row["line"].as_u64().unwrap()));
    100.0 * wanted.map(total).sum::<f64>() / rows.iter().map(total).sum::<f64>()
}

#[test]
fn functions_stand_among_native_ones_with_their_lines() {
    for python in pythons() {
        let scratch = prepared(&python);
        let parts = "library callback generator coroutine threads pétrir long";
        let stacks = bake(&scratch, &python, parts);
        let [handle, pack] = methods(&scratch, &python);
        assert_script(&stacks, &["library", &handle, &pack]);
        assert_script(&stacks, &["callback", "weigh", "knead"]);
        assert_script(&stacks, &["generator", "loaves", "knead"]);
        assert_script(&stacks, &["bake", "prove", "knead"]);
        assert_script(&stacks, &["apprentice", "knead"]);
        assert_script(&stacks, &["pétrir", "麺麭", "knead"]);
        assert_eq!(warnings(&scratch), "");

        let pack_frame = format!("{pack}_[j]");
        let packing = stacks.filter(|stack| stack.has(&pack_frame));
        // Where there are symbols, they give the name.
        let in_place = |stack: &FoldedStack| {
            let through = |name| stack.has_path(&["_start", &pack_frame, name, "deflate"]);
            through("zlib.compress") || through("zlib_compress")
        };
        assert!(packing.percent(in_place) > 90.0, "{packing}");
        // `sorted` is native code between two Python functions.
        assert_eq!(stacks.weight(|stack| stack.has_calls(&["callback_[j]", "weigh_[j]"])), 0);

        for (function, tag) in [("knead", "knead"), (&handle, "handle"), (&pack, "pack")] {
            let percent = percent_at(&scratch, function, "/bakery.py", &lines_tagged(tag));
            assert!(percent > 90.0, "{percent}% of {function}");
        }
        assert!(percent_at(&scratch, "recipe", "long.py", &[4002]) > 90.0);

        let simple = scratch.folded(FILE, &["--simplify"]);
        let calls = ["library_[j]", &format!("{handle}_[j]"), &pack_frame];
        assert_eq!(simple.weight(|stack| stack.has_calls(&calls)), packing.total(), "{simple}");
        let is_interpreter = |frame: &String| frame.starts_with("_PyEval");
        assert_eq!(simple.weight(|stack| stack.frames.iter().any(is_interpreter)), 0, "{simple}");
    }
}

#[test]
fn code_in_the_place_of_freed_code_has_its_own_name_and_a_deep_stack_says_that_it_is_cut() {
    for python in pythons() {
        let stacks = bake(&prepared(&python), &python, "renamed deep");
        for number in 0..10 {
            // Each has 20 ms.
            let weight = stacks.weight_under(&format!("batch_{number}_[j]"));
            assert!((8..=40).contains(&weight), "{weight} in batch {number} of\n{stacks}");
        }
        let deep = stacks.filter(|stack| stack.has_path(&["deep_[j]", "knead_[j]"]));
        let is_cut = |stack: &FoldedStack| !is_complete(stack) && script_calls(stack).len() > 300;
        assert!(deep.total() > 20 && deep.percent(is_cut) == 100.0, "{}", deep.total());
    }
}

#[test]
fn a_running_program_is_read_and_so_are_its_waits() {
    for python in pythons() {
        let scratch = prepared(&python);
        let mut command = scratch.command(&python);
        command
            .arg(workload("stacks/bakery.py"))
            .args(["ready", "rest", "knead", "pétrir", "rest"]);
        let mut program = command.stdin(Stdio::piped()).start();
        program.wait_for_output("ready");
        let pid = program.pid().to_string();
        let recorder = start_recording(&scratch, &["--pid", &pid, "--off-cpu"]);
        program.take_stdin().write_all(b"\n").unwrap();
        wait_until("the program to end", || program.has_exited());
        recorder.stop(Signal::INT);
        assert_script(&user_stacks(&scratch, FILE), &["pétrir", "麺麭", "knead"]);
        let blocked = scratch.folded(FILE, &["--weight", "blocked"]);
        assert!(blocked.weight_under("rest_[j]") >= 290_000, "{blocked}");
    }
}

#[test]
fn short_processes_in_a_container_have_their_names_and_are_on_the_critical_path() {
    for python in pythons() {
        let scratch = prepared(&python);
        let run = format!("unshare --pid --fork --mount-proc {python} -S $SRC/bakery.py");
        let script = format!("{run} rest; for i in 1 2 3 4 5; do {run} brief; done");
        let stacks = record(&scratch, &format!("--off-cpu -- sh -c '{script}'"));
        assert_script(&stacks, &["brief", "knead"]);
        let path = scratch.folded(FILE, &["--weight", "critical"]);
        assert!(path.weight_under("brief_[j]") >= 50_000, "{path}");
    }
}

#[test]
fn a_version_or_a_layout_that_is_unknown_gives_native_frames_and_says_so() {
    if pythons().is_empty() {
        return;
    }
    for (version, warning) in [
        ("0x036300f0", "cannot read the stacks of Python 3.99"),
        ("0x030b00f0", "a process of Python 3.11 was not laid out"),
    ] {
        let (scratch, _) =
            build(&format!("gcc -O1 -rdynamic -DVERSION={version} $SRC/mock_python.c -o python3"));
        let stacks = record(&scratch, "-- ./python3");
        assert!(warnings(&scratch).contains(warning), "{}", warnings(&scratch));
        assert_eq!(stacks.weight(|stack| !script_calls(stack).is_empty()), 0, "{stacks}");
        assert!(stacks.percent(|stack| stack.has_calls(&["main", "PyEval_EvalCode"])) > 80.0);
    }
}
