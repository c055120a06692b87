//! `record --ssh`, against a real sshd on loopback. All of this needs root.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::process::{Pid, kill_process, kill_process_group};
use smolder_tests::*;

const OUT: &str = "out.smolder";

fn with_split() -> Option<Scratch> {
    let scratch = (have_root() && have_program("ssh")).then(Scratch::new)?;
    scratch.compile("split.c", &["-O2"]);
    Some(scratch)
}

/// Records a command that grinds until it is ended. Gives its pid and that of the recorder there.
fn start_grinding(scratch: &Scratch, sshd: &Sshd, flags: &[&str]) -> (Running, [String; 2]) {
    let script = "echo pids $$ $PPID .; exec ../split 1000";
    let mut recorder =
        sshd.record(&["-o", OUT]).args(flags).args(["--", "sh", "-c", script]).start();
    recorder.wait_for_output(" .\n");
    let stderr = recorder.stderr();
    let mut pids = stderr.split_once("pids ").unwrap().1.split(' ').map(String::from);
    wait_until("named samples", || grinding(scratch, OUT) > 100);
    (recorder, [pids.next().unwrap(), pids.next().unwrap()])
}

fn grinding(scratch: &Scratch, file: &str) -> u64 {
    let export = scratch.smolder(&["export", "--format", "folded", file]).run();
    export.folded().weight_under("grind_barley")
}

fn has_ended(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, |stat| stat.contains(") Z "))
}

#[test]
fn arguments_stay_text_and_names_come_back() {
    let Some(scratch) = with_split() else { return };
    let sshd = Sshd::start(&scratch);
    let words =
        ["a b", "$(touch hit)", "'; touch hit; '", "\"`touch hit`\"", "\\\n*", "", "-h", "é"];
    let script = "printf '%s|' \"$@\" > words; echo ground; ../split 0.3; rm ../split; exit 7";
    let outcome = sshd.record(&["-o", OUT, "--", "sh", "-c", script, "sh"]).args(words).run();
    assert_eq!(outcome.code(), 7, "{outcome}");
    assert!(outcome.stderr.contains("ground\n") && outcome.stdout.is_empty(), "{outcome}");
    assert_eq!(fs::read_to_string(sshd.home().join("words")).unwrap(), words.join("|") + "|");
    assert!(!sshd.home().join("hit").exists());

    assert!(grinding(&scratch, OUT) > 50);
    let info = scratch.info(OUT);
    assert_eq!(info["sampler"], "embedded");
    assert!(!info["warnings"].to_string().contains("cut short"), "{info}");
}

#[test]
fn snapshots_and_ctrl_c_work_as_they_do_here() {
    let Some(scratch) = with_split() else { return };
    let sshd = Sshd::start(&scratch);
    let (mut recorder, pids) = start_grinding(&scratch, &sshd, &[]);
    recorder.signal(Signal::USR1);
    recorder.wait_for_output("Wrote a snapshot");
    let in_snapshot = grinding(&scratch, "out.1.smolder");
    assert!(in_snapshot > 100);
    recorder.signal(Signal::USR2);
    recorder.wait_for_output("Paused");

    // A terminal sends it to ssh as well.
    kill_process_group(Pid::from_raw(recorder.pid() as i32).unwrap(), Signal::INT).unwrap();
    let outcome = recorder.finish().assert_success();
    assert!(outcome.stderr.contains("was sent SIGTERM"), "{outcome}");
    assert!(!outcome.stderr.contains("still running"), "{outcome}");
    assert!(grinding(&scratch, OUT) >= in_snapshot);
    wait_until("the other end to leave", || pids.iter().all(|pid| has_ended(pid)));
}

#[test]
fn a_flight_recorder_keeps_only_the_recent_past() {
    let Some(scratch) = with_split() else { return };
    let sshd = Sshd::start(&scratch);
    sshd.record(&["-o", OUT, "--keep-last", "1", "-d", "3.5", "--", "../split", "1000"]).succeed();
    assert_eq!(scratch.info(OUT)["duration_s"], 1.0);
    assert!((1..=1000).contains(&grinding(&scratch, OUT)));
}

#[test]
fn a_dropped_connection_keeps_what_arrived_and_ends_the_other_side() {
    let Some(scratch) = with_split() else { return };
    let sshd = Sshd::start(&scratch);
    let (recorder, pids) = start_grinding(&scratch, &sshd, &[]);
    kill_process(Pid::from_raw(sshd.client_pid()).unwrap(), Signal::KILL).unwrap();
    let outcome = recorder.finish().assert_error("The connection to granary was lost.");
    assert!(!outcome.stderr.contains("SIGTERM"), "{outcome}");
    assert!(grinding(&scratch, OUT) > 100);
    assert!(scratch.info(OUT)["warnings"].to_string().contains("was lost"));
    wait_until("the other end to leave", || pids.iter().all(|pid| has_ended(pid)));
}

fn replace(program: &Path, script: &str) {
    fs::remove_file(program).unwrap();
    fs::write(program, format!("#!/bin/sh\n{script}\n")).unwrap();
    fs::set_permissions(program, fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn each_obstacle_is_named_and_leaves_no_file() {
    if !have_root() || !have_program("ssh") {
        return;
    }
    let scratch = Scratch::new();
    let sshd = Sshd::start(&scratch);
    let assert_refusal = |text: &str| {
        sshd.record(&["-o", OUT, "--", "no-such-mill"]).run().assert_error(text);
        assert!(!scratch.join(OUT).exists());
    };
    assert_refusal("On granary: The command no-such-mill was not found.");

    let smolder = sshd.home().join(".local/bin/smolder");
    replace(&smolder, "echo \"error: unrecognized subcommand '$1'\" >&2; exit 2");
    assert_refusal("The Smolder on granary is too old");
    replace(&smolder, "printf '\\nsmolder link 2\\n'");
    assert_refusal("The Smolder on granary is too different");
    replace(&smolder, "printf '\\nsmolder link 1\\n\\377\\377\\377\\377\\377\\377\\377\\377'");
    assert_refusal("Smolder did not answer on granary.");
    fs::remove_file(smolder).unwrap();
    assert_refusal("granary has no smolder command.");
    scratch.write("user-key.pub", "");
    assert_refusal("ssh could not log in to granary. root@127.0.0.1: Permission denied");

    let mut option = scratch.smolder(&["record", "--ssh=-V", "-o", OUT]);
    option.env("PATH", sshd.path()).run().assert_error("names no machine");
}
