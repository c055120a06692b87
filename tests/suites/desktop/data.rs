use serde_json::Value;
use smolder_tests::{Run, Scratch, built};

/// These are the checks of the RPM's `%check`, which meson has prepared outside the root.
#[test]
fn current_validators_accept_the_data_files() {
    let directory = built("../data-checks");
    let list = std::fs::read(directory.join("meson-info/intro-tests.json")).unwrap();
    let checks: Vec<Value> = serde_json::from_slice(&list).unwrap();
    assert!(checks.iter().any(|check| check["name"] == "metainfo"));
    let scratch = Scratch::new();
    for check in checks {
        let words: Vec<String> = serde_json::from_value(check["cmd"].clone()).unwrap();
        scratch.command(&words[0]).args(&words[1..]).current_dir(&directory).succeed();
    }
}
