//! The kernel walks stacks of any depth, agrees with the copies' unwinder, and can be done without.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::SystemTime;

use serde_json::Value;
use smolder_model::TRUNCATED;
use smolder_tests::{Folded, FoldedStack, Run, Scratch, User, have_root, skip, workload};

use crate::builds::{build, shell, spin};
use crate::recordings::{FILE, SPIN, assert_calls, is_complete, record};

const SHAPES: &str =
    "gcc -O2 -fno-ipa-cp -fno-ipa-pure-const -fno-ipa-modref $SRC/shapes.c -o spin";

fn can_walk() -> bool {
    if !cfg!(target_arch = "x86_64") {
        skip("x86-64");
        return false;
    }
    have_root()
}

fn cache(scratch: &Scratch) -> PathBuf {
    scratch.home(User::Current).join(".cache/smolder/unwinding-tables")
}

fn walked(scratch: &Scratch) -> u64 {
    scratch.info(FILE)["stacks_by_method"]["kernel"].as_u64().unwrap()
}

/// Records until `is_enough`, since on a loaded machine a short program can outrun its tables.
fn record_until(scratch: &Scratch, arguments: &str, is_enough: impl Fn(&Folded) -> bool) -> Folded {
    let mut stacks = Folded::parse("");
    for _ in 0..10 {
        stacks = record(scratch, arguments);
        if is_enough(&stacks) {
            return stacks;
        }
    }
    panic!("{arguments}: {}\n{stacks}", scratch.info(FILE));
}

/// For each CPU sample in `leaf`, in the order of time: whether its stack is complete.
fn completeness(scratch: &Scratch) -> Vec<bool> {
    let profile = smolder_store::read(&fs::read(scratch.join(FILE)).unwrap()).unwrap();
    let has = |stack, name: &str| {
        let mut frames = profile.walk(stack).flat_map(|location| profile.frames(location));
        frames.any(|frame| profile.function_name(frame.function) == name)
    };
    let stacks = profile.samples.first().unwrap().iter().map(|sample| sample.stack);
    stacks.filter(|&stack| has(stack, "leaf")).map(|stack| !has(stack, TRUNCATED)).collect()
}

fn depth(stack: &FoldedStack, function: &str) -> usize {
    stack.frames.iter().filter(|frame| *frame == function).count()
}

#[test]
fn deep_stacks_and_signal_stacks_are_whole_once_their_tables_are_in() {
    if !can_walk() {
        return;
    }
    let (scratch, _) = build(SHAPES);
    let deep: fn(&FoldedStack) -> bool = |stack| depth(stack, "deep_and_wide") == 1000;
    let handled = |stack: &FoldedStack| stack.has_path(&["take_signal", "faults", "handler"]);
    let shapes = [("wide 1000", deep), ("signal-stack", handled)];
    for (shape, is_right) in shapes {
        let is_whole = |stack: &FoldedStack| stack.has("leaf") && is_complete(stack);
        let stacks =
            record_until(&scratch, &format!("-- ./spin {shape}"), |it| it.weight(is_whole) >= 100);
        assert_eq!(stacks.filter(is_whole).percent(is_right), 100.0, "{stacks}");
        // The C library's table comes last, and no stack is complete without it.
        let mut samples = completeness(&scratch).into_iter().skip_while(|is_complete| !is_complete);
        assert!(samples.all(|is_complete| is_complete), "{shape}\n{stacks}");
        assert_eq!(scratch.info(FILE)["lost"], 0);
    }
}

#[test]
fn a_walk_ends_at_2048_frames_and_says_so() {
    if !can_walk() {
        return;
    }
    let (scratch, _) = build(SHAPES);
    let is_full = |s: &FoldedStack| s.leaf() == "leaf" && depth(s, "deep_and_wide") == 2047;
    let stacks = record_until(&scratch, "-- ./spin wide 3000", |it| it.weight(is_full) >= 50);
    let in_leaf = stacks.filter(|stack| stack.has("leaf"));
    assert_eq!(in_leaf.percent(|s| s.has_calls(&[TRUNCATED, "deep_and_wide"])), 100.0);
}

#[test]
fn waits_and_events_of_a_new_thread_are_walked() {
    if !can_walk() {
        return;
    }
    let (scratch, _) = build("gcc -O1 -pthread $SRC/depths.c -o spin");
    let under = |weight: &str, function: &str| {
        scratch.folded(FILE, &["--weight", weight]).filter(|stack| stack.has(function))
    };
    let is_whole = |stack: &FoldedStack| is_complete(stack) && depth(stack, "descend") == 200;
    record_until(&scratch, "--off-cpu --event page-faults -- ./spin", |_| {
        [("off-cpu", "sleeps"), ("page-faults", "touches")]
            .iter()
            .all(|(weight, function)| under(weight, function).percent(is_whole) > 70.0)
    });
    // Whether it was walked or copied, each fault counts once.
    let faults = under("page-faults", "touches").total();
    assert!((300..305).contains(&faults), "{faults}");
}

/// Records with a copy beside every walk, and gives how many of those pairs there were.
fn compare(scratch: &Scratch, command: &str) -> u64 {
    let mut recorder =
        scratch.smolder(&["record", "--force", "-o", FILE, "--", "sh", "-c", command]);
    recorder.env("SMOLDER_CHECK_WALKS", "1").succeed();
    let compared = &scratch.info(FILE)["walks_compared"];
    assert_eq!(compared["different"], 0, "{command}: {compared}");
    compared["same"].as_u64().unwrap()
}

#[test]
fn walks_agree_with_copies_of_the_same_stacks() {
    if !can_walk() {
        return;
    }
    let (scratch, _) = build(&format!(
        "{SHAPES} -DSECONDS=0.05
        {SHAPES}-lazy -DSECONDS=0.05 -Wl,-z,lazy -fuse-ld=lld -fno-omit-frame-pointer
        gcc -O0 -DSECONDS=0.05 $SRC/fibers.c -o fibers"
    ));
    let source = workload("split.c");
    let script = format!(
        "for shape in signal signal-stack realigned noreturn 'deep 300' tiny qsort clock memcpy; do
            ./spin $shape; ./spin-lazy $shape
        done
        for caller in ucontext function null; do ./fibers $caller; done
        for run in 1 2 3; do gcc -O2 -c {}; done",
        source.display()
    );
    assert!(compare(&scratch, &script) > 500);
}

#[test]
fn a_program_with_only_sframe() {
    let probe = "echo | gcc -c -xc -Wa,--gsframe - 2>/dev/null && echo yes || true";
    if !can_walk() {
        return;
    } else if shell(&Scratch::new(), probe).is_empty() {
        return skip("binutils 2.40 or later");
    }
    let (scratch, _) = build(&format!(
        "{SHAPES} -Wa,--gsframe
        objcopy --remove-section .eh_frame --remove-section .eh_frame_hdr spin 2>/dev/null"
    ));
    let is_whole = |s: &FoldedStack| is_complete(s) && depth(s, "deep_and_wide") == 200;
    record_until(&scratch, "-- ./spin wide 200", |stacks| stacks.weight(is_whole) >= 50);
    // These frames are described from the frame pointer.
    let stacks = record(&scratch, "--unwind dwarf -- ./spin deep 2");
    assert_calls(&stacks, &["main", "deep", "deep", "leaf"]);
}

#[test]
fn the_cache_is_checked_and_kept_within_its_limit() {
    if !can_walk() {
        return;
    }
    let (scratch, _) = spin("", "");
    let notes = shell(&scratch, "readelf -n spin | sed -n 's/.*Build ID: //p'");
    let own_table = || {
        let mut files = fs::read_dir(cache(&scratch)).ok()?.map(|entry| entry.unwrap().path());
        files.find(|path| path.to_string_lossy().contains(notes.trim()))
    };
    record_until(&scratch, "-- ./spin", |_| own_table().is_some() && walked(&scratch) > 50);
    let table = own_table().unwrap();
    let good = fs::read(&table).unwrap();

    // Every rule now says that its frame is the outermost, which would look like a whole stack.
    let mut bad = good.clone();
    let rules = bad.len() - 4 - 32;
    bad[rules..rules + 32].copy_from_slice(&[6u64.to_le_bytes(); 4].concat());
    fs::write(&table, bad).unwrap();
    let old = cache(&scratch).join("old");
    let file = File::create(&old).unwrap();
    file.set_len(256 << 20).unwrap();
    file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    record_until(&scratch, "-- ./spin", |stacks| {
        assert_calls(stacks, &SPIN);
        fs::read(&table).unwrap() == good
    });
    assert!(!old.exists());
}

#[test]
fn a_command_that_ends_before_its_table_is_built_still_gets_it_cached() {
    if !can_walk() {
        return;
    }
    // Rules that take longer to read than the program runs, in a binary too large to be read early.
    // Like rustc's libraries, it has no build id.
    let (scratch, _) = build(&format!(
        "echo '.text; .cfi_startproc; .rept 50000; push %rax; .cfi_adjust_cfa_offset 8; pop %rax
            .cfi_adjust_cfa_offset -8; .endr; .cfi_endproc; .fill 5000000' > rules.s
        {SHAPES} -DSECONDS=0.06 rules.s -z noexecstack -Wl,--build-id=none"
    ));
    record(&scratch, "-- ./spin wide 200");
    let sizes =
        fs::read_dir(cache(&scratch)).unwrap().map(|it| it.unwrap().metadata().unwrap().len());
    assert!(sizes.max() > Some(4 * 100_000));
}

fn detail(info: &Value) -> &str {
    let details = info["details"].as_array().unwrap();
    let detail = details.iter().find(|detail| detail["key"] == "Unwinding in the kernel");
    detail.map_or("", |detail| detail["value"].as_str().unwrap())
}

/// Samples in `exec` and `exit` can lack a user stack.
#[track_caller]
fn assert_took_most(info: &Value, method: &str) {
    let count = info["stacks_by_method"][method].as_u64().unwrap();
    let samples = info["samples"].as_u64().unwrap();
    assert!(count <= samples && 10 * count >= 9 * samples, "{info}");
    assert_eq!(info["stacks_by_method"]["kernel"], 0);
}

#[test]
fn without_bpf_stacks_are_copied_and_the_reason_is_given() {
    if !can_walk() {
        return;
    }
    let (scratch, _) = spin("", "");
    let hide_btf = "mount -t tmpfs none /sys/kernel/btf && exec \"$@\"";
    let obstacles: [(&[&str], _); 2] = [
        (&["unshare", "--mount", "sh", "-c", hide_btf, "-"], "no type information"),
        (&["setpriv", "--bounding-set=-bpf,-sys_admin", "--"], "BPF and PERFMON capabilities"),
    ];
    let paranoia = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap();
    // Debian's highest level refuses all events without CAP_SYS_ADMIN.
    let count = if paranoia.trim().parse::<i32>().unwrap() > 2 { 1 } else { 2 };
    for (wrapper, reason) in &obstacles[..count] {
        let smolder = |args: &[&str]| {
            let mut command = scratch.command(wrapper[0]);
            command.args(&wrapper[1..]).arg(scratch.program("smolder")).args(args).succeed()
        };
        smolder(&["record", "--force", "-o", FILE, "--", "./spin"]);
        assert_calls(&scratch.folded(FILE, &[]), &SPIN);
        let info = scratch.info(FILE);
        assert!(
            detail(&info).starts_with("off, because") && detail(&info).contains(reason),
            "{info}"
        );
        assert_took_most(&info, "copy");

        if *reason == obstacles[0].1 {
            shell(&scratch, &format!("{SHAPES}-deep"));
            smolder(&["record", "-o", "deep.smolder", "--", "./spin-deep", "wide", "200"]);
            let summary = scratch.view("deep.smolder", "summary", &[]).to_string();
            assert!(summary.contains("unwinding in the kernel was off"), "{summary}");

            let report = smolder(&["doctor", "--no-prompt", "--json"]).json();
            let mut checks = report["checks"].as_array().unwrap().iter();
            let check = checks.find(|check| check["id"] == "kernel_unwinding").unwrap();
            assert_eq!(check["status"], "missing");
            assert!(check["finding"].as_str().unwrap().contains(reason), "{check}");
        }
    }
}

#[test]
fn fp_and_dwarf_keep_their_meaning() {
    let (scratch, _) = spin("-fno-omit-frame-pointer", "");
    for (choice, method) in [("fp", "frame_pointers"), ("dwarf", "copy")] {
        record(&scratch, &format!("--unwind {choice} -- ./spin"));
        let info = scratch.info(FILE);
        assert_took_most(&info, method);
        assert_eq!(detail(&info), "");
    }
}
