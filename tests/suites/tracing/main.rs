//! Probes in programs: timed functions, and the heap of a running process. All of this needs root.

mod counts;
mod harmless;
mod heap;
mod names;
mod privilege;
mod sites;

use std::collections::BTreeMap;
use std::io::Write;
use std::process::{ChildStdin, Command, Stdio};

use serde_json::Value;
use smolder_tests::*;

const OUT: &str = "out.smolder";
const SHAPES: &str = "tracing/shapes.c";
const OPTIMISED: [&str; 3] = ["-O2", "-g", "-pthread"];

/// The words of `smolder record` with these functions traced, and then `rest`.
fn arguments<'a>(functions: &[&'a str], rest: &[&'a str]) -> Vec<&'a str> {
    let traced = functions.iter().flat_map(|function| ["--trace", function]);
    ["record", "--force", "-o", OUT].into_iter().chain(traced).chain(rest.iter().copied()).collect()
}

fn trace(scratch: &Scratch, functions: &[&str], rest: &[&str]) -> Command {
    scratch.smolder(&arguments(functions, rest))
}

/// The rows of the `calls` view, by name.
fn calls(scratch: &Scratch) -> BTreeMap<String, Value> {
    let rows = scratch.view(OUT, "calls", &[]);
    let rows = rows.as_array().unwrap().iter();
    rows.map(|row| (row["name"].as_str().unwrap().into(), row.clone())).collect()
}

/// Each function's name, count and unfinished calls.
#[track_caller]
fn assert_counts(scratch: &Scratch, expected: &[(&str, u64, u64)]) {
    let calls = calls(scratch);
    let counts =
        |row: &Value| (row["count"].as_u64().unwrap(), row["unfinished"].as_u64().unwrap());
    let found = BTreeMap::from_iter(calls.iter().map(|(name, row)| (name.as_str(), counts(row))));
    let expected = expected.iter().map(|&(name, count, unfinished)| (name, (count, unfinished)));
    assert_eq!(found, BTreeMap::from_iter(expected));
}

fn warnings(scratch: &Scratch) -> String {
    scratch.info(OUT)["warnings"].to_string()
}

/// A program that works when it is given a line, and then says so.
struct Service {
    program: Running,
    input: ChildStdin,
}

impl Service {
    fn start(command: &mut Command) -> Self {
        let mut program = command.stdin(Stdio::piped()).start();
        program.wait_for_output("ready");
        Self { input: program.take_stdin(), program }
    }

    fn pid(&self) -> String {
        self.program.pid().to_string()
    }

    fn ask(&mut self, line: &str) {
        writeln!(self.input, "{line}").unwrap();
        self.program.wait_for_output(format!("served {line}").trim_end());
    }

    fn assert_ends_well(self) {
        drop(self.input);
        self.program.finish().assert_success();
    }
}

fn start(recorder: &mut Command) -> Running {
    let mut recorder = recorder.start();
    recorder.wait_for_output("Recording with");
    recorder
}
