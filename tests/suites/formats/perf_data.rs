//! `perf.data`: fresh recordings against `perf report`, and made ones for other machines.

use std::fs;

use smolder_tests::*;

use crate::made::perf::*;
use crate::*;

/// Records `split`, built with `cflags`, into `perf.data`. Gives `None` where perf cannot.
pub fn record_split(cflags: &[&str], perf_flags: &[&str]) -> Option<Scratch> {
    if !have_program("perf") || !have_root() {
        return None;
    }
    let scratch = Scratch::new();
    scratch.compile("split.c", cflags);
    let mut perf = scratch.command("perf");
    let _turn = crate::record_alone();
    perf.args(["record", "-q", "-N", "-F", "999"]).args(perf_flags).args(["./split", "0.25"]);
    let piped = perf.succeed().stdout_bytes;
    if !piped.is_empty() {
        scratch.write("perf.data", piped);
    }
    Some(scratch)
}

/// Samples by `key`.
pub fn perf_report(scratch: &Scratch, file: &str, key: &str) -> BTreeMap<String, f64> {
    let mut perf = scratch.command("perf");
    perf.args(["report", "-f", "-q", "--stdio", "--no-children", "-g", "none", "-i", file]);
    let mut counts = BTreeMap::new();
    for line in perf.args(["-F", &format!("sample,{key}")]).succeed().stdout.lines() {
        if let [count, .., name] = line.split_whitespace().collect::<Vec<_>>()[..] {
            *counts.entry(name.to_owned()).or_default() += count.parse::<f64>().unwrap();
        }
    }
    counts
}

pub const FRAME_POINTERS: [&str; 3] = ["-O2", "-g", "-fno-omit-frame-pointer"];

#[test]
fn fresh_recordings_match_perf_report() {
    for flags in [&["-g"][..], &[], &["-g", "-z"], &["-g", "--buildid-mmap"], &["-g", "-o", "-"]] {
        let Some(scratch) = record_split(&FRAME_POINTERS, flags) else { return };
        let ours = sums(&scratch.view("perf.data", "functions", &["--no-inline"]), "name", "self");
        let theirs = perf_report(&scratch, "perf.data", "sym");
        assert_eq!(ours.values().sum::<f64>(), theirs.values().sum::<f64>(), "{flags:?}");
        for name in ["grind_barley", "grind_oats", "grind_rye"] {
            assert_eq!(ours[name], theirs[name], "{name} with {flags:?}");
        }
        let mut libraries = sums(&scratch.view("perf.data", "libraries", &[]), "name", "self");
        let mut dsos = perf_report(&scratch, "perf.data", "dso");
        assert_eq!(libraries.remove("[kernel]"), dsos.remove("[kernel.kallsyms]"), "{flags:?}");
        assert_eq!(libraries["split"], dsos["split"]);
    }
}

#[test]
fn stack_copies_unwind_without_frame_pointers() {
    let Some(scratch) = record_split(&["-O2"], &["--call-graph", "dwarf"]) else { return };
    let (stacks, theirs) =
        (scratch.folded("perf.data", &[]), perf_report(&scratch, "perf.data", "sym"));
    let path = ["split", "_start", "main", "compare_sacks", "grind_rye"];
    assert_eq!(
        stacks.weight(|it| it.has_path(&path) && it.leaf() == "grind_rye") as f64,
        theirs["grind_rye"]
    );
    assert!(stacks.percent(|it| it.has("_start")) > 95.0);
}

#[test]
fn kernel_frames_have_the_names_that_perf_gives() {
    let Some(scratch) = record_split(&FRAME_POINTERS, &["-e", "cpu-clock/freq=20000/k"]) else {
        return;
    };
    let ours = sums(&scratch.view("perf.data", "functions", &[]), "name", "self");
    let theirs = perf_report(&scratch, "perf.data", "sym");
    // They may choose different names for code that has several.
    let agreed: f64 =
        theirs.iter().map(|(name, count)| ours.get(name).unwrap_or(&0.0).min(*count)).sum();
    assert!(agreed > 0.7 * theirs.values().sum::<f64>(), "{ours:?} {theirs:?}");
}

#[test]
fn a_groups_members_are_weighted_by_their_counts() {
    let Some(scratch) = record_split(&["-O2"], &["-e", "{cpu-clock,page-faults}:S"]) else {
        return;
    };
    let script = scratch.command("perf").args(["script", "-F", "period,event"]).succeed().stdout;
    let mut theirs = BTreeMap::new();
    for (period, event) in script.lines().filter_map(|line| line.trim().split_once(' ')) {
        *theirs.entry(event.trim().trim_end_matches(':').to_owned()).or_default() +=
            period.parse::<f64>().unwrap();
    }
    assert_eq!(totals(&scratch.info("perf.data")), theirs);
}

#[test]
fn only_the_profiled_build_gives_names() {
    for flags in [&["-g"][..], &["-g", "-o", "-"]] {
        let Some(scratch) = record_split(&FRAME_POINTERS, flags) else { return };
        fs::create_dir(scratch.join("kept")).unwrap();
        fs::copy(scratch.join("split"), scratch.join("kept/split")).unwrap();
        scratch.compile("split.c", &["-O1", "-Dgrind_barley=other_build"]);
        let stacks = scratch.folded("perf.data", &[]);
        assert_eq!(stacks.weight(|it| it.has("other_build") || it.has("main")), 0, "{flags:?}");
        assert!(stacks.percent(|it| it.leaf().starts_with("split+0x")) > 50.0);
        // A pipe has no build ids to search by.
        let hint =
            if flags.len() == 1 { ["--debug-dir", "kept"] } else { ["--binary", "kept/split"] };
        assert!(scratch.folded("perf.data", &hint).percent(|it| it.has("grind_barley")) > 30.0);
    }
}

#[test]
fn a_file_that_perf_never_finished_opens_with_names() {
    let Some(scratch) = record_split(&FRAME_POINTERS, &["-g"]) else { return };
    let (whole, mut bytes) =
        (scratch.info("perf.data"), fs::read(scratch.join("perf.data")).unwrap());
    let field = |at: usize| u64::from_le_bytes(bytes[at..at + 8].try_into().unwrap()) as usize;
    bytes.truncate(field(40) + field(48));
    bytes[48..56].fill(0);
    scratch.write("killed.data", bytes);
    assert_eq!(scratch.info("killed.data")["samples"], whole["samples"]);
    assert_warns(&scratch.info("killed.data"), "did not finish");
    assert!(scratch.folded("killed.data", &[]).percent(|it| it.has("grind_barley")) > 30.0);
}

#[test]
fn every_layout_follows_forks_and_reused_pids_in_order_of_time() {
    let scratch = Scratch::new();
    for big_endian in [false, true] {
        let mut file = example(big_endian);
        for (layout, bytes) in
            [("file", file.file()), ("pipe", file.pipe()), ("packed", file.compress(50).file())]
        {
            scratch.write(layout, bytes);
            let expected = [
                "bakery;bakery+0x100;bakery+0x10 1",
                "mill;[truncated];mill+0x100;mill+0x10;[kernel]_[k] 1",
                "mill;mill+0x100;mill+0x10 2",
            ];
            assert_eq!(
                folded_lines(&scratch, layout, &[]),
                expected,
                "{layout}, big: {big_endian}"
            );
            let info = scratch.info(layout);
            assert_eq!(totals(&info), map([("cpu-clock:u", 4000.0), ("page-faults", 1000.0)]));
            assert_eq!(info["lost"], 3);
        }
    }
    assert_eq!(scratch.folded("file", &["--weight", "cpu-clock"]).total(), 4000);
}

#[test]
fn the_default_view_covers_both_types_of_core() {
    let scratch = Scratch::new();
    let events = [
        (HARDWARE, 8 << 32, "cpu_atom/cycles/"),
        (HARDWARE, 4 << 32, "cpu_core/cycles/"),
        (SOFTWARE, 0, "cpu-clock"),
    ];
    let mut file = PerfData::new(false, &events);
    for (time, event) in (1..).zip([1, 2, 2, 2, 2, 3, 3]) {
        file.sample(event, time, 7, &[USER_MARKER, 0x1000]);
    }
    scratch.write("hybrid", file.file());
    assert_eq!(scratch.folded("hybrid", &[]).total(), 5, "the clock measures the same time again");
}
