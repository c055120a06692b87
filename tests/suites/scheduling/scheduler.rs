//! `--scheduler`.

use std::io::Write;
use std::process::Stdio;

use serde_json::Value;
use smolder_tests::*;

use crate::{assert_near, measured, record_waits, start_recording, stolen_ms};

fn wakeups_by(process: &Value, waker: &str) -> u64 {
    let wakers = process["wakers"].as_array().unwrap().iter();
    wakers.filter(|row| row["name"] == waker).map(|row| row["count"].as_u64().unwrap()).sum()
}

#[test]
fn timers_and_threads_are_told_apart_as_wakers() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    record_waits(&scratch, "--scheduler", "block");
    let wakeups = scratch.view("out", "wakeups", &[]);
    assert_eq!((wakeups.as_array().unwrap().len(), &wakeups[0]["name"]), (1, &"waits".into()));
    // Forty naps and a pause; then the mutex, the pipe, and perhaps joins and page faults.
    assert!((39..=41).contains(&wakeups_by(&wakeups[0], "timer")), "{wakeups}");
    assert!((2..20).contains(&wakeups_by(&wakeups[0], "waits")), "{wakeups}");
}

#[test]
fn a_waker_outside_the_target_is_named() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let chores = scratch.compile("chores.c", &["-O2", "-pthread"]);
    let mut worker = scratch.command(chores).args(["churn", "1"]).stdin(Stdio::piped()).start();
    worker.wait_for_output("done 1");
    let recorder = start_recording(&scratch, &["--scheduler", "--pid", &worker.pid().to_string()]);
    let mut input = worker.take_stdin();
    input.write_all(b"!").unwrap();
    worker.wait_for_output("done 2");
    recorder.stop(Signal::INT).assert_success();

    let wakers = scratch.view("out", "wakeups", &[])[0]["wakers"].clone();
    let us = wakers.as_array().unwrap().iter().find(|waker| waker["pid"] == std::process::id());
    let name = std::fs::read_to_string("/proc/self/comm").unwrap();
    assert_eq!(us.map(|waker| &waker["name"]), Some(&name.trim().into()), "{wakers}");
}

#[test]
fn runs_and_queue_delays_add_up() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let stolen_before = stolen_ms();
    let output = record_waits(&scratch, "--scheduler", "jostle");
    let stolen = stolen_ms() - stolen_before;
    let threads = scratch.view("out", "scheduler", &[]);
    let threads = threads.as_array().unwrap();
    assert_eq!(threads.len(), 2);
    for thread in threads {
        assert_near("running", thread["running_ms"].as_f64().unwrap(), 200.0, 15.0 + stolen / 2.0);
        // Both are held to one CPU, the first soon after it starts.
        assert!(thread["migrations"].as_u64().unwrap() <= 3, "{thread}");
    }
    let first = threads.iter().find(|thread| thread["tid"] == thread["pid"]).unwrap();
    let queued = first["delay_total_ms"].as_f64().unwrap();
    assert!(
        queued + stolen > measured(&output, "jostle") / 1000.0 * 0.85,
        "{first} against {output}"
    );

    let profile = smolder_store::read(&std::fs::read(scratch.join("out")).unwrap()).unwrap();
    assert!(
        profile.tables.runs.is_sorted_by(|a, b| a.cpu != b.cpu || a.time + a.duration <= b.time)
    );
}

#[test]
fn the_samplers_own_timer_is_no_wakeup() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    scratch.compile("split.c", &["-O2"]);
    let recorder = start_recording(&scratch, &["--all", "--scheduler", "./split", "0.5"]);
    let pid = recorder.pid() as i32;
    recorder.finish().assert_success();

    let profile = smolder_store::read(&std::fs::read(scratch.join("out")).unwrap()).unwrap();
    let is_collector = |thread| {
        profile.process_of(thread).pid == pid
            && &profile.strings[profile.threads[thread].name] == "collector"
    };
    assert!(profile.tables.runs.iter().any(|run| is_collector(run.thread)));
    let mut wakeups = profile.tables.wakeups.iter().filter(|wakeup| is_collector(wakeup.thread));
    assert!(wakeups.all(|wakeup| matches!(wakeup.waker, smolder_model::Waker::Thread(_))));
}
