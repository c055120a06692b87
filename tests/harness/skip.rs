//! Tests that cannot run here. Rust counts them as passed, so they say so, and in CI they fail.

use std::io::Write;
use std::path::PathBuf;

use crate::checkout;

/// With this variable set, as `.ci/run` sets it, only the needs in [`EXCUSED`] may be unmet.
pub const NO_SKIPS: &str = "SMOLDER_NO_SKIPS";

const CORPUS: &str = "the corpus in ../shared";

/// What CI may lack, and why.
const EXCUSED: [(&str, &str); 1] =
    [(CORPUS, "its recordings belong to other projects, so they are not part of this one")];

/// Says that the running test, or a part of it, is skipped for want of `need`.
#[track_caller]
pub fn skip(need: &str) {
    let excuse = EXCUSED.iter().find(|(excused, _)| *excused == need);
    assert!(
        excuse.is_some() || std::env::var_os(NO_SKIPS).is_none(),
        "this test needs {need}, and {NO_SKIPS} forbids skipping it"
    );
    let reason = excuse.map(|(_, reason)| format!(" ({reason})")).unwrap_or_default();
    let thread = std::thread::current();
    let test = thread.name().unwrap_or("a test");
    // `eprintln!` would be captured, and hidden when the test passes.
    let _ = writeln!(std::io::stderr(), "SKIPPED {test}: needs {need}{reason}");
}

/// A file of the optional corpus in `../shared`. Without the corpus, the test is skipped.
#[track_caller]
pub fn shared(relative: &str) -> Option<PathBuf> {
    let corpus = checkout().join("../shared");
    if !have(corpus.join("recordings").exists(), CORPUS) {
        return None;
    }
    let path = corpus.join(relative);
    have(path.exists(), &format!("../shared/{relative}")).then_some(path)
}

/// Whether the tests run as root. If not, the test is skipped.
#[track_caller]
pub fn have_root() -> bool {
    have(rustix::process::geteuid().is_root(), "root")
}

/// Whether `program` is on the `PATH`. If not, the test is skipped.
#[track_caller]
pub fn have_program(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&path).any(|directory| directory.join(program).is_file());
    have(found, program)
}

#[track_caller]
fn have(is_present: bool, need: &str) -> bool {
    if !is_present {
        skip(need);
    }
    is_present
}
