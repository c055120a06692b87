//! The program behaves as it does alone.

use crate::*;

fn assert_same_as_alone(scratch: &Scratch, flags: &[&str], command: &[&str]) -> String {
    let alone = scratch.command(scratch.join(command[0])).args(&command[1..]).succeed().stdout;
    // Marks would come with descriptors of their own.
    let flags = [flags, &["--no-marks"]].concat();
    assert_eq!(record(scratch, &flags, command).succeed().stdout, alone);
    alone
}

#[test]
fn threads_forks_and_plugins_in_parallel_neither_hang_nor_leak_descriptors() {
    let scratch = scratch_with(&["preload/churn.c"]);
    compile_plugin(&scratch, "in_between", 100);
    let output = assert_same_as_alone(&scratch, TIMER_AND_MEMORY, &["./churn", "./in_between.so"]);
    assert!(output.starts_with("2000 threads, 100 children"), "{output}");

    let counts = weighed(&scratch, "allocations").filter(is_complete);
    let functions =
        ["in_constructor", "in_short_thread", "in_child", "in_between", "plugin_constructor"];
    assert_eq!(functions.map(|it| counts.weight_under(it)), [1, 20_000, 100, 100, 100], "{counts}");
    assert_eq!(weighed(&scratch, "leaked").weight_under("in_short_thread"), 0);
}

#[test]
fn the_timer_disturbs_no_exception_call_exec_fork_or_handler() {
    let scratch = scratch_with(&["preload/hazards.cc"]);
    let output = assert_same_as_alone(&scratch, TIMER, &["./hazards", "50"]);
    assert!(
        output.contains("interrupted calls: 0") && output.contains("own signals: 1"),
        "{output}"
    );
    let folded = weighed(&scratch, "cpu");
    for function in ["throwing", "with_handlers_reset", "with_signals_blocked", "with_own_handler"]
    {
        assert!(folded.weight_under(function) >= 50, "{function} in {folded}");
    }
}

#[test]
fn a_sigprof_from_elsewhere_still_kills() {
    let scratch = scratch_with(&[]);
    let outcome = record(&scratch, TIMER, &["sh", "-c", "kill -PROF $$"]).run();
    assert_eq!(outcome.code(), 128 + Signal::PROF.as_raw());
}

#[test]
fn the_users_own_preload_stays_and_its_allocator_is_used() {
    let scratch = scratch_with(&["preload/family.c"]);
    let source = "#include <unistd.h>
        void *__libc_malloc(size_t);
        void *malloc(size_t size) { if (size == 4321) write(1, \"mine\", 4); return __libc_malloc(size); }";
    let own = scratch.compile(scratch.write("own.c", source), &["-shared", "-fPIC"]);
    let mut recorder = record(&scratch, TIMER_AND_MEMORY, &["./family", "4321"]);
    assert!(recorder.env("LD_PRELOAD", own).succeed().stdout.contains("mine"));
    assert_eq!(weighed(&scratch, "allocated").total(), 4321);
}

#[test]
fn a_limit_on_file_sizes_costs_only_the_recording() {
    let scratch = scratch_with(&["preload/family.c"]);
    record(&scratch, TIMER_AND_MEMORY, &["sh", "-c", "ulimit -f 1; ./family 5"]).succeed();
}

#[test]
fn a_program_that_writes_over_its_ring_costs_only_its_own_records() {
    let scratch = scratch_with(&["preload/family.c"]);
    let source = r#"#include <stdio.h>
        #include <string.h>
        int main(void) {
          char line[5000], *start, *end;
          for (FILE *maps = fopen("/proc/self/maps", "r"); fgets(line, sizeof line, maps);)
            if (strstr(line, "memfd:smolder") && sscanf(line, "%p-%p", &start, &end))
              memset(start, 0x5a, end - start);
        }"#;
    scratch.compile(scratch.write("wild.c", source), &[]);
    let outcome =
        record(&scratch, TIMER_AND_MEMORY, &["sh", "-c", "./wild && ./family 9"]).succeed();
    assert!(outcome.stderr.contains("wrote over Smolder's memory"), "{}", outcome.stderr);
    assert_eq!(weighed(&scratch, "allocated").weight_under("after_exec"), 9);
}

/// Lazy binding alone would need more stack than the fibers have.
fn scratch_with_small_stacks() -> Scratch {
    let scratch = scratch_with(&[]);
    scratch.compile("preload/small_stacks.c", &["-O2", "-pthread", "-Wl,-z,now"]);
    scratch
}

#[test]
fn a_fiber_of_two_kibibytes_allocates_forks_and_is_sampled() {
    let scratch = scratch_with_small_stacks();
    assert_same_as_alone(&scratch, TIMER_AND_MEMORY, &["./small_stacks", "2048"]);
    let in_fiber = |it: &FoldedStack| it.has_calls(&["in_fiber", "work"]);
    let leaked = weighed(&scratch, "leaked").filter(is_complete);
    assert_eq!(leaked.weight(in_fiber), 2000, "{leaked}");
    let cpu = weighed(&scratch, "cpu");
    assert!(cpu.weight(in_fiber) >= 100, "{cpu}");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_signal_stack_of_the_least_size_costs_only_samples() {
    let scratch = scratch_with_small_stacks();
    assert_same_as_alone(&scratch, TIMER, &["./small_stacks", "2048", "2048"]);
    let warnings = profile(&scratch).warnings.clone();
    assert!(warnings.iter().any(|it| it.text.contains("signal stack too small")), "{warnings:?}");
}
