//! A command's output harms neither its inputs nor, when it fails, the file that was there.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::os::unix::process::ExitStatusExt;

use smolder_tests::{NOBODY, Outcome, Run, Scratch, User, checkout, have_program, have_root};

const OLDER: &str = "an older result";
const EXPORT: [&str; 5] = ["export", "in.folded", "--format", "folded", "-o"];

/// Holds `in.folded`, whose exports take several writes, `in.smolder` and `to/out`.
fn inputs() -> Scratch {
    let scratch = Scratch::new();
    let stacks = (0..600).map(|number| format!("main;{}{number} 100\n", "grind".repeat(6)));
    scratch.write("in.folded", String::from_iter(stacks));
    let own = checkout().join("app/store/tests/golden/version-1.smolder");
    scratch.write("in.smolder", fs::read(own).unwrap());
    scratch.write("to/out", OLDER);
    scratch
}

fn read(scratch: &Scratch, name: &str) -> Vec<u8> {
    fs::read(scratch.join(name)).unwrap()
}

fn exported(scratch: &Scratch) -> Vec<u8> {
    scratch.smolder(&EXPORT).arg("-").succeed().stdout_bytes
}

/// Runs a script, in which `$0` is Smolder, with mounts of its own.
fn with_mounts(scratch: &Scratch, script: &str) -> Outcome {
    let mut command = scratch.command("unshare");
    command.args(["--mount", "sh", "-ec", script]).arg(scratch.program("smolder")).run()
}

/// Gives the `nth` of these system calls a fault. `None` if there were not so many.
fn with_fault(
    scratch: &Scratch,
    args: &[&str],
    calls: &str,
    fault: &str,
    nth: usize,
) -> Option<Outcome> {
    scratch.write("to/out", OLDER);
    let mut command = scratch.command("strace");
    command.args(["-o", "trace", "-e", &format!("trace={calls}")]);
    command.args(["-e", &format!("inject={calls}:{fault}:when={nth}")]);
    let outcome = command.arg(scratch.program("smolder")).args(args).run();
    let trace = String::from_utf8(read(scratch, "trace")).unwrap();
    (trace.contains("(INJECTED)") || trace.contains("killed by")).then_some(outcome)
}

#[test]
fn a_fault_at_any_step_leaves_the_older_file_or_the_whole_new_one() {
    if !have_program("strace") {
        return;
    }
    let scratch = inputs();
    let commands: [&[&str]; 4] = [
        &["export", "in.folded", "--format", "folded", "-o", "to/out"],
        &["export", "in.folded", "--format", "pprof", "-o", "to/out"],
        &["diff", "in.smolder", "in.smolder", "--format", "svg", "-o", "to/out"],
        &["symbolize", "in.folded", "--force", "-o", "to/out"],
    ];
    for args in commands {
        scratch.smolder(args).succeed();
        let whole = read(&scratch, "to/out");
        for calls in ["write", "fsync", "linkat", "?rename,?renameat,renameat2"] {
            let mut refusals = 0;
            for nth in 1.. {
                let Some(outcome) = with_fault(&scratch, args, calls, "error=EIO", nth) else {
                    break;
                };
                if read(&scratch, "to/out") != whole {
                    assert_eq!(read(&scratch, "to/out"), OLDER.as_bytes(), "{calls} {nth}");
                    outcome.assert_error("cannot write to/out: Input/output error");
                    refusals += 1;
                }
                assert_eq!(scratch.join("to").read_dir().unwrap().count(), 1, "{calls} {nth}");
            }
            assert!(refusals > 0, "{args:?} never failed at {calls}");
        }
    }
}

#[test]
fn a_killed_export_leaves_nothing_behind() {
    if !have_program("strace") {
        return;
    }
    let scratch = inputs();
    let args = [&EXPORT[..], &["to/out"]].concat();
    for (calls, nth) in [("write", 2), ("fsync", 1)] {
        let outcome = with_fault(&scratch, &args, calls, "signal=KILL", nth).unwrap();
        assert_eq!(outcome.status.signal(), Some(9));
        assert_eq!(read(&scratch, "to/out"), OLDER.as_bytes());
        assert_eq!(scratch.join("to").read_dir().unwrap().count(), 1);
    }
}

#[test]
fn no_name_or_descriptor_of_an_input_is_an_output() {
    let scratch = inputs();
    let before = read(&scratch, "in.folded");
    fs::hard_link(scratch.join("in.folded"), scratch.join("hard")).unwrap();
    symlink("in.folded", scratch.join("soft")).unwrap();
    fs::hard_link(scratch.join("in.folded"), scratch.join("to/data")).unwrap();
    for command in [
        "export in.folded --format svg -o hard",
        "export in.folded --format svg -o soft",
        "export to --format svg -o to/data",
        "export - --format svg -o hard",
        "diff in.smolder - --format svg -o soft",
        "diff soft in.smolder --format svg -o hard",
        "symbolize - --force -o hard",
    ] {
        let mut command = scratch.smolder(&Vec::from_iter(command.split(' ')));
        command.stdin(File::open(scratch.join("in.folded")).unwrap());
        command.run().assert_error("is the recording itself");
    }
    let mut in_place = scratch.smolder(&["symbolize", "in.folded", "--force", "-o", "in.folded"]);
    in_place.run().assert_error("not a .smolder file");
    let mut appending = scratch.command("sh");
    appending.args(["-c", "$0 export in.folded --format svg >>hard"]);
    appending.arg(scratch.program("smolder")).run().assert_error("is the recording itself");
    assert_eq!(read(&scratch, "in.folded"), before);
}

#[test]
fn programs_and_debug_files_are_no_outputs() {
    let scratch = inputs();
    let program = fs::read("/bin/true").unwrap();
    scratch.write("debug/true.debug", &program);
    for command in [
        "export in.folded --binary to/out --format svg -o to/out",
        "export in.folded --debug-dir debug --format svg -o debug/true.debug",
        "symbolize in.smolder --debug-dir debug --force -o debug/true.debug",
    ] {
        let mut command = scratch.smolder(&Vec::from_iter(command.split(' ')));
        command.run().assert_error("is a program or a debug file");
    }
    assert_eq!(read(&scratch, "debug/true.debug"), program);
}

#[test]
fn owners_and_write_protection_are_respected() {
    if !have_root() {
        return;
    }
    let scratch = inputs();
    let out = scratch.join("to/out");
    let export_as = |user| scratch.smolder_as(user, &EXPORT).arg(&out).run();
    chown(&out, Some(NOBODY), Some(NOBODY)).unwrap();
    export_as(User::Current).assert_success();
    let metadata = out.metadata().unwrap();
    assert_eq!([metadata.uid(), metadata.gid()], [NOBODY; 2]);

    // The folder is root's, so its name cannot be given to another file.
    scratch.write(&out, OLDER);
    export_as(User::Nobody).assert_success();
    assert_eq!(read(&scratch, "to/out"), exported(&scratch));

    scratch.write(&out, OLDER);
    chown(scratch.join("to"), Some(NOBODY), None).unwrap();
    fs::set_permissions(&out, Permissions::from_mode(0o444)).unwrap();
    export_as(User::Nobody).assert_error("Permission denied");
    assert_eq!(read(&scratch, "to/out"), OLDER.as_bytes());
}

#[test]
fn a_mounted_file_is_overwritten_even_in_a_read_only_folder() {
    if !have_root() {
        return;
    }
    let scratch = inputs();
    for folder in ["true", "mount --bind -o ro to to"] {
        scratch.write("real", OLDER.repeat(10_000));
        let script = format!("{folder}; mount --bind real to/out; $0 {} to/out", EXPORT.join(" "));
        with_mounts(&scratch, &script).assert_success();
        assert_eq!(read(&scratch, "real"), exported(&scratch));
        assert_eq!(scratch.join("to").read_dir().unwrap().count(), 1);
    }
}

#[test]
fn a_full_disk_leaves_the_older_file_and_a_device_stays_one() {
    if !have_root() {
        return;
    }
    let scratch = inputs();
    let script = format!(
        "mkdir full; mount -t tmpfs -o size=16k,dev none full; cp to/out full/out
         mknod full/device c 1 7; mount --bind full/out to/out
         for out in full/out to/out full/device; do if $0 {} $out; then exit 1; fi; done
         test -c full/device; cat full/out",
        EXPORT.join(" ")
    );
    let outcome = with_mounts(&scratch, &script).assert_success();
    assert_eq!(outcome.stdout, OLDER);
    assert_eq!(outcome.stderr.matches("No space left on device").count(), 3, "{outcome}");
}
