//! Java's methods, from a JVM that was not asked to name them or to keep frame pointers.

use smolder_tests::{FoldedStack, Run, Scratch, have_program, workload};

use crate::builds::build;
use crate::recordings::{FILE, is_complete, record};
use crate::scripts::{assert_script, interpreters, record_once_whole, script_calls, warnings};

const BAKING: [&str; 5] = [
    "town.Bakery.handle",
    "town.Bakery$$Lambda.run",
    "town.Bakery.lambda$main$0",
    "town.Bakery$Oven.bake",
    "town.Bakery.knéter",
];

/// Asserts that nearly all of a method's samples are at the line that ends with `tag`.
#[track_caller]
fn assert_line(scratch: &Scratch, method: &str, tag: &str) {
    let source = std::fs::read_to_string(workload("stacks/Bakery.java")).unwrap();
    let line = source.lines().position(|line| line.ends_with(tag)).unwrap() + 1;
    let rows = scratch.view(FILE, "lines", &["--function", method]);
    let rows = rows.as_array().unwrap();
    let total = |row: &serde_json::Value| row["total"].as_f64().unwrap();
    let is_right =
        |row: &&serde_json::Value| row["line"] == line && row["file"] == "town/Bakery.java";
    let right: f64 = rows.iter().filter(is_right).map(total).sum();
    assert!(right > 0.8 * rows.iter().map(total).sum::<f64>(), "{line} in {rows:?}");
}

#[test]
fn a_running_programs_methods_stand_among_native_functions_with_their_lines() {
    let javas = interpreters("java", "SMOLDER_TEST_JAVAS");
    if javas.is_empty() || !have_program("javac") {
        return;
    }
    let (scratch, _) = build("javac -d . $SRC/Bakery.java");
    for java in javas {
        eprintln!("{java}");
        let _ = std::fs::remove_file(scratch.join(FILE));
        let mut program = scratch.command(&java).arg("town.Bakery").start();
        program.wait_for_output("warm");
        let target = ["--pid", &program.pid().to_string(), "--off-cpu"];
        let stacks = record_once_whole(&scratch, &target, "town.Bakery.pack_[j]");
        drop(program);

        let baking = stacks.filter(|stack| script_calls(stack).contains(&BAKING[3]));
        assert_script(&baking, &BAKING);
        let packing = stacks.filter(|stack| stack.has("town.Bakery.pack_[j]"));
        let path = [
            "JavaMain",
            "town.Bakery.main_[j]",
            "town.Bakery.pack_[j]",
            "java.util.zip.Deflater.deflate_[j]",
        ];
        let in_place = |stack: &FoldedStack| stack.has_path(&path) && is_complete(stack);
        assert!(packing.percent(|it| in_place(it) && it.has("deflate")) > 70.0, "{packing}");
        assert_line(&scratch, BAKING[3], "// bake calls");
        assert_line(&scratch, "town.Bakery.pack", "// pack calls");
        assert_eq!(warnings(&scratch), "");

        let blocked = scratch.folded(FILE, &["--weight", "blocked"]);
        let resting = ["town.Bakery.main_[j]", "town.Bakery.handle_[j]", "town.Bakery.rest_[j]"];
        assert!(blocked.weight(|stack| stack.has_calls(&resting)) > 10_000, "{blocked}");
    }
}

#[test]
fn an_unknown_version_is_named() {
    if interpreters("gcc", "").is_empty() {
        return;
    }
    let (scratch, _) = build(
        r#"echo 'static int version = 99;
            static void *fields[12] = {"Abstract_VM_Version", "_vm_major_version", 0, 0, 0, &version};
            void *gHotSpotVMStructs = fields;' > version.c
        gcc -O1 -no-pie -rdynamic version.c $SRC/spin.c -o libjvm.so"#,
    );
    record(&scratch, "-- ./libjvm.so");
    assert!(warnings(&scratch).contains("stacks of Java 99"), "{}", warnings(&scratch));
}
