//! Smolder among the real parts of a current desktop. `./dev desktop-check` runs this suite.

#[allow(dead_code, reason = "the app's suite uses the rest")]
#[path = "../app/driver/accessible.rs"]
mod accessible;
mod data;
mod gjs;
mod glib;
mod session;
mod shell;
mod sysprof;
mod wayland;

use smolder_tests::Scratch;

const FILE: &str = "out.smolder";

fn warnings(scratch: &Scratch) -> String {
    scratch.info(FILE)["warnings"].to_string()
}

fn mark_count(scratch: &Scratch, name: &str) -> u64 {
    let summary = scratch.view(FILE, "mark-summary", &[]);
    let rows = summary.as_array().unwrap().iter().filter(|row| row["name"] == name);
    rows.map(|row| row["count"].as_u64().unwrap()).sum()
}
