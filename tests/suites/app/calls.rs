//! The Calls page, and timing a function from its menu.

use smolder_model::*;
use smolder_tests::{Run, Scratch, have_root};

use crate::driver::App;
use crate::fixture::write_mill;

const MILLISECOND: Nanos = 1_000_000;

/// `grind` is called 50 times for 2 ms, and then for 150 and 250 ms.
fn add_calls(builder: &mut Builder) {
    let name = builder.string("grind");
    let spans = (0..50).map(|n| (n * 4, 2)).chain([(200, 150), (350, 250)]);
    for (start, length) in spans {
        let duration = length * MILLISECOND;
        builder.add(Call { time: start * MILLISECOND, duration, name, ..Call::default() });
    }
}

#[test]
fn a_range_of_the_histogram_and_a_single_call_select_their_time() {
    let scratch = Scratch::new();
    write_mill(&scratch, add_calls);
    let mut app = App::start(&scratch, &["--page", "calls", "mill.smolder"]);
    app.see_row(&["grind", "52", "500 ms", "2.00 ms"]);

    let histogram = app.see("Durations of calls");
    app.point_at(&histogram, |width, height| (width / 2, height / 2));
    app.xdotool(&["mousedown", "1"]);
    app.point_at(&histogram, |width, height| (width - 20, height / 2));
    app.release_button();
    app.see("400 samples");
    app.see("Remove filter: During: grind");
    app.keys(&["Escape"]);
    app.see_no("Remove filter");
    app.keys(&["Right"]);
    app.see("100 samples");
    app.keys(&["Escape"]);

    app.press("150 ms");
    app.see("Remove filter: Call: grind");
    app.see("150 samples");
}

#[test]
fn time_this_function_records_again_with_it_traced() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let source =
        "__attribute__((noipa)) void crush(void) { for (volatile int n = 0; n < 2e6; n++); }
        int main(void) { for (int sack = 0; sack < 37; sack++) crush(); }";
    scratch.compile(scratch.write("mill.c", source), &["-O2"]);
    scratch.smolder(&["record", "-o", "mill.smolder", "--", "./mill"]).succeed();

    let mut app = App::start(&scratch, &["--page", "callgraph", "mill.smolder"]);
    app.see("crush");
    app.wait_for_window("mill.smolder");
    app.keys(&["ctrl+f"]);
    app.type_text("^crush");
    app.see("matched");
    app.keys(&["Return", "shift+F10"]);
    app.see("Time This Function");
    app.keys(&["t"]);
    app.see("mill:crush timed");
    app.click("Record");
    app.see_row(&["crush", "37"]);
}
