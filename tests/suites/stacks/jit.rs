//! Generated code is named from perf maps and jitdump files.

use smolder_tests::{FoldedStack, Scratch, have_program};

use crate::builds::build;
use crate::finding::{SANDBOX, have_sandbox};
use crate::recordings::{FILE, is_complete, record};

/// Runs `command`, then removes the map that it left in the machine's `/tmp`.
fn tidily(command: &str) -> String {
    format!("-- sh -c '{command} & wait $!; echo $! > pid'")
}

fn remove_map(scratch: &Scratch) {
    crate::builds::shell(scratch, "rm -f /tmp/perf-$(cat pid).map");
}

#[test]
fn a_perf_map_in_and_out_of_a_container() {
    let (scratch, _) =
        build("gcc -O1 -fno-omit-frame-pointer -fno-stack-protector $SRC/jit.c -o spin");
    let mut recordings = vec![record(&scratch, &tidily("./spin"))];
    remove_map(&scratch);
    if have_sandbox() {
        recordings.push(record(&scratch, &format!("-- {SANDBOX} --ro-bind spin /spin /spin")));
    }
    for stacks in recordings {
        let stacks = stacks.of_process("spin");
        let whole =
            |s: &FoldedStack| s.has_calls(&["main", "generated loop_[j]"]) && is_complete(s);
        assert!(stacks.percent(whole) > 90.0, "{stacks}");
        assert!(stacks.percent(|s| whole(s) && s.has("called_back")) > 10.0, "{stacks}");
    }
}

#[test]
fn node() {
    if !have_program("node") {
        return;
    }
    for listing in ["--perf-basic-prof", "--perf-prof"] {
        let scratch = Scratch::new();
        let node = format!("node {listing} --interpreted-frames-native-stack $SRC/spin.js");
        let stacks = record(&scratch, &tidily(&node)).of_process("node");
        remove_map(&scratch);
        let is_ours = |frame: &String| frame.contains("grind") && frame.ends_with("_[j]");
        let ours = stacks.filter(|stack| stack.frames.iter().any(is_ours));
        assert!(ours.total() > 100, "{listing}\n{stacks}");
        assert!(ours.percent(is_complete) > 95.0, "{listing}\n{ours}");
    }
}

fn advice_for_generated_code(scratch: &Scratch) -> String {
    let info = scratch.info(FILE);
    let rows = info["missing_names"].as_array().unwrap();
    let row = rows.iter().find(|row| row["library"] == "[jit]").expect("no code was unnamed");
    row["advice"].as_str().unwrap().to_owned()
}

/// Records a program plainly, and then as the advice says.
fn follow_advice(scratch: &Scratch, program: &str, arguments: &str) {
    record(scratch, &format!("-- {program} {arguments}"));
    let advice = advice_for_generated_code(scratch);
    assert!(advice.starts_with(program), "{advice}");
    let stacks = record(scratch, &tidily(&format!("{advice} {arguments}")));
    remove_map(scratch);
    let ours = stacks.filter(|stack| stack.frames.iter().any(|frame| frame.contains("grindLeaf")));
    assert!(ours.total() > 50 && ours.percent(is_complete) > 90.0, "{stacks}");
    assert!(!scratch.info(FILE)["missing_names"].to_string().contains(&advice));
}

#[test]
fn the_advice_for_node_works() {
    if have_program("node") {
        follow_advice(&Scratch::new(), "node", "$SRC/spin.js");
    }
}

#[test]
fn the_advice_for_java_works() {
    if have_program("javac") {
        follow_advice(&build("javac -d . $SRC/Spin.java").0, "java", "-cp . Spin");
    }
}

#[test]
fn other_runtimes_are_not_told_of_nodes_options() {
    let (scratch, _) = build(
        "gcc -O1 -fno-omit-frame-pointer -fno-stack-protector $SRC/jit.c -o spin
        gcc -shared -xc /dev/null -o libgjs.so.0; sed -i s,/tmp/perf-,none-perf-, spin",
    );
    record(&scratch, "-- ./spin");
    assert!(advice_for_generated_code(&scratch).contains("wrote no perf map"));
    record(&scratch, "-- env LD_PRELOAD=./libgjs.so.0 ./spin");
    assert!(advice_for_generated_code(&scratch).contains("--gjs"));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn pythons_stubs_hide_no_caller() {
    let (scratch, _) = build("gcc -O1 -fno-omit-frame-pointer $SRC/stub.c -o python3");
    let stacks = record(&scratch, "-- ./python3");
    crate::recordings::assert_calls(&stacks, &["main", "mid", "[anonymous code]_[j]", "leaf"]);
}
