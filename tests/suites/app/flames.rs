//! The flamegraph and the flame chart, on recordings whose stacks are known.

use smolder_model::*;
use smolder_tests::{Scratch, wait_until};

use crate::driver::{App, Widget};
use crate::fixture::write_mill;

pub const ROW: i32 = 16;
const MILLISECOND: Nanos = 1_000_000;

/// Opens a page, and finds its picture.
fn open<'a>(scratch: &'a Scratch, page: &str, file: &str, title: &str) -> (App<'a>, Widget) {
    let mut app = App::start(scratch, &["--page", page, file]);
    let is_it = |app: &App, it: &Widget| it.name == title && app.accessibility.role(it) == "image";
    let picture = app.wait_for(title, is_it);
    app.process().wait_for_output("recording-painted");
    app.wait_until_idle();
    (app, picture)
}

/// Keeps the pointer at a place of a picture, which may still move, until `text` shows.
#[track_caller]
fn hover(app: &mut App, picture: &Widget, place: impl Fn(i32, i32) -> (i32, i32), text: &str) {
    app.watch(text, |app, widgets| {
        app.point_at(picture, &place);
        widgets.iter().any(|widget| widget.name.contains(text)).then_some(())
    });
}

#[test]
fn the_flamegraph_zooms_searches_and_copies_stacks() {
    let scratch = Scratch::new();
    write_mill(&scratch, |_| {});
    let (mut app, graph) = open(&scratch, "flamegraph", "mill.smolder", "Flamegraph");
    app.point_at(&graph, |width, _| (width / 2, 10));
    app.click_pointer();
    app.keys(&["Up", "Up", "Up", "Up", "Right"]);
    app.see("sieve  ·  30.0% total (300 samples), 0.0% self");
    app.keys(&["Return", "ctrl+c"]);
    wait_until("the stack", || app.clipboard() == "sieve\nmain\nmill\n");
    // Zoomed, sieve's callee spans the graph, where crush was before.
    let fifth_row = |width, height| (width / 10, height - 4 * ROW - ROW / 2);
    hover(&mut app, &graph, fifth_row, "<b>sift</b>");

    // The zoom outlasts a tree that lacks its frame.
    app.keys(&["ctrl+l", "Home", "shift+Right"]);
    hover(&mut app, &graph, fifth_row, "crush  ·  100.0% total");
    app.keys(&["Escape"]);
    hover(&mut app, &graph, fifth_row, "<b>sift</b>");
    app.click("Zoom Out Fully");
    hover(&mut app, &graph, fifth_row, "crush  ·  60.0% total");

    app.keys(&["ctrl+f"]);
    app.type_text("(grind");
    app.see("Invalid pattern");
    app.type_text("|sieve)");
    app.see("90.0% matched");
}

#[test]
fn a_tall_flamegraph_opens_on_its_hot_code_and_leads_to_the_rest() {
    let scratch = Scratch::new();
    let tower = Vec::from_iter((1..200).map(|level| format!("level{level}"))).join(";");
    let stacks = format!("{tower};hot 8000\n{tower};needle 9\nlevel1;needle 1991\n");
    scratch.write("tall.folded", &stacks);
    let (mut app, graph) = open(&scratch, "flamegraph", "tall.folded", "Flamegraph");
    hover(&mut app, &graph, |width, _| (width / 2, ROW / 2), "hot  ·  80.0% total");

    let minimap = app.see("Minimap");
    app.point_at(&minimap, |width, height| (width / 2, height - 2));
    app.click_pointer();
    hover(
        &mut app,
        &graph,
        |width, height| (width / 2, height - ROW / 2),
        "Everything  ·  100.0% total",
    );
    app.point_at(&minimap, |width, height| (width / 2, height - 2));
    app.xdotool(&["mousedown", "1"]);
    app.point_at(&minimap, |width, _| (width / 2, 0));
    app.release_button();
    hover(&mut app, &graph, |width, _| (width / 2, ROW / 2), "hot  ·  80.0% total");

    app.keys(&["ctrl+f"]);
    app.type_text("needle");
    app.keys(&["Return"]);
    app.see("1 of 2");
    app.see("needle  ·  19.9% total (1,991 samples)");
    // The second is narrower than a pixel, and at the far end of the graph.
    app.keys(&["Return"]);
    app.see("2 of 2");
    app.see("(9 samples)");
    app.keys(&["shift+Return"]);
    app.see("(1,991 samples)");
    app.see_no("Zoom Out Fully");
}

#[test]
fn a_click_or_a_search_opens_a_fold() {
    let scratch = Scratch::new();
    scratch.write(
        "app.folded",
        "_start;__libc_start_main;main;g_signal_emit;g_closure_invoke;draw 10\n",
    );
    let (mut app, graph) = open(&scratch, "flamegraph", "app.folded", "Flamegraph");
    let second_row = |width, height| (width / 2, height - ROW - ROW / 2);
    hover(&mut app, &graph, second_row, "click to unfold");
    app.click_pointer();
    hover(&mut app, &graph, second_row, "_start  ·  100.0% total");
    app.keys(&["ctrl+f"]);
    app.type_text("closure");
    app.keys(&["Return"]);
    app.see("1 of 1");
    app.see("g_closure_invoke  ·  100.0% total");
}

/// A place in a row of a flame chart's first thread.
fn in_row(percent: i32, row: i32) -> impl Fn(i32, i32) -> (i32, i32) {
    move |width, _| (width * percent / 100, 5 + row * ROW + ROW / 2)
}

/// Gives mill a mark, and oven a wait before its samples.
fn add_mark_and_wait(builder: &mut Builder) {
    let name = builder.string("grinding");
    let time = 100 * MILLISECOND;
    builder.add(Mark { time, duration: 2 * time, pid: 10, name, ..Mark::default() });
    let blocked = builder.add_event("blocked", EventKind::Blocked, Unit::Microseconds, None);
    let stack = StackId(1);
    let thread = ThreadId(1);
    builder.add_sample(blocked, Sample { time, thread, stack, cpu: 0, weight: 250_000.0 });
}

#[test]
fn the_flame_chart_selects_pans_and_zooms_by_pointer() {
    let scratch = Scratch::new();
    write_mill(&scratch, add_mark_and_wait);
    let (mut app, chart) = open(&scratch, "flamechart", "mill.smolder", "Flame Chart");
    hover(&mut app, &chart, in_row(20, 0), "grinding  ·  200 ms from 0.100 s");
    hover(&mut app, &chart, in_row(20, 3), "crush  ·  about 600 ms from 0.000 s  ·  libstone.so");
    hover(&mut app, &chart, in_row(70, 2), "sieve  ·  about 300 ms from 0.600 s");
    app.click_pointer();
    app.see("300 samples");

    // A second click zooms to it, and a drag brings back what came before.
    app.click_pointer();
    hover(&mut app, &chart, in_row(20, 3), "<b>sift</b>");
    app.xdotool(&["mousedown", "1"]);
    app.point_at(&chart, in_row(90, 3));
    app.release_button();
    hover(&mut app, &chart, in_row(50, 2), "grind  ·  about 600 ms from 0.000 s");
    app.xdotool(&[
        "keydown", "ctrl", "click", "--repeat", "8", "--delay", "5", "5", "keyup", "ctrl",
    ]);
    hover(&mut app, &chart, in_row(20, 0), "grinding");
}

#[test]
fn the_flame_chart_follows_the_keyboard_and_the_filters() {
    let scratch = Scratch::new();
    write_mill(&scratch, add_mark_and_wait);
    let (mut app, chart) = open(&scratch, "flamechart", "mill.smolder", "Flame Chart");
    app.point_at(&chart, |width, height| (width / 2, height - 10));
    app.click_pointer();
    app.keys(&["Down", "Down", "Down", "Right"]);
    app.see("sieve  ·  about 300 ms from 0.600 s  ·  mill");
    app.keys(&["Down", "Down"]);
    app.see("Blocked  ·  250 ms from 0.100 s  ·  oven");
    app.keys(&["Up", "Return"]);
    app.see("600 samples");
    app.keys(&["Escape", "shift+F10"]);
    app.see("Hide Function");
    app.keys(&["h"]);
    app.see("Remove filter: Hidden: crush");
    app.wait_until_idle();
    app.see_no("crush  ·");
    hover(&mut app, &chart, in_row(20, 2), "grind  ·  about 600 ms");
    app.keys(&["ctrl+f"]);
    app.type_text("bake");
    app.see("10.0% matched");
}
