//! The Overview, Source and Compare pages.

use std::fs;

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
