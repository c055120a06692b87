//! `--cgroup`, `--cgroup-of` and `--unit`, on whichever hierarchy this machine has.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{ChildStdin, Stdio};

use smolder_collector::cgroup::Hierarchy;
use smolder_tests::*;

use crate::start_recording;

/// Removed when dropped, so it must outlive its processes.
struct Cgroup(PathBuf);

impl Cgroup {
    fn new(path: PathBuf) -> Option<Self> {
        fs::create_dir(&path).inspect_err(|_| skip("the right to make cgroups")).ok()?;
        Some(Self(path))
    }

    fn admit(&self, worker: &Worker) {
        fs::write(self.0.join("cgroup.procs"), worker.process.pid().to_string()).unwrap();
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}

struct Worker {
    process: Running,
    input: ChildStdin,
    batches: usize,
}

impl Worker {
    fn start(scratch: &Scratch, name: &str) -> Self {
        let program = scratch.compile_as(name, "chores.c", &["-O2", "-pthread"]);
        let mut process =
            scratch.command(program).args(["churn", "80"]).stdin(Stdio::piped()).start();
        process.wait_for_output("done 1");
        Self { input: process.take_stdin(), process, batches: 1 }
    }
}

fn work_together(workers: &mut [&mut Worker]) {
    workers.iter_mut().for_each(|worker| worker.input.write_all(b"!").unwrap());
    for worker in workers {
        worker.batches += 1;
        worker.process.wait_for_output(&format!("done {}", worker.batches));
    }
}

#[test]
fn only_the_chosen_cgroup_and_those_below_it_appear() {
    let Ok(hierarchy) = Hierarchy::find() else { return skip("cgroups") };
    let unit = format!("smolder-test-{}", std::process::id());
    let Some(chosen) = Cgroup::new(hierarchy.mount_point.join(format!("{unit}.service"))) else {
        return;
    };
    let below = Cgroup::new(chosen.0.join("below")).unwrap();
    let other = Cgroup::new(hierarchy.mount_point.join(format!("{unit}-other"))).unwrap();
    let scratch = Scratch::new();
    let [mut member, mut joiner, mut outsider] =
        ["member", "joiner", "outsider"].map(|name| Worker::start(&scratch, name));
    chosen.admit(&member);
    other.admit(&outsider);

    for target in [
        ["--cgroup", chosen.0.to_str().unwrap()],
        ["--cgroup", &format!("/{unit}.service")],
        ["--cgroup-of", &member.process.pid().to_string()],
        ["--unit", &unit],
    ] {
        other.admit(&joiner);
        let recorder = start_recording(&scratch, &target);
        // Nothing announces a process that is moved in, so its mappings must be found.
        below.admit(&joiner);
        work_together(&mut [&mut member, &mut joiner, &mut outsider]);
        recorder.stop(Signal::INT).assert_success();

        let counters = scratch.view("out", "counters", &[]);
        let sizes =
            counters.as_array().unwrap().iter().filter(|row| row["category"] == "Resident size");
        let names: Vec<_> = sizes.map(|row| row["name"].as_str().unwrap()).collect();
        assert!(names.contains(&"member") && !names.contains(&"outsider"), "{target:?} {names:?}");

        let stacks = scratch.folded("out", &[]);
        let counts = ["member", "joiner"].map(|name| stacks.of_process(name));
        assert_eq!(counts[0].total() + counts[1].total(), stacks.total(), "{target:?}\n{stacks}");
        for process in counts {
            assert!(
                process.weight(|stack| stack.has_path(&["main", "churn_butter"])) > 50,
                "{target:?}\n{stacks}"
            );
        }
    }
}

#[test]
fn what_is_no_cgroup_is_refused() {
    if Hierarchy::find().is_err() {
        return skip("cgroups");
    }
    let scratch = Scratch::new();
    for (target, message) in [
        (["--cgroup", scratch.path().to_str().unwrap()], "is not a cgroup"),
        (["--cgroup", "no/such"], "no/such is not a cgroup"),
        (["--cgroup-of", "99999999"], "no running process"),
        (["--unit", "smolder-absent"], "smolder-absent.service has no cgroup"),
    ] {
        scratch.smolder(&["record", "-o", "out"]).args(target).run().assert_error(message);
        assert!(!scratch.join("out").exists());
    }
}
