//! `--syscalls`, and the files that it names. All of this needs root.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Read, Write};
use std::process::Stdio;
use std::time::Duration;

use rustix::io::Errno;
use serde_json::{Value, json};
use smolder_collector::cgroup::Hierarchy;
use smolder_tests::*;

use crate::{FILE, having, number, warnings};

const RECORD: [&str; 5] = ["record", "--force", "--syscalls", "-o", FILE];

fn with_clerk() -> Option<Scratch> {
    let scratch = have_root().then(Scratch::new)?;
    scratch.compile("clerk.c", &["-O2", "-Wall", "-Werror", "-pthread"]);
    Some(scratch)
}

fn record(scratch: &Scratch, command: &[&str]) -> Outcome {
    scratch.smolder(&RECORD).arg("--").args(command).succeed()
}

/// Some values of the one row whose `key` is `name`.
#[track_caller]
fn values(view: &Value, key: &str, name: &str, keys: &[&str]) -> Value {
    let rows = having(view, key, name);
    assert_eq!(rows.len(), 1, "{name} in {view:#}");
    keys.iter().map(|key| rows[0][key].clone()).collect()
}

#[track_caller]
fn counts(calls: &Value, name: &str) -> Value {
    values(calls, "name", name, &["count", "errors", "unfinished"])
}

#[track_caller]
fn bytes(files: &Value, path: &str) -> Value {
    values(files, "path", path, &["bytes_read", "bytes_written"])
}

fn path(scratch: &Scratch, name: &str) -> String {
    scratch.join(name).display().to_string()
}

#[test]
fn counts_are_exact_and_leave_other_processes_out() {
    let Some(scratch) = with_clerk() else { return };
    let _stranger = scratch.command("sh").args(["-c", "while ./clerk count; do :; done"]).start();
    record(&scratch, &["./clerk", "count"]);
    let calls = scratch.view(FILE, "calls", &[]);
    assert_eq!(counts(&calls, "getppid"), json!([100_000, 0, 0]));
    assert_eq!(counts(&calls, "fchdir"), json!([300, 300, 0]));
    assert_eq!(counts(&calls, "getpgrp"), json!([700, 0, 0]));
    assert_eq!(counts(&calls, "exit"), json!([4, 0, 4]));
    assert_eq!(counts(&calls, "execve"), json!([1, 0, 0]));

    let nap = having(&calls, "name", "nanosleep")[0];
    assert!(number(nap, "min_ms") >= 50.0, "{nap}");
    let slowest = scratch.view(FILE, "slowest-calls", &[]);
    let span = having(&slowest, "name", "nanosleep")[0];
    assert_eq!(span["id"], nap["slowest_id"]);
    assert_eq!(span["callers"][1], "take_a_nap", "{span}");
}

#[test]
fn a_call_that_a_signal_ends_was_interrupted() {
    let Some(scratch) = have_root().then(Scratch::new) else { return };
    let script = "import signal; signal.signal(signal.SIGALRM, print); \
                  signal.setitimer(signal.ITIMER_REAL, 0.5); signal.pause()";
    record(&scratch, &["/usr/bin/python3", "-c", script]);
    let slowest = scratch.view(FILE, "slowest-calls", &[]);
    assert_eq!(values(&slowest, "name", "pause", &["errno"]), json!([Errno::INTR.raw_os_error()]));
}

#[test]
fn a_real_program_has_the_counts_that_strace_gives() {
    if !have_root() || !have_program("strace") {
        return;
    }
    let scratch = Scratch::new();
    for index in 0..50 {
        scratch.write(format!("tree/{}/{index}", index % 7), "x".repeat(1000 * index));
    }
    let copy = ["cp", "-r", "tree", "copy"];
    let columns = ["-c", "-U", "name,calls,errors", "-o", "strace.txt"];
    scratch.command("strace").args(columns).args(copy).succeed();
    fs::remove_dir_all(scratch.join("copy")).unwrap();
    record(&scratch, &copy);

    let summary = fs::read_to_string(scratch.join("strace.txt")).unwrap();
    let mut expected = BTreeMap::from([("exit_group", [1.0, 0.0])]);
    for line in summary.lines().skip(2).take_while(|line| !line.starts_with('-')) {
        let words = Vec::from_iter(line.split_whitespace());
        let figure = |index| words.get(index).map_or(0.0, |word: &&str| word.parse().unwrap());
        expected.insert(words[0], [figure(1), figure(2)]);
    }
    let calls = scratch.view(FILE, "calls", &[]);
    let found = calls.as_array().unwrap().iter().map(|call| {
        (call["name"].as_str().unwrap(), [number(call, "count"), number(call, "errors")])
    });
    assert_eq!(BTreeMap::from_iter(found), expected);
    assert_eq!(
        bytes(&scratch.view(FILE, "files", &[]), &path(&scratch, "copy/0/49")),
        json!([0, 49_000])
    );
}

#[test]
fn each_file_socket_and_pipe_has_its_own_bytes() {
    let Some(scratch) = with_clerk() else { return };
    let output = record(&scratch, &["./clerk", "files"]).stdout;
    let files = scratch.view(FILE, "files", &[]);
    for (name, read, written) in [
        ("ledger", 5640, 100_000),
        ("draft", 0, 1),
        ("letter", 0, 20),
        ("odd \x1b[31m<b>\u{fffd}", 0, 300),
        ("copy", 0, 5000),
    ] {
        assert_eq!(bytes(&files, &path(&scratch, name)), json!([read, written]), "{name}");
    }
    let ledger = having(&files, "path", &path(&scratch, "ledger"))[0];
    // Two opens, 100 writes, fsync, close, 10 reads and a copy.
    assert_eq!([&ledger["calls"], &ledger["opens"]], [115, 2]);
    assert_eq!(ledger["by_call"]["fsync"]["calls"], 1);
    assert!(number(ledger, "total_ms") > number(&ledger["by_call"]["fsync"], "total_ms"));

    let (port, pipe) = output.trim().split_once(' ').unwrap();
    assert_eq!(bytes(&files, &format!("pipe:[{pipe}]")), json!([7, 7]));
    assert_eq!(bytes(&files, "unix counter"), json!([50, 50]));
    let connections = scratch.view(FILE, "files", &["--match", &format!("tcp → 127.0.0.1:{port}")]);
    let [client, server] = [true, false].map(|is_client| {
        let mut paths = connections.as_array().unwrap().iter().filter_map(|it| it["path"].as_str());
        paths.find(|path| path.ends_with(&format!(":{port}")) == is_client).unwrap()
    });
    assert_eq!([bytes(&files, client), bytes(&files, server)], [json!([0, 50]), json!([50, 0])]);

    let text = scratch.smolder(&["report", FILE, "--view", "files"]).succeed().stdout;
    assert!(text.contains("odd ") && !text.contains('\x1b'), "{text}");
    let recording = smolder_store::read(&fs::read(scratch.join(FILE)).unwrap()).unwrap();
    assert!(!format!("{:?}", recording.strings).contains("what the files hold"));

    let summary = scratch.view(FILE, "summary", &[]);
    let findings = having(&summary["findings"], "kind", "repeated_opens");
    let lost = format!("`clerk` failed to find `{}` 300 times", path(&scratch, "shelf/lost.conf"));
    let opened = format!("`clerk` opened `{}` 201 times", path(&scratch, "copy"));
    assert_eq!(findings.len(), 2, "{summary:#}");
    for (finding, expected) in findings.into_iter().zip([lost, opened]) {
        assert!(finding["text"].as_str().unwrap().contains(&expected), "{finding}");
    }
    // The time is that of the opens alone, and not of the copying or closing.
    let opens = &having(&files, "path", &path(&scratch, "copy"))[0]["by_call"];
    let opens_ms = number(&opens["creat"], "total_ms") + number(&opens["openat"], "total_ms");
    let text = having(&summary["findings"], "kind", "repeated_opens")[1]["text"].as_str().unwrap();
    let (figure, unit) = text.rsplit_once("took ").unwrap().1.split_once(' ').unwrap();
    let scale = [("µs.", 1e-3), ("ms.", 1.0), ("s.", 1e3)].into_iter().find(|it| it.0 == unit);
    let said_ms = figure.parse::<f64>().unwrap() * scale.unwrap().1;
    assert!((said_ms / opens_ms - 1.0).abs() < 0.01, "{text} {opens_ms}");
}

#[test]
fn more_files_than_the_kernel_holds_at_once_are_all_named() {
    let Some(scratch) = with_clerk() else { return };
    record(&scratch, &["./clerk", "search"]);
    let recording = smolder_store::read(&fs::read(scratch.join(FILE)).unwrap()).unwrap();
    let uses = recording.tables.file_uses.iter().filter(|row| row.not_found == 1);
    let numbers = uses.filter_map(|row| recording.strings[row.path].strip_prefix("/none/"));
    let mut numbers = Vec::from_iter(numbers.map(|number| number.parse::<u32>().unwrap()));
    numbers.sort_unstable();
    assert!(numbers.iter().copied().eq(0..70_000), "{} {}", numbers.len(), warnings(&scratch));
}

#[test]
fn a_32_bit_program_has_its_own_numbers() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    scratch.compile("clerk32.S", &["-m32", "-nostdlib", "-static"]);
    record(&scratch, &["sh", "-c", "./clerk32 > five"]);
    let calls = scratch.view(FILE, "calls", &["--process", "clerk32"]);
    assert_eq!(counts(&calls, "write"), json!([1, 0, 0]));
    assert_eq!(bytes(&scratch.view(FILE, "files", &[]), &path(&scratch, "five")), json!([0, 5]));
}

#[test]
fn a_running_process_has_names_for_what_it_opened_earlier() {
    let Some(scratch) = with_clerk() else { return };
    let Ok(hierarchy) = Hierarchy::find() else { return skip("cgroups") };
    let cgroup = tempfile::tempdir_in(hierarchy.mount_point).unwrap().keep();
    let mut clerk = scratch.command("./clerk").arg("serve").stdin(Stdio::piped()).start();
    let mut input = clerk.take_stdin();
    clerk.wait_for_output("round 1");
    let pid = clerk.pid().to_string();
    fs::write(cgroup.join("cgroup.procs"), &pid).unwrap();

    for (round, target) in (2..).zip([["--pid", &pid], ["--cgroup", cgroup.to_str().unwrap()]]) {
        let mut recorder = scratch.smolder(&RECORD).args(target).start();
        recorder.wait_for_output("Recording with");
        input.write_all(b"!").unwrap();
        clerk.wait_for_output(&format!("round {round}"));
        let is_reading = || fs::read_to_string(format!("/proc/{pid}/syscall")).unwrap();
        wait_until("the next read", || is_reading().starts_with("0 "));
        recorder.stop(Signal::INT).assert_success();

        assert_eq!(
            bytes(&scratch.view(FILE, "files", &[]), &path(&scratch, "journal")),
            json!([0, 5000])
        );
        let calls = scratch.view(FILE, "calls", &[]);
        assert_eq!(counts(&calls, "pwrite64"), json!([500, 0, 0]));
        assert_eq!(counts(&calls, "read"), json!([1, 0, 1]));
        assert_eq!(calls.as_array().unwrap().len(), 3, "{calls:#}");
    }
    drop(clerk);
    fs::remove_dir(cgroup).unwrap();
}

#[test]
fn a_whole_pid_namespace_is_counted_by_its_own_pids() {
    let Some(scratch) = with_clerk() else { return };
    let mut unshare = scratch.command("unshare");
    unshare.args(["--pid", "--fork", "--mount-proc"]).arg(scratch.program("smolder"));
    unshare.args(RECORD).args(["--all", "--", "./clerk", "count"]).succeed();
    let calls = scratch.view(FILE, "calls", &["--process", "clerk"]);
    assert_eq!(counts(&calls, "getppid"), json!([100_000, 0, 0]));
}

#[test]
fn waits_and_the_critical_path_name_the_file() {
    let Some(scratch) = with_clerk() else { return };
    scratch.command("mkfifo").arg("store.db").succeed();
    let recorder = scratch.smolder(&RECORD).args(["--off-cpu", "--", "./clerk", "save"]).start();
    let mut store = fs::File::open(scratch.join("store.db")).unwrap();
    for _ in 0..4 {
        std::thread::sleep(Duration::from_millis(250));
        store.read_exact(&mut [0; 4096]).unwrap();
    }
    recorder.finish().assert_success();

    let store = path(&scratch, "store.db");
    let text = scratch.smolder(&["report", FILE, "--view", "critical-path"]).succeed().stdout;
    assert!(text.contains(&format!(" in `write` to `{store}`, called from `")), "{text}");
    let stretches = scratch.view(FILE, "critical-path", &[]);
    assert_eq!(having(&stretches, "file", &store).len(), 4, "{stretches:#}");
    let functions = scratch.view(FILE, "functions", &["--weight", "blocked"]);
    let heaviest = &functions[0];
    assert!(number(&heaviest["files"], &store) > 0.99 * number(heaviest, "self"), "{heaviest}");
}

#[test]
fn what_is_lacking_is_said_before_the_command_runs() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let touch = ["--", "touch", "ran"];
    let as_nobody = scratch.smolder_as(User::Nobody, &RECORD).args(touch).run();
    as_nobody
        .assert_error("Counting system calls needs BPF, and either root or Smolder's service.");
    let with_timer = scratch.smolder(&RECORD).args(["--sampler", "timer"]).args(touch).run();
    with_timer.assert_error("The timer sampler cannot record system calls");
    assert!(!scratch.join("ran").exists() && !scratch.join(FILE).exists());
}
