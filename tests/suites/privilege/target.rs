//! A privileged collector samples whole CPUs, and sends only the target's part.

use smolder_protocol::Record;
use smolder_tests::*;

use crate::client::{Client, of_process, stop};
use crate::{OUTPUT, record};

/// Asserts that processes shorter than a period are sampled in full, and no others with them.
fn assert_samples_short_processes(scratch: &Scratch, bus: &SystemBus, sampler: &str) {
    scratch.compile("brief.c", &["-O2", "-pthread"]);
    let _stranger = scratch.command("sh").args(["-c", "while sleep 0.01; do :; done"]).start();
    let args = record(&["--force", "--sampler", sampler, "./brief", "processes", "6000"]);
    let outcome = bus.smolder(User::Nobody, &args).succeed();
    let charged: f64 = outcome.stdout.trim().parse().unwrap();
    let stacks = scratch.folded(OUTPUT, &[]);
    assert!(stacks.total() as f64 > charged * 0.95, "{} samples\n{outcome}", stacks.total());
    assert_eq!(stacks, stacks.of_process("brief"));
}

#[test]
fn the_daemon_and_the_helper_sample_short_processes() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    scratch.program("smolderd");
    let bus = SystemBus::start(&scratch, Polkit::Grant);
    for sampler in ["daemon", "helper"] {
        assert_samples_short_processes(&scratch, &bus, sampler);
    }
}

#[test]
fn the_stream_of_a_process_holds_nothing_of_others() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let bus = SystemBus::start(&scratch, Polkit::Grant);
    let split = scratch.compile("split.c", &["-O2"]);
    let target = scratch.command(&split).arg("600").start();
    let client = Client::connect(&bus);
    let mut stream = client.start(&of_process(target.pid()));
    scratch.command(&split).arg("0.3").succeed();

    let mut samples = 0;
    stop(&mut stream, |record| {
        samples += usize::from(matches!(record, Record::Sample(_)));
        let pid = match record {
            Record::Sample(sample) => sample.pid,
            Record::Fork(fork) => fork.pid,
            Record::Exec(exec) => exec.pid,
            Record::Rename(rename) => rename.pid,
            Record::Exit(exit) => exit.pid,
            Record::Process(process) => process.pid,
            Record::Mapping(mapping) => mapping.pid,
            _ => return,
        };
        assert_eq!(pid, target.pid() as i32);
    });
    assert!(samples > 0);
}
