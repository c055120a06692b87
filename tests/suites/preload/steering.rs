//! Pauses, snapshots, the flight recorder, and a recorder that goes away.

use std::io::Write;
use std::process::{ChildStdin, Stdio};

use crate::*;

const STEPS: [&str; 3] = ["step_a", "step_b", "step_c"];

/// A recording of `obedient`, which does what it is told.
struct Session {
    recorder: Running,
    orders: ChildStdin,
    given: usize,
}

impl Session {
    fn start(scratch: &Scratch, flags: &[&str]) -> Self {
        let flags = [TIMER_AND_MEMORY, flags].concat();
        let mut recorder = record(scratch, &flags, &["./obedient"]).stdin(Stdio::piped()).start();
        recorder.wait_for_output("Recording with");
        Self { orders: recorder.take_stdin(), recorder, given: 0 }
    }

    /// Waits for the program itself, which may outlive the recorder.
    fn order(&mut self, orders: &str) {
        for order in orders.chars() {
            writeln!(self.orders, "{order}").unwrap();
            self.given += 1;
        }
        let done = format!("done {}.", self.given);
        wait_until(&done, || self.recorder.stdout().contains(&done));
    }

    /// The recorder does one thing at a time, so a snapshot also proves that it has done the rest.
    fn snapshot(&mut self, number: u32) {
        self.recorder.signal(Signal::USR1);
        self.recorder.wait_for_output(&format!("out.{number}.smolder"));
    }

    fn toggle_pause(&mut self, answer: &str, snapshot: u32) {
        self.recorder.signal(Signal::USR2);
        self.recorder.wait_for_output(answer);
        self.snapshot(snapshot);
    }

    fn finish(self) -> Outcome {
        drop(self.orders);
        self.recorder.finish().assert_success()
    }
}

/// For each step, the bytes that it leaked and whether it has samples.
fn steps_in(scratch: &Scratch, file: &str) -> [(u64, bool); 3] {
    let [leaked, cpu] = ["leaked", "cpu"].map(|it| scratch.folded(file, &["--weight", it]));
    let under =
        |folded: &Folded, step| folded.weight(|it| it.has_path(&["obedient", "_start", step]));
    STEPS.map(|step| (under(&leaked, step), under(&cpu, step) > 0))
}

#[test]
fn a_pause_leaves_a_gap_and_a_snapshot_has_all_so_far() {
    let scratch = scratch_with(&["preload/obedient.c"]);
    let mut session = Session::start(&scratch, &[]);
    session.order("a");
    session.toggle_pause("Paused", 1);
    session.order("b");
    session.toggle_pause("Resumed", 2);
    session.order("c");
    session.finish();
    assert_eq!(steps_in(&scratch, "out.1.smolder"), [(1000, true), (0, false), (0, false)]);
    assert_eq!(steps_in(&scratch, FILE), [(1000, true), (0, false), (1000, true)]);
    assert!(weighed(&scratch, "cpu").total() < 250);
}

#[test]
fn a_delay_keeps_out_even_the_first_allocations() {
    let scratch = scratch_with(&["preload/obedient.c"]);
    let mut session = Session::start(&scratch, &["--delay", "1000"]);
    session.order("a");
    session.toggle_pause("Resumed", 1);
    session.order("b");
    session.finish();
    assert_eq!(weighed(&scratch, "allocated").total(), 1000);
    assert_eq!(steps_in(&scratch, FILE), [(0, false), (1000, true), (0, false)]);
}

#[test]
fn the_flight_recorder_keeps_recent_stacks_whole() {
    let scratch = scratch_with(&["preload/obedient.c"]);
    let mut session = Session::start(&scratch, &["--keep-last", "3"]);
    session.order("asss");
    session.snapshot(1);
    session.order("b");
    session.finish();
    assert_eq!(steps_in(&scratch, FILE), [(0, false), (1000, true), (0, false)]);
}

#[test]
fn a_stopped_recorder_holds_nobody_up_and_owns_up_to_the_loss() {
    let scratch = scratch_with(&["preload/obedient.c"]);
    let mut session = Session::start(&scratch, &[]);
    session.recorder.signal(Signal::STOP);
    session.order("m");
    session.recorder.signal(Signal::CONT);
    session.snapshot(1);
    session.order("c");
    session.finish();

    let profile = profile(&scratch);
    let lost = profile.tables.lost(smolder_model::LossKind::Allocations);
    assert!(lost > 0 && profile.tables.heap.len() as u64 + lost > 2_000_000, "{lost}");
    assert_eq!(steps_in(&scratch, FILE)[2], (1000, true));
}

#[test]
fn the_program_outlives_a_recorder_that_is_killed_or_done() {
    let scratch = scratch_with(&["preload/obedient.c"]);
    for signal in [Signal::KILL, Signal::INT] {
        let mut session = Session::start(&scratch, &["--leave-running"]);
        session.order("a");
        session.recorder.signal(signal);
        wait_until("the recorder to end", || session.recorder.has_exited());
        session.order("mb");
    }
    assert_eq!(steps_in(&scratch, FILE), [(1000, true), (0, false), (0, false)]);
}
