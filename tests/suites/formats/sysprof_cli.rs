//! Scripts that were written for `sysprof-cli`.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use rustix::process::Signal;
use smolder_tests::*;

use crate::*;

#[test]
fn a_link_records_the_system_into_a_capture() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    scratch.compile_as("old-script", "split.c", &["-O2"]);
    symlink(scratch.program("smolder"), scratch.join("sysprof-cli")).unwrap();
    let command = "sh -c './old-script 0.3; echo $GRAIN; exit 7'";
    let arguments = ["--no-throttle", "--no-memory", "-e", "GRAIN=rye", "-c", command];
    let _turn = crate::record_alone();
    let outcome = scratch.command(scratch.join("sysprof-cli")).args(arguments).succeed();
    assert_eq!(outcome.stdout, "rye\n");
    assert!(outcome.stderr.contains("--no-throttle has no effect"), "{}", outcome.stderr);

    assert_eq!(fs::metadata(scratch.join("capture.syscap")).unwrap().mode() & 0o137, 0);
    let stacks = scratch.folded("capture.syscap", &[]).of_process("old-script");
    assert!(stacks.percent(|it| it.has("grind_barley")) > 40.0, "{stacks:?}");
    let info = scratch.info("capture.syscap");
    let counters = info["counters"].to_string();
    assert_eq!(info["sampler"], "sysprof");
    assert!(counters.contains("Combined") && !counters.contains("Used"), "{counters}");
}

#[test]
fn a_pid_confines_the_capture_and_a_signal_ends_it() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let target = scratch.command(scratch.compile("split.c", &["-O2"])).arg("100").start();
    let pid = target.pid().to_string();
    let _turn = crate::record_alone();
    let mut recorder = scratch.smolder(&["sysprof-cli", "-p", &pid, "attached"]).start();
    recorder.wait_for_output("Recording");
    scratch.compile_as("launched", "split.c", &["-O2"]);
    scratch.smolder(&["sysprof-cli", "--pid", &pid, "both", "--", "./launched", "0.2"]).succeed();
    recorder.stop(Signal::INT).assert_success();
    for (file, expected) in [("attached", &["split"][..]), ("both", &["launched", "split"])] {
        let mut names = sums(&scratch.view(file, "processes", &[]), "name", "total");
        // Between its fork and its exec, the command has the name of the thread that made it.
        names.retain(|name, _| !["smolder", "launch"].contains(&name.as_str()));
        assert_eq!(Vec::from_iter(names.keys()), expected);
    }
}

#[test]
fn an_old_capture_is_kept_unless_forced_and_a_failure_leaves_none() {
    let scratch = Scratch::new();
    let old = scratch.write("old", "precious");
    scratch
        .smolder(&["sysprof-cli", "--no-perf", "old", "--", "true"])
        .run()
        .assert_error("--force");
    scratch
        .smolder(&["sysprof-cli", "--no-perf", "-f", "old", "--", "./absent"])
        .run()
        .assert_error("absent");
    assert_eq!(fs::read(old).unwrap(), b"precious");
    scratch
        .smolder(&["sysprof-cli", "--no-perf", "new", "--", "./absent"])
        .run()
        .assert_error("absent");
    assert!(!scratch.join("new").exists());
    scratch.smolder(&["sysprof-cli", "--no-perf", "-f", "old", "--", "true"]).succeed();
    assert_eq!(scratch.info("old")["samples"], 0);
}

#[test]
fn merging_keeps_each_captures_names_and_counters() {
    let scratch = Scratch::new();
    scratch.write("first", made::syscap::example(false).file());
    let mut second = made::syscap::Capture::new(false);
    second
        .process(10, "mill")
        .sample(10, &[0x1010])
        .define_counter(10, 1, "Bran")
        .set_counter(10, 1, 5);
    scratch.write("second", second.bundle(&[(10, [0x1010, 0x1010], "sift")]).file());
    scratch.write(
        "merged",
        scratch.smolder(&["sysprof-cli", "--merge", "first", "second"]).succeed().stdout_bytes,
    );
    let expected = [folded_lines(&scratch, "first", &[]), vec!["mill;sift 1".into()]].concat();
    assert_eq!(folded_lines(&scratch, "merged", &[]), expected);
    assert_eq!(rows(&scratch.info("merged")["counters"]).len(), 3);
}
