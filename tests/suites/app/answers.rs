//! The Overview, Source and Compare pages.

use std::fs;

use smolder_model::*;
use smolder_tests::{Run, Scratch, workload};

use crate::driver::App;
use crate::fixture::write_mill;

#[test]
fn a_finding_leads_to_its_callgraph_and_a_comparison_to_what_changed() {
    let scratch = Scratch::new();
    write_mill(&scratch, |_| {});
    let before = scratch.write("before", "main;grind;crush 300\nmain;sieve 300\nmain;bake 95\n");
    let mut app = App::start(&scratch, &["--page", "compare", "mill.smolder"]);
    app.click("Choose Recording…");
    app.choose_file("Compare With", &before);
    app.see("The total went from 695 to 1,000 (+43.9%).");
    app.click("Table");
    app.see_row(&["300", "600", "+43.2%"]);
    app.see_row(&["95", "100", "within noise"]);
    app.click("Swap");
    app.see("The total went from 1,000 to 695 (-30.5%).");

    app.press("Overview");
    app.see("The hottest path ends in crush, with 60% (56–63%) of the total.");
    app.click("Finding: Hottest Path");
    app.see("600 samples · 600 ms");
    app.see("grind");
    app.see_no("bake");
}

#[test]
fn a_source_that_moved_can_be_located() {
    let scratch = Scratch::new();
    let source = scratch.write("old/split.c", fs::read(workload("split.c")).unwrap());
    scratch.compile(source, &["-O1", "-g"]);
    scratch.smolder(&["record", "-o", "out", "--", "./split", "0.2"]).succeed();
    fs::rename(scratch.join("old"), scratch.join("new")).unwrap();

    let mut app = App::start(&scratch, &["--page", "source", "out"]);
    app.see("old/split.c was not found");
    app.click("Locate File…");
    app.choose_file("Locate Source File", &scratch.join("new/split.c"));
    app.see("sink = sink * 31 + i;");
    app.click("Instructions");
    app.see("  mov");
}

#[test]
fn repeated_runs_are_summed_up_and_compared_against_their_variation() {
    let scratch = Scratch::new();
    write_runs(&scratch, "before", [490, 495, 500, 505, 510]);
    write_runs(&scratch, "after", [590, 595, 600, 605, 610]);
    let mut app = App::start(&scratch, &["--page", "compare", "after"]);
    app.click("Choose Recording…");
    app.choose_file("Compare With", &scratch.join("before"));
    app.see("from 500 ms (490 ms to 510 ms) to 600 ms (590 ms to 610 ms): +20.0%. Runs: 5 before");
    app.see("the smallest change that could have been seen is 4.8%.");
    app.press("Overview");
    app.see("The median of 5 runs took 600 ms (590 ms to 610 ms).");
}

/// Each run has so many samples, a millisecond apart.
fn write_runs(scratch: &Scratch, name: &str, counts: [Nanos; 5]) {
    const MILLI: Nanos = 1_000_000;
    let mut whole = Builder::new();
    for (start, count) in (0..).step_by(1000).zip(counts) {
        let mut run = Builder::new();
        let event = run.add_event("cpu-clock", EventKind::Cpu, Unit::Samples, Some(MILLI));
        let process = run.add_process(Process::default());
        let thread = run.add_thread(Thread { process, ..Thread::default() });
        let name = run.string("grind");
        let location = run.location_of(Function { name, ..Function::default() });
        let stack = run.stack(StackId::EMPTY, location);
        for time in (start..start + count).map(|millis| millis * MILLI) {
            run.add_sample(event, Sample { time, thread, stack, cpu: 0, weight: 1.0 });
        }
        run.set_span(start * MILLI, (start + count) * MILLI);
        whole.add_run(&run.finish());
    }
    smolder_store::write(&whole.finish(), fs::File::create(scratch.join(name)).unwrap()).unwrap();
}
