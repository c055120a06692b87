//! Stacks reach their entry point, or say that they do not. No caller is skipped or invented.

use smolder_model::TRUNCATED;
use smolder_tests::{Folded, FoldedStack, Run, Scratch, have_program};

use crate::builds::{build, have_32_bits, shell, spin};
use crate::recordings::{FILE, SPIN, assert_calls, is_complete, record, user_stacks};

const FRAME_POINTERS: &str = "-fno-omit-frame-pointer";

fn shapes(flags: &str) -> Scratch {
    build(&format!(
        "gcc -O2 -fno-ipa-cp -fno-ipa-pure-const -fno-ipa-modref {flags} $SRC/shapes.c -o spin"
    ))
    .0
}

fn in_leaf(stacks: &Folded) -> Folded {
    let in_leaf = stacks.filter(|stack| stack.has("leaf"));
    assert!(in_leaf.total() >= 50, "{stacks}");
    in_leaf
}

fn depth(stack: &FoldedStack, function: &str) -> usize {
    stack.frames.iter().filter(|frame| *frame == function).count()
}

#[test]
fn signal_frames() {
    for flags in ["", "-static"] {
        let stacks = record(&shapes(flags), "-- ./spin signal");
        assert_calls(&stacks, &["handler", "leaf"]);
        let whole = |s: &FoldedStack| s.has_calls(&["main", "take_signal", "faults"]);
        assert_eq!(in_leaf(&stacks).percent(whole), 100.0, "{stacks}");
    }
}

#[test]
fn a_handler_on_another_stack_is_marked_unless_it_is_whole() {
    let stacks = in_leaf(&record(&shapes(""), "-- ./spin signal-stack"));
    let honest =
        |s: &FoldedStack| s.has_calls(&["handler", "leaf"]) && s.has("main") == is_complete(s);
    assert_eq!(stacks.percent(honest), 100.0, "{stacks}");
}

#[test]
fn dwarf_expressions() {
    let scratch = shapes("");
    if cfg!(target_arch = "x86_64") {
        assert!(shell(&scratch, "readelf -wf spin").contains("DW_CFA_expression"));
    }
    assert_calls(&record(&scratch, "-- ./spin realigned"), &["main", "realigned", "leaf"]);
}

#[test]
fn a_call_that_ends_its_function() {
    let stacks = record(&shapes("-fno-align-functions"), "-- ./spin noreturn");
    assert_calls(&stacks, &["main", "ends_in_call", "never_returns", "leaf"]);
}

#[test]
fn debug_frame_in_the_program_or_its_debug_file() {
    for afterwards in ["", crate::builds::DEBUG_LINK] {
        let (scratch, _) = spin("-fno-asynchronous-unwind-tables -fno-unwind-tables", afterwards);
        assert_calls(&record(&scratch, "-- ./spin"), &SPIN);
    }
}

#[test]
fn a_program_without_section_headers() {
    if have_program("llvm-objcopy") {
        let afterwards = "mkdir debug; cp spin debug; llvm-objcopy --strip-sections spin";
        let (scratch, _) = spin("", afterwards);
        record(&scratch, "-- ./spin");
        scratch.smolder(&["symbolize", FILE, "--debug-dir", "debug"]).succeed();
        assert_calls(&user_stacks(&scratch, FILE), &SPIN);
    }
}

#[test]
fn code_without_any_rules_is_marked_and_invents_no_caller() {
    let (scratch, _) = spin("-g0 -fno-asynchronous-unwind-tables -fno-unwind-tables", "");
    let stacks = in_leaf(&record(&scratch, "-- ./spin"));
    let honest = |s: &FoldedStack| s.has_calls(&SPIN) || !is_complete(s) && !s.has("main");
    assert_eq!(stacks.percent(honest), 100.0, "{stacks}");
}

#[test]
fn code_without_rules_or_a_frame_pointer_hides_no_caller() {
    if !cfg!(target_arch = "x86_64") {
        return;
    }
    let (scratch, _) = build(&format!(
        "gcc -O1 -fno-asynchronous-unwind-tables -fno-unwind-tables -Dmain=work -c $SRC/spin.c
        echo 'int work(void); int main(void) {{ return work(); }}' > main.c
        gcc -O1 {FRAME_POINTERS} main.c spin.o -o spin"
    ));
    assert_calls(&record(&scratch, "-- ./spin"), &["main", "work", "mid", "leaf"]);
    let stacks = in_leaf(&record(&scratch, "--unwind fp -- ./spin"));
    assert_eq!(stacks.weight(is_complete), 0, "{stacks}");
}

#[test]
fn a_fiber_is_complete_at_its_entry() {
    let (scratch, _) = build(&format!("gcc -O0 {FRAME_POINTERS} $SRC/fibers.c -o spin"));
    let count = if cfg!(target_arch = "x86_64") { 3 } else { 1 };
    for caller in &["ucontext", "function", "null"][..count] {
        assert_calls(&record(&scratch, &format!("-- ./spin {caller}")), &["entry", "leaf"]);
        let stacks = in_leaf(&record(&scratch, &format!("--unwind fp -- ./spin {caller}")));
        assert!(stacks.percent(is_complete) > 90.0, "{caller}\n{stacks}");
    }
}

#[test]
fn the_vdso() {
    let stacks = record(&shapes(""), "-- ./spin clock");
    let reading = stacks.filter(|stack| stack.has("reads_clock"));
    assert_calls(&stacks, &["main", "reads_clock"]);
    assert!(reading.total() * 100 >= stacks.total() * 95, "{stacks}");
    let in_vdso = |stack: &FoldedStack| {
        let below = stack.frames.iter().skip_while(|frame| *frame != "clock_gettime").skip(1);
        below.into_iter().any(|frame| frame.ends_with("_clock_gettime"))
    };
    assert!(stacks.percent(in_vdso) > 50.0, "{stacks}");
}

#[test]
fn the_c_library_has_no_frame_pointers() {
    let scratch = shapes(FRAME_POINTERS);
    let stacks = record(&scratch, "-- ./spin qsort");
    assert_calls(&stacks, &["compare"]);
    assert_eq!(
        stacks.weight(|s| s.has("compare") && !s.has_path(&["main", "sorts", "compare"])),
        0
    );

    let stacks = record(&scratch, "--unwind fp -- ./spin qsort");
    let honest = |s: &FoldedStack| !is_complete(s) || s.has_path(&["main", "sorts"]);
    assert_eq!(stacks.filter(|s| s.has("compare")).percent(honest), 100.0, "{stacks}");
}

#[test]
fn the_c_librarys_debug_file_names_its_internals() {
    if !crate::names::has_lines("libc.so.6") {
        return;
    }
    let stacks = record(&shapes(""), "-- ./spin memcpy");
    let internal =
        |s: &FoldedStack| s.has_calls(&["main", "copies"]) && s.leaf().starts_with("__mem");
    assert!(stacks.percent(internal) > 80.0, "{stacks}");
}

#[test]
fn a_tiny_function_never_hides_its_caller() {
    let scratch = shapes(FRAME_POINTERS);
    let stacks = record(&scratch, "--rate 4000 -- ./spin tiny");
    let in_tiny = stacks.filter(|stack| stack.has("tiny"));
    assert_eq!(
        in_tiny.percent(|s| s.has_calls(&["main", "calls_tiny", "tiny"])),
        100.0,
        "{stacks}"
    );

    let stacks = record(&scratch, "--rate 4000 --unwind fp -- ./spin tiny");
    assert!(stacks.weight_under("tiny") > 0, "{stacks}");
    assert_eq!(stacks.weight(|stack| stack.has_calls(&["main", "tiny"])), 0, "{stacks}");
}

#[test]
fn more_frames_than_the_kernels_chain_holds() {
    let stacks = in_leaf(&record(&shapes(""), "-- ./spin deep 300"));
    assert_eq!(stacks.percent(|s| is_complete(s) && depth(s, "deep") == 300), 100.0, "{stacks}");
}

#[test]
fn frame_pointers_continue_past_the_stack_copy() {
    let stacks = in_leaf(&record(&shapes(FRAME_POINTERS), "-- ./spin wide 100"));
    let whole = |s: &FoldedStack| s.has("main") && depth(s, "deep_and_wide") == 100;
    assert_eq!(stacks.percent(whole), 100.0, "{stacks}");
}

#[test]
fn a_stack_that_is_too_deep_is_marked_and_counted() {
    for (flags, levels) in [("-fomit-frame-pointer", 100), (FRAME_POINTERS, 200)] {
        let scratch = shapes(flags);
        let stacks = in_leaf(&record(&scratch, &format!("-- ./spin wide {levels}")));
        let marked = |s: &FoldedStack| match s.has("main") {
            true => depth(s, "deep_and_wide") == levels,
            false => s.has_calls(&[TRUNCATED, "deep_and_wide"]),
        };
        assert_eq!(stacks.percent(marked), 100.0, "{stacks}");
        let counted = scratch.info(FILE)["complete_stacks"].as_f64().unwrap();
        assert!((100.0 * counted - stacks.percent(is_complete)).abs() < 10.0, "{counted}");
    }
}

#[test]
fn rust() {
    let (scratch, _) = build("rustc -O -g $SRC/spin.rs");
    let calls = ["spin::main", "spin::mid", "spin::leaf", "spin::inl_[i]"];
    assert_calls(&record(&scratch, "-- ./spin"), &calls);
}

#[test]
fn go_with_and_without_symbols() {
    if have_program("go") {
        for flags in ["", "-ldflags='-s -w'"] {
            let (scratch, _) = build(&format!("go build {flags} -o spin $SRC/spin.go"));
            let stacks = record(&scratch, "-- env GODEBUG=asyncpreemptoff=1 ./spin");
            assert_calls(&stacks, &["runtime.main", "main.main", "main.mid", "main.leaf"]);
        }
    }
}

#[test]
fn thirty_two_bits() {
    if have_32_bits() {
        for flags in [FRAME_POINTERS, ""] {
            assert_calls(&record(&spin(&format!("-m32 {flags}"), "").0, "-- ./spin"), &SPIN);
        }
    }
}
