//! The Memory page, on a recording of a program whose allocations are known.

use smolder_tests::{Run, Scratch};

use crate::driver::App;

#[test]
fn each_figure_of_the_heap_leads_to_its_stacks() {
    let scratch = Scratch::new();
    scratch.program("libsmolder_preload.so");
    scratch.compile("allocs.c", &["-O1"]);
    scratch.smolder(&["record", "--memory", "-o", "heap.smolder", "--", "./allocs"]).succeed();
    let mut app = App::start(&scratch, &["--page", "memory", "heap.smolder"]);
    // 1,000 × 1,024 B are leaked, 100 × 65,536 B held, and 2,000 × 256 B freed at once.
    for figure in ["Live at Peak: 7.58 MB", "Allocated: 8.09 MB", "Allocations: 3,100"] {
        app.see(figure);
    }
    app.see_row(&["fill_silos (allocs)", "6.55 MB", "0", "6.55 MB", "100"]);
    app.see_row(&["leak_sacks (allocs)", "1.02 MB", "1.02 MB", "1.02 MB", "1,000", "0"]);
    app.see_row(&["borrow_scoops (allocs)", "0", "0", "512 kB", "2,000", "2,000"]);
    for track in ["Heap Size", "allocs"] {
        app.wait_for(track, |app, it| it.name == track && app.accessibility.role(it) == "image");
    }

    app.click("Leaked: 1.02 MB");
    app.see_no("Allocations by function");
    app.wait_for_window("heap.smolder");
    app.keys(&["ctrl+f"]);
    app.type_text("leak_sacks");
    app.see("100.0% matched");
}
