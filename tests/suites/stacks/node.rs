//! JavaScript's functions, from a Node that was started with no flags.

use smolder_tests::{FoldedStack, Run, Scratch, workload};

use crate::builds::build;
use crate::recordings::{FILE, is_complete, record};
use crate::scripts::{assert_script, interpreters, record_once_whole, warnings};

const KNEAD: &str = "knéter_生地";

#[test]
fn a_running_programs_functions_stand_among_native_ones() {
    for node in interpreters("node", "SMOLDER_TEST_NODES") {
        eprintln!("{node}");
        let scratch = Scratch::new();
        let mut program = scratch.command(&node).arg(workload("stacks/bakery.js")).start();
        program.wait_for_output("warm");
        let stacks =
            record_once_whole(&scratch, &["--pid", &program.pid().to_string()], "pack_[j]");
        drop(program);

        assert_script(&stacks, &["kitchen.oven.bake", "(anonymous in bakery.js)", KNEAD]);
        assert_script(&stacks, &["deliver", KNEAD]);

        let packing = stacks.filter(|stack| stack.has("pack_[j]") && stack.has("deflate"));
        let path = ["_start", "uv_run", "serve_[j]", "handle_[j]", "pack_[j]", "deflate"];
        assert!(
            packing.total() > 20 && packing.percent(|it| it.has_path(&path)) > 95.0,
            "{stacks}"
        );

        let served = stacks.filter(|stack| stack.has("serve_[j]"));
        let is_named = |stack: &FoldedStack| !stack.has("[anonymous code]_[j]");
        assert!(served.percent(|it| is_named(it) && is_complete(it)) > 95.0, "{served}");
        assert_eq!(warnings(&scratch), "");

        let functions = scratch.view(FILE, "functions", &[]);
        let pack = functions.as_array().unwrap().iter().find(|row| row["name"] == "pack");
        assert_eq!(pack.unwrap()["library"], "bakery.js");
        let simple = scratch.folded(FILE, &["--simplify"]);
        let is_glue = |frame: &String| frame.starts_with("Builtins_CEntry");
        assert_eq!(simple.weight(|stack| stack.frames.iter().any(is_glue)), 0, "{simple}");
    }
}

#[test]
fn an_unknown_version_is_named() {
    if interpreters("gcc", "").is_empty() {
        return;
    }
    let (scratch, _) = build(
        "echo 'int v8dbg_SmiTag, _ZN2v88internal7Version6major_E = 99,
            _ZN2v88internal7Version6minor_E = 1;' > version.c
        gcc -O1 -rdynamic version.c $SRC/spin.c -o node",
    );
    record(&scratch, "-- ./node");
    assert!(warnings(&scratch).contains("Node with V8 99.1"), "{}", warnings(&scratch));
}
