//! The file that names a process's code is the one that it mapped, wherever that was.

use std::process::Stdio;

use smolder_model::{CodeKind, LossKind};
use smolder_tests::{Folded, Run, Scratch, Signal, have_program, have_root, skip};

use crate::builds::{build, shell, spin};
use crate::recordings::{
    FILE, SPIN, WHOLE_SYSTEM, assert_calls, record, start_recording, user_stacks,
};

/// A new root that shares only the system's programs with this one.
pub const SANDBOX: &str = "bwrap --unshare-pid --proc /proc --dev /dev --tmpfs /tmp --ro-bind /usr /usr \
                           --ro-bind-try /bin /bin --ro-bind-try /lib /lib --ro-bind-try /lib64 /lib64";

pub fn have_sandbox() -> bool {
    let works = have_program("bwrap") && succeeds(&format!("{SANDBOX} true"));
    if !works {
        skip("leave to create namespaces");
    }
    works
}

fn succeeds(script: &str) -> bool {
    Scratch::new().command("sh").args(["-ec", script]).run().code() == 0
}

/// Starts `life`, lets `change` do its worst to the file, and only then attaches.
fn attach_after(flags: &str, change: &str) -> Folded {
    let (scratch, _) = build(&format!(
        "gcc -O1 {flags} $SRC/lifetime.c -o life; gcc -O1 {flags} -O2 -Dleaf=impostor $SRC/lifetime.c -o other"
    ));
    let mut command = scratch.command(scratch.join("life"));
    let mut target = command.arg("work").env("WAIT", "1").stdin(Stdio::piped()).start();
    target.wait_for_output("ready");
    shell(&scratch, change);
    let recorder = start_recording(&scratch, &["--pid", &target.pid().to_string()]);
    drop(target.take_stdin());
    recorder.finish().assert_success();
    user_stacks(&scratch, FILE)
}

#[test]
fn deleted_or_replaced_while_running() {
    if have_root() {
        for flags in ["", "-Wl,--build-id=none"] {
            assert_calls(&attach_after(flags, "rm life"), &SPIN);
            assert_calls(&attach_after(flags, "mv other life"), &SPIN);
        }
    }
}

#[test]
fn rebuilt_between_runs_never_lends_its_names_to_the_earlier_run() {
    for flags in ["", "-Wl,--build-id=none"] {
        let (scratch, _) =
            spin(flags, &format!("gcc -O1 -DLEAF=rebuilt {flags} $SRC/spin.c -o other"));
        // `cp` keeps the inode, so that only the contents tell the two apart.
        let stacks = record(&scratch, "-- sh -c './spin; cp other spin; ./spin'");
        for name in ["leaf", "rebuilt"] {
            let share = stacks.percent(|stack| stack.has(name));
            assert!(share < 65.0, "{flags}\n{stacks}");
        }
        assert!(stacks.percent(|s| s.has_calls(&["mid", "rebuilt"])) > 35.0, "{flags}\n{stacks}");
    }
}

#[test]
fn truncated_while_it_is_being_read() {
    let (scratch, _) = build(
        "gcc -O1 -g -shared -fPIC $SRC/hidden.c -o libhidden.so; gcc -O1 $SRC/spin.c -o spin
        echo 'void work(void); int main(void) { work(); }' | gcc -xc - -L. -lhidden -Wl,-rpath,$PWD -o user",
    );
    let stacks = record(&scratch, "-- sh -c './user & sleep 0.05; : > libhidden.so; wait; ./spin'");
    assert_calls(&stacks.of_process("spin"), &SPIN);
}

#[test]
fn two_containers_with_different_programs_at_one_path() {
    if !have_sandbox() {
        return;
    }
    for flags in ["", "-Wl,--build-id=none"] {
        let (scratch, _) =
            spin(flags, &format!("gcc -O1 -DLEAF=elsewhere {flags} $SRC/spin.c -o other"));
        let run = |program| format!("{SANDBOX} --ro-bind {program} /opt/mill /opt/mill");
        let stacks =
            record(&scratch, &format!("-- sh -c '{} & {}; wait'", run("spin"), run("other")));
        for name in ["leaf", "elsewhere"] {
            let share = stacks.of_process("mill").percent(|s| s.has_calls(&["main", "mid", name]));
            assert!((35.0..65.0).contains(&share), "{flags}\n{stacks}");
        }
    }
}

#[test]
fn flatpak_debug_extensions() {
    if !have_sandbox() {
        return;
    }
    let split = |to: &str| {
        format!(
            "mkdir -p app/bin $(dirname {to}); objcopy --only-keep-debug spin {to}; strip spin
            objcopy --add-gnu-debuglink={to} spin app/bin/spin; rm spin"
        )
    };
    let by_id =
        "app/lib/debug/.build-id/$(readelf -n spin | sed -nE 's,.*Build ID: (..),\\1/,p').debug";
    for layout in [split("app/lib/debug/bin/spin.debug"), split(by_id)] {
        let (scratch, _) = spin("", &layout);
        let stacks = record(&scratch, &format!("-- {SANDBOX} --ro-bind app /app /app/bin/spin"));
        assert_calls(&stacks.of_process("spin"), &["main", "mid", "leaf", "inl_[i]"]);
    }
}

#[test]
fn a_flatpak_extension_that_only_the_host_has() {
    if have_sandbox() {
        let (scratch, _) = spin(
            "",
            "app=$PWD/flatpak/app/org.a.B/x86_64/stable/1f/files
            debug=flatpak/runtime/org.a.B.Debug/x86_64/stable/active/files/bin/spin.debug
            mkdir -p $app/bin $(dirname $debug); objcopy --only-keep-debug spin $debug; strip spin
            objcopy --add-gnu-debuglink=$debug spin $app/bin/spin; rm spin; ln -s $app app
            printf '[Instance]\\napp-path=%s\\n' $app > info",
        );
        let mounts = "--ro-bind app /app --ro-bind info /.flatpak-info";
        let stacks = record(&scratch, &format!("-- {SANDBOX} {mounts} /app/bin/spin"));
        assert_calls(&stacks.of_process("spin"), &["main", "mid", "leaf", "inl_[i]"]);
    }
}

#[test]
fn dwz_files_inside_a_container() {
    if have_sandbox() && have_program("dwz") {
        let (scratch, _) = spin(
            "",
            "gcc -O1 -g -DSECONDS=1 $SRC/spin.c -o other; mkdir -p app/bin app/lib/debug/.dwz
            dwz -m app/lib/debug/.dwz/common -M /app/lib/debug/.dwz/common spin other; mv spin app/bin",
        );
        let stacks = record(&scratch, &format!("-- {SANDBOX} --ro-bind app /app /app/bin/spin"));
        assert_calls(&stacks.of_process("spin"), &["leaf", "inl_[i]"]);
    }
}

/// Runs a long and many short programs from a file system that only they can see.
#[track_caller]
fn assert_named_on(mount: &str) {
    let in_namespace =
        |script: &str| format!("unshare -m sh -ec 'mkdir -p lower; {mount}; {script}'");
    if !have_root() || !succeeds(&in_namespace("true")) {
        return skip("leave to mount this file system");
    }
    for flags in ["", "-Wl,--build-id=none"] {
        let brief = format!("gcc -O1 -DSECONDS=0.005 {flags} $SRC/spin.c -o lower/brief");
        let (scratch, _) = spin(flags, &format!("mkdir lower; mv spin lower; {brief}"));
        let run = "mounted/spin; for i in $(seq 20); do mounted/brief; done";
        let stacks = record(&scratch, &format!("-- {}", in_namespace(run)));
        assert_calls(&stacks.of_process("spin"), &SPIN);
        assert_calls(&stacks.of_process("brief"), &SPIN);
    }
}

#[test]
fn overlayfs() {
    assert_named_on(
        "mkdir top mounted; mount -t tmpfs none top; mkdir top/upper top/work
        mount -t overlay none -o lowerdir=lower,upperdir=top/upper,workdir=top/work mounted",
    );
}

#[test]
fn a_btrfs_subvolume() {
    if have_program("mkfs.btrfs") {
        assert_named_on(
            "truncate -s 32M image; mkfs.btrfs -q --mixed image; mkdir top mounted
            mount -o loop image top; btrfs subvolume create top/volume; cp -r lower/. top/volume
            mount --bind top/volume mounted; umount top",
        );
    }
}

#[test]
fn two_hundred_compilations_recorded_system_wide() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    scratch.write("a.c", "int twice(int x) { return 2 * x; }");
    let recorder = start_recording(&scratch, &WHOLE_SYSTEM);
    let script = "for i in $(seq 200); do gcc -c a.c; done; echo $$";
    let shell_pid: i32 = shell(&scratch, script).trim().parse().unwrap();
    recorder.stop(Signal::INT).assert_success();

    let profile = smolder_store::read(&std::fs::read(scratch.join(FILE)).unwrap()).unwrap();
    let parents: std::collections::HashMap<_, _> =
        profile.processes.iter().map(|process| (process.pid, process.parent_pid)).collect();
    let is_ours = |pid| {
        std::iter::successors(Some(pid), |pid| parents.get(pid).copied())
            .take(4)
            .any(|pid| pid == shell_pid)
    };
    let (mut samples, mut complete, mut frames, mut resolved) = (0.0, 0.0, 0.0, 0.0);
    for sample in profile.samples.iter().flat_map(|samples| samples.iter()) {
        if !is_ours(profile.process_of(sample.thread).pid) {
            continue;
        }
        samples += 1.0;
        complete += 1.0;
        for location in profile.walk(sample.stack) {
            let function = profile.functions[profile.frames(location)[0].function];
            let has_binary =
                function.library.is_some_and(|id| !profile.libraries[id].by_file_offset);
            match function.kind {
                CodeKind::Kernel => {}
                CodeKind::Truncated => complete -= 1.0,
                _ => {
                    frames += 1.0;
                    resolved += f64::from(u8::from(has_binary));
                }
            }
        }
    }
    println!(
        "{resolved} of {frames} user frames resolve; {complete} of {samples} stacks are complete"
    );
    assert!(samples > 200.0 && resolved / frames >= 0.99);
    // An address outside every known mapping ends its stack, and so would not count above.
    let has_shed = profile.tables.lost(LossKind::StackCopies) > 0;
    assert!(has_shed || complete / samples >= 0.9);
}
