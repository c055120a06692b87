//! What needs the preload library: allocations, the timer sampler and `smolder doctor`.

mod allocations;
mod bypasses;
mod doctor;
mod harmless;
mod obstacles;
mod steering;
mod timer;

use std::process::Command;

use smolder_model::Snapshot;
use smolder_tests::*;

const FILE: &str = "out.smolder";
const LIBRARY: &str = "libsmolder_preload.so";

/// The timer needs no privilege, so tests use it unless they are about perf.
const TIMER: &[&str] = &["--sampler", "timer"];
const TIMER_AND_MEMORY: &[&str] = &["--sampler", "timer", "--memory"];

/// With the library beside `smolder`, and these workloads built without frame pointers.
fn scratch_with(sources: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    scratch.program(LIBRARY);
    for source in sources {
        scratch.compile(source, &["-O2", "-fomit-frame-pointer", "-pthread"]);
    }
    scratch
}

/// Builds `NAME.so`, whose function `NAME` has a frame of `frame_bytes`.
fn compile_plugin(scratch: &Scratch, name: &str, frame_bytes: usize) {
    let defines = [format!("-DNAME={name}"), format!("-DFRAME={frame_bytes}")];
    let flags = ["-O2", "-shared", "-fPIC", &defines[0], &defines[1]];
    scratch.compile_as(&format!("{name}.so"), "preload/plugin.c", &flags);
}

fn record_as(scratch: &Scratch, user: User, flags: &[&str], command: &[&str]) -> Command {
    let mut recorder = scratch.smolder_as(user, &["record", "--force", "-o", FILE]);
    recorder.args(flags).arg("--").args(command);
    recorder
}

fn record(scratch: &Scratch, flags: &[&str], command: &[&str]) -> Command {
    record_as(scratch, User::Current, flags, command)
}

fn weighed(scratch: &Scratch, weight: &str) -> Folded {
    scratch.folded(FILE, &["--weight", weight])
}

fn profile(scratch: &Scratch) -> Snapshot {
    smolder_store::read(&std::fs::read(scratch.join(FILE)).unwrap()).unwrap()
}

fn is_complete(stack: &FoldedStack) -> bool {
    !stack.has("[truncated]")
}

/// Runs `smolder ARGS` as an unprivileged user under a seccomp filter like a container's, which
/// refuses perf events whatever the kernel's settings are.
fn without_perf(scratch: &Scratch, args: &[&str]) -> Command {
    let jail = scratch.compile("preload/no_perf.c", &[]);
    let user = if rustix::process::geteuid().is_root() { User::Nobody } else { User::Current };
    let mut command = scratch.command_as(user, jail);
    command.arg(scratch.program("smolder")).args(args);
    command
}
