use std::path::PathBuf;

use smolder_tests::{Run, Scratch, SessionBus, Signal, User, have_program, wait_until};

use crate::{FILE, compile, having, number, warnings};

fn marker(scratch: &Scratch) -> PathBuf {
    compile(scratch, "marker.c", &["sysprof-capture-4"])
}

pub fn count(scratch: &Scratch, name: &str) -> usize {
    let summary = scratch.view(FILE, "mark-summary", &[]);
    having(&summary, "name", name).first().map_or(0, |row| number(row, "count") as usize)
}

#[test]
fn a_gtk_program_gives_its_marks_logs_counters_and_calls() {
    if !have_program("xvfb-run") {
        return;
    }
    let scratch = Scratch::new();
    let mill = compile(&scratch, "mill.c", &["gtk4", "sysprof-capture-4"]);
    let bus = SessionBus::start(&scratch, User::Current);
    let mut record = scratch.command("xvfb-run");
    record.arg("--auto-servernum").arg(scratch.program("smolder"));
    record.args(["record", "-o", FILE, "--session-bus", "--"]).arg(mill);
    record.envs([("GSK_RENDERER", "cairo"), ("GDK_DEBUG", "gl-disable"), ("GTK_A11Y", "none")]);
    record.env("DBUS_SESSION_BUS_ADDRESS", bus.address()).succeed();

    let marks = scratch.view(FILE, "marks", &[]);
    let batches: Vec<_> =
        having(&marks, "name", "grind").iter().map(|mark| mark["message"].clone()).collect();
    assert_eq!(batches, (1..=20).map(|n| format!("batch {n}")).collect::<Vec<_>>());
    assert!(!having(&marks, "name", "frameclock cycle").is_empty());
    assert!(number(&scratch.info(FILE), "duration_s") < 120.0, "early marks stretch the recording");

    let logs = scratch.view(FILE, "logs", &[]);
    assert_eq!(
        (having(&logs, "domain", "Mill").len(), having(&logs, "severity", "warning").len()),
        (20, 4)
    );
    let counters = scratch.view(FILE, "counters", &[]);
    let sacks = having(&counters, "name", "Sacks")[0];
    assert_eq!(["min", "mean", "max"].map(|key| number(sacks, key).round()), [10.0, 105.0, 200.0]);
    assert_eq!(having(&scratch.view(FILE, "dbus", &[]), "member", "Ground").len(), 20);

    let during = scratch.folded(FILE, &["--during-mark", "grind"]);
    assert!(during.percent(|stack| stack.has("grind_batch")) > 80.0);
}

#[test]
fn late_frames_are_found_and_explained() {
    let scratch = Scratch::new();
    scratch.smolder(&["record", "-o", FILE, "--"]).arg(marker(&scratch)).arg("frames").succeed();
    let marks = scratch.view(FILE, "marks", &[]);
    let late: Vec<_> =
        marks.as_array().unwrap().iter().filter(|mark| mark["late"] == true).collect();
    assert_eq!(
        late.iter().map(|mark| &mark["message"]).collect::<Vec<_>>(),
        ["number 10", "number 20", "number 30"]
    );
    let text = scratch.smolder(&["report", FILE, "--view", "mark-summary"]).succeed().stdout;
    assert!(text.contains("3 of 30 frames took longer than 16.7 ms"), "{text}");
    let summary = scratch.smolder(&["report", FILE]).succeed().stdout;
    assert!(summary.contains("3 of 30 frames") && summary.contains("--mark "), "{summary}");
    assert_eq!(scratch.view(FILE, "mark-summary", &["--frame-budget", "100000"])[0]["late"], 0);

    let one = scratch.folded(FILE, &["--mark", &late[0]["id"].to_string()]);
    assert!(one.percent(|stack| stack.has("slow_frame")) > 90.0);
    assert!(one.total() * 2 < scratch.folded(FILE, &[]).weight_under("slow_frame"));
}

#[test]
fn every_thread_gets_a_ring_and_rings_wrap() {
    let scratch = Scratch::new();
    scratch.smolder(&["record", "-o", FILE, "--"]).arg(marker(&scratch)).arg("threads").succeed();
    assert_eq!((count(&scratch, "thread"), count(&scratch, "burst")), (300, 40_000));
}

#[test]
fn a_program_outlives_its_recorder_unharmed() {
    for signal in [Signal::TERM, Signal::KILL] {
        let scratch = Scratch::new();
        let mut record = scratch.smolder(&["record", "-o", FILE, "--", "sh", "-c"]);
        // The shell keeps the signal that the recorder passes on from reaching the program.
        let script = format!("{} outlive & wait", marker(&scratch).display());
        let mut recorder = record.arg(script).start();
        recorder.wait_for_output("marked");
        recorder.signal(signal);
        wait_until("the recorder's end", || recorder.has_exited());
        scratch.write("go", "");
        wait_until("the program's end", || scratch.join("survived").exists());
        if signal == Signal::TERM {
            assert_eq!((count(&scratch, "before"), count(&scratch, "after")), (1, 0));
        }
    }
}

#[test]
fn garbage_in_one_ring_costs_only_that_ring() {
    let scratch = Scratch::new();
    scratch.smolder(&["record", "-o", FILE, "--"]).arg(marker(&scratch)).arg("garbage").succeed();
    assert_eq!((count(&scratch, "before"), count(&scratch, "after")), (1, 1));
    assert!(warnings(&scratch).contains("damaged its buffer"));
}

#[test]
fn marks_from_before_a_delay_ends_are_left_out() {
    let scratch = Scratch::new();
    let mut record = scratch.smolder(&["record", "-o", FILE, "--delay", "600", "--"]);
    record.arg(marker(&scratch)).arg("frames").run();
    assert_eq!(count(&scratch, "frame"), 0);
}
