//! Programs that cannot load the library, and finding the library.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use crate::*;

fn make_executable(path: &std::path::Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

#[test]
fn a_static_program_is_refused_by_the_timer_and_warned_of_otherwise() {
    let scratch = scratch_with(&[]);
    let program = scratch.compile("split.c", &["-static"]);
    make_executable(&scratch.write("script", format!("#! {} 0.01\n", program.display())), 0o755);
    for command in ["./split", "./script"] {
        record(&scratch, TIMER, &[command]).run().assert_error("split is statically linked");
    }
    let outcome = without_perf(&scratch, &["record", "-o", FILE, "./split"]).run();
    outcome.assert_error("Perf events are unavailable").assert_error("statically linked");
    assert!(!scratch.join(FILE).exists());

    if have_root() {
        record(&scratch, &["--memory"], &["./split", "0.1"]).succeed();
        let profile = profile(&scratch);
        assert!(profile.sample_count() > 0);
        assert!(
            matches!(&profile.warnings[..], [only] if only.text.contains("statically linked")),
            "{:?}",
            profile.warnings
        );
    }
}

#[test]
fn a_setuid_program_is_refused() {
    if !have_root() {
        return;
    }
    let scratch = scratch_with(&[]);
    let program = scratch.compile(scratch.write("inert.c", "int main(void) {}"), &[]);
    if rustix::fs::statvfs(&program).unwrap().f_flag.contains(rustix::fs::StatVfsMountFlags::NOSUID)
    {
        return skip("a temporary directory that allows setuid");
    }
    std::os::unix::fs::chown(&program, Some(NOBODY), None).unwrap();
    make_executable(&program, 0o4755);
    record(&scratch, TIMER, &["./inert"]).run().assert_error("is setuid");
    // It changes nothing for its owner.
    record_as(&scratch, User::Nobody, TIMER, &["./inert"]).succeed();
}

#[test]
fn children_that_run_without_the_library_are_named() {
    let scratch = scratch_with(&["preload/obedient.c"]);
    scratch.compile_as("frozen", "preload/obedient.c", &["-static"]);
    let command = ["sh", "-c", "(echo a; ./frozen) | env -i ./obedient"];
    let mut recorder = record(&scratch, TIMER, &command).stdin(Stdio::piped()).start();
    recorder.wait_for_output("frozen is statically linked");
    recorder.wait_for_output("obedient ran without Smolder's library");
    drop(recorder.take_stdin());
    recorder.finish().assert_success();
    let warnings = profile(&scratch).warnings.clone();
    let children = warnings.iter().filter(|it| !it.text.contains("CPU time that has no samples"));
    assert_eq!(children.count(), 2, "{warnings:?}");
}

#[test]
fn a_program_with_its_own_malloc_is_named() {
    let scratch = scratch_with(&[]);
    let source = "#include <stddef.h>
        void *__libc_malloc(size_t);
        void *malloc(size_t size) { return __libc_malloc(size); }
        int main(void) { return !malloc(1); }";
    scratch.compile(scratch.write("proud.c", source), &[]);
    let outcome = record(&scratch, TIMER_AND_MEMORY, &["./proud"]).succeed();
    assert!(outcome.stderr.contains("proud has its own malloc"), "{}", outcome.stderr);
}

#[test]
fn a_library_that_is_missing_or_does_not_load_is_reported() {
    let scratch = Scratch::new();
    // A release build carries its own copy.
    if cfg!(debug_assertions) {
        record(&scratch, TIMER, &["true"]).run().assert_error("need libsmolder_preload.so");
        assert!(!scratch.join(FILE).exists());
    }
    scratch.write(format!("bin/{LIBRARY}"), "not a library");
    let outcome = record(&scratch, TIMER, &["true"]).succeed();
    assert!(outcome.stderr.contains("never loaded Smolder's library"), "{}", outcome.stderr);
}

#[test]
fn the_library_works_from_a_folder_that_ld_preload_cannot_name() {
    let scratch = scratch_with(&["preload/family.c"]);
    scratch.program("smolder");
    let folder = scratch.join("my tools: new");
    fs::rename(scratch.join("bin"), &folder).unwrap();
    let mut recorder = scratch.command(folder.join("smolder"));
    recorder.args(["record", "-o", FILE]).args(TIMER_AND_MEMORY).args(["./family", "6"]).succeed();
    assert_eq!(profile(&scratch).tables.heap.iter().map(|it| it.bytes).sum::<u64>(), 6);
}
