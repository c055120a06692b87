//! The daemon, the helper and polkit, on a private system bus. All of this needs root.

mod authorization;
mod careless;
mod client;
mod files;
mod helper;
mod lifecycle;
mod tables;
mod target;
mod terminal;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use smolder_tests::{Run, Running, Scratch, SystemBus, User};

/// The arguments of `smolder record -o out.smolder ARGS`.
fn record<'a>(args: &[&'a str]) -> Vec<&'a str> {
    [&["record", "-o", OUTPUT], args].concat()
}

const OUTPUT: &str = "out.smolder";

/// A whole-system recording by an unprivileged user, which has sampled `split` for a while and
/// goes on until its standard input is closed.
fn start_recording(scratch: &Scratch, bus: &SystemBus) -> Running {
    scratch.compile("split.c", &["-O2"]);
    let script = "./split 0.2; echo ground; cat; echo input closed";
    let args = record(&["--all", "--", "sh", "-c", script]);
    let mut recorder = bus.smolder(User::Nobody, &args).stdin(Stdio::piped()).start();
    recorder.wait_for_output("ground");
    recorder
}

/// Asserts that an unprivileged user sees the kernel, and into a program that only root can read.
fn assert_sees_everything(scratch: &Scratch, bus: &SystemBus, sampler: &str) {
    let program = scratch.compile_as("roots-own", "split.c", &["-O2"]);
    fs::set_permissions(&program, fs::Permissions::from_mode(0o700)).unwrap();
    let secret = scratch.command(&program).arg("100").start();
    let copy = "dd if=/dev/zero of=/dev/null bs=1M count=2000";
    // Until the program has had a fifth of a second more, however busy the machine is.
    let ticks = format!("cut -d' ' -f14 /proc/{}/stat", secret.pid());
    let script = format!(
        "end=$(($({ticks}) + 20)); {copy}; until [ $({ticks}) -ge $end ]; do sleep 0.1; done"
    );
    bus.smolder(User::Nobody, &record(&["--all", "--", "sh", "-c", &script])).succeed();
    drop(secret);

    assert_eq!(scratch.info(OUTPUT)["sampler"], sampler);
    let stacks = scratch.folded(OUTPUT, &[]);
    let roots_own = stacks.of_process("roots-own");
    assert!(
        roots_own.percent(|stack| stack.has_path(&["main", "grind_barley"])) > 30.0,
        "{roots_own}"
    );
    let copier = stacks.of_process("dd");
    assert!(copier.weight_under("vfs_read_[k]") > 0, "{copier}");
}

fn descriptor_count(pid: u32) -> usize {
    fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count()
}

fn is_recording(pid: u32) -> bool {
    let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).unwrap().flatten();
    let mut targets = descriptors.filter_map(|entry| fs::read_link(entry.path()).ok());
    targets.any(|target| target.to_string_lossy().contains("[perf_event]"))
}

/// A field of `/proc/PID/status`, or nothing if the process is gone.
fn status_field(pid: u32, name: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
    Some(line.split_whitespace().next()?.to_owned())
}

fn has_ended(pid: u32) -> bool {
    status_field(pid, "State").is_none_or(|state| state == "Z")
}

fn paranoia() -> i32 {
    fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap().trim().parse().unwrap()
}
