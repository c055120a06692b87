//! `smolder symbolize` adds names afterwards, from a directory or from a server on loopback.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use smolder_tests::{Run, Running, Scratch, have_program, have_root, wait_for, wait_until};

use crate::builds::{shell, spin};
use crate::finding::have_sandbox;
use crate::recordings::{FILE, assert_calls, record, user_stacks};

const INLINED: [&str; 4] = ["main", "mid", "leaf", "inl_[i]"];
const STRIP: &str = "mkdir debug; objcopy --only-keep-debug spin debug/anything; strip spin";

/// A recording of a stripped program, whose debug file is in `debug`.
fn unnamed_recording(preparation: &str) -> Scratch {
    let (scratch, _) = spin("-DSECONDS=0.1", preparation);
    assert_eq!(record(&scratch, "-- ./spin").weight_under("leaf"), 0);
    scratch
}

/// elfutils' server for the files in `debug`. It listens on every interface, so it gets a network
/// of its own that has only loopback.
struct Server {
    _process: Running,
    pid: String,
}

impl Server {
    fn start(scratch: &Scratch) -> Self {
        let mut command = scratch.command("bwrap");
        command.args(["--dev-bind", "/", "/", "--unshare-net", "sh", "-c"]);
        let process = command.arg("echo $$; exec debuginfod -F -d :memory: -p 8002 debug").start();
        let pid = wait_for("its pid", || Some(process.stdout().split_once('\n')?.0.to_owned()));
        let server = Self { _process: process, pid };
        let ask = "for file in debug/*; do rm -rf probe; debuginfod-find debuginfo $file; done";
        wait_until("debuginfod to index its files", || {
            let mut probe = server.client(scratch, "sh");
            probe.args(["-ec", ask]).env("DEBUGINFOD_CACHE_PATH", "probe").run().code() == 0
        });
        server
    }

    fn client(&self, scratch: &Scratch, program: impl AsRef<OsStr>) -> Command {
        let mut command = scratch.command("nsenter");
        command.args(["--net", "--target", &self.pid]).arg(program);
        command.env("DEBUGINFOD_URLS", "http://127.0.0.1:8002").env("no_proxy", "*");
        command
    }
}

#[test]
fn a_directory_names_a_program_that_is_gone() {
    let scratch = unnamed_recording(STRIP);
    let before = user_stacks(&scratch, FILE).total();
    shell(&scratch, &format!("rm spin; ln -s {FILE} link"));
    let outcome = scratch.smolder(&["symbolize", "link", "--debug-dir", "debug"]).succeed();
    assert!(outcome.stdout.contains("spin: named"), "{}", outcome.stdout);

    let stacks = user_stacks(&scratch, FILE);
    assert_calls(&stacks, &INLINED);
    assert_eq!(stacks.total(), before);
    assert_eq!(scratch.join(FILE).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!scratch.smolder(&["info", FILE]).succeed().stdout.contains("--debug-dir"));
}

#[test]
fn another_builds_file_is_refused_and_the_recording_is_left_alone() {
    let other = "strip spin; mkdir debug; gcc -O1 -g -DLEAF=other $SRC/spin.c -o debug/spin.debug";
    let scratch = unnamed_recording(other);
    let before = fs::read(scratch.join(FILE)).unwrap();
    let outcome = scratch.smolder(&["symbolize", FILE, "--debug-dir", "debug"]).succeed();
    assert!(outcome.stdout.contains("no debug file for it was found"), "{}", outcome.stdout);
    assert_eq!(fs::read(scratch.join(FILE)).unwrap(), before);
}

#[test]
fn mistakes_are_explained_and_cost_nothing() {
    let scratch = unnamed_recording(STRIP);
    let before = fs::read(scratch.join(FILE)).unwrap();
    scratch.write("cut.smolder", &before[..before.len() - 9]);
    scratch.write("stacks.folded", "main 1\n");
    for (arguments, message) in [
        (&["missing"][..], "missing"),
        (&["stacks.folded"], "not a .smolder file"),
        (&["cut.smolder"], "cut short"),
        (&[FILE, "--debug-dir", "nowhere"], "nowhere"),
        (&[FILE, "--debuginfod"], "DEBUGINFOD_URLS"),
        (&[FILE, "-o", "cut.smolder"], "--force"),
        (&[FILE, "-o", "nowhere/new"], "cannot write nowhere/new"),
    ] {
        scratch.smolder(&["symbolize"]).args(arguments).run().assert_error(message);
    }
    let mut command = scratch.smolder(&["symbolize", FILE, "--debuginfod"]);
    command.env("DEBUGINFOD_URLS", "file:///nowhere").env("PATH", scratch.path());
    command.run().assert_error("debuginfod-find is not installed");

    scratch.smolder(&["symbolize", FILE, "--debug-dir", "debug", "-o", "new"]).succeed();
    assert_calls(&user_stacks(&scratch, "new"), &INLINED);
    assert_eq!(fs::read(scratch.join(FILE)).unwrap(), before);
}

#[test]
fn an_import_whose_binary_was_missing_is_named_later() {
    if !have_program("perf") || !have_root() {
        return;
    }
    // Without PIE, file offsets and addresses differ.
    let (scratch, _) = spin("-no-pie -fno-omit-frame-pointer", "");
    shell(&scratch, "perf record -q -N --buildid-mmap -g -e cpu-clock:u ./spin");
    shell(&scratch, "mkdir debug; mv spin debug/moved");
    scratch.smolder(&["symbolize", "perf.data", "-o", FILE]).succeed();
    assert_eq!(user_stacks(&scratch, FILE).weight_under("leaf"), 0);
    scratch.smolder(&["symbolize", FILE, "--debug-dir", "debug"]).succeed();
    assert!(user_stacks(&scratch, FILE).percent(|stack| stack.has_calls(&INLINED)) > 80.0);
}

#[test]
fn debuginfod_is_asked_only_on_request_and_its_cache_is_used() {
    if !have_root() || !have_sandbox() || !have_program("debuginfod") || !have_program("dwz") {
        return;
    }
    let share = "gcc -O1 -g $SRC/spin.c -o other; dwz -m common -M /nowhere/common spin other";
    let scratch = unnamed_recording(&format!("{share}\n{STRIP}; mv common debug"));
    let server = Server::start(&scratch);
    let online = |arguments: &[&str]| {
        server.client(&scratch, scratch.program("smolder")).args(arguments).succeed()
    };
    online(&["record", "-o", "unasked", "--", "./spin"]);
    online(&["symbolize", "unasked"]);
    assert_eq!(user_stacks(&scratch, "unasked").weight_under("leaf"), 0);

    online(&["symbolize", FILE, "--debuginfod"]);
    assert_calls(&user_stacks(&scratch, FILE), &INLINED);
    drop(server);
    assert_calls(&record(&scratch, "-- ./spin"), &INLINED);
}
