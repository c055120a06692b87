//! `--memory --pid`.

use smolder_tests::*;

use crate::*;

#[test]
fn a_running_service_shows_what_it_has_leaked_since() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let program = scratch.compile("tracing/service.c", &["-O2", "-fno-builtin"]);
    let mut service = Service::start(&mut scratch.command(program));
    let recorder = start(&mut trace(&scratch, &["tidy"], &["--memory", "--pid", &service.pid()]));
    service.ask("");
    recorder.stop(Signal::INT).assert_success();
    service.assert_ends_well();

    let leaked = scratch.folded(OUT, &["--weight", "leaked"]);
    let allocated = scratch.folded(OUT, &["--weight", "allocated"]);
    for (function, leaked_bytes, allocated_bytes) in [
        ("leak_malloc", 100, 100),
        ("leak_calloc", 200, 200),
        ("leak_realloc", 3000, 3010),
        ("leak_aligned", 640, 640),
        ("leak_posix", 500, 500),
        ("tidy", 0, 1000),
        ("before_recording", 0, 0),
    ] {
        let found = [&leaked, &allocated].map(|stacks| stacks.weight_under(function));
        assert_eq!(found, [100 * leaked_bytes, 100 * allocated_bytes], "{function}\n{allocated}");
    }
    assert_eq!(leaked.weight(|stack| stack.has_calls(&["main", "leak_malloc"])), 10_000);
    assert!(warnings(&scratch).contains("only what was allocated since"));
    assert_counts(&scratch, &[("tidy", 100, 0)]);
}
