//! What a current Sysprof makes of our captures.

use smolder_tests::{Run, Scratch, have_root};

use crate::FILE;
use crate::gjs::{assert_mill, with_mill};

#[track_caller]
fn assert_sysprof_names_both_kinds_of_stack(scratch: &Scratch) {
    let shown = scratch.command("sysprof-cat").arg("out.syscap").succeed().stdout;
    for name in ["grind (", "nap (", "gjs_context_eval"] {
        assert!(shown.contains(name), "{name} is not in {shown}");
    }
    assert_mill(scratch, "out.syscap");
}

#[test]
fn the_default_export_has_the_javascript() {
    let scratch = Scratch::new();
    with_mill(scratch.smolder(&["record", "-o", FILE])).succeed();
    scratch.smolder(&["export", FILE, "--format", "syscap", "-o", "out.syscap"]).succeed();
    assert_sysprof_names_both_kinds_of_stack(&scratch);
}

#[test]
fn sysprof_cli_records_the_javascript() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    // With --pid, the capture keeps only that process and the command.
    let bystander = scratch.command("sleep").arg("600").start();
    let pid = bystander.pid().to_string();
    with_mill(scratch.smolder(&["sysprof-cli", "--pid", &pid, "out.syscap"])).succeed();
    assert_sysprof_names_both_kinds_of_stack(&scratch);
}
