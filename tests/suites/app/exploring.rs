//! Selecting, filtering and searching, on a recording whose figures are known.

use smolder_tests::{Scratch, wait_until};

use crate::driver::App;
use crate::fixture::write_mill;

fn open_mill(scratch: &Scratch) -> App<'_> {
    write_mill(scratch, |_| {});
    let mut app = App::start(scratch, &["--page", "callgraph", "mill.smolder"]);
    app.see("1,000 samples · 1.00 s");
    app.wait_for_window("mill.smolder");
    app
}

#[test]
fn one_selection_filters_every_page_and_has_a_history() {
    let scratch = Scratch::new();
    let mut app = open_mill(&scratch);
    app.see_row(&["60.0%", "60.0%", "600", "crush (libstone.so)"]);

    let timeline = app.wait_for("the timeline", |_, widget| widget.name == "Timeline");
    app.point_at(&timeline, |width, _| (width * 65 / 100, 40));
    app.xdotool(&["mousedown", "1"]);
    app.point_at(&timeline, |width, _| (width * 85 / 100, 40));
    app.release_button();
    app.see_row(&["100.0%", "100.0%", "<b>sift</b>&amp;\u{fffd}"]);
    app.see_no("crush");

    app.click("Unfold Timeline");
    app.click("oven");
    app.see("Nothing Selected");
    app.click("Back");
    app.see_no("Process: oven");
    app.click("Back");
    app.see("crush");
    app.click("oven");
    app.click("Totals");
    app.click("Processes");
    app.see_row(&["100.0%", "100", "oven"]);
    app.click("Remove filter: Process: oven (20)");
    app.see_row(&["90.0%", "900", "mill"]);
}

#[test]
fn the_keyboard_alone_selects_searches_hides_and_copies() {
    let scratch = Scratch::new();
    let mut app = open_mill(&scratch);
    app.keys(&["ctrl+l", "End", "shift+Left", "shift+Left"]);
    app.see("80 samples");
    app.keys(&["Escape", "ctrl+f"]);
    app.type_text("cr.sh|^bake");
    app.see("70.0% matched");

    app.keys(&["Return", "ctrl+c"]);
    wait_until("the row", || app.clipboard() == "60.0%\t60.0%\tcrush (libstone.so)");
    app.keys(&["shift+F10"]);
    app.see("Hide Function");
    app.keys(&["h"]);
    app.see("Remove filter: Hidden: crush");
    app.see_row(&["60.0%", "60.0%", "600", "grind"]);
    app.keys(&["ctrl+shift+a"]);
    app.see_no("Remove filter");

    app.click("Bottom Up");
    app.see_row(&["60.0%", "60.0%", "600", "crush (libstone.so)", "60.0%", "0.0%", "600", "grind"]);
}
