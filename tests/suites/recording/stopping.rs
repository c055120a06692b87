use smolder_model::{EventId, NANOS_PER_SECOND};

use crate::*;

#[test]
fn sigint_and_sigterm_finish_the_file_and_leave_the_target_running() {
    if !have_root() {
        return;
    }
    let scratch = scratch_with_split();
    let mut target = scratch.command("./split").arg("600").start();
    for signal in [Signal::INT, Signal::TERM] {
        start_recording(&scratch, &["--pid", &target.pid().to_string()])
            .stop(signal)
            .assert_success();
        assert!(is_whole(&read(scratch.join(FILE)).unwrap()));
        assert!(scratch.folded(FILE, &[]).percent(|stack| stack.has("main")) > 90.0);
        std::fs::remove_file(scratch.join(FILE)).unwrap();
    }
    assert!(!target.has_exited());
}

#[test]
fn after_sigkill_the_file_opens_with_its_names_and_a_warning() {
    if !have_root() {
        return;
    }
    let scratch = scratch_with_split();
    let recorder = start_recording(&scratch, &["--", "./split", "600"]);
    wait_until("names in the file", || scratch.folded(FILE, &[]).weight_under("grind_oats") > 0);
    recorder.stop(Signal::KILL);
    assert!(scratch.folded(FILE, &[]).weight_under("grind_oats") > 0);
    assert!(scratch.info(FILE)["warnings"].to_string().contains("truncated"));
}

#[test]
fn snapshots_are_whole_and_the_recording_goes_on() {
    if !have_root() {
        return;
    }
    let scratch = scratch_with_split();
    let mut recorder = start_recording(&scratch, &["--", "./split", "600"]);
    let mut before = 0;
    for name in ["out.1.smolder", "out.2.smolder"] {
        recorder.signal(Signal::USR1);
        recorder.wait_for_output(name);
        let snapshot = read(scratch.join(name)).unwrap();
        assert!(is_whole(&snapshot) && snapshot.sample_count() > before);
        assert!(scratch.folded(name, &[]).percent(|stack| stack.has("main")) > 90.0);
        before = snapshot.sample_count();
        wait_until("more samples", || samples_in(scratch.join(FILE)) > before);
    }
    recorder.stop(Signal::INT).assert_success();
}

#[test]
fn a_pause_leaves_a_gap() {
    if !have_root() {
        return;
    }
    let scratch = scratch_with_split();
    let mut recorder = start_recording(&scratch, &["--", "./split", "600"]);
    let profile = || read(scratch.join(FILE)).unwrap();
    let last_sample = |profile: &Snapshot| profile.samples[EventId(0)].iter().last().unwrap().time;
    recorder.signal(Signal::USR2);
    wait_until("two seconds without samples", || {
        let profile = profile();
        profile.end - last_sample(&profile) > 2 * NANOS_PER_SECOND
    });
    let paused = profile();
    recorder.signal(Signal::USR2);
    recorder.wait_for_output("Resumed");
    wait_until("samples after the pause", || last_sample(&profile()) > paused.end);
    recorder.stop(Signal::INT).assert_success();
    let times = Vec::from_iter(profile().samples[EventId(0)].iter().map(|it| it.time));
    assert!(times.windows(2).any(|pair| pair[1] - pair[0] > NANOS_PER_SECOND));
}

#[test]
fn a_delay_leaves_out_the_start_and_still_names_what_was_loaded_then() {
    if !have_root() {
        return;
    }
    let scratch = scratch_with_split();
    std::fs::copy(scratch.join("split"), scratch.join("early")).unwrap();
    let command = ["sh", "-c", "./early 0.05; exec ./split 600"];
    start_recording(&scratch, &[&["--delay", "1.5", "--"], &command[..]].concat())
        .stop(Signal::INT);
    let folded = scratch.folded(FILE, &[]);
    assert!(folded.percent(|stack| stack.has_path(&["split", "main"])) > 90.0, "{folded}");
    assert_eq!(folded.weight_under("early"), 0);
}

#[test]
fn an_attached_recording_ends_with_its_target() {
    if !have_root() {
        return;
    }
    let scratch = scratch_with_split();
    let target = scratch.command("./split").arg("600").start();
    let recorder = start_recording(&scratch, &["--pid", &target.pid().to_string()]);
    drop(target);
    recorder.finish().assert_success();
    assert!(is_whole(&read(scratch.join(FILE)).unwrap()));
}
