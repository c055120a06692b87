use std::fs;
use std::path::{Path, PathBuf};

use smolder_tests::{NO_SKIPS, Run, Scratch, checkout, have_program};

/// Makes the first test play one that lacks a program.
const PLAY_SKIPPER: &str = "SMOLDER_TEST_PLAY_SKIPPER";

#[test]
fn a_skip_is_announced_and_fails_where_it_is_forbidden() {
    if std::env::var_os(PLAY_SKIPPER).is_some() {
        assert!(!have_program("no-such-program"));
        return;
    }
    let scratch = Scratch::new();
    let mut itself = scratch.command(std::env::current_exe().unwrap());
    itself.args(["--exact", std::thread::current().name().unwrap()]).env(PLAY_SKIPPER, "1");

    let allowed = itself.env_remove(NO_SKIPS).succeed();
    assert!(allowed.stderr.contains("SKIPPED"), "{allowed}");
    let forbidden = itself.env(NO_SKIPS, "1").run();
    assert!(!forbidden.status.success(), "{forbidden}");
    assert!(forbidden.stdout.contains("needs no-such-program"), "{forbidden}");
}

fn rust_files(directory: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(rust_files(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    files
}

fn files_with_tests() -> Vec<PathBuf> {
    let directories = ["app", "daemon", "protocol", "tests/suites"];
    let mut files = directories.map(|name| rust_files(&checkout().join(name))).concat();
    files.retain(|file| fs::read_to_string(file).unwrap().contains("test]"));
    assert!(files.len() > 50, "{files:?}");
    files
}

#[test]
fn no_test_is_ignored() {
    for file in files_with_tests() {
        let text = fs::read_to_string(&file).unwrap();
        let is_ignored = text.lines().any(|line| line.trim_start().starts_with("#[ignore"));
        assert!(!is_ignored, "{} ignores a test; use `skip`", file.display());
    }
}

/// The compiler says nothing about a file that no module declares.
#[test]
fn every_file_of_a_suite_is_compiled() {
    let tests = checkout().join("tests");
    let manifest = fs::read_to_string(tests.join("Cargo.toml")).unwrap();
    for file in rust_files(&tests.join("suites")) {
        if file.ends_with("main.rs") {
            let path = file.strip_prefix(&tests).unwrap().to_str().unwrap();
            assert!(manifest.contains(path), "tests/Cargo.toml lacks {path}");
            continue;
        }
        let module = if file.ends_with("mod.rs") { file.parent().unwrap() } else { &file };
        let directory = module.parent().unwrap();
        let parents =
            [directory.join("main.rs"), directory.join("mod.rs"), directory.with_extension("rs")];
        let declaration = format!("mod {};", module.file_stem().unwrap().display());
        let declares =
            |parent| fs::read_to_string(parent).is_ok_and(|it| it.contains(&declaration));
        assert!(parents.iter().any(declares), "no module declares {}", file.display());
    }
}
