//! Code is named wherever it was mapped from, or else the reason given is the true one.

use std::process::Stdio;

use smolder_tests::{Folded, Polkit, Run, Scratch, SystemBus, User, have_program, have_root};

use crate::builds::{build, shell, spin};
use crate::recordings::{FILE, SPIN, assert_calls, record, start_recording, user_stacks};

fn places(library_flags: &str, afterwards: &str) -> Scratch {
    let library = format!("gcc -O1 -shared -fPIC -DLIBRARY {library_flags} $SRC/places.c -o l.so");
    build(&format!("{library}; gcc -O1 $SRC/places.c -o spin\n{afterwards}")).0
}

fn record_attached(scratch: &Scratch, arguments: &[&str]) -> Folded {
    let _ = std::fs::remove_file(scratch.join(FILE));
    let mut command = scratch.command(scratch.join("spin"));
    let mut target = command.args(arguments).env("WAIT", "1").stdin(Stdio::piped()).start();
    target.wait_for_output("ready");
    let recorder = start_recording(scratch, &["--pid", &target.pid().to_string()]);
    drop(target.take_stdin());
    recorder.finish().assert_success();
    user_stacks(scratch, FILE)
}

fn warnings(scratch: &Scratch) -> String {
    scratch.info(FILE)["warnings"].to_string()
}

#[test]
fn code_that_was_moved_to_anonymous_memory() {
    for linker in ["bfd", "lld"].into_iter().filter(|name| have_program(&format!("ld.{name}"))) {
        let scratch = places(&format!("-fuse-ld={linker}"), "");
        assert_calls(&record(&scratch, "-- ./spin moved ./l.so"), &SPIN);
        assert_calls(&record_attached(&scratch, &["moved", "./l.so"]), &SPIN);
    }
}

#[test]
fn a_library_in_a_memfd() {
    let scratch = places("", "");
    scratch.program("libsmolder_preload.so");
    for sampler in ["", "--sampler timer"] {
        assert_calls(&record(&scratch, &format!("{sampler} -- ./spin memfd l.so")), &SPIN);
    }
    assert_calls(&record_attached(&scratch, &["memfd", "l.so"]), &SPIN);
}

const MID: &str = "0x$(nm l.so | sed -n 's/ T mid//p')";

#[test]
fn a_library_in_a_zip_archive() {
    let scratch = places("-Wl,-z,separate-code", "");
    scratch.write(
        "pack.py",
        "import zipfile
with zipfile.ZipFile('app.zip', 'w') as archive:
    member = zipfile.ZipInfo('lib/l.so')
    member.extra = bytes(8192 - 30 - len(member.filename))
    archive.writestr(member, open('l.so', 'rb').read())",
    );
    shell(&scratch, "python3 pack.py");
    assert_calls(&record(&scratch, &format!("-- ./spin offset app.zip 8192 {MID}")), &SPIN);
    let profile = smolder_store::read(&std::fs::read(scratch.join(FILE)).unwrap()).unwrap();
    let mut paths = profile.libraries.iter().map(|library| &profile.strings[library.path]);
    assert!(paths.any(|path| path.ends_with("/app.zip!/lib/l.so")));
}

#[test]
fn a_file_that_is_not_elf_is_said_to_be_so() {
    let scratch = places("-Wl,-z,separate-code", "(printf junk; tail -c +5 l.so) > raw");
    record(&scratch, &format!("-- ./spin offset raw 0 {MID}"));
    assert!(warnings(&scratch).contains("raw has no names, because it is not an ELF file"));
}

#[test]
fn a_library_without_sections_keeps_its_exported_names() {
    if have_program("llvm-objcopy") {
        let scratch = places("-Wl,--build-id=none", "llvm-objcopy --strip-sections l.so");
        assert_calls(&record(&scratch, "-- ./spin plain ./l.so"), &["main", "mid"]);
    }
}

#[test]
fn unwinding_tables_without_their_index() {
    let (scratch, _) = spin("-g0 -Wl,--no-eh-frame-hdr,--build-id=none", "");
    assert_calls(&record(&scratch, "-- ./spin"), &SPIN);
}

#[test]
fn two_programs_with_one_build_id() {
    let flags = "-Wl,--build-id=0x00112233445566778899aabbccddeeff00112233";
    let (scratch, _) = spin(flags, &format!("gcc -O1 -g -DLEAF=leaz {flags} $SRC/spin.c -o other"));
    for second in ["./other", "mv other spin; ./spin"] {
        let stacks = record(&scratch, &format!("-- sh -c './spin; {second}'"));
        for name in ["leaf", "leaz"] {
            let share = stacks.percent(|stack| stack.has_calls(&["main", "mid", name]));
            assert!((35.0..65.0).contains(&share), "{second}\n{stacks}");
        }
    }
}

/// Writes `enter.sh`, which runs its arguments with `mounted/spin` on a FUSE mount of nobody's.
fn on_a_private_fuse_mount(flags: &str) -> Scratch {
    let (scratch, _) = spin(
        &format!("-DSECONDS=0.5 {flags}"),
        "mkdir source mounted; mv spin source; chown -R nobody source mounted",
    );
    scratch.write(
        "enter.sh",
        r#"setpriv --ruid=65534 --rgid=65534 --keep-groups bindfs --no-allow-other source mounted
        trap 'umount -l mounted' EXIT
        "$@""#,
    );
    scratch
}

const ENTER: [&str; 4] = ["-m", "sh", "-e", "enter.sh"];
const AS_NOBODY: [&str; 4] = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"];

#[test]
fn a_users_fuse_mount_is_read_by_the_user_and_explained_to_root() {
    if !have_root() || !have_program("bindfs") {
        return;
    }
    for flags in ["", "-Wl,--build-id=none"] {
        let scratch = on_a_private_fuse_mount(flags);
        let smolder = scratch.program("smolder");
        let bus = SystemBus::start(&scratch, Polkit::Grant);
        let mut as_user = bus.command(User::Current, "unshare");
        as_user.args(ENTER).args(AS_NOBODY).arg(&smolder).env("HOME", scratch.home(User::Nobody));
        as_user.args(["record", "--sampler", "daemon", "-o", FILE, "--", "mounted/spin"]).succeed();
        assert_calls(&user_stacks(&scratch, FILE), &SPIN);

        let mut as_root = scratch.command("unshare");
        as_root.args(ENTER).arg(&smolder).args(["record", "--force", "-o", FILE, "--"]);
        as_root.args(AS_NOBODY).arg("mounted/spin").succeed();
        assert!(warnings(&scratch).contains("FUSE mount"), "{}", warnings(&scratch));
    }
}
