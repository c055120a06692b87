//! pprof, in and out, against Go's own reader.

use smolder_tests::*;

use crate::*;

const GO_PROGRAM: &str = r#"package main

import ("os"; "runtime"; "runtime/pprof")

var kept [][]byte

//go:noinline
func fillSilos() { for i := 0; i < 4000; i++ { kept = append(kept, make([]byte, 3000))[:i/2] } }

func main() {
    runtime.MemProfileRate = 8192
    fillSilos()
    runtime.GC()
    for debug, name := range []string{"heap.pb.gz", "heap.txt"} {
        file, _ := os.Create(name)
        pprof.Lookup("heap").WriteTo(file, debug)
    }
}
"#;

fn go(scratch: &Scratch, arguments: &[&str]) -> String {
    scratch.command("go").env("CGO_ENABLED", "0").args(arguments).succeed().stdout
}

/// One sample type's flat values by function.
fn go_top(scratch: &Scratch, file: &str, kind: &str, unit: &str) -> BTreeMap<String, f64> {
    let options = [&format!("-sample_index={kind}"), &format!("-unit={unit}"), "-nodefraction=0"];
    let text = go(
        scratch,
        &[&["tool", "pprof", "-top", "-symbolize=none"], &options[..], &[file]].concat(),
    );
    let mut flat = BTreeMap::new();
    for line in text.lines().skip_while(|line| !line.contains("flat%")).skip(1) {
        let words: Vec<_> = line.split_whitespace().collect();
        let value: f64 = words[0].trim_end_matches(char::is_alphabetic).parse().unwrap();
        if value != 0.0 {
            flat.insert(words[5].to_owned(), value);
        }
    }
    flat
}

#[test]
fn go_heap_profiles_match_go_tool_pprof() {
    if !have_program("go") {
        return;
    }
    let scratch = Scratch::new();
    scratch.write("main.go", GO_PROGRAM);
    go(&scratch, &["run", "main.go"]);
    export(&scratch, "heap.pb.gz", "pprof", "again.pb.gz", &[]);
    for (kind, unit) in [("alloc_space", "B"), ("inuse_objects", "count")] {
        let theirs = go_top(&scratch, "heap.pb.gz", kind, unit);
        let ours =
            |file| sums(&scratch.view(file, "functions", &["--weight", kind]), "name", "self");
        assert_eq!(ours("heap.pb.gz"), theirs);
        assert_eq!(go_top(&scratch, "again.pb.gz", kind, unit), theirs);
        let from_text = ours("heap.txt")["main.fillSilos"];
        assert!((from_text / theirs["main.fillSilos"] - 1.0).abs() < 0.01, "{kind}: {from_text}");
    }
}

#[test]
fn exports_carry_every_weight_and_the_labels() {
    if !have_program("go") {
        return;
    }
    let scratch = Scratch::new();
    scratch.write("text", made::PERF_SCRIPT);
    export(&scratch, "text", "pprof", "out.pb.gz", &[]);
    let expected = |value| map([("schedule", value), ("mill+0x1044", value)]);
    assert_eq!(go_top(&scratch, "out.pb.gz", "samples", "count"), expected(1.0));
    assert_eq!(go_top(&scratch, "out.pb.gz", "cpu", "ns"), expected(250_000.0));
    let raw = go(&scratch, &["tool", "pprof", "-raw", "-symbolize=none", "out.pb.gz"]);
    for text in ["process:[mill]", "thread:[worker 7]", "pid:[100]", "tid:[101]", "libmill.so"] {
        assert!(raw.contains(text), "no {text} in {raw}");
    }
    assert_eq!(folded_lines(&scratch, "out.pb.gz", &[]), folded_lines(&scratch, "text", &[]));
}

#[test]
fn a_recordings_cgroup_becomes_a_label() {
    if !have_program("go") || !have_root() {
        return;
    }
    let scratch = Scratch::new();
    scratch.compile("split.c", &["-O2"]);
    let _turn = crate::record_alone();
    scratch.smolder(&["record", "-o", "own", "--", "./split", "0.2"]).succeed();
    export(&scratch, "own", "pprof", "out.pb.gz", &[]);
    assert!(go(&scratch, &["tool", "pprof", "-raw", "out.pb.gz"]).contains("cgroup:[/"));
    let ours = sums(&scratch.view("own", "functions", &[]), "name", "self");
    assert_eq!(go_top(&scratch, "out.pb.gz", "samples", "count")["grind_oats"], ours["grind_oats"]);
}

#[test]
fn unusual_encodings_and_negative_values_are_read() {
    let scratch = Scratch::new();
    scratch.write("odd", made::pprof::example());
    let info = scratch.info("odd");
    assert_eq!(totals(&info), map([("objects/count", 2.0), ("space/bytes", 200.0)]));
    assert_warns(&info, "negative");
    let expected = ["mill;main -100", "mill;main;mill::grind_[i];churn 300"];
    assert_eq!(folded_lines(&scratch, "odd", &[]), expected, "the last type is the default");
}

#[test]
fn legacy_cpu_profiles_are_read_in_every_width_and_byte_order() {
    let scratch = Scratch::new();
    for (word, big_endian) in [(4, false), (4, true), (8, false), (8, true)] {
        scratch.write("old", made::legacy_cpu_profile(word, big_endian));
        assert_eq!(folded_lines(&scratch, "old", &[]), ["mill+0x1100;mill+0x1010 7"]);
        assert_eq!(totals(&scratch.info("old"))["cpu/nanoseconds"], 7e7);
    }
}
