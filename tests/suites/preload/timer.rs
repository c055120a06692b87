use crate::*;

#[test]
fn auto_falls_to_the_timer_and_gets_the_split_right() {
    let scratch = scratch_with(&["split.c"]);
    // A thread that shares its CPU can miss many ticks, so this one goes first if it may.
    let _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), -20);
    let outcome = without_perf(&scratch, &["record", "-o", FILE, "./split", "3"]).succeed();
    assert!(outcome.stderr.contains("Perf events are unavailable"), "{}", outcome.stderr);
    assert_eq!(scratch.info(FILE)["sampler"], "timer");

    let folded = weighed(&scratch, "cpu").of_process("split");
    for (function, share) in [("grind_barley", 60.0), ("grind_oats", 30.0), ("grind_rye", 10.0)] {
        let percent = folded.percent(|it| it.has_path(&["_start", "main", function]));
        assert!((percent - share).abs() <= 3.0, "{function} has {percent}% of {folded}");
    }
    assert!(folded.percent(is_complete) >= 99.0, "{folded}");
    // Three seconds at 997 Hz, and the program overshoots by up to one round of 37 ms.
    assert!((2950..3100).contains(&folded.total()), "{}", folded.total());
}

#[test]
fn threads_and_children_are_weighed_by_their_own_cpu_time() {
    let scratch = scratch_with(&["preload/places.c", "preload/obedient.c"]);
    let script = "./places 100 & printf 's\\na\\nb\\n' | ./obedient; wait";
    record(&scratch, &[TIMER, &["--rate", "2000"]].concat(), &["sh", "-c", script]).succeed();
    let folded = weighed(&scratch, "cpu");
    let is_near = |weight: u64, expected: u64| weight.abs_diff(expected) <= expected / 5;
    assert!(is_near(folded.of_process("obedient").total(), 400), "{folded}");
    assert!(is_near(folded.weight_under("in_thread"), 200), "{folded}");

    let profile = profile(&scratch);
    let places = profile.processes.iter().find(|it| &profile.strings[it.name] == "places").unwrap();
    assert_eq!(&profile.strings[places.command_line], "./places 100");
    assert_eq!(places.parent_pid, profile.processes.first().unwrap().pid);
    let threads = profile.threads.iter().filter(|it| profile.processes[it.process] == *places);
    assert_eq!(threads.filter(|it| it.start < it.end).count(), 3);
}

#[test]
fn generated_code_is_found_and_named() {
    if !have_program("node") {
        return;
    }
    let scratch = scratch_with(&[]);
    let script = "function millstone(n) { let s = 0; while (n--) s = s * 31 + n | 0; return s }
        const used = () => process.cpuUsage().user, end = used() + 500000;
        while (used() < end) [2e6].map(millstone);
        console.log(process.pid)";
    let command = ["node", "--perf-basic-prof", "--no-turbo-inlining", "-e", script];
    let pid = record(&scratch, TIMER, &command).succeed().stdout;
    std::fs::remove_file(format!("/tmp/perf-{}.map", pid.trim())).unwrap();
    let folded = weighed(&scratch, "cpu");
    assert!(folded.percent(|it| it.leaf().contains("millstone")) > 30.0, "{folded}");
}

#[test]
fn what_needs_perf_is_refused_and_never_falls_back() {
    let scratch = scratch_with(&[]);
    record(&scratch, &[TIMER, &["--off-cpu"]].concat(), &["true"])
        .run()
        .assert_error("cannot record waiting");
    record(&scratch, TIMER, &[]).run().assert_error("needs a command");
    record(&scratch, &["--memory"], &[]).run().assert_error("needs a command");
    let args = ["record", "-o", FILE, "--off-cpu", "true"];
    without_perf(&scratch, &args).run().assert_error("Perf events are unavailable");
    assert!(!scratch.join(FILE).exists());
}

#[test]
fn a_recording_says_that_the_timer_may_fall_in_step_with_a_loop() {
    let scratch = scratch_with(&["split.c"]);
    let outcome = record(&scratch, TIMER, &["./split", "0.5"]).succeed();
    assert!(outcome.stderr.contains("in step with a periodic loop"), "{}", outcome.stderr);
    assert!(scratch.info(FILE)["warnings"].to_string().contains("in step"));
}
