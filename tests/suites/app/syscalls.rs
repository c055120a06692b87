//! The Files page, and the choice of system calls in the greeter.

use smolder_tests::*;

use crate::driver::App;

#[test]
fn a_recording_of_system_calls_leads_from_a_finding_to_a_file_and_its_slowest_call() {
    if !have_root() {
        return;
    }
    let scratch = Scratch::new();
    scratch.compile("clerk.c", &["-O2", "-pthread"]);
    let form = "[recording]\ntarget=command\ncommand=./clerk files\nsystem-bus=false\n";
    scratch.write("home/.config/smolder/app.ini", form);
    let mut app = App::start(&scratch, &[]);
    app.click("System Calls and Files");
    app.click("Record to Memory");
    app.wait_for_window("Unsaved Recording");
    app.wait_for("the finding", |_, widget| widget.name.contains("lost.conf 300 times"));

    app.press("Files");
    app.see("Files, sockets and pipes");
    app.keys(&["ctrl+f"]);
    app.type_text("ledger");
    let ledger = scratch.join("ledger").display().to_string();
    app.see_row(&["115", "5.64 kB", "100 kB"]);
    app.press(&ledger);
    app.see("Slowest Call");
    app.keys(&["Return"]);
    app.wait_for("the selected call", |_, widget| widget.name.starts_with("Remove filter: "));
}
