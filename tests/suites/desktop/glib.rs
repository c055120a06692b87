use smolder_tests::{Run, Scratch, Signal};

use crate::{FILE, mark_count, warnings};

const MARK: &str = "GSource.dispatch";
const MARKS: u64 = 50 * 4;

fn scratch_with_idlers() -> Scratch {
    let scratch = Scratch::new();
    let flags = scratch.command("pkg-config").args(["--cflags", "--libs", "glib-2.0"]).succeed();
    let flags: Vec<_> = flags.stdout.split_whitespace().collect();
    scratch.compile("desktop/idlers.c", &flags);
    scratch
}

#[test]
fn every_thread_sends_its_marks() {
    let scratch = scratch_with_idlers();
    scratch.smolder(&["record", "-o", FILE, "--", "./idlers"]).succeed();
    assert_eq!(mark_count(&scratch, MARK), MARKS);
}

#[test]
fn marks_from_a_pid_namespace_belong_to_their_process() {
    let scratch = scratch_with_idlers();
    scratch.smolder(&["record", "-o", FILE, "--", "unshare", "-pf", "./idlers"]).succeed();
    let marks = scratch.view(FILE, "marks", &["--process", "idlers"]);
    let dispatches = marks.as_array().unwrap().iter().filter(|mark| mark["name"] == MARK);
    assert_eq!(dispatches.count() as u64, MARKS);
}

#[test]
fn a_program_that_reuses_descriptors_runs_to_its_end() {
    let scratch = scratch_with_idlers();
    let outcome = scratch.smolder(&["record", "-o", FILE, "--", "./idlers", "reuse"]).succeed();
    assert_eq!(outcome.stdout, "done\n");
}

#[test]
fn a_program_runs_to_its_end_while_the_recorder_is_stopped() {
    let scratch = scratch_with_idlers();
    let mut recorder = scratch.smolder(&["record", "-o", FILE, "--", "./idlers", "wait"]).start();
    recorder.wait_for_output("waiting");
    recorder.signal(Signal::STOP);
    scratch.write("go", "");
    recorder.wait_for_output("done");
    recorder.stop(Signal::CONT).assert_success();
    assert!(warnings(&scratch).contains("recorder was stopped"), "{}", warnings(&scratch));
}
