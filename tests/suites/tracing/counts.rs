//! Counts are exact, and a call's time explains it. What is expected follows from the workloads.

use serde_json::json;
use smolder_tests::*;

use crate::*;

#[test]
fn calls_of_every_shape_are_counted_exactly() {
    if !have_root() {
        return;
    }
    let expected = [
        // 2,000 in threads, 50 in children, and one by a tail call through a pointer.
        ("leaf", 2051, 0),
        ("never_called", 0, 0),
        ("recurse", 200, 0),
        ("tail_caller", 1, 0),
        ("tail_callee", 2, 0),
        ("tail_importer", 1, 0),
        ("tail_pointer", 1, 0),
        ("is_even", 51, 0),
        ("is_odd", 50, 0),
        ("choose", 70, 0),
        ("with_cold_part", 70, 0),
        ("count_down", 70, 0),
        ("with_data", 1, 0),
        ("jump_out", 70, 7),
        // Two coroutines are never resumed.
        ("yield", 150, 2),
        ("split", 5, 0),
        ("end_program", 1, 1),
    ];
    let scratch = Scratch::new();
    for flags in [&OPTIMISED[..], &["-O0"], &["-Os", "-fcf-protection", "-no-pie", "-fno-pie"]] {
        scratch.compile(SHAPES, flags);
        let names = expected.map(|(name, ..)| name);
        let outcome = trace(&scratch, &names, &["--", "./shapes", "everything"]).succeed();
        assert_eq!(outcome.stdout, "done\n");
        assert_counts(&scratch, &expected);
    }
}

#[test]
fn a_call_lasts_through_its_tail_call_and_has_its_stack() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    scratch.compile(SHAPES, &OPTIMISED);
    let functions = ["tail_caller", "tail_importer", "tail_pointer", "recurse"];
    trace(&scratch, &functions, &["--", "sh", "-c", "./shapes everything; true"]).succeed();
    let calls = calls(&scratch);
    for sleeper in ["tail_caller", "tail_importer"] {
        assert!(calls[sleeper]["min_ms"].as_f64().unwrap() >= 20.0, "{}", calls[sleeper]);
    }
    let warnings = warnings(&scratch);
    assert!(warnings.contains("`tail_pointer` ends by jumping"), "{warnings}");
    assert!(!warnings.contains("`tail_caller`") && !warnings.contains("uprobes"), "{warnings}");

    let recursion = scratch.view(OUT, "slowest-calls", &["--match", "recurse"]);
    for (depth, call) in recursion.as_array().unwrap().iter().enumerate() {
        let callers = call["callers"].as_array().unwrap();
        assert!(callers[..depth].iter().all(|caller| caller == "recurse"), "{call}");
        assert_eq!(callers[depth..depth + 2], ["everything", "main"]);
        assert_eq!(callers.last().unwrap(), "_start");
    }
}

#[test]
fn the_slowest_call_is_explained_by_its_critical_path() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    scratch.compile(SHAPES, &OPTIMISED);
    trace(&scratch, &["save"], &["--off-cpu", "--", "./shapes", "saves"]).succeed();
    let slowest = &scratch.view(OUT, "slowest-calls", &[])[0];
    assert_eq!(slowest["callers"][0], "save_during_compaction");
    assert_eq!(calls(&scratch)["save"]["slowest_id"], slowest["id"]);

    let id = slowest["id"].to_string();
    let path = scratch.folded(OUT, &["--call", &id, "--weight", "critical"]);
    let microseconds = slowest["duration_ms"].as_f64().unwrap() * 1000.0;
    assert!((path.total() as f64 - microseconds).abs() < 100.0, "{path}");
    assert!(path.weight_under("compact") >= 140_000, "{path}");
    let own = scratch.folded(OUT, &["--call", &id, "--weight", "wall"]);
    assert!(own.weight_under("save") > 0 && own.weight_under("compact") == 0, "{own}");

    let lasting = format!("{}..", slowest["duration_ms"]);
    let long = scratch.view(OUT, "calls", &["--during-call", "save", "--lasting", &lasting]);
    assert_eq!(long[0]["count"], 1);
    let summary = scratch.smolder(&["report", OUT]).succeed().stdout;
    assert!(summary.contains("`save` was called 20 times"), "{summary}");
    assert!(summary.contains(&format!("--call {id}")), "{summary}");
}

#[test]
fn exceptions_and_panics_leave_calls_unfinished() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    scratch.compile("tracing/throws.cc", &["-O2"]);
    assert_eq!(trace(&scratch, &["store::*"], &["--", "./throws"]).succeed().stdout, "2300\n");
    let expected = [("store::parse", 30, 10), ("store::load", 30, 10), ("store::try_load", 30, 0)];
    assert_counts(&scratch, &expected);

    let mut rustc = std::process::Command::new("rustc");
    rustc
        .arg("-O")
        .arg(workload("tracing/panics.rs"))
        .arg("--out-dir")
        .arg(scratch.path())
        .succeed();
    let outcome = trace(&scratch, &["*Mill*::grind"], &["--", "./panics"]).succeed();
    assert_eq!(outcome.stdout, "300\n");
    let rows = scratch.view(OUT, "calls", &[]);
    assert_eq!(
        [&rows[0]["count"], &rows[0]["unfinished"], &rows[1]],
        [&json!(30), &json!(10), &json!(null)]
    );
}

#[test]
fn goroutines_whose_stacks_move_are_counted_exactly() {
    if !have_root() || !have_program("go") {
        return;
    }
    let scratch = Scratch::new();
    let mut go = std::process::Command::new("go");
    go.args(["build", "-ldflags=-s -w", "-o"]).arg(scratch.join("grows"));
    go.arg(workload("tracing/grows.go")).succeed();
    let name = "main.(*Mill).Descend";
    assert_eq!(trace(&scratch, &[name], &["--", "./grows"]).succeed().stdout, "1600\n");
    assert_counts(&scratch, &[(name, 1600, 0)]);
    assert!(calls(&scratch)[name]["min_ms"].as_f64().unwrap() >= 5.0);
}

#[test]
fn a_running_process_is_traced_and_another_of_its_program_is_not_touched() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let program = scratch.compile(SHAPES, &OPTIMISED);
    let mut target = Service::start(scratch.command(&program).arg("serve"));
    let mut bystander = Service::start(scratch.command(&program).arg("serve"));
    std::fs::remove_file(program).unwrap();
    target.ask("7");

    let recorder = start(&mut trace(&scratch, &["leaf"], &["--pid", &target.pid()]));
    assert!(harmless::is_probed(&target) && !harmless::is_probed(&bystander));
    target.ask("300");
    bystander.ask("5000");
    recorder.stop(Signal::INT).assert_success();
    assert_counts(&scratch, &[("leaf", 300, 0)]);
    target.assert_ends_well();
}
