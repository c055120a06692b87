//! Recording another machine from the greeter, through a real sshd on loopback.

use smolder_tests::*;

use crate::driver::App;

#[test]
fn another_machine_is_shown_live_until_it_is_stopped() {
    if !have_root() || !have_program("ssh") {
        return;
    }
    let scratch = Scratch::new();
    let sshd = Sshd::start(&scratch);
    // Only the other machine has it in its home.
    scratch.compile_as("remote/mill", "split.c", &["-O2"]);
    let form = format!("[recording]\ntarget=command\ncommand=~/mill 60\nssh={}\n", Sshd::NAME);
    scratch.write("home/.config/smolder/app.ini", form);
    let mut app = App::on_new_desktop(&scratch);
    app.launch(scratch.command(scratch.program("smolder-gui")).env("PATH", sshd.path()));
    app.see("Another Machine");

    app.click("Record to Memory");
    app.see("Stop Recording");
    app.press("Callgraph");
    app.see("grind_barley (mill)");
    app.click("Stop Recording");
    app.wait_for_window("Unsaved Recording");
    app.see("The command is still running");
    app.click("End It");
    app.see("The command has ended");
}
