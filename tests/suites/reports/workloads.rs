//! Findings, lines and instructions from recordings of real programs.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use serde_json::Value;
use smolder_tests::*;

use crate::{column, row};

const KITCHEN: &str = r#"#include <math.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
static volatile double sink = 1.5;
static inline __attribute__((always_inline)) void stir(void) {
  for (int i = 0; i < 300000; i++) sink = sink * 0.5 + i;
}
__attribute__((noipa)) void arithmetic(void) {
  stir();
}
__attribute__((noipa)) void transcendental(void) {
  for (int i = 0; i < 3000; i++) sink = tgamma(20.3 + 1 / sink) + j0(30 + i);
}
int main(int argc, char **argv) {
  for (int i = 0; *argv[1] == 's'; usleep(5000)) if (++i > 100) return 0;
  while (clock() < CLOCKS_PER_SEC / 2) *argv[1] == 't' ? transcendental() : arithmetic();
  return 0;
}
"#;
const LOOP_LINE: u64 = 7;
const INLINED_CALL_LINE: u64 = 10;

fn compile(scratch: &Scratch, flags: &[&str]) {
    scratch.compile(scratch.write("src/kitchen.c", KITCHEN), &[&["-O1", "-lm"], flags].concat());
}

/// Records `kitchen TASK` into a file named after the task.
fn record(scratch: &Scratch, task: &str, flags: &[&str]) {
    compile(scratch, flags);
    scratch.smolder(&["record", "-o", task, "--", "./kitchen", task]).succeed();
}

fn findings(scratch: &Scratch, file: &str) -> Value {
    scratch.view(file, "summary", &[])["findings"].take()
}

fn has(findings: &Value, kind: &str) -> bool {
    column(findings, "kind").contains(&kind.into())
}

#[test]
fn a_dominant_library_names_its_caller_and_links_to_its_callgraph() {
    let scratch = Scratch::new();
    record(&scratch, "transcendental", &["-g"]);
    let found = findings(&scratch, "transcendental");
    let finding = row(&found, "kind", "dominant_library");
    let text = finding["text"].as_str().unwrap();
    assert!(text.contains("is in libm.so.6") && text.contains("from `transcendental`"), "{text}");
    let [low, share, high] = [&finding["interval"][0], &finding["share"], &finding["interval"][1]]
        .map(|it| it.as_f64().unwrap());
    assert!(0.7 < low && low < share && share <= high, "{finding}");

    let arguments = finding["arguments"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
    let linked = scratch.smolder(&["report", "transcendental"]).args(arguments).succeed().stdout;
    assert!(linked.contains("transcendental") && linked.contains("libm.so.6"), "{linked}");
}

#[test]
fn a_plain_busy_program_gets_a_hot_path_and_no_caveats() {
    let scratch = Scratch::new();
    record(&scratch, "arithmetic", &["-g"]);
    let found = findings(&scratch, "arithmetic");
    assert!(
        row(&found, "kind", "hot_path")["text"].as_str().unwrap().contains("`stir`"),
        "{found:#}"
    );
    for kind in
        ["dominant_library", "few_samples", "missing_names", "lost", "late_frames", "top_waker"]
    {
        assert!(!has(&found, kind), "{found:#}");
    }
    // On a loaded machine the program does wait, for a CPU.
    let had_a_cpu = scratch.info("arithmetic")["duration_s"].as_f64().unwrap() < 0.9;
    assert!(!(had_a_cpu && has(&found, "mostly_waiting")), "{found:#}");
}

#[test]
fn a_sleeping_program_gets_the_advice_to_record_waits() {
    let scratch = Scratch::new();
    record(&scratch, "sleep", &[]);
    let found = findings(&scratch, "sleep");
    assert!(row(&found, "kind", "mostly_waiting")["text"].as_str().unwrap().contains("--off-cpu"));
    assert!(has(&found, "few_samples"), "{found:#}");
}

#[test]
fn recorded_waits_name_the_sleeper_and_what_wakes_it() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    compile(&scratch, &[]);
    let arguments = ["record", "-o", "out", "--off-cpu", "--scheduler", "--", "./kitchen", "sleep"];
    scratch.smolder(&arguments).succeed();
    let found = scratch.view("out", "summary", &["--weight", "blocked"])["findings"].take();
    for (kind, text) in [("hot_path", "`main`, which spends"), ("top_waker", "cause is timer")] {
        assert!(row(&found, "kind", kind)["text"].as_str().unwrap().contains(text), "{found:#}");
    }
}

#[test]
fn a_stripped_program_is_said_to_lack_names_and_lines() {
    let scratch = Scratch::new();
    record(&scratch, "arithmetic", &["-s"]);
    let found = findings(&scratch, "arithmetic");
    assert!(row(&found, "kind", "missing_names")["text"].as_str().unwrap().contains("of kitchen"));
    let unnamed = scratch.info("arithmetic")["missing_names"].take();
    assert!(row(&unnamed, "library", "kitchen")["self_share"].as_f64().unwrap() > 0.8);
    let lines = scratch
        .smolder(&["report", "arithmetic", "--view", "lines", "--function", "kitchen"])
        .succeed();
    assert!(lines.stderr.contains("-g"), "{}", lines.stderr);
}

#[test]
fn lines_and_instructions_follow_inlining_and_moved_sources() {
    let scratch = Scratch::new();
    record(&scratch, "arithmetic", &["-g"]);
    let lines = scratch.view("arithmetic", "lines", &["--function", "^(stir|arithmetic)$"]);
    let (hot, call) = (row(&lines, "function", "stir"), row(&lines, "text", "  stir();"));
    assert_eq!([&hot["line"], &call["line"], &call["self"]], [LOOP_LINE, INLINED_CALL_LINE, 0]);
    assert_eq!(hot["total"], call["total"]);
    assert!(hot["self"].as_u64().unwrap() > 300, "{hot}");

    let instructions = scratch.view("arithmetic", "instructions", &["--function", "stir"]);
    let sampled: u64 =
        column(&instructions, "self").iter().map(|it| it.parse::<u64>().unwrap()).sum();
    assert_eq!(hot["self"], sampled);
    let objdump = scratch
        .command("objdump")
        .args(["--disassemble=arithmetic", "--no-show-raw-insn", "kitchen"])
        .succeed();
    let addresses = objdump.stdout.lines().filter_map(|line| line.split_once(":\t"));
    assert_eq!(
        column(&instructions, "address"),
        Vec::from_iter(addresses.map(|it| format!("0x{}", it.0.trim())))
    );
    let caller = &scratch.view("arithmetic", "instructions", &["--function", "main"]);
    let calls = caller
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["text"].as_str().unwrap().ends_with("<arithmetic>"));
    assert!(calls.unwrap()["total"].as_u64().unwrap() >= sampled);

    fs::rename(scratch.join("src"), scratch.join("moved")).unwrap();
    let listing = |more: &[&str]| {
        scratch
            .smolder(&["report", "arithmetic", "--view", "lines", "--function", "stir"])
            .args(more)
            .succeed()
    };
    assert!(listing(&[]).stderr.contains("--source-map"));
    let mapping = ["--source-map", &format!("{}=moved", scratch.join("src").display())];
    let mapped = listing(&mapping);
    assert!(
        mapped.stdout.contains("sink * 0.5") && !mapped.stderr.contains("kitchen.c"),
        "{}",
        mapped.stderr
    );

    let later = SystemTime::now() + Duration::from_secs(60);
    File::open(scratch.join("moved/kitchen.c")).unwrap().set_modified(later).unwrap();
    assert!(listing(&mapping).stderr.contains("kitchen.c is newer than kitchen"));
    scratch.compile(scratch.join("moved/kitchen.c"), &["-O2", "-lm"]);
    assert!(listing(&mapping).stderr.contains("kitchen was rebuilt"));
    let bare = scratch
        .smolder(&["report", "arithmetic", "--view", "instructions", "--function", "stir"])
        .succeed();
    assert!(bare.stderr.contains("only addresses"), "{}", bare.stderr);
}

#[test]
fn a_function_comes_before_a_program_of_its_name() {
    let scratch = Scratch::new();
    let program = scratch.compile_as("grind_oats", "split.c", &["-O2"]);
    let program = program.to_str().unwrap();
    scratch.smolder(&["record", "-o", "oats", "--", program, "0.2"]).succeed();
    let barley = |code| scratch.folded("oats", &["--focus", code]).weight_under("grind_barley");
    assert_eq!(barley("grind_oats"), 0);
    assert!(barley(program) > 0);
}

#[test]
fn record_report_and_info_count_the_same_samples() {
    let scratch = Scratch::new();
    let script = "for i in 1 2 3 4 5; do head -c 9000000 /dev/zero | sha256sum; sleep 0.01; done";
    let arguments = ["record", "--off-cpu", "-o", "waits", "--", "sh", "-c", script];
    let said = scratch.smolder(&arguments).succeed().stderr.replace(',', "");
    let total = scratch.view("waits", "summary", &[])["total"].take();
    assert!(said.contains(&format!("Recorded {total} samples")), "{total}: {said}");
    assert_eq!(scratch.info("waits")["cpu_samples"], total);
}
