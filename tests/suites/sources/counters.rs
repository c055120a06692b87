use smolder_tests::{Run, Scratch};

use crate::{FILE, having, number};

#[test]
fn counters_show_a_busy_cpu_and_real_memory() {
    let scratch = Scratch::new();
    let spin = ["timeout", "1.5", "sh", "-c", "while :; do :; done"];
    scratch.smolder(&["record", "-o", FILE, "--"]).args(spin).run();
    let counters = scratch.view(FILE, "counters", &[]);
    let busiest = having(&counters, "category", "CPU").into_iter().map(|row| number(row, "max"));
    assert!((50.0..=100.0).contains(&busiest.fold(0.0, f64::max)), "{counters}");

    let (used, machine) = (having(&counters, "name", "Memory used")[0], rustix::system::sysinfo());
    let total = machine.totalram as f64 * f64::from(machine.mem_unit);
    assert!((1e7..total).contains(&number(used, "mean")) && used["unit"] == "B", "{used}");
    let text = scratch.smolder(&["report", FILE, "--view", "counters"]).succeed().stdout;
    assert!(text.contains("CPU use") && text.contains('%'), "{text}");

    scratch.smolder(&["record", "--force", "-o", FILE, "--no-counters", "--", "true"]).succeed();
    assert_eq!(scratch.info(FILE)["counters"], serde_json::json!([]));
}

#[test]
fn resident_sizes_are_those_of_the_recorded_processes_and_keep_their_peaks() {
    let scratch = Scratch::new();
    scratch.compile("swell.c", &["-O1"]);
    let _bystander = scratch.command("sleep").arg("600").start();
    let script = "./swell 20 60; ./swell 40 0; true";
    let said = scratch.smolder(&["record", "-o", FILE, "--", "sh", "-c", script]).succeed().stdout;
    let counters = scratch.view(FILE, "counters", &[]);
    let sizes = having(&counters, "category", "Resident size");
    let names: Vec<_> = sizes.iter().map(|row| row["name"].as_str().unwrap()).collect();
    assert_eq!(names[..3], ["swell", "swell", "sh"]);
    assert!(names[3..].iter().all(|&name| name == "sh"), "{names:?}");
    // Before its exec, the shell was a copy of the recorder.
    assert!(number(sizes[2], "max") < 4e6, "{}", sizes[2]);
    for ((line, row), held) in said.lines().zip(&sizes).zip([20.0, 40.0]) {
        let (pid, peak) = line.split_once(' ').unwrap();
        assert_eq!(row["pid"].to_string(), pid);
        assert!((number(row, "max") - peak.parse::<f64>().unwrap()).abs() < 2e6, "{row} {line}");
        assert!((held..held + 3.0).contains(&(number(row, "last") / 1048576.0)), "{row}");
    }
}
