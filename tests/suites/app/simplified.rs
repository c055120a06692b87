//! Simplified stacks: on at first, one toggle from the raw ones, with folds that open.

use smolder_model::*;
use smolder_tests::Scratch;

use crate::driver::{App, Widget};
use crate::flames::ROW as FLAME_ROW;

const WHOLE: &str = "std::map<std::string, int>::find";
const SHORT: &str = "std::map<…>::find";

/// Writes `gtk.smolder`, in which a program of a long name has one stack with two folds.
fn write_signals(scratch: &Scratch) {
    let mut builder = Builder::new();
    builder.set_span(0, NANOS_PER_SECOND);
    let event = builder.add_event("cpu-clock", EventKind::Cpu, Unit::Samples, Some(1_000_000));
    let name = builder.string("gtk4-widget-fac");
    let command_line = builder.string("/usr/bin/gtk4-widget-factory");
    let process =
        builder.add_process(Process { pid: 10, name, command_line, ..Process::default() });
    let thread = builder.add_thread(Thread { process, tid: 10, name, ..Thread::default() });
    let mut stack = StackId::EMPTY;
    for name in ["main", "g_main_loop_run", "tick", "g_signal_emit", "g_closure_invoke", WHOLE] {
        let name = builder.string(name);
        let location = builder.location_of(Function { name, ..Function::default() });
        stack = builder.stack(stack, location);
    }
    for time in (0..1000).map(|milli| milli * 1_000_000) {
        builder.add_sample(event, Sample { time, thread, stack, cpu: 0, weight: 1.0 });
    }
    let file = std::fs::File::create(scratch.join("gtk.smolder")).unwrap();
    smolder_store::write(&builder.finish(), file).unwrap();
}

/// Rests the pointer in a widget, which may still move, until a tooltip has the whole name.
#[track_caller]
fn see_tooltip(app: &mut App, widget: &Widget, place: impl Fn(i32, i32) -> (i32, i32)) {
    app.watch(WHOLE, |app, widgets| {
        if widgets.iter().any(|widget| widget.name.contains(WHOLE)) {
            return Some(());
        }
        app.point_at(widget, &place);
        // A tooltip needs the pointer to move there, and then to rest.
        app.xdotool(&["mousemove_relative", "1", "0", "sleep", "1"]);
        None
    });
}

#[track_caller]
fn see_tooltip_of(app: &mut App, text: &str) {
    let widget = app.see(text);
    see_tooltip(app, &widget, |width, height| (width / 2, height / 2));
}

#[test]
fn the_callgraph_is_simplified_until_a_fold_is_opened_or_the_toggle_is_used() {
    let scratch = Scratch::new();
    write_signals(&scratch);
    let mut app = App::start(&scratch, &["gtk.smolder"]);
    app.see_no(WHOLE);
    see_tooltip_of(&mut app, &format!("The hottest path ends in {SHORT}"));

    app.press("Callgraph");
    app.see("gtk4-widget-factory (process)");
    app.see("[Main Loop] (folded)");
    app.see_no(WHOLE);
    see_tooltip_of(&mut app, SHORT);

    let fold = app.see("[Signal Emission] (folded)");
    app.point_at(&fold, |_, height| (120, height / 2));
    app.click_pointer();
    app.see("Remove filter: Unfolded: [Signal Emission]");
    app.see_no("[Signal Emission] (folded)");
    app.see_row(&["tick", "100.0%", "0.0%", "1,000", "g_signal_emit"]);
    app.see("[Main Loop] (folded)");
    app.click("Back");
    app.see("[Signal Emission] (folded)");

    app.press("Stack Options");
    app.see("Simplify Stacks");
    app.keys(&["m"]);
    app.see_row(&["main", "100.0%", "0.0%", "1,000", "g_main_loop_run"]);
    app.see_no("(folded)");
    app.see_no(SHORT);
}

#[test]
fn the_flamegraph_has_whole_names_on_hover() {
    let scratch = Scratch::new();
    write_signals(&scratch);
    let mut app = App::start(&scratch, &["--page", "flamegraph", "gtk.smolder"]);
    let graph = app.wait_for("the graph", |app, it| {
        it.name == "Flamegraph" && app.accessibility.role(it) == "image"
    });
    app.process().wait_for_output("recording-painted");
    // Everything, the process, main, a fold, tick and another fold are below it.
    see_tooltip(&mut app, &graph, |width, height| {
        (width / 2, height - 6 * FLAME_ROW - FLAME_ROW / 2)
    });
    app.see(&format!("{SHORT}  ·  100.0% total"));
}
