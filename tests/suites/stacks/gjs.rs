//! The JavaScript of GJS, as the kernel reads it. The desktop suite tests GJS's own profiler.

use smolder_tests::{FoldedStack, Run, Scratch, workload};

use crate::builds::{build, shell};
use crate::recordings::{FILE, is_complete, record};
use crate::scripts::{assert_script, interpreters, record_until, script_calls, warnings};

fn all_gjs() -> Vec<String> {
    interpreters("gjs", "SMOLDER_TEST_GJS")
}

#[test]
fn a_running_program_shows_its_functions_among_native_ones_in_every_tier() {
    for gjs in all_gjs() {
        let scratch = Scratch::new();
        for disabled in ["NOTHING", "GJS_DISABLE_JIT"] {
            eprintln!("{gjs} with {disabled}");
            let mut command = scratch.command(&gjs);
            command.env(disabled, "1").arg("-m").arg(workload("stacks/tick.js")).arg("0");
            let mut program = command.start();
            program.wait_for_output("ready");
            let stacks = record_until(&scratch, &["--pid", &program.pid().to_string()], "fib_[j]");
            drop(program);

            let ticking = stacks.filter(|stack| stack.has("onTick_[j]"));
            let callers = ["(top level)_[j]", "g_main_loop_run", "onTick_[j]"];
            let in_place = |stack: &FoldedStack| is_complete(stack) && stack.has_path(&callers);
            assert!(ticking.total() > 20 && ticking.percent(in_place) > 90.0, "{stacks}");
            let in_fib = ticking.filter(|stack| stack.has("fib_[j]"));
            let is_direct = |stack: &FoldedStack| {
                script_calls(stack).windows(2).any(|calls| calls == ["onTick", "fib"])
            };
            assert!(in_fib.total() > 10 && in_fib.percent(is_direct) > 90.0, "{ticking}");
            let functions = scratch.view(FILE, "lines", &["--function", "fib"]);
            assert_eq!(functions[0]["file"], workload("stacks/tick.js").to_str().unwrap());
            assert_eq!(functions[0]["line"], 4);
            assert_eq!(warnings(&scratch), "");
        }
    }
}

#[test]
fn a_launched_program_has_them_in_its_calls_of_libraries_and_in_its_waits() {
    for gjs in all_gjs() {
        let scratch = Scratch::new();
        let script = workload("stacks/tick.js");
        record_until(&scratch, &["--", &gjs, "-m", script.to_str().unwrap(), "0"], "fib_[j]");
        let stacks = record(&scratch, &format!("--off-cpu -- {gjs} -m $SRC/tick.js 60"));
        let summing = stacks.filter(|stack| stack.has("g_compute_checksum_for_data"));
        let by_script = summing.filter(|stack| stack.has("prüfen_[j]"));
        assert_script(&by_script, &["onTick", "prüfen"]);
        let blocked = scratch.folded(FILE, &["--weight", "blocked"]);
        let napping = |stack: &FoldedStack| stack.has_path(&["onTick_[j]", "nap_[j]", "g_usleep"]);
        assert!(blocked.weight(napping) > 90_000, "{blocked}");
    }
}

#[test]
fn copies_of_the_stack_cross_generated_code() {
    for gjs in all_gjs() {
        let arguments = format!("--unwind dwarf --no-marks -- {gjs} -m $SRC/tick.js 40");
        let stacks = record(&Scratch::new(), &arguments);
        let generated = stacks.filter(|stack| stack.has("[anonymous code]_[j]"));
        assert!(generated.total() > 50 && generated.percent(is_complete) > 90.0, "{generated}");
    }
}

#[test]
fn its_own_profiler_is_turned_on_where_the_kernel_will_not_read_it() {
    let (scratch, _) = build(
        "gcc -shared -xc /dev/null -o libgjs.so.0
        echo 'int main() { return system(\"env > seen\"); }' |
            gcc -xc - -include stdlib.h -o host -Wl,--no-as-needed,-rpath,$PWD -L. -l:libgjs.so.0
        printf '#!/usr/bin/env -S host -m\\n' > app; printf '#!/bin/sh\\nenv > seen' > other
        chmod +x app other",
    );
    for (arguments, is_on) in [("./app", true), ("./other", false), ("--no-marks ./app", false)] {
        let mut command = scratch.smolder(&["record", "--force", "-o", FILE, "--unwind", "dwarf"]);
        let path = format!("{}:/usr/bin:/bin", scratch.path().display());
        let (options, program) = arguments.rsplit_once(' ').unwrap_or(("", arguments));
        command.env("PATH", path).args(options.split_whitespace()).args(["--", program]).succeed();
        assert_eq!(shell(&scratch, "cat seen").contains("GJS_TRACE_FD="), is_on, "{arguments}");
        assert_eq!(warnings(&scratch), "");
    }
}
