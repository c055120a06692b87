//! Processes are followed alike whether they were launched or were running already.

use std::process::Stdio;

use smolder_tests::{Folded, Run, Scratch, Signal, have_program, have_root};

use crate::builds::build;
use crate::recordings::{
    FILE, SPIN, WHOLE_SYSTEM, assert_calls, record, start_recording, user_stacks,
};

fn lifetime(afterwards: &str) -> Scratch {
    build(&format!("gcc -O1 -g -pthread $SRC/lifetime.c -o life\n{afterwards}")).0
}

/// Runs `life ARGUMENTS` launched, then attached, and has `check` judge both recordings.
fn launched_and_attached(scratch: &Scratch, arguments: &str, check: impl Fn(&Folded)) {
    println!("launched");
    check(&record(scratch, &format!("-- ./life {arguments}")));
    println!("attached");
    std::fs::remove_file(scratch.join(FILE)).unwrap();
    let mut command = scratch.command(scratch.join("life"));
    let mut target =
        command.args(arguments.split(' ')).env("WAIT", "1").stdin(Stdio::piped()).start();
    target.wait_for_output("ready");
    let recorder = start_recording(scratch, &["--pid", &target.pid().to_string()]);
    drop(target.take_stdin());
    target.finish().assert_success();
    recorder.finish().assert_success();
    check(&user_stacks(scratch, FILE));
}

/// The rows of the processes that had more than a few samples.
fn busy_processes(scratch: &Scratch) -> usize {
    let bytes = std::fs::read(scratch.join(FILE)).unwrap();
    let profile = smolder_store::read(&bytes).unwrap();
    let mut samples = vec![0; profile.processes.len()];
    for sample in profile.samples.iter().flat_map(|samples| samples.iter()) {
        samples[profile.threads[sample.thread].process.0 as usize] += 1;
    }
    samples.iter().filter(|&&count| count >= 25).count()
}

#[test]
fn children_that_never_exec_have_their_parents_code() {
    let scratch = lifetime("");
    launched_and_attached(&scratch, "fork", |stacks| {
        assert_calls(stacks, &["main", "in_child", "mid", "leaf"]);
        assert_eq!(busy_processes(&scratch), 4);
    });
}

#[test]
fn short_lived_threads() {
    launched_and_attached(&lifetime(""), "threads", |stacks| {
        assert_calls(stacks, &["worker", "mid", "leaf"]);
        assert!(stacks.of_process("life").weight_under("leaf") > 120, "{stacks}");
    });
}

#[test]
fn a_thread_outlives_the_main_thread() {
    launched_and_attached(&lifetime(""), "outlive", |stacks| {
        assert_calls(&stacks.of_process("life"), &["worker", "mid", "leaf"]);
    });
}

#[test]
fn exec_from_a_thread_replaces_the_code_at_the_same_addresses() {
    let scratch = lifetime(
        "gcc -O1 -no-pie -pthread $SRC/lifetime.c -o life
        gcc -O1 -no-pie -DLEAF=successor $SRC/spin.c -o spin",
    );
    launched_and_attached(&scratch, "exec ./spin", |stacks| {
        assert_calls(&stacks.of_process("life"), &SPIN);
        assert_calls(&stacks.of_process("spin"), &["main", "mid", "successor"]);
    });
}

#[test]
fn a_renamed_process_keeps_its_code() {
    launched_and_attached(&lifetime(""), "rename", |stacks| {
        assert_calls(&stacks.of_process("renamed"), &SPIN);
    });
}

#[test]
fn a_library_takes_the_place_of_another() {
    let scratch = lifetime(
        "echo 'static void NAME(void (*f)(double)) { f(TIME); } void call(void *f) { NAME(f); }' > a.c
        gcc -shared -fPIC -DNAME=first -DTIME=0.08 a.c -o 1.so; gcc -shared -fPIC -DNAME=other -DTIME=0.081 a.c -o 2.so",
    );
    let places = scratch.command("./life").args(["reload", "./1.so", "./2.so"]).succeed().stdout;
    assert_eq!(places.lines().next(), places.lines().last());
    launched_and_attached(&scratch, "reload ./1.so ./2.so", |stacks| {
        for name in ["first", "other"] {
            let share = stacks.percent(|stack| stack.has_path(&["main", "call", name, "mid"]));
            assert!((35.0..65.0).contains(&share), "{stacks}");
        }
    });
}

#[test]
fn a_pid_that_is_used_again_is_another_process() {
    if !have_root() || !have_program("unshare") {
        return;
    }
    // The recorder is inside the namespace too, so that it sees the same pids.
    let scratch = lifetime("");
    let mut command = scratch.command("unshare");
    command.args(["--pid", "--fork", "--mount-proc"]).arg(scratch.program("smolder"));
    command.args(["record", "-o", FILE, "--", "./life", "reuse"]).succeed();
    let stacks = user_stacks(&scratch, FILE);
    assert_calls(&stacks.of_process("first"), &["mid", "leaf"]);
    assert_calls(&stacks.of_process("second"), &["mid", "leaf"]);
    assert_eq!(busy_processes(&scratch), 2);
}

#[test]
fn a_process_that_was_running_before_a_whole_system_recording() {
    if !have_root() {
        return;
    }
    let name = format!("old{}", std::process::id());
    let scratch = lifetime(&format!("mv life {name}"));
    let mut command = scratch.command(scratch.join(&name));
    let mut target = command.arg("fork").env("WAIT", "1").stdin(Stdio::piped()).start();
    target.wait_for_output("ready");
    let recorder = start_recording(&scratch, &WHOLE_SYSTEM);
    drop(target.take_stdin());
    target.finish().assert_success();
    recorder.stop(Signal::INT).assert_success();
    assert_calls(
        &user_stacks(&scratch, FILE).of_process(&name),
        &["main", "in_child", "mid", "leaf"],
    );
}
