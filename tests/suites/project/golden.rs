use std::fs;

use smolder_tests::{Outcome, Run, Scratch, checkout};

const FIRST: &str = "app/tests/golden/first file";
const LIST: &str = "tests/golden.sha256";

/// A tree without git that has `./dev golden` and one listed file.
fn tree() -> Scratch {
    let scratch = Scratch::new();
    for script in ["dev", "build-aux/common.sh", "build-aux/commands/golden"] {
        scratch.write(script, fs::read(checkout().join(script)).unwrap());
    }
    scratch.write(LIST, "");
    scratch.write(FIRST, "one");
    golden(&scratch, &["--add"]).assert_success();
    scratch
}

fn golden(scratch: &Scratch, args: &[&str]) -> Outcome {
    scratch.command("bash").args(["dev", "golden"]).args(args).run()
}

fn commit(scratch: &Scratch) {
    let script = "git init && git add . && git -c user.name=test -c user.email= commit -m test";
    scratch.command("sh").args(["-c", script]).succeed();
}

#[test]
fn a_new_file_must_be_listed() {
    let scratch = tree();
    scratch.write("protocol/golden/second", "two");
    golden(&scratch, &[]).assert_error("protocol/golden/second");
    golden(&scratch, &["--add"]).assert_success();
    golden(&scratch, &[]).assert_success();
}

#[test]
fn a_changed_or_missing_file_is_noticed_without_git() {
    let scratch = tree();
    scratch.write(FIRST, "another");
    golden(&scratch, &["--add"]).assert_error("has changed or is gone");
    fs::remove_file(scratch.join(FIRST)).unwrap();
    golden(&scratch, &[]).assert_error("has changed or is gone");
}

#[test]
fn a_list_that_was_rewritten_with_its_file_is_noticed_by_its_history() {
    let scratch = tree();
    commit(&scratch);
    golden(&scratch, &[]).assert_success();
    scratch.write(FIRST, "another");
    scratch.write(LIST, "");
    golden(&scratch, &["--add"]).assert_error("has lost these lines");
    commit(&scratch);
    golden(&scratch, &[]).assert_error(FIRST);
}
