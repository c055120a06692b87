//! Samples keep the name that their thread had, and the thread stays one.

use crate::*;

fn scratch_with_pool() -> Scratch {
    let scratch = Scratch::new();
    scratch.compile("renamed.c", &["-O2", "-pthread"]);
    scratch.program("libsmolder_preload.so");
    scratch
}

#[track_caller]
fn assert_named_by_job(scratch: &Scratch, file: &str) {
    let by_name = scratch.folded(file, &["--group-by", "thread-name", "--weight", "cpu"]);
    for (name, function) in [("job-a", "work_a"), ("job-b", "work_b")] {
        let work = by_name.filter(|stack| stack.has(function));
        assert!(work.total() > 0 && work.weight_under(name) == work.total(), "{by_name}");
    }
    assert_eq!(scratch.folded(file, &["--thread", "job-a"]).weight_under("work_b"), 0);

    let threads = scratch.view(file, "threads", &[]);
    let pool = rows_of(&threads, &threads[0]["tid"]);
    assert_eq!(pool.len(), 1, "{threads}");
    let whole =
        scratch.folded(file, &["--thread", &pool[0]["tid"].to_string(), "--group-by", "thread"]);
    assert!(whole.weight_under("work_a") > 0 && whole.weight_under("work_b") > 0, "{whole}");
    let label = format!("{} ({})", pool[0]["name"].as_str().unwrap(), pool[0]["tid"]);
    assert_eq!(whole.weight_under(&label), whole.total(), "{whole}");
}

fn rows_of<'a>(view: &'a serde_json::Value, tid: &serde_json::Value) -> Vec<&'a serde_json::Value> {
    view.as_array().unwrap().iter().filter(|row| row["tid"] == *tid).collect()
}

#[test]
fn with_perf_events() {
    if !have_root() {
        return;
    }
    let scratch = scratch_with_pool();
    scratch.smolder(&["record", "-o", FILE, "--scheduler", "--", "./renamed"]).succeed();
    assert_named_by_job(&scratch, FILE);

    let threads = scratch.view(FILE, "threads", &[]);
    assert_eq!(threads[0]["name"], "idle");
    let schedules = scratch.view(FILE, "scheduler", &[]);
    let [pool] = rows_of(&schedules, &threads[0]["tid"])[..] else { panic!("{schedules}") };
    assert!(pool["running_ms"].as_f64().unwrap() > 380.0, "{pool}");
}

#[test]
fn with_the_timer() {
    let scratch = scratch_with_pool();
    scratch.smolder(&["record", "-o", FILE, "--sampler", "timer", "--", "./renamed"]).succeed();
    assert_named_by_job(&scratch, FILE);
}

#[test]
fn from_perf() {
    if !have_root() || !have_program("perf") {
        return;
    }
    let scratch = scratch_with_pool();
    // Without build ids of its own, perf crashes on those that other tests ask the kernel for.
    let record = ["record", "-q", "-N", "--buildid-mmap", "-e", "cpu-clock", "./renamed"];
    scratch.command("perf").args(record).succeed();
    assert_named_by_job(&scratch, "perf.data");
    let script = ["script", "-i", "perf.data", "-F", "+pid"];
    scratch.write("script.txt", scratch.command("perf").args(script).succeed().stdout);
    assert_named_by_job(&scratch, "script.txt");
}
