use std::collections::BTreeMap;
use std::fs;

use smolder_model::NANOS_PER_SECOND;
use tempfile::TempDir;

use super::sizes::{COUNTERS_PER_DOUBLING, MAX_FOLLOWED};
use super::*;

/// A made-up `/proc` that is read once a second. Sizes are in MiB.
struct Machine {
    proc: TempDir,
    time: Nanos,
    series: BTreeMap<(i32, String), Vec<u64>>,
}

impl Machine {
    fn new() -> Self {
        Self { proc: tempfile::tempdir().unwrap(), time: 0, series: BTreeMap::new() }
    }

    fn set(&self, pid: i32, parent: i32, name: &str, resident: u64, peak: u64) {
        let [resident, peak] = [resident, peak].map(|size| size * 1024);
        let status =
            format!("Name:\t{name}\nPPid:\t{parent}\nVmHWM:\t {peak} kB\nVmRSS:\t {resident} kB\n");
        self.write(pid, "status", &status);
    }

    fn write(&self, pid: i32, file: &str, text: &str) {
        let directory = self.proc.path().join(pid.to_string());
        fs::create_dir_all(&directory).unwrap();
        fs::write(directory.join(file), text).unwrap();
    }

    fn end(&self, pid: i32) {
        self.write(pid, "status", "");
        fs::remove_dir_all(self.proc.path().join(pid.to_string())).unwrap();
    }

    fn watch(&self, target: Target, command: Option<i32>) -> Sizes {
        Sizes::new(Members::new(self.proc.path(), &target, command), command)
    }

    fn tick(&mut self, sizes: &mut Sizes) {
        self.time += NANOS_PER_SECOND;
        for it in sizes.read(self.time, false) {
            let series = self.series.entry((it.pid, it.name)).or_default();
            series.extend(it.points.iter().map(|point| point.1 >> 20));
        }
    }
}

#[test]
fn a_command_counts_from_its_exec_with_its_descendants_and_their_spikes() {
    let mut machine = Machine::new();
    machine.set(5, 1, "bystander", 900, 900);
    machine.set(50, 1, "recorder", 80, 80);
    machine.write(50, "stat", "50 (re) corder) S 1 1 1 0 -1 4194368 0");
    let mut sizes = machine.watch(Target::Command, Some(50));
    machine.tick(&mut sizes);
    machine.tick(&mut sizes);

    machine.set(50, 1, "make", 3, 3);
    machine.write(50, "stat", "50 (make) S 1 1 1 0 -1 4194304 0");
    machine.set(60, 50, "make", 3, 3);
    machine.set(7, 60, "cc", 10, 12);
    machine.set(61, 5, "stranger", 70, 70);
    machine.tick(&mut sizes);
    machine.set(60, 50, "sh", 1, 1);
    machine.set(7, 60, "cc", 20, 200);
    machine.tick(&mut sizes);
    machine.end(7);
    machine.tick(&mut sizes);

    let expected = [
        ((7, "cc".into()), vec![12, 10, 200, 20]),
        ((50, "make".into()), vec![3, 3, 3]),
        ((60, "sh".into()), vec![1, 1]),
    ];
    assert_eq!(machine.series, expected.into());
}

#[test]
fn a_whole_system_gives_its_largest_processes_and_a_bounded_number_of_counters() {
    let mut machine = Machine::new();
    for pid in 1..=100 {
        machine.set(pid, 0, "old", pid as u64, 5000);
    }
    let mut sizes = machine.watch(Target::System, None);
    machine.tick(&mut sizes);
    machine.tick(&mut sizes);
    // Their peaks were before the recording.
    let largest = (1..=100).rev().take(MAX_FOLLOWED);
    let expected = largest.map(|pid| ((pid, "old".into()), vec![pid as u64; 2]));
    assert_eq!(machine.series, expected.collect());

    machine.set(1, 0, "old", 700, 5000);
    (0..6).for_each(|_| machine.tick(&mut sizes));
    assert_eq!(machine.series[&(1, "old".into())][0], 700);

    (1..=100).for_each(|pid| machine.end(pid));
    for pid in 1000..1400 {
        let size = if pid == 1399 { 500 } else { 2 };
        machine.set(pid, 0, "brief", size, size);
        machine.tick(&mut sizes);
        machine.tick(&mut sizes);
        machine.end(pid);
    }
    assert_eq!(machine.series.len(), COUNTERS_PER_DOUBLING + 1);
    assert!(machine.series.contains_key(&(1399, "brief".into())));
}
