use crate::*;

#[test]
fn the_command_keeps_its_input_output_and_status() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let mut record = scratch.smolder(&["record", "-o", FILE, "--", "sh", "-c", "cat; exit 7"]);
    let outcome = record.run_with_input(b"barley");
    assert_eq!((outcome.code(), outcome.stdout.as_str()), (7, "barley"), "{outcome}");
    assert!(is_whole(&read(scratch.join(FILE)).unwrap()));
    assert_eq!(scratch.smolder(&["record", "sh", "-c", "kill -KILL $$"]).run().code(), 137);
}

#[test]
fn the_command_keeps_its_limits_and_ignored_signals() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let probe = "sh -c 'ulimit -Sn; env --list-signal-handling true 2>&1'";
    let run = |recorder: &str| {
        let script = format!("ulimit -Sn 64; trap '' HUP INT USR1; exec {recorder} {probe}");
        scratch.command("sh").args(["-c", &script]).succeed().stdout
    };
    let recorded = run(&format!("{} record --", scratch.program("smolder").display()));
    assert!(recorded.starts_with("64\nHUP"));
    assert_eq!(recorded, run(""));
}

#[test]
fn a_command_that_outlasts_the_duration_is_ended_unless_it_should_run_on() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    for (flag, runs_on) in [("--no-counters", false), ("--leave-running", true)] {
        let args = ["record", "-fo", FILE, "--duration", "0.3", flag, "--", "sleep", "600"];
        let mut recorder = scratch.smolder(&args).start();
        wait_until("the recorder's exit", || recorder.has_exited());
        assert_eq!(is_running(pid_of(&read(scratch.join(FILE)).unwrap(), "sleep")), runs_on);
        let said = recorder.finish().assert_success().stderr;
        assert_eq!(said.contains("the command was sent SIGTERM"), !runs_on, "{said}");
    }
}
