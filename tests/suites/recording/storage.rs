//! Nothing that was recorded is lost to a full disk, a kill or a snapshot.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;

use rustix::process::{Pid, kill_process};

use crate::*;

/// Records `split` to a disk of its own. Also gives that disk, as seen from outside.
fn record_to_small_disk(scratch: &Scratch, args: &[&str]) -> (Running, PathBuf, Running) {
    let script = "mkdir disk; mount -t tmpfs -o size=2m none disk; echo mounted; exec sleep 600";
    let mut holder = scratch.command("unshare").args(["--mount", "sh", "-ec", script]).start();
    holder.wait_for_output("mounted");
    let disk = PathBuf::from(format!("/proc/{}/cwd/disk", holder.pid()));
    let mut record = scratch.smolder(&["record", "-o"]);
    let recorder = record.arg(disk.join(FILE)).args(args).args(["--", "./split", "600"]).start();
    wait_until("samples in the file", || samples_in(disk.join(FILE)) >= 50);
    (recorder, disk, holder)
}

fn fill(disk: &Path) {
    std::fs::write(disk.join("filler"), vec![0; 4 << 20]).unwrap_err();
}

#[test]
fn a_full_disk_leaves_the_flight_recorders_last_file() {
    if !have_root() {
        return;
    }
    let scratch = scratch_with_split();
    let (recorder, disk, _holder) = record_to_small_disk(&scratch, &["--keep-last", "60"]);
    let before = samples_in(disk.join(FILE));
    // Each new file frees the room of the one before, so that must be taken as well.
    let _in_use = std::fs::File::open(disk.join(FILE)).unwrap();
    fill(&disk);
    let outcome = recorder.finish().assert_error("No space left on device");
    let kept = read(disk.join(FILE)).unwrap();
    assert!(is_whole(&kept) && kept.sample_count() >= before);
    assert_eq!(kept.sample_count(), samples_said(&outcome));
}

#[test]
fn a_snapshot_that_does_not_fit_costs_nothing() {
    if !have_root() {
        return;
    }
    let scratch = scratch_with_split();
    let (mut recorder, disk, _holder) = record_to_small_disk(&scratch, &["--rate", "5000"]);
    fill(&disk);
    recorder.signal(Signal::USR1);
    recorder.wait_for_output("No snapshot was written");
    std::fs::remove_file(disk.join("filler")).unwrap();
    let outcome = recorder.stop(Signal::INT).assert_success();
    let kept = read(disk.join(FILE)).unwrap();
    assert!(is_whole(&kept));
    assert_eq!(kept.sample_count(), samples_said(&outcome));
    assert_eq!(disk.read_dir().unwrap().count(), 1);
}

#[test]
fn force_on_a_full_disk_leaves_the_older_file() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let script = "mkdir disk; mount -t tmpfs -o size=4k none disk; echo older >disk/out
                  $0 record -fo disk/out -- true; status=$?; cat disk/out >kept; exit $status";
    let mut command = scratch.command("unshare");
    command.args(["--mount", "sh", "-c", script]).arg(scratch.program("smolder"));
    command.run().assert_error("No space left on device");
    assert_eq!(std::fs::read_to_string(scratch.join("kept")).unwrap(), "older\n");
}

/// `smolder record -o FILE ARGS`, as a direct child, with a fault in some of its system calls.
fn record_with_fault(scratch: &Scratch, fault: &[&str], args: &[&str]) -> Running {
    let mut command = scratch.command("strace");
    command.args(["-D", "-f", "-o", "trace"]).args(fault).arg(scratch.program("smolder"));
    command.args(["record", "--no-counters", "-o", FILE]).args(args).start()
}

#[test]
fn a_fault_at_any_step_of_renewal_leaves_the_flight_recorder_a_whole_file() {
    if !have_root() || !have_program("strace") {
        return;
    }
    let home = scratch_with_split();
    let target = home.command("./split").arg("600").start();
    let args = ["--keep-last", "60", "--pid", &target.pid().to_string()];
    // Each is in the fifth renewal, by when samples have come. Each syncs its file and its folder.
    let steps = [("fsync", 9), ("linkat", 5), ("?rename,?renameat,renameat2", 5)];
    let mut runs = Vec::new();
    for (calls, nth) in steps {
        for fault in ["signal=KILL", "error=EIO"] {
            let scratch = Scratch::new();
            let injection = format!("--inject={calls}:{fault}:when={nth}+");
            let trace = format!("--trace={calls}");
            runs.push((record_with_fault(&scratch, &[&trace, &injection], &args), scratch, fault));
        }
    }
    for (recorder, scratch, fault) in runs {
        let outcome = recorder.finish();
        let kept = read(scratch.join(FILE)).unwrap();
        assert!(is_whole(&kept) && kept.sample_count() > 0, "{outcome}");
        if fault == "signal=KILL" {
            assert_eq!(outcome.status.signal(), Some(9));
        } else {
            assert_eq!(kept.sample_count(), samples_said(&outcome));
            outcome.assert_error("Input/output error");
        }
    }
}

#[test]
fn the_recording_goes_on_while_a_snapshot_waits_for_names() {
    if !have_root() || !have_program("strace") {
        return;
    }
    let scratch = Scratch::new();
    scratch.compile("split.c", &["-O2", "-g", "-gsplit-dwarf"]);
    let mut files = scratch.path().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let names = files.find(|path| path.extension().is_some_and(|it| it == "dwo")).unwrap();
    let path = format!("--trace-path={}", names.display());
    let fault = [&path, "--inject=?open,openat:delay_enter=600s"];
    let args = ["--", "./split", "600"];
    let mut recorder = record_with_fault(&scratch, &fault, &args);
    wait_until("samples in the file", || samples_in(scratch.join(FILE)) >= 50);

    recorder.signal(Signal::USR1);
    for _ in 0..4 {
        let before = samples_in(scratch.join(FILE));
        wait_until("more samples", || samples_in(scratch.join(FILE)) > before);
    }
    assert!(!scratch.join("out.1.smolder").exists());
    let while_waiting = samples_in(scratch.join(FILE));

    let status = std::fs::read_to_string(format!("/proc/{}/status", recorder.pid())).unwrap();
    let tracer = status.lines().find_map(|line| line.strip_prefix("TracerPid:")).unwrap();
    kill_process(Pid::from_raw(tracer.trim().parse().unwrap()).unwrap(), Signal::KILL).unwrap();
    recorder.wait_for_output("Wrote a snapshot");
    recorder.stop(Signal::INT).assert_success();
    assert!(samples_in(scratch.join("out.1.smolder")) < while_waiting);
    let snapshot = scratch.folded("out.1.smolder", &[]);
    assert!(snapshot.percent(|stack| stack.has("main")) > 80.0, "{snapshot}");
}
