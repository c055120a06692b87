//! Opening, exporting and remembering files.

use std::fs;

use smolder_model::{Loss, LossKind};
use smolder_tests::{Folded, Run, Scratch};

use crate::driver::App;
use crate::fixture::write_mill;

#[test]
fn a_file_that_is_no_recording_is_explained_and_another_can_be_opened() {
    let scratch = Scratch::new();
    scratch.write("notes <b>.txt", "Dear diary,\n");
    write_mill(&scratch, |builder| {
        builder.warn(smolder_model::Warning::new(
            smolder_model::WarningKind::Incomplete,
            "The <i>flour</i> ran out.",
        ));
        builder.add(Loss { time: 0, kind: LossKind::Samples, count: 77 });
    });
    let mut app = App::start(&scratch, &["notes <b>.txt"]);
    app.see("Could Not Open notes <b>.txt");
    app.see("perf.data");
    app.wait_for_window("Could Not Open notes <b>.txt");
    app.keys(&["Escape"]);
    app.click("Open…");
    app.choose_file("Open Recording", &scratch.join("mill.smolder"));
    app.see("lost (77");
    app.see_no("flour");
    app.click("Learn More");
    app.see("The <i>flour</i> ran out.");
    app.see("A lower sample rate avoids that.");
    app.keys(&["Escape"]);
    app.see_no("flour");
    app.keys(&["ctrl+q"]);
    app.wait_for_exit();

    app.launch(&mut scratch.command(scratch.program("smolder-gui")));
    app.wait_for_window("Smolder");
    app.press("mill.smolder");
    app.see("crush");
}

#[test]
fn the_command_line_opens_a_recording_in_the_app() {
    let scratch = Scratch::new();
    write_mill(&scratch, |_| {});
    scratch.program("smolder-gui");
    let mut app = App::on_new_desktop(&scratch);
    app.launch(&mut scratch.smolder(&["view", "mill.smolder"]));
    app.see("crush");
}

#[test]
fn an_export_holds_what_is_on_screen() {
    let scratch = Scratch::new();
    write_mill(&scratch, |_| {});
    let mut app = App::start(&scratch, &["mill.smolder"]);
    app.click("Unfold Timeline");
    app.click("oven");
    app.see("100 samples · 100 ms");
    app.click("Export");
    app.see("Folded Stacks…");
    app.keys(&["o"]);
    app.choose_file("Export", &scratch.join("oven.txt"));
    app.see("Saved oven.txt");
    assert_eq!(fs::read_to_string(scratch.join("oven.txt")).unwrap(), "oven;main;bake 100\n");

    app.keys(&["ctrl+s"]);
    app.choose_file("Save Recording", &scratch.join("copy.smolder"));
    app.see("Saved copy.smolder");
    let saved: Folded = scratch.folded("copy.smolder", &[]);
    assert_eq!(saved.total(), 1000, "saving ignores the filters");
}

#[test]
fn gmon_out_asks_for_its_program() {
    let scratch = Scratch::new();
    let program = scratch.compile("split.c", &["-O1", "-pg"]);
    scratch.command(&program).arg("0.3").succeed();
    let mut app = App::start(&scratch, &["--page", "callgraph", "gmon.out"]);
    app.click("Choose Program…");
    app.choose_file("Choose Program", &program);
    app.see("grind_barley");
    app.see("Calls");
}
