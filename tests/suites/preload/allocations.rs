use std::collections::BTreeSet;

use crate::*;

fn assert_totals_of_allocs(scratch: &Scratch) {
    let by_function = |weight| {
        let folded = weighed(scratch, weight).of_process("allocs");
        let of = |function| {
            folded.weight(|it| {
                it.has("_start") && it.has_calls(&["main", function]) && it.leaf() == function
            })
        };
        (folded.total(), ["leak_sacks", "borrow_scoops", "fill_silos"].map(of))
    };
    assert_eq!(by_function("allocations"), (3100, [1000, 2000, 100]));
    assert_eq!(by_function("allocated"), (8_089_600, [1_024_000, 512_000, 6_553_600]));
    assert_eq!(by_function("leaked"), (1_024_000, [1_024_000, 0, 0]));
    assert_eq!(by_function("peak"), (7_577_600, [1_024_000, 0, 6_553_600]));
    // The last silo is freed before anything else is allocated, too.
    assert_eq!(by_function("temporary"), (2001, [0, 2000, 1]));
}

#[test]
fn totals_are_exact_beside_the_timer() {
    let scratch = scratch_with(&["allocs.c"]);
    record(&scratch, TIMER_AND_MEMORY, &["./allocs"]).succeed();
    assert_totals_of_allocs(&scratch);
    assert_eq!(profile(&scratch).warnings, []);
}

#[test]
fn totals_are_exact_for_an_ordinary_user_through_the_daemon() {
    if !have_root() {
        return;
    }
    let scratch = scratch_with(&["allocs.c"]);
    let bus = SystemBus::start(&scratch, Polkit::Grant);
    let args = ["record", "-o", FILE, "--sampler", "daemon", "--memory", "./allocs"];
    bus.smolder(User::Nobody, &args).succeed();
    assert_totals_of_allocs(&scratch);
}

#[test]
fn every_form_of_allocation_counts_once() {
    let scratch = scratch_with(&["preload/forms.cc"]);
    record(&scratch, TIMER_AND_MEMORY, &["./forms"]).succeed();
    let [counts, bytes, leaked] =
        ["allocations", "allocated", "leaked"].map(|it| weighed(&scratch, it));
    for (function, expected) in [
        ("by_malloc", [1, 11, 0]),
        ("by_calloc", [1, 21, 0]),
        ("by_realloc", [2, 100 + (1 << 20), 0]),
        ("by_reallocarray", [1, 45, 0]),
        ("by_posix_memalign", [1, 70, 0]),
        ("by_aligned_alloc", [1, 192, 0]),
        ("by_memalign", [1, 90, 0]),
        ("by_valloc", [1, 110, 0]),
        ("by_pvalloc", [1, 130, 0]),
        ("by_strdup", [1, 7, 0]),
        ("by_new", [1, 8, 0]),
        ("by_new_array", [1, 200, 0]),
        ("by_new_nothrow", [1, 33, 0]),
        ("by_new_aligned", [1, 256, 0]),
        ("leak_new", [1, 500, 500]),
        ("leak_unmoved", [1, 600, 600]),
        ("fail", [0, 0, 0]),
        ("for_another_thread", [1, 700, 0]),
    ] {
        assert_eq!(
            [&counts, &bytes, &leaked].map(|it| it.weight_under(function)),
            expected,
            "{function}"
        );
    }
    assert_eq!(counts.percent(is_complete), 100.0, "{counts}");
    assert_eq!(bytes.weight(|it| it.has("by_new") && it.leaf().starts_with("operator new")), 8);
    let rows = scratch.view(FILE, "libraries", &["--weight", "allocated"]).to_string();
    assert!(rows.contains("libc.so") && !rows.contains("libsmolder"), "{rows}");
}

#[test]
fn stacks_are_followed_through_hard_places() {
    let scratch = scratch_with(&["preload/places.c"]);
    compile_plugin(&scratch, "in_small", 200);
    compile_plugin(&scratch, "in_large", 900);
    let command = ["./places", "60", "./in_small.so", "./in_large.so"];
    record(&scratch, TIMER_AND_MEMORY, &command).succeed();
    let (allocated, cpu) = (weighed(&scratch, "allocated"), weighed(&scratch, "cpu"));
    let deep = [&["main"][..], &["in_recursion"; 1001]].concat();
    for (path, complete) in [
        (&["_start", "main", "in_callback"][..], true),
        (&["_start", "main", "in_handler"], true),
        (&["_start", "main", "in_realigned_frame"], true),
        (&["_start", "main", "in_small"], true),
        (&["_start", "main", "in_large"], true),
        (&deep, true),
        (&["in_thread"], true),
        (&["in_c11_thread"], true),
        (&["in_coroutine"], true),
        (&["in_abyss"], false),
    ] {
        let caller = path[path.len() - 1];
        let is_right = |it: &FoldedStack| {
            it.has_path(path) && it.has_calls(&[caller, "work"]) && is_complete(it) == complete
        };
        assert_eq!(allocated.weight(is_right), 100, "{caller}");
        assert!(cpu.weight(is_right) > 0, "{caller} in {cpu}");
    }
    assert_eq!(allocated.weight(|it| it.has_path(&["main", "plugin_constructor"])), 2 * 13);
}

#[test]
fn code_without_rules_never_hides_a_caller() {
    let scratch = scratch_with(&[]);
    let bare = |name: &str, frames: &str| {
        let flags = ["-O2", "-c", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"];
        let define = format!("-DBARE={name}");
        let flags = [&flags[..], &[&define, frames]].concat();
        scratch.compile_as(&format!("{name}.o"), "preload/without_rules.c", &flags)
    };
    let keeps = bare("keeps_pointer", "-fno-omit-frame-pointer");
    let omits = bare("omits_pointer", "-fomit-frame-pointer");
    let objects = [keeps.to_str().unwrap(), omits.to_str().unwrap()];
    let flags = [&["-O2", "-fno-omit-frame-pointer"], &objects[..]].concat();
    scratch.compile("preload/without_rules.c", &flags);
    record(&scratch, TIMER_AND_MEMORY, &["./without_rules"]).succeed();

    let allocated = weighed(&scratch, "allocated");
    let complete = allocated.filter(is_complete);
    assert_eq!(allocated.total(), 6200);
    assert_eq!(complete.weight(|it| it.has_calls(&["main", "inner", "keeps_pointer"])), 200);
    assert_eq!(complete.weight(|it| !it.has_calls(&["main", "inner"])), 0, "{allocated}");
}

fn assert_family_is_followed(flags: &[&str]) {
    let scratch = scratch_with(&["preload/family.c"]);
    record(&scratch, flags, &["./family"]).succeed();
    let leaked = weighed(&scratch, "leaked").of_process("family");
    let under = |function| leaked.weight(|it| it.has_path(&["_start", "main", function]));
    let functions = ["in_parent", "after_fork", "before_kill", "after_exec", "after_clone"];
    // A child's free leaves its parent's block alone. A bare `clone` tells the library nothing.
    assert_eq!(functions.map(under), [1000, 200, 50_000, 1 + 20 + 300, 0], "{leaked}");

    let profile = profile(&scratch);
    let rows: BTreeSet<_> =
        profile.tables.heap.iter().map(|it| profile.threads[it.thread].process).collect();
    let pids: BTreeSet<_> = rows.iter().map(|&row| profile.processes[row].pid).collect();
    assert_eq!((rows.len(), pids.len()), (6, 5));
    assert!(rows.iter().all(|&row| profile.processes[row].end.is_some()));
}

#[test]
fn short_lived_children_are_followed_beside_the_timer() {
    assert_family_is_followed(TIMER_AND_MEMORY);
}

#[test]
fn short_lived_children_are_followed_beside_perf() {
    if have_root() {
        assert_family_is_followed(&["--memory"]);
    }
}

#[test]
fn allocations_and_perf_samples_share_their_rows() {
    if !have_root() {
        return;
    }
    let scratch = scratch_with(&["preload/obedient.c"]);
    let command = ["sh", "-c", "echo a | ./obedient"];
    record(&scratch, &["--memory"], &command).succeed();
    let profile = profile(&scratch);
    let in_step = |(thread, stack)| {
        let mut frames = profile.walk(stack).flat_map(|location| profile.frames(location));
        frames
            .find(|it| profile.function_name(it.function) == "step_a")
            .map(|it| (thread, it.function))
    };
    let allocations = profile.tables.heap.iter().map(|it| (it.thread, it.stack));
    let samples = profile.samples.iter().flat_map(|it| it.iter()).map(|it| (it.thread, it.stack));
    let allocations: BTreeSet<_> = allocations.filter_map(in_step).collect();
    assert_eq!(allocations.len(), 1);
    assert_eq!(allocations, samples.filter_map(in_step).collect());
}

#[test]
fn a_million_allocations_are_all_kept_or_fairly_sampled() {
    let scratch = scratch_with(&["preload/obedient.c"]);
    let totals = |flags: &[&str]| {
        record(&scratch, &[TIMER, flags].concat(), &["./obedient"])
            .run_with_input(b"m\na\n")
            .assert_success();
        let under = |weight| weighed(&scratch, weight).weight_under("step_many");
        (under("allocations"), under("allocated"), under("leaked"))
    };
    assert_eq!(totals(&["--memory"]), (1_000_000, 32_000_000, 0));

    // About 32,000 are picked, so 5% is seven standard deviations.
    let (count, bytes, leaked) = totals(&["--memory-sample", "1000"]);
    assert!(
        count.abs_diff(1_000_000) < 50_000 && bytes.abs_diff(32_000_000) < 1_600_000,
        "{count} {bytes}"
    );
    assert_eq!((leaked, weighed(&scratch, "leaked").weight_under("step_a")), (0, 1000));
    let profile = profile(&scratch);
    assert!(profile.tables.heap.len() < 70_000 && profile.warnings[0].text.contains("estimates"));
}

#[test]
fn a_replaced_program_never_lends_its_names() {
    let scratch = scratch_with(&["preload/family.c", "allocs.c"]);
    let script = "cp family first; ./first 77; cat allocs > first";
    // While the recorder is stopped, the program comes and goes.
    let script = format!("kill -STOP $PPID; {script}; kill -CONT $PPID");
    let outcome = record(&scratch, TIMER_AND_MEMORY, &["sh", "-c", &script]).succeed();
    let allocated = weighed(&scratch, "allocated").of_process("first");
    assert_eq!(allocated.weight(|it| it.leaf().starts_with("first+0x")), 77, "{allocated}");
    assert!(outcome.stderr.contains("first has no names"), "{}", outcome.stderr);
}
