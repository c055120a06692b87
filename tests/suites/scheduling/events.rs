//! Cycles, `--event` and `--kernel-only`.

use smolder_tests::*;

use crate::{assert_near, stolen_ms, warnings};

const TRACEPOINT: &str = "syscalls:sys_enter_getppid";

fn record_chores(scratch: &Scratch, options: &[&str]) {
    scratch.compile("chores.c", &["-O2", "-pthread"]);
    scratch
        .smolder(&["record", "-o", "out"])
        .args(options)
        .args(["--", "./chores", "count", "40000"])
        .succeed();
}

#[test]
fn each_event_becomes_a_weight() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let events = ["--event", "page-faults", "--event", TRACEPOINT, "--event", "context-switches"];
    record_chores(&scratch, &events);
    let under = |weight, function| {
        scratch
            .folded("out", &["--weight", weight])
            .weight(|stack| stack.has_path(&["main", function])) as f64
    };
    assert_near("page faults", under("page-faults", "touch_pages"), 40_000.0, 15.0);
    assert_eq!(under(TRACEPOINT, "ask_for_parent"), 20.0);
    assert!(!warnings(&scratch, "out").contains(TRACEPOINT));
    assert!(under("context-switches", "ask_for_parent") >= 10.0);
    assert!(under("cpu", "touch_pages") > 0.0);
}

/// The totals of the callers in `getppid.c`, and whether they are marked as estimates.
fn count_questions(scratch: &Scratch) -> ([f64; 2], bool) {
    let stacks = scratch.folded("out", &["--weight", TRACEPOINT]);
    let totals = ["burst", "trickle"].map(|caller| stacks.weight_under(caller) as f64);
    let report = scratch.smolder(&["report", "out", "--weight", TRACEPOINT]).succeed();
    (totals, report.stderr.contains(&format!("counts of {TRACEPOINT} are estimates")))
}

#[test]
fn bursts_that_fit_the_ring_are_counted_exactly() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    scratch.compile("getppid.c", &["-O2"]);
    let record = ["record", "-o", "out", "-e", TRACEPOINT];
    scratch.smolder(&record).args(["--", "./getppid", "30", "10"]).succeed();
    assert_eq!(count_questions(&scratch), ([150.0, 50.0], false));
}

#[test]
fn a_flood_is_estimated_without_harm_to_a_rare_caller_or_to_cpu_samples() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    scratch.compile("getppid.c", &["-O2"]);
    let record = ["record", "-o", "out", "-e", TRACEPOINT, "--", "./getppid", "20000", "400"];
    scratch.smolder(&record).succeed();
    let ([burst, trickle], is_estimate) = count_questions(&scratch);
    assert_near("the frequent caller", burst, 100_000.0, 10.0);
    assert_near("the rare caller", trickle, 2000.0, 15.0);
    assert!(is_estimate || [burst, trickle] == [100_000.0, 2000.0]);
    assert_eq!(scratch.info("out")["lost"], 0);
}

#[test]
fn what_a_stopped_recorder_missed_is_estimated() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    scratch.compile("getppid.c", &["-O2"]);
    let script = "kill -STOP $PPID; ./getppid 2000 0; kill -CONT $PPID";
    let record = ["record", "-o", "out", "-e", TRACEPOINT];
    let mut recorder = scratch.smolder(&record);
    recorder.args(["--unwind", "fp", "--", "sh", "-c", script]).succeed();
    let stacks = scratch.folded("out", &["--weight", TRACEPOINT]).of_process("getppid");
    assert_near("calls", stacks.total() as f64, 10_000.0, 3.0);
    assert!(warnings(&scratch, "out").contains("are estimates"));
}

#[test]
fn cycles_are_a_weight_of_their_own_and_leave_cpu_time_to_the_clock() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let counter = scratch.compile("slow_cycles.c", &["-shared", "-fPIC"]);
    let program = scratch.compile("split.c", &["-O2"]);
    let stolen = stolen_ms();
    let mut record = scratch.smolder(&["record", "-o", "out", "-e", "cycles", "--"]);
    let outcome = record.env("LD_PRELOAD", &counter).arg(&program).arg("0.5").succeed();
    assert!(outcome.stderr.contains("precise_ip 1"), "{outcome}");
    assert_eq!(scratch.info("out")["events"][0]["name"], "cpu-clock");
    let tolerance = 10.0 + (stolen_ms() - stolen) / 5.0;
    assert_near("CPU time", scratch.folded("out", &[]).total() as f64, 500.0, tolerance);
    let cycles = scratch.folded("out", &["--weight", "cycles"]).total();
    assert_near("cycles", cycles as f64, 5e8, tolerance);
    assert!(!warnings(&scratch, "out").contains("took turns"));
}

#[test]
fn an_event_that_the_machine_lacks_is_refused_with_those_it_has() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    for (event, message) in [
        ("bogons", "page-faults"),
        ("sched:sched_nothing", "sched_switch"),
        ("nothing:nothing", "sched"),
        ("../../etc:passwd", "not an event name"),
    ] {
        scratch
            .smolder(&["record", "-o", "out", "--event", event, "--", "true"])
            .run()
            .assert_error(message);
        assert!(!scratch.join("out").exists());
    }
}

#[test]
fn kernel_only_keeps_no_user_frames() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    record_chores(&scratch, &["--kernel-only"]);
    let stacks = scratch.folded("out", &[]).of_process("chores");
    assert_eq!(
        stacks.percent(|stack| stack.frames[1..].iter().all(|frame| frame.ends_with("_[k]"))),
        100.0,
        "{stacks}"
    );
    assert!(
        stacks.percent(|stack| stack.frames.iter().any(|frame| frame.contains("fault"))) > 30.0,
        "{stacks}"
    );
}
