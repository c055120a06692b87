//! `record --repeat`, and the comparison of real runs.

use serde_json::Value;

use crate::*;

fn scratch_with_sacks() -> Scratch {
    let scratch = Scratch::new();
    scratch.compile("sacks.c", &["-O2"]);
    scratch
}

fn function<'a>(rows: &'a Value, name: &str) -> &'a Value {
    rows.as_array().unwrap().iter().find(|row| row["name"] == name).unwrap()
}

#[test]
fn each_run_is_reported_on_its_own() {
    if !have_root() {
        return;
    }
    let scratch = scratch_with_sacks();
    // `carry` takes 50, 100 and 300 ms, so its median is not its mean.
    scratch.write("amounts", "100\n200\n600\n");
    let script = "read amount < amounts; sed -i 1d amounts; exec ./sacks steady $amount 0";
    let record = ["record", "--repeat", "3", "--off-cpu", "-o", FILE, "sh", "-c", script];
    let outcome = scratch.smolder(&record).succeed();
    let profile = read(scratch.join(FILE)).unwrap();
    assert!(is_whole(&profile));
    assert_eq!(scratch.info(FILE)["cpu_samples"], samples_said(&outcome));
    let parts: usize = (0..3).map(|index| profile.run(index).sample_count()).sum();
    assert_eq!((profile.runs().len(), parts), (3, profile.sample_count()));

    let summary = scratch.view(FILE, "summary", &[]);
    assert_eq!(summary["findings"][0]["kind"], "runs");
    let carry = &function(&summary["functions"], "carry")["runs"]["total"];
    for (figure, expected) in [("min", 50.0), ("median", 100.0), ("max", 300.0)] {
        let ratio = carry[figure].as_f64().unwrap() / expected;
        assert!((0.75..1.25).contains(&ratio), "{figure} in {carry}");
    }
    let path = scratch.folded(FILE, &["--weight", "critical"]);
    assert!(path.weight_under("carry") > 380_000, "the path must cover every run");
}

#[test]
fn a_run_that_ends_otherwise_stops_the_series_and_is_left_out() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let script = "echo >> runs; echo hello; test $(wc -l < runs) -lt 3 || exit 7";
    let outcome =
        scratch.smolder(&["record", "--repeat", "5", "-o", "-", "sh", "-c", script]).run();
    assert_eq!(outcome.code(), 7, "{outcome}");
    assert!(outcome.stderr.contains("in 2 of 5 runs") && outcome.stderr.contains("hello"));
    let profile = smolder_store::read(&outcome.stdout_bytes).unwrap();
    assert!(is_whole(&profile) && profile.runs().len() == 2);
}

#[test]
fn the_manuals_recipe_for_ci_fails_a_regression() {
    if !have_root() {
        return;
    }
    let manual = std::fs::read_to_string(checkout().join("docs/comparing.md")).unwrap();
    let section = manual.split_once("## In CI").unwrap().1;
    let recipe = section.split_once("```sh\n").unwrap().1.split_once("```").unwrap().0;
    let scratch = scratch_with_sacks();
    for (side, extra) in [("old", 0), ("new", 100)] {
        let script = format!("#!/bin/sh\nexec ./sacks steady 100 {extra}\n");
        let path = scratch.write(format!("{side}/benchmark"), script);
        scratch.command("chmod").arg("+x").arg(path).succeed();
    }
    let path = format!("{}:/usr/bin:/bin", scratch.program("smolder").parent().unwrap().display());
    let outcome = scratch.command("sh").args(["-ec", recipe]).env("PATH", path).run();
    assert_eq!(outcome.code(), 1, "{outcome}");
    let comment = std::fs::read_to_string(scratch.join("comment.md")).unwrap();
    assert!(comment.starts_with("**Failed") && comment.contains("5 before, 5 after"), "{comment}");
    let row = comment.lines().find(|line| line.starts_with("| `weigh` |")).unwrap();
    assert!(row.contains("| **+"), "{comment}");
}
