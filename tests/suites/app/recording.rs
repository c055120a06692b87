//! Recording from the greeter, through the real daemon and polkitd.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use smolder_tests::*;

use crate::driver::App;

fn app_as_nobody<'a>(scratch: &'a Scratch, bus: &SystemBus) -> App<'a> {
    let mut app = App::on_new_desktop(scratch);
    app.launch(&mut bus.command(User::Nobody, scratch.program("smolder-gui")));
    app
}

/// Waits until the app has counted at least `least` samples.
fn wait_for_samples(app: &mut App, least: u32) {
    app.wait_for("samples", |_, widget| {
        let count = widget.name.split_once(" samples · ").map(|(count, _)| count.replace(',', ""));
        count.and_then(|count| count.parse().ok()).is_some_and(|count: u32| count >= least)
    });
}

fn cpu_ticks(process: &Running) -> u64 {
    let stat = fs::read_to_string(format!("/proc/{}/stat", process.pid())).unwrap();
    stat.split(' ').nth(13).unwrap().parse().unwrap()
}

/// Searches, since a busy machine can push a function far down the lists.
fn find_grind_barley(app: &mut App, window: &str) {
    app.wait_for_window(window);
    app.press("Callgraph");
    app.see("Functions");
    app.keys(&["ctrl+f"]);
    app.type_text("grind_barl");
    app.see("grind_barley (barley-mill)");
}

#[test]
fn an_ordinary_user_records_the_system_saves_and_reopens_without_the_binary() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let program = scratch.compile_as("barley-mill", "split.c", &["-O2", "-fomit-frame-pointer"]);
    fs::set_permissions(&program, fs::Permissions::from_mode(0o700)).unwrap();
    let bus = SystemBus::start(&scratch, Polkit::Grant);
    let mut app = app_as_nobody(&scratch, &bus);
    let workload = scratch.command(&program).arg("300").start();

    app.click("Record to Memory");
    wait_for_samples(&mut app, 1);
    let ticks = cpu_ticks(&workload);
    wait_until("half a second of work", || cpu_ticks(&workload) > ticks + 50);
    app.click("Stop Recording");
    drop(workload);
    find_grind_barley(&mut app, "Unsaved Recording");
    assert_eq!(bus.prompts(), 1);

    app.keys(&["ctrl+w"]);
    app.see("Save This Recording?");
    app.wait_for_window("Save This Recording?");
    app.keys(&["Return"]);
    app.choose_file("Save Recording", &scratch.join("system.smolder"));
    app.wait_for_exit();
    assert_eq!(
        scratch.join("system.smolder").metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
    assert_eq!(scratch.info("system.smolder")["sampler"], "daemon");

    fs::remove_file(program).unwrap();
    app.launch(
        scratch.command_as(User::Nobody, scratch.program("smolder-gui")).arg("system.smolder"),
    );
    find_grind_barley(&mut app, "system.smolder");
}

#[test]
fn a_refusal_is_explained_and_leaves_no_file() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let bus = SystemBus::start(&scratch, Polkit::Refuse);
    let mut app = app_as_nobody(&scratch, &bus);
    assert!(app.window_fits());
    app.click("Record to File…");
    app.choose_file("Record to File", &scratch.join("refused.smolder"));
    app.see("Could Not Record");
    app.see("It takes an administrator's password");
    assert!(!scratch.join("refused.smolder").exists());
}

#[test]
fn the_prompt_can_be_cancelled_and_a_dying_daemon_loses_nothing() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let mut bus = SystemBus::start(&scratch, Polkit::Stall);
    let mut app = app_as_nobody(&scratch, &bus);
    app.click("Record to Memory");
    wait_until("the prompt", || bus.prompts() == 1);
    app.click("Cancel");
    app.see("What to Record");

    bus.answer_prompt();
    app.click("Record to Memory");
    wait_for_samples(&mut app, 20);
    bus.daemon().signal(Signal::KILL);
    app.see("The Recording Ended Early");
    app.wait_for_window("The Recording Ended Early");
    app.keys(&["Escape"]);
    app.wait_for_window("Unsaved Recording");
    app.press("Callgraph");
    app.see_row(&["Total", "Self", "Samples", "Function"]);
}

#[test]
fn a_command_is_paused_snapshotted_and_stopped_while_it_runs() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    scratch.compile_as("barley-mill", "split.c", &["-O2"]);
    let mut app = App::start(&scratch, &[]);
    app.click("Command");
    app.see("Working Directory");
    app.type_text("./no-such-mill 100");
    app.keys(&["Return"]);
    app.see("no-such-mill was not found");
    app.wait_for_window("Could Not Record");
    app.keys(&["Escape"]);
    app.wait_for_window("Smolder");
    app.click("Waiting");
    app.press("Command Line");
    app.keys(&["ctrl+a"]);
    app.type_text("./barley-mill 100");
    app.keys(&["Return"]);

    wait_for_samples(&mut app, 200);
    app.click("Pause");
    app.click("Snapshot");
    app.wait_for_window("Unsaved Snapshot");
    app.see("grind_barley");
    app.keys(&["ctrl+w"]);
    app.click("Discard");
    app.see_no("Unsaved Snapshot");
    app.click("Resume");
    app.click("Stop Recording");
    app.click("End It");
    app.see("grind_barley");

    let remembered = scratch.home(User::Current).join(".config/smolder/app.ini");
    let remembered = fs::read_to_string(remembered).unwrap();
    for line in ["target=command", "command=./barley-mill 100", "off-cpu=false"] {
        assert!(remembered.contains(line), "{remembered}");
    }
}

#[test]
fn a_running_process_is_found_and_recorded_to_a_file_until_it_exits() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    let program = scratch.compile_as("barley-mill", "split.c", &["-O2"]);
    let mut app = App::start(&scratch, &[]);
    let workload = scratch.command(program).arg("100").start();
    app.click("Running Process");
    app.see("Search by name or PID");
    app.type_text(&workload.pid().to_string());
    app.see_row(&["CPU Time", &workload.pid().to_string(), "barley-mill"]);
    app.see_no("Xvfb");
    app.click("Record to File…");
    app.choose_file("Record to File", &scratch.join("attached.smolder"));
    wait_for_samples(&mut app, 200);
    drop(workload);
    app.see("grind_barley");
    app.wait_for_window("attached.smolder");
    app.keys(&["ctrl+w"]);
    app.wait_for_exit();
    let stacks = scratch.folded("attached.smolder", &[]);
    assert_eq!(stacks.of_process("barley-mill").total(), stacks.total());
}
