//! `smolder diff` as a check in CI.

use serde_json::json;
use smolder_tests::*;

use crate::row;

#[test]
fn only_a_significant_rise_above_the_limit_fails() {
    let scratch = Scratch::new();
    scratch.write("before", "main;parse 200\nmain;draw 1800\n");
    scratch.write("doubled", "main;parse 400\nmain;draw 1790\n");
    scratch.write("noisy", "main;parse 225\nmain;draw 1850\n");
    let status = |before, after, limit| {
        scratch.smolder(&["diff", before, after, "--fail-above", limit]).run().code()
    };
    assert_eq!(status("before", "doubled", "5"), 1);
    assert_eq!(status("before", "doubled", "10"), 0);
    assert_eq!(status("doubled", "before", "0"), 0);
    assert_eq!(status("before", "noisy", "0"), 0);

    let outcome =
        scratch.smolder(&["diff", "before", "doubled", "--json", "--fail-above", "5%"]).run();
    assert!(outcome.stderr.contains("`parse` rose by 10.0%"), "{}", outcome.stderr);
    let json = outcome.json();
    let parse = json!({"before": 200, "after": 400, "change_percent": 10.0, "significant": true});
    assert_eq!(row(&json["functions"], "name", "parse")["self"], parse);
    assert_eq!(row(&json["functions"], "name", "draw")["self"]["significant"], false);

    let text = scratch.smolder(&["diff", "before", "doubled"]).succeed().stdout;
    assert!(text.contains(" +10.0%  parse") && text.contains("~-0.5%  draw"), "{text}");
}

#[test]
fn script_functions_match_by_name_and_file() {
    let scratch = Scratch::new();
    let before = "JS:*run /old/a.js:1:1_[j] 900\nJS:~run /old/a.js:1:1_[j] 100\n\
                  JS:*run /old/b.js:1:1_[j] 500\nJS:*only /old/a.js:5:1_[j] 300\n";
    let after = "JS:^run /new/a.js:2:1_[j] 1000\n\
                 JS:*run /new/b.js:9:1_[j] 700\nJS:*only /new/a.js:6:1_[j] 300\n";
    scratch.write("before", before);
    scratch.write("after", after);
    let json = scratch.smolder(&["diff", "before", "after", "--json"]).run().json();
    assert_eq!(json["functions"].as_array().unwrap().len(), 3);
    for (name, before, after) in
        [("run (a.js)", 1000, 1000), ("run (b.js)", 500, 700), ("only", 300, 300)]
    {
        let own = &row(&json["functions"], "name", name)["self"];
        assert_eq!([&own["before"], &own["after"]], [before, after]);
    }
}

#[test]
fn a_mistyped_filter_does_not_pass() {
    let scratch = Scratch::new();
    scratch.write("stacks", "main;parse 200\n");
    let arguments = ["diff", "stacks", "stacks", "--fail-above", "5", "--focus", "prase"];
    scratch.smolder(&arguments).run().assert_error("no samples to compare");
}

/// Writes a file for each of the counts, and gives the arguments that compare them.
fn sides(scratch: &Scratch, before: &[u32], after: &[u32]) -> Vec<String> {
    let mut arguments = vec!["diff".to_owned()];
    for (side, counts) in [("before", before), ("after", after)] {
        arguments.push(format!("--{side}"));
        for (run, count) in counts.iter().enumerate() {
            arguments.push(format!("{side}{run}"));
            scratch.write(format!("{side}{run}"), format!("main;parse {count}\nmain;draw 500\n"));
        }
    }
    arguments
}

fn gate(before: &[u32], after: &[u32]) -> Outcome {
    let scratch = Scratch::new();
    let arguments = sides(&scratch, before, after);
    scratch.smolder(&[]).args(arguments).args(["--json", "--fail-above", "5"]).run()
}

#[test]
fn steady_runs_show_a_change_that_one_run_cannot() {
    let outcome = gate(&[490, 495, 500, 505, 510], &[590, 595, 600, 605, 610]);
    let json = outcome.json();
    assert_eq!((outcome.code(), &json["can_tell"]), (1, &json!(true)), "{outcome}");
    let total = json!({
        "before": 1000, "after": 1100, "change_percent": 10.0, "significant": true,
        "before_range": [990, 1010], "after_range": [1090, 1110],
    });
    assert_eq!(json["total"], total);
    // The standard error is 5, and a table gives 3.355 and 1.397 for 8 degrees of freedom.
    assert!((json["smallest_change_percent"].as_f64().unwrap() - 2.376).abs() < 0.01);
    assert!(outcome.stderr.contains("could have been seen is 2.4%"), "{outcome}");

    let single = gate(&[500], &[600]).assert_success();
    assert!(single.stderr.contains("One run a side cannot tell"), "{single}");
    assert_eq!(gate(&[490, 495, 500, 505, 510], &[600]).code(), 1);
}

#[test]
fn noisy_runs_pass_and_say_how_many_would_do() {
    let outcome = gate(&[300, 400, 500, 600, 700], &[400, 500, 600, 700, 800]).assert_success();
    let json = outcome.json();
    // 2 × (2.576 + 1.282)² × 25,000 / 50² is 298, and Student's t adds 2.
    assert_eq!((&json["can_tell"], &json["runs_needed"]), (&json!(false), &json!(300)));
    assert!(outcome.stderr.contains("cannot tell a change of 5.0%"), "{outcome}");
    assert!(outcome.stderr.contains("About 300 runs a side"), "{outcome}");
}

#[test]
fn names_stay_text_in_markdown() {
    let scratch = Scratch::new();
    scratch.write("stacks", "a|b 3\n`@all` [x](y) 2\n");
    let table = scratch.smolder(&["diff", "stacks", "stacks", "--format", "markdown"]).succeed();
    assert!(table.stdout.contains("\n| `a\\|b` | 3 | 3 |"), "{table}");
    assert!(table.stdout.contains("\n| `` `@all` [x](y) `` | 2 | 2 |"), "{table}");
}

#[test]
fn sides_that_are_unclear_are_refused() {
    let scratch = Scratch::new();
    scratch.write("a", "main 1\n");
    scratch.smolder(&["diff", "a", "a", "a"]).run().assert_error("--before FILE...");
    scratch.smolder(&["diff", "--before", "a"]).run().assert_error("--after");
    scratch.smolder(&["diff", "--before", "a", "./a", "--after", "a"]).run().assert_error("twice");
}
