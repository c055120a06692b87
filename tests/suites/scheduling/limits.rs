//! Locked memory, open files, lost records and what the kernel refuses to ordinary users.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use smolder_tests::*;

use crate::warnings;

const CROWD: usize = 200;

/// Whether users may sample their own programs, and no more.
fn is_own_code_only() -> bool {
    let level = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap_or_default();
    if level.trim() != "2" {
        skip("kernel.perf_event_paranoid to be 2");
    }
    level.trim() == "2"
}

/// `smolder record ARGS` with the embedded sampler, after `ulimit LIMIT`.
fn limited(scratch: &Scratch, user: User, limit: &str, args: &str) -> Command {
    let script = format!("ulimit {limit} && exec \"$0\" record --sampler embedded {args}");
    let mut command = scratch.command_as(user, "sh");
    command.args(["-c", &script]).arg(scratch.program("smolder"));
    command
}

/// `chores`, and a library for each thread of its crowd.
fn scratch_with_crowd() -> Scratch {
    let scratch = Scratch::new();
    scratch.compile("chores.c", &["-O2", "-pthread"]);
    // Without build ids, the copies are different binaries.
    let library = scratch.compile_as(
        "lib.so",
        "chores.c",
        &["-O2", "-shared", "-fPIC", "-Wl,--build-id=none"],
    );
    for number in 0..CROWD {
        fs::copy(&library, scratch.join(format!("lib{number}.so"))).unwrap();
    }
    scratch
}

#[track_caller]
fn assert_whole_crowd(scratch: &Scratch) {
    let functions = scratch.view("out", "functions", &[]);
    let in_library =
        |row: &&serde_json::Value| row["name"] == "churn_butter" && row["library"] != "chores";
    assert_eq!(functions.as_array().unwrap().iter().filter(in_library).count(), CROWD);
}

#[test]
fn an_ordinary_user_records_their_own_code_and_is_told_what_is_missing() {
    if !have_root() || !is_own_code_only() {
        return;
    }
    let scratch = Scratch::new();
    scratch.compile("chores.c", &["-O2", "-pthread"]);
    let record =
        |args: &str| limited(&scratch, User::Nobody, "-c 0", &format!("-o out {args}")).run();
    for refused in
        ["--all", "--pid 1", "--off-cpu -- true", "--kernel-only -- true", "--event cs -- true"]
    {
        record(refused).assert_error("perf_event_paranoid is 2");
    }
    record("-- ./chores churn 200").assert_success();
    assert!(warnings(&scratch, "out").contains("only user code"));
    assert!(
        scratch.folded("out", &[]).weight(|stack| stack.has_path(&[
            "_start",
            "main",
            "churn_butter"
        ])) > 100
    );
}

#[test]
fn a_low_lock_limit_shrinks_the_buffers_or_is_named() {
    if !have_root() || !is_own_code_only() {
        return;
    }
    let scratch = Scratch::new();
    scratch.compile("chores.c", &["-O2", "-pthread"]);
    // Each stays until its input closes, so the second has what the first leaves of the allowance.
    let start = |file| {
        let args = format!("-o {file} -- ./chores churn 200");
        let mut recorder =
            limited(&scratch, User::Nobody, "-l 64", &args).stdin(Stdio::piped()).start();
        wait_until("it records or fails", || {
            recorder.stdout().contains("done") || recorder.has_exited()
        });
        (file, recorder)
    };
    for (file, mut recorder) in ["first", "second"].map(start) {
        if recorder.has_exited() {
            recorder.finish().assert_error("ulimit -l is 64 KiB");
            continue;
        }
        drop(recorder.take_stdin());
        recorder.finish().assert_success();
        assert!(warnings(&scratch, file).contains("ulimit -l is 64 KiB"));
        assert!(scratch.folded(file, &[]).weight_under("churn_butter") > 0);
    }
}

#[test]
fn a_low_limit_on_open_files_costs_nothing_and_stays_with_the_command() {
    if !have_root() {
        return;
    }
    let scratch = scratch_with_crowd();
    let outcome =
        limited(&scratch, User::Current, "-Sn 64", "-o out -- ./chores crowd 200").succeed();
    assert!(outcome.stdout.contains("limit 64"), "{outcome}");
    assert_whole_crowd(&scratch);
}

#[test]
fn attaching_to_many_threads_raises_the_soft_limit_or_names_the_hard_one() {
    if !have_root() {
        return;
    }
    let scratch = scratch_with_crowd();
    let mut crowd =
        scratch.command("./chores").args(["crowd", "200"]).stdin(Stdio::piped()).start();
    let mut input = crowd.take_stdin();
    input.write_all(b"!").unwrap();
    crowd.wait_for_output("loaded");
    let attach = |limit| {
        limited(&scratch, User::Current, limit, &format!("-e faults -o out --pid {}", crowd.pid()))
    };
    attach("-n 64").run().assert_error("limit of 64 open files");

    let mut recorder = attach("-Sn 64").start();
    recorder.wait_for_output("Recording with");
    drop(input);
    recorder.finish().assert_success();
    assert_whole_crowd(&scratch);
}

#[test]
fn losses_are_counted_and_threads_and_mappings_are_read_again() {
    if !have_root() {
        return;
    }
    let scratch = scratch_with_crowd();
    let mut recorder = limited(&scratch, User::Current, "-c 0", "-o out -- ./chores crowd 200")
        .env("CHORES_FLOOD", "1")
        .stdin(Stdio::piped())
        .start();
    let mut input = recorder.take_stdin();
    recorder.wait_for_output("ready");
    recorder.signal(Signal::STOP);
    input.write_all(b"!").unwrap();
    recorder.wait_for_output("loaded");
    recorder.signal(Signal::CONT);
    recorder.signal(Signal::USR1);
    recorder.wait_for_output("Wrote a snapshot");
    drop(input);
    recorder.finish().assert_success();

    let info = scratch.info("out");
    assert!(info["lost"].as_u64().unwrap() > 0, "{info}");
    assert!(info["warnings"].to_string().contains("news of processes"), "{info}");
    assert_whole_crowd(&scratch);
}
