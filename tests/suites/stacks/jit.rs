//! Generated code is named from perf maps and jitdump files.

use smolder_tests::{FoldedStack, Run, Scratch, Signal, have_program};

use crate::builds::{build, shell};
use crate::finding::{SANDBOX, have_sandbox};
use crate::recordings::{FILE, is_complete, record, user_stacks};
use crate::scripts::interpreters;

/// Runs `command` without the kernel's walk, which needs no map, and keeps its pid for `remove_map`.
fn tidily(command: &str) -> String {
    format!("--unwind dwarf -- sh -c '{command} & wait $!; echo $! > pid'")
}

fn remove_map(scratch: &Scratch) {
    shell(scratch, "rm -f /tmp/perf-$(cat pid).map");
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
        let ours = stacks.filter(|stack| stack.has("grindMid_[j]"));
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
    record(scratch, &format!("--unwind dwarf -- {program} {arguments}"));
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

/// Debian 12's Python is too old for the flag, so `./dev runtimes-check` lists newer ones.
#[test]
fn the_advice_for_python_works_and_is_given_only_where_it_does() {
    for python in interpreters("/usr/bin/python3", "SMOLDER_TEST_PYTHONS") {
        let scratch = Scratch::new();
        let report = || scratch.smolder(&["report", FILE]).succeed().stdout;
        record(&scratch, &format!("--unwind dwarf -- {python} $SRC/bakery.py knead"));
        let text = report();
        assert!(text.contains("Python functions are missing"), "{text}");
        let is_new = shell(
            &scratch,
            &format!("{python} -c 'import sys; print(sys.hexversion >= 0x30c0000)'"),
        );
        assert_eq!(text.contains("python -X perf"), is_new.trim() == "True", "{text}");
        if is_new.trim() == "True" {
            let stacks =
                record(&scratch, &tidily(&format!("{python} -X perf $SRC/bakery.py knead")));
            remove_map(&scratch);
            let ours = stacks.filter(|stack| stack.has_path(&["<module>_[j]", "knead_[j]"]));
            assert!(ours.total() > 50 && ours.percent(is_complete) > 90.0, "{stacks}");
            assert!(!report().contains("Python functions are missing"));
        }
    }
}

#[test]
fn a_map_that_is_written_after_the_recording_is_used_by_symbolize() {
    if !have_program("javac") {
        return;
    }
    let (scratch, _) = build("javac -d . $SRC/Spin.java");
    let flags = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"];
    let mut java = scratch.command("java");
    let mut java = java.args(flags).args(["-cp", ".", "Spin", "forever"]).start();
    java.wait_for_output("warm");
    let pid = java.pid();
    record(&scratch, &format!("--unwind dwarf --pid {pid} --duration 1"));
    assert!(advice_for_generated_code(&scratch).contains("smolder symbolize"));
    java.stop(Signal::TERM);

    let map = format!("/tmp/perf-{pid}.map");
    let named = |output: &str, options: &[&str]| {
        scratch.smolder(&["symbolize", FILE, "-o", output]).args(options).succeed();
        user_stacks(&scratch, output).weight(|stack| stack.leaf().starts_with("Spin."))
    };
    let fresh = named("fresh.smolder", &[]);
    shell(&scratch, &format!("touch -d yesterday {map}"));
    let stale = named("stale.smolder", &[]);
    shell(&scratch, &format!("mkdir maps; mv {map} maps"));
    assert!(fresh > 20 && stale == 0, "{fresh} and {stale}");
    assert_eq!(named("given.smolder", &["--debug-dir", "maps"]), fresh);
}

#[test]
fn a_function_that_moves_down_its_file_is_the_same_in_a_comparison() {
    if !have_program("node") {
        return;
    }
    let scratch = Scratch::new();
    shell(&scratch, "mkdir a b; cp $SRC/spin.js a; (echo // More; cat $SRC/spin.js) > b/spin.js");
    for checkout in ["a", "b"] {
        record(&scratch, &tidily(&format!("node --perf-basic-prof {checkout}/spin.js")));
        remove_map(&scratch);
        shell(&scratch, &format!("mv {FILE} {checkout}.smolder"));
    }
    let changes = scratch.smolder(&["diff", "a.smolder", "b.smolder", "--json"]).run().json();
    let rows = changes["functions"].as_array().unwrap().iter();
    let rows =
        Vec::from_iter(rows.filter(|row| row["name"].as_str().unwrap().contains("grindLeaf")));
    assert!(rows.len() == 1 && rows[0]["name"] == "grindLeaf", "{rows:?}");
    assert!(["before", "after"].iter().all(|side| rows[0]["self"][side].as_f64().unwrap() > 0.0));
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
