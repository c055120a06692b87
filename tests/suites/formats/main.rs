//! End-to-end tests: other tools' files, in and out.

mod amplification;
mod bad_input;
mod corpus;
mod firefox;
mod folded;
mod gmon;
mod made;
mod other_tools;
mod perf_data;
mod perf_script;
mod pprof;
mod syscap;
mod sysprof_cli;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::Value;
use smolder_tests::{Run, Scratch};

/// While Smolder asks the kernel for build ids, perf's mappings are marked as holding one too.
fn record_alone() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The lines of `smolder export --format folded`, sorted.
#[track_caller]
fn folded_lines(scratch: &Scratch, file: &str, filters: &[&str]) -> Vec<String> {
    let output = scratch.smolder(&["export", file, "--format", "folded"]).args(filters).succeed();
    let mut lines: Vec<_> = output.stdout.lines().map(String::from).collect();
    lines.sort();
    lines
}

#[track_caller]
fn export(
    scratch: &Scratch,
    file: impl AsRef<OsStr>,
    format: &str,
    output: &str,
    filters: &[&str],
) {
    scratch
        .smolder(&["export", "--format", format, "-o", output])
        .arg(file)
        .args(filters)
        .succeed();
}

fn rows(list: &Value) -> &[Value] {
    list.as_array().expect("a list")
}

/// Sums one column of a JSON table by another, leaving out zeros.
fn sums(table: &Value, key: &str, column: &str) -> BTreeMap<String, f64> {
    let mut sums = BTreeMap::new();
    for row in rows(table).iter().filter(|row| row[column].as_f64().is_some_and(|it| it != 0.0)) {
        *sums.entry(row[key].as_str().unwrap().to_owned()).or_default() +=
            row[column].as_f64().unwrap();
    }
    sums
}

fn map<const N: usize>(pairs: [(&str, f64); N]) -> BTreeMap<String, f64> {
    pairs.into_iter().map(|(key, value)| (key.into(), value)).collect()
}

/// Each event's summed weight.
fn totals(info: &Value) -> BTreeMap<String, f64> {
    sums(&info["events"], "name", "total")
}

#[track_caller]
fn assert_warns(info: &Value, text: &str) {
    let warns = rows(&info["warnings"]).iter().any(|it| it.as_str().unwrap().contains(text));
    assert!(warns, "no warning with {text:?} in {}", info["warnings"]);
}
