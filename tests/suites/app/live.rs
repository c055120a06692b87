//! Watching a recording as it grows, and what the app tells of a launched command.

use std::fs;

use smolder_tests::*;

use crate::driver::App;

fn remember(scratch: &Scratch, user: User, choices: &str) {
    let folder = scratch.home(user).join(".config/smolder");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("app.ini"), format!("[recording]\n{choices}\n")).unwrap();
}

fn record_command<'a>(scratch: &'a Scratch, command: &str) -> App<'a> {
    remember(scratch, User::Current, &format!("target=command\ncommand={command}"));
    let mut app = App::start(scratch, &[]);
    app.click("Record to Memory");
    app
}

fn time_chip(app: &mut App) -> String {
    app.wait_until_idle();
    app.see("Remove filter: ").name
}

#[test]
fn the_last_seconds_are_followed_and_what_is_explored_outlasts_stop() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    scratch.compile_as("barley-mill", "split.c", &["-O2"]);
    scratch.write("mills.sh", "./barley-mill 0.3; exec sha256sum /dev/zero");
    let mut app = record_command(&scratch, "sh mills.sh");
    app.click("Shrink to a Small Window");
    app.see_no("Follow the Last");
    app.click("Show the Live View");
    app.see("Follow the Last");
    app.wait_for_window("Recording");

    app.press("Callgraph");
    app.see("sha256sum (process)");
    app.see_no("barley-mill (process)");
    app.click("Follow the Last 5 Seconds");
    app.keys(&["ctrl+f"]);
    app.type_text("grind_barl");
    app.see("grind_barley (barley-mill)");

    let timeline = app.wait_for("the timeline", |_, widget| widget.name == "Timeline");
    app.point_at(&timeline, |width, _| (width / 2, 30));
    app.xdotool(&["mousedown", "1", "mousemove_relative", "60", "0", "sleep", "0.3"]);
    app.xdotool(&["mousemove_relative", "60", "0"]);
    app.release_button();
    app.xdotool(&["sleep", "0.3"]);
    app.see_no("grind_barley");
    let chosen = time_chip(&mut app);

    app.click("Stop Recording");
    app.wait_for_window("Unsaved Recording");
    assert_eq!(time_chip(&mut app), chosen);
    app.keys(&["alt+Left"]);
    app.see("grind_barley (barley-mill)");
    app.click("End It");
    app.see("The command has ended");
}

#[test]
fn a_failing_command_shows_its_status_and_its_output_as_text() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    scratch.write("mill.sh", "echo grinding; printf '\\33[31m<b>no sacks</b>\\0\\n' >&2; exit 3");
    let mut app = record_command(&scratch, "sh mill.sh");
    app.see("The command failed with status 3");
    app.see("<b>no sacks</b>\u{fffd}");
    app.see("The command’s output");
    assert!(app.process().stdout().contains("grinding"));
}

#[test]
fn a_command_that_prints_outlives_the_app() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let script = "echo waiting; until [ -e go ]; do sleep 0.1; done; seq 100000 && touch done";
    scratch.write("mill.sh", script);
    let mut app = record_command(&scratch, "sh mill.sh");
    app.see("waiting");
    app.process().signal(Signal::KILL);
    wait_until("the app's end", || app.process().has_exited());
    scratch.write("go", "");
    wait_until("the command's end", || scratch.join("done").exists());
}

#[test]
fn the_instance_that_a_command_hands_over_to_is_offered() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let flags = scratch.command("pkg-config").args(["--cflags", "--libs", "gio-2.0"]).succeed();
    scratch.compile("single_instance.c", &Vec::from_iter(flags.stdout.split_whitespace()));
    let mut app = record_command(&scratch, "./single_instance");
    app.see("the mill is running");

    app.keys(&["ctrl+n"]);
    app.click("Record to Memory");
    app.see("only handed over to org.example.Mill");
    app.click("Stop Recording");
    app.see_no("Follow the Last");
    app.click("Record It");
    app.see("Follow the Last");
    app.wait_for_window("Recording");
    app.see("single_instance");
}

/// Nobody has no system bus here, and so no daemon: only what needs no privilege is left.
#[test]
fn the_defaults_record_what_there_is_privilege_for_and_saved_choices_stand() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    scratch.compile_as("barley-mill", "split.c", &["-O2"]);
    let choices = "target=command\ncommand=./barley-mill 0.3\nsession-bus=false";
    remember(&scratch, User::Nobody, choices);
    let mut app = App::on_new_desktop(&scratch);
    app.launch(&mut scratch.command_as(User::Nobody, scratch.program("smolder-gui")));
    app.click("Record to File…");
    app.choose_file("Record to File", &scratch.join("mill.smolder"));
    app.wait_for_window("mill.smolder");
    assert!(scratch.folded("mill.smolder", &["--focus", "grind_barley"]).total() > 0);
    let info = scratch.smolder(&["info", "mill.smolder"]).succeed().stdout;
    assert!(info.contains("waiting, system bus, counters"), "{info}");
    assert!(info.contains("The system bus was not recorded"), "{info}");
    let paranoia = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap();
    let sees_waits = paranoia.trim().parse::<i32>().unwrap() < 2;
    assert_eq!(info.contains("Waiting was not recorded"), !sees_waits, "{info}");
}
