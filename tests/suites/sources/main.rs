//! D-Bus, marks, counters and logs, recorded from real buses, programs and a real journald.

mod bus;
mod counters;
mod descriptors;
mod frames;
mod journal;
mod marks;
mod scripts;
mod syscalls;
mod time_namespaces;

use std::path::PathBuf;

use serde_json::Value;
use smolder_tests::{Run, Scratch};

const FILE: &str = "out.smolder";

/// Compiles a workload against the packages that `pkg-config` knows by these names.
fn compile(scratch: &Scratch, source: &str, packages: &[&str]) -> PathBuf {
    let flags = scratch.command("pkg-config").args(["--cflags", "--libs"]).args(packages).succeed();
    let flags: Vec<_> = ["-O2"].into_iter().chain(flags.stdout.split_whitespace()).collect();
    scratch.compile(source, &flags)
}

/// The rows of a view whose `key` has this value.
fn having<'a>(view: &'a Value, key: &str, value: &str) -> Vec<&'a Value> {
    view.as_array().unwrap().iter().filter(|row| row[key] == value).collect()
}

fn number(row: &Value, key: &str) -> f64 {
    row[key].as_f64().unwrap_or_else(|| panic!("no number {key} in {row}"))
}

fn warnings(scratch: &Scratch) -> String {
    scratch.info(FILE)["warnings"].to_string()
}
