use smolder_tests::{Run, Scratch};

use crate::{FILE, mark_count};

#[test]
fn every_thread_sends_its_marks() {
    let scratch = Scratch::new();
    let flags = scratch.command("pkg-config").args(["--cflags", "--libs", "glib-2.0"]).succeed();
    let flags: Vec<_> = flags.stdout.split_whitespace().collect();
    let program = scratch.compile("desktop/idlers.c", &flags);
    scratch.smolder(&["record", "-o", FILE, "--"]).arg(program).succeed();
    assert_eq!(mark_count(&scratch, "GSource.dispatch"), 50 * 4);
}
