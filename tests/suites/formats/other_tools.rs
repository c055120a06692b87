//! V8's profiles, speedscope's JSON and bpftrace's maps.

use serde_json::json;
use smolder_tests::*;

use crate::made::{BPFTRACE, CPU_PROFILE, SPEEDSCOPE};
use crate::*;

#[test]
fn a_cpu_profile_keeps_its_times_and_sets_idle_samples_apart() {
    let scratch = Scratch::new();
    scratch.write("file", CPU_PROFILE);
    let expected = ["(anonymous at app.js:1)_[j] 1", "(anonymous at app.js:1)_[j];leaf_[j] 3"];
    assert_eq!(folded_lines(&scratch, "file", &[]), expected);
    assert_eq!(folded_lines(&scratch, "file", &["--from", "0.0035"]), expected[..1]);
    let info = scratch.info("file");
    assert_eq!(totals(&info), map([("samples", 4.0), ("idle", 1.0)]));
    assert_eq!(info["duration_s"], 0.006);
}

#[test]
fn nodes_own_profile_gives_the_counts_that_it_holds() {
    if !have_program("node") {
        return;
    }
    let scratch = Scratch::new();
    let script =
        "function grind() { for (const end = Date.now() + 200; Date.now() < end;); } grind()";
    scratch.command("node").args(["--cpu-prof", "--cpu-prof-name=file", "-e", script]).succeed();
    let file: Value =
        serde_json::from_slice(&std::fs::read(scratch.join("file")).unwrap()).unwrap();
    let is_grind = |node: &&Value| node["callFrame"]["functionName"] == "grind";
    let ids = Vec::from_iter(rows(&file["nodes"]).iter().filter(is_grind).map(|node| &node["id"]));
    let expected = rows(&file["samples"]).iter().filter(|id| ids.contains(id)).count();
    assert_eq!(
        sums(&scratch.view("file", "functions", &[]), "name", "self")["grind"],
        expected as f64
    );
    assert_eq!(scratch.info("file")["samples"], rows(&file["samples"]).len());
}

#[test]
fn both_kinds_of_speedscope_profile_become_threads() {
    let scratch = Scratch::new();
    scratch.write("file", SPEEDSCOPE);
    let sampled = folded_lines(&scratch, "file", &["--thread", "sampled"]);
    assert_eq!(sampled, ["main 250000", "main;leaf 500000"]);
    let evented = folded_lines(&scratch, "file", &["--thread", "evented"]);
    assert_eq!(evented, ["main 6000", "main;leaf 4000"]);
    let lines = scratch.view("file", "lines", &[]);
    assert_eq!((&lines[0]["file"], &lines[0]["line"]), (&json!("/src/app.py"), &json!(7)));
}

#[test]
fn bpftraces_maps_become_weights_with_the_kernel_above_the_program() {
    let scratch = Scratch::new();
    scratch.write("file", BPFTRACE);
    let expected = [
        "idler 2",
        "mill;main;operator+(a, b) 30",
        "mill;main;read;entry_SYSCALL_64_[k];vfs_read_[k] 10",
    ];
    assert_eq!(folded_lines(&scratch, "file", &[]), expected);
    let bytes = folded_lines(&scratch, "file", &["--weight", "@bytes"]);
    assert_eq!(bytes, ["main;malloc;asm_exc_page_fault_[k] 4096"]);
    assert_eq!(scratch.info("file")["warnings"], json!([]));

    scratch.write("cut", &BPFTRACE[..BPFTRACE.find("]: 4096").unwrap()]);
    assert_eq!(folded_lines(&scratch, "cut", &[]), expected);
    assert_warns(&scratch.info("cut"), "cut short");
}

#[test]
fn damaged_json_is_refused_with_its_cause() {
    let scratch = Scratch::new();
    for (content, cause) in [
        (CPU_PROFILE[..200].to_owned(), "EOF while parsing"),
        (CPU_PROFILE.replace("[3, 3, 3", "[9, 3, 3"), "a frame that is not there"),
        (SPEEDSCOPE.replace("[0.5, 0.25]", "[0.5]"), "as many weights"),
        (SPEEDSCOPE.replace("[0.5, 0.25]", "[0.5, -1]"), "negative"),
        (SPEEDSCOPE.replace("\"at\": 10", "\"at\": 1"), "out of order"),
        (r#"{"shared": {}, "threads": []}"#.to_owned(), "not a recording in a known format"),
    ] {
        scratch.write("file", content);
        scratch.smolder(&["info", "file"]).run().assert_error(cause);
    }
}

#[test]
fn speedscopes_own_examples_give_their_weights() {
    let Some(corpus) = shared("recordings/json") else { return };
    let scratch = Scratch::new();
    let lines = |name| folded_lines(&scratch, corpus.join(name).to_str().unwrap(), &[]);
    assert_eq!(lines("speedscope-evented.json"), ["a;b 5", "a;b;c 5", "a;b;d 4"]);
    let expected = ["(anonymous) 1", "(anonymous);a;b;d 14", "(anonymous);a;c;d 14"];
    assert_eq!(lines("speedscope-chrome.cpuprofile"), expected);
}
