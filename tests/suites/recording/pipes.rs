//! A recording streams to a pipe, whatever its reader does.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Command;

use crate::*;

/// `smolder record -o OUTPUT ARGS`, with standard output on the named pipe `pipe`.
fn record_to_pipe(scratch: &Scratch, output: &str, args: &[&str]) -> (Running, File) {
    scratch.command("mkfifo").arg("pipe").succeed();
    let mut command = scratch.command("sh");
    command.args(["-c", "exec \"$0\" \"$@\" >pipe"]).arg(scratch.program("smolder"));
    let recorder = command.args(["record", "-o", output]).args(args).start();
    (recorder, File::open(scratch.join("pipe")).unwrap())
}

fn shell(scratch: &Scratch, script: &str) -> Command {
    let mut command = scratch.command("bash");
    command.args(["-eo", "pipefail", "-c", script]).arg(scratch.program("smolder"));
    command
}

/// Leaves the pipe no room.
fn fill(scratch: &Scratch) {
    let mut pipe = File::options().write(true).open(scratch.join("pipe")).unwrap();
    rustix::io::ioctl_fionbio(&pipe, true).unwrap();
    while pipe.write(&[0]).is_ok() {}
}

#[test]
fn samples_come_while_recording_and_the_commands_output_stays_out() {
    if !have_root() {
        return;
    }
    let scratch = scratch_with_split();
    let command = ["--", "sh", "-c", "echo chatter; exec ./split 600"];
    let (recorder, mut pipe) = record_to_pipe(&scratch, "-", &command);
    let mut bytes = Vec::new();
    while smolder_store::read(&bytes).map_or(0, |so_far| so_far.sample_count()) < 50 {
        let mut buffer = [0; 4096];
        let count = pipe.read(&mut buffer).unwrap();
        assert!(count > 0, "the stream ended");
        bytes.extend(&buffer[..count]);
    }
    recorder.signal(Signal::INT);
    pipe.read_to_end(&mut bytes).unwrap();
    let outcome = recorder.finish().assert_success();
    assert!(outcome.stderr.contains("chatter") && outcome.stderr.contains("to standard output"));
    let received = smolder_store::read(&bytes).unwrap();
    assert!(is_whole(&received));
    assert_eq!(received.sample_count(), samples_said(&outcome));
}

#[test]
fn a_flight_recorder_sends_one_whole_recording() {
    if !have_root() {
        return;
    }
    let scratch = scratch_with_split();
    let script = "$0 record -o /dev/stdout --keep-last 1 --duration 2.2 -- ./split 600 | cat >out";
    let outcome = shell(&scratch, script).succeed();
    let received = read(scratch.join("out")).unwrap();
    assert!(is_whole(&received) && received.duration() == smolder_model::NANOS_PER_SECOND);
    assert_eq!(received.sample_count(), samples_said(&outcome));
}

#[test]
fn a_named_pipe_waits_for_its_reader() {
    if !have_root() {
        return;
    }
    let scratch = scratch_with_split();
    let script = "mkfifo pipe; $0 record -o pipe -- ./split 0.05 & sleep 0.3
                  $0 export - --format folded <pipe; wait $!";
    assert!(shell(&scratch, script).succeed().folded().weight_under("grind_barley") > 0);
}

#[test]
fn a_closed_pipe_ends_the_recording() {
    if !have_root() {
        return;
    }
    let scratch = scratch_with_split();
    let (recorder, pipe) = record_to_pipe(&scratch, "/dev/stdout", &["--", "./split", "600"]);
    drop(pipe);
    recorder.finish().assert_error("its reader closed the pipe");
}

#[test]
fn a_stalled_pipe_does_not_keep_the_recorder_from_stopping() {
    if !have_root() {
        return;
    }
    let scratch = scratch_with_split();
    let (mut recorder, _unread) = record_to_pipe(&scratch, "-", &["--", "./split", "600"]);
    recorder.wait_for_output("Recording with");
    fill(&scratch);
    recorder.stop(Signal::TERM).assert_error("its reader has stopped reading");
}
