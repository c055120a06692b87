//! The timeline's tracks, and the axis that it shares with the pages.

use smolder_tests::{Run, Scratch, have_root, wait_until};

use crate::activity::{add_calls, add_frames};
use crate::driver::{App, Widget};
use crate::fixture::{add_activity, write_mill};

const WHOLE: &str = "Time axis from 0.000 s to 1.000 s";

/// A track's drawing, or anything else that the app draws itself.
fn drawing(app: &mut App, name: &str) -> Widget {
    app.wait_for(name, |app, it| it.name == name && app.accessibility.role(it) == "image")
}

/// Waits until exactly these of the tracks in `ALL` are on the screen, in this order.
#[track_caller]
fn see_tracks(app: &mut App, expected: &[&str]) {
    const ALL: [&str; 5] = ["CPU Time", "Frames", "D-Bus", "mill", "oven"];
    app.watch(&expected.join(", "), |app, widgets| {
        let tracks = widgets.iter().filter(|it| ALL.contains(&&*it.name));
        let tracks = tracks.filter(|it| app.accessibility.role(it) == "image");
        tracks.map(|it| &it.name).eq(expected).then_some(())
    });
}

fn open_mill<'a>(scratch: &'a Scratch, page: &str) -> App<'a> {
    write_mill(scratch, |builder| {
        add_calls(builder);
        add_frames(builder);
    });
    let mut app = App::start(scratch, &["--page", page, "mill.smolder"]);
    app.see(WHOLE);
    app.wait_for_window("mill.smolder");
    app
}

fn click_at(app: &mut App, track: &str, thousandths: i32) {
    let track = drawing(app, track);
    app.point_at(&track, |width, height| (width * thousandths / 1000, height / 2));
    app.click_pointer();
}

#[test]
fn tracks_are_pinned_hidden_and_moved_and_stay_so() {
    let scratch = Scratch::new();
    let mut app = open_mill(&scratch, "callgraph");
    see_tracks(&mut app, &["CPU Time", "Frames", "D-Bus"]);
    app.keys(&["ctrl+shift+l"]);
    see_tracks(&mut app, &["CPU Time", "Frames", "D-Bus", "mill", "oven"]);
    app.see_row(&["Frames", "1 late · 3 stalls"]);

    app.keys(&["ctrl+l", "Down", "Down", "alt+Down"]);
    see_tracks(&mut app, &["CPU Time", "D-Bus", "Frames", "mill", "oven"]);
    app.keys(&["Delete"]);
    see_tracks(&mut app, &["CPU Time", "D-Bus", "mill", "oven"]);
    app.keys(&["Up", "p"]);
    see_tracks(&mut app, &["D-Bus", "CPU Time", "mill", "oven"]);

    let [oven, mill] = ["oven", "mill"].map(|name| drawing(&mut app, name));
    app.point_at(&oven, |_, height| (-40, height / 2));
    app.xdotool(&["mousedown", "1"]);
    app.point_at(&mill, |_, height| (-40, height / 2));
    app.release_button();
    see_tracks(&mut app, &["D-Bus", "CPU Time", "oven", "mill"]);
    app.see_no("Remove filter");
    app.xdotool(&["click", "3"]);
    app.click("Hide Track");
    see_tracks(&mut app, &["D-Bus", "CPU Time", "mill"]);

    app.click("Fold Timeline");
    see_tracks(&mut app, &["CPU Time", "D-Bus"]);
    app.see("Pinned");
    app.click("Unfold Timeline");
    see_tracks(&mut app, &["D-Bus", "CPU Time", "mill"]);
    app.keys(&["ctrl+q"]);
    app.wait_for_exit();

    // What was done to a process is forgotten.
    app.launch(scratch.command(scratch.program("smolder-gui")).arg("mill.smolder"));
    see_tracks(&mut app, &["D-Bus", "CPU Time", "mill", "oven"]);
    app.click("Tracks");
    app.click("Hide Frames");
    see_tracks(&mut app, &["D-Bus", "CPU Time", "Frames", "mill", "oven"]);
    app.click("Reset Tracks");
    see_tracks(&mut app, &["CPU Time", "Frames", "D-Bus", "mill", "oven"]);
}

#[test]
fn selecting_a_frame_or_a_call_zooms_to_it_and_back() {
    let scratch = Scratch::new();
    let mut app = open_mill(&scratch, "callgraph");
    app.click("Unfold Timeline");
    see_tracks(&mut app, &["CPU Time", "Frames", "D-Bus", "mill", "oven"]);
    // The slow frame lasts from 580 to 620 ms, and a fifth of that is kept on either side.
    click_at(&mut app, "Frames", 600);
    app.see("Time axis from 0.5720 s to 0.6280 s");
    app.see("40 samples");
    app.keys(&["Escape"]);
    app.see(WHOLE);

    click_at(&mut app, "D-Bus", 200);
    app.see("Time axis from 0.060 s to 0.340 s");
    app.see("200 samples");
    app.keys(&["alt+Left"]);
    app.see(WHOLE);
}

#[test]
fn a_chart_lies_under_the_one_axis_and_moves_it() {
    let scratch = Scratch::new();
    write_mill(&scratch, add_activity);
    let mut app = App::start(&scratch, &["--page", "counters", "mill.smolder"]);
    app.wait_for_window("mill.smolder");
    let chart = drawing(&mut app, "Chart");
    let ruler = app.see(WHOLE);
    let across = |app: &App, widget| app.accessibility.extents(widget).map(|it| (it.0, it.2));
    for width in [1000, 480] {
        app.xdotool(&["getactivewindow", "windowsize", &width.to_string(), "560"]);
        wait_until("the chart to line up with the ruler", || {
            let axis = across(&app, &ruler);
            axis.is_some_and(|it| (width - 30..=width).contains(&(it.0 + it.1)) && it.1 > 300)
                && axis == across(&app, &chart)
        });
    }
    let widgets = app.accessibility.widgets();
    assert_eq!(widgets.iter().filter(|it| it.name.starts_with("Time axis")).count(), 1);

    app.point_at(&chart, |width, _| (width / 2, 10));
    app.click_pointer();
    app.keys(&["plus"]);
    app.see("Time axis from 0.250 s to 0.750 s");
    app.keys(&["Home", "shift+Right"]);
    app.see("20 samples");
}

#[test]
fn a_click_on_a_thread_s_state_selects_its_sleep() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    scratch.smolder(&["record", "--off-cpu", "-o", "nap.smolder", "--", "sleep", "1.5"]).succeed();
    let mut app = App::start(&scratch, &["--page", "callgraph", "nap.smolder"]);
    app.click("Unfold Timeline");
    app.wait_for_window("nap.smolder");
    click_at(&mut app, "sleep", 500);
    let chip = app.see("Remove filter").name;
    let seconds: Vec<f64> = chip.split([' ', '–']).filter_map(|word| word.parse().ok()).collect();
    assert!((1.45..2.0).contains(&(seconds[1] - seconds[0])), "{chip}");
}
