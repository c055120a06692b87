//! Probes go away when they cost too much, and when the recorder does.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use smolder_tests::*;

use crate::*;

/// Whether the code of a program that the test has started differs from its file.
pub fn is_probed(service: &Service) -> bool {
    let open = |name: &str| File::open(format!("/proc/{}/{name}", service.pid())).unwrap();
    let maps = fs::read_to_string(format!("/proc/{}/maps", service.pid())).unwrap();
    let line = maps.lines().find(|line| line.contains(" r-xp ")).unwrap();
    let fields = Vec::from_iter(line.split([' ', '-']));
    let [start, end, offset] = [0, 1, 4].map(|at| u64::from_str_radix(fields[at], 16).unwrap());
    let read = |name: &str, position: u64| {
        let mut code = vec![0; (end - start) as usize];
        open(name).read_exact_at(&mut code, position).unwrap();
        code
    };
    read("mem", start) != read("exe", offset)
}

#[test]
fn a_killed_recorder_leaves_no_probe_behind() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let program = scratch.compile(SHAPES, &OPTIMISED);
    let mut target = Service::start(scratch.command(program).arg("serve"));
    let recorder = start(&mut trace(&scratch, &["leaf", "recurse"], &["--pid", &target.pid()]));
    target.ask("1");
    assert!(is_probed(&target));
    writeln!(target.input, "20000000").unwrap();
    recorder.stop(Signal::KILL);
    wait_until("the code to be restored", || !is_probed(&target));
    target.ask("2");
    target.assert_ends_well();
}

#[test]
fn a_probe_that_distorts_the_program_is_removed_alone() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    scratch.compile(SHAPES, &OPTIMISED);
    trace(&scratch, &["leaf", "recurse"], &["--", "./shapes", "30000000"]).succeed();
    let calls = calls(&scratch);
    assert!((10_000..30_000_000).contains(&calls["leaf"]["count"].as_u64().unwrap()));
    assert_eq!(calls["recurse"]["count"], 2);
    let warnings = warnings(&scratch);
    assert!(warnings.contains("`leaf` was called so often"), "{warnings}");

    let summary = scratch.smolder(&["report", OUT]).succeed().stdout;
    let findings = summary.split("Total ").next().unwrap();
    assert!(findings.contains("is overhead") && !findings.contains("irqentry"), "{summary}");
}
