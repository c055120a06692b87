//! Getting the names that a recording lacks.

use smolder_tests::{Run, Scratch, have_program};

use crate::driver::App;

#[test]
fn a_download_runs_in_the_background_and_can_be_cancelled() {
    if !have_program("debuginfod-find") {
        return;
    }
    let scratch = Scratch::new();
    scratch.compile_as(
        "full",
        "stacks/spin.c",
        &["-O1", "-g", "-DLEAF=grind", "-Wl,--build-id=0x0123456789abcdef"],
    );
    scratch.command("strip").args(["full", "-o", "spin"]).succeed();
    scratch.smolder(&["record", "-o", "spin.smolder", "--", "./spin"]).succeed();
    // The server is a directory, whose file is at first a pipe that nobody writes to.
    let served = scratch.write("server/buildid/0123456789abcdef/debuginfo", "");
    std::fs::remove_file(&served).unwrap();
    scratch.command("mkfifo").arg(&served).succeed();

    let mut app = App::on_new_desktop(&scratch);
    let mut command = scratch.command(scratch.program("smolder-gui"));
    command.env("DEBUGINFOD_URLS", format!("file://{}", scratch.join("server").display()));
    app.launch(command.args(["--page", "binaries", "spin.smolder"]));
    app.click("Download Names for spin");
    app.see("Getting names for spin (1 of 1)…");
    app.click("Cancel");
    app.see("Download All");

    std::fs::rename(scratch.join("full"), served).unwrap();
    app.click("Download Names for spin");
    app.see("• spin.smolder");
    app.press("Callgraph");
    app.see("grind");
}

#[test]
fn new_names_keep_the_selection_its_history_and_the_page() {
    let scratch = Scratch::new();
    let flags = ["-O1", "-g", "-DLEAF=grind", "-Wl,--build-id=0x0123456789abcdef"];
    scratch.compile_as("full", "stacks/spin.c", &flags);
    scratch.command("strip").args(["full", "-o", "spin"]).succeed();
    scratch.smolder(&["record", "-o", "spin.smolder", "--", "./spin"]).succeed();
    std::fs::rename(scratch.join("full"), scratch.join("spin")).unwrap();

    let mut app = App::start(&scratch, &["--page", "callgraph", "spin.smolder"]);
    app.see("spin+0x");
    app.wait_for_window("spin.smolder");
    app.keys(&["ctrl+l", "Home", "shift+End"]);
    let time = app.see("Remove filter: 0.000 s to").name;
    app.keys(&["ctrl+f"]);
    app.type_text("^spin.0x");
    app.see("matched");
    app.keys(&["Return", "shift+F10"]);
    app.see("Focus on Function");
    app.keys(&["f"]);
    app.see("Remove filter: Focus: spin+0x");

    app.see("in functions of spin that have no names");
    app.click("Get Names");
    app.click("Look Again");
    app.see("• spin.smolder");
    app.see_no("Focus: spin+0x");
    app.see("Remove filter: Focus: ");
    app.see(&time);
    app.see("Look Again");

    app.press("Callgraph");
    app.see("grind");
    // The search is still typed, and now matches nothing.
    app.see("No function matches");
    app.click("Back");
    app.see_no("Focus: ");
    app.see(&time);
    app.click("Back");
    app.see_no("Remove filter");
}
