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
