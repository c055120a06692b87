//! What each crate may depend on, and that it says what it never knows.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::Command;

use serde_json::Value;
use smolder_tests::{Run, checkout};

/// Each crate, without its prefix, and the crates of the workspace that it may use. A crate comes
/// after all that it uses, so there is no circle.
const EDGES: &[(&str, &str)] = &[
    ("maps", ""),
    ("walk", ""),
    ("protocol", "walk"),
    ("bpf", "walk"),
    ("bus-monitor", "protocol"),
    ("collector", "bpf bus-monitor maps protocol"),
    ("smolderd", "collector protocol"),
    ("channel", ""),
    ("rule", ""),
    ("preload", "channel maps rule"),
    ("bytes", ""),
    ("model", ""),
    ("store", "model"),
    ("symbols", "rule walk"),
    ("unwind", "model symbols walk"),
    ("sysprof-capture", "bytes model"),
    (
        "record",
        "bus-monitor channel collector maps model protocol store symbols sysprof-capture unwind",
    ),
    ("import", "bytes maps model store symbols sysprof-capture unwind"),
    ("analysis", "model"),
    ("export", "analysis import model symbols sysprof-capture"),
    ("session", "analysis import model store"),
    ("smolder", "analysis export import model record session store unwind"),
    ("gui", "analysis export import model protocol record session store unwind"),
];

/// Libraries from outside that only one crate may use.
const RESERVED: [(&str, &str); 4] =
    [("gtk4", "gui"), ("libadwaita", "gui"), ("clap", "smolder"), ("polkit", "smolderd")];

fn short(name: &Value) -> &str {
    let name = name.as_str().unwrap();
    name.strip_prefix("smolder-").unwrap_or(name)
}

/// Cargo's description of each crate of the product.
fn crates() -> BTreeMap<String, Value> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--format-version=1", "--no-deps", "--offline"]);
    let metadata = cargo.current_dir(checkout()).succeed().json();
    let packages = metadata["packages"].as_array().unwrap().iter();
    let product = packages.filter(|package| short(&package["name"]) != "tests");
    product.map(|package| (short(&package["name"]).into(), package.clone())).collect()
}

/// Without those of its tests.
fn dependencies(package: &Value) -> impl Iterator<Item = &Value> {
    package["dependencies"].as_array().unwrap().iter().filter(|it| it["kind"] != "dev")
}

#[test]
fn crates_use_only_what_they_may() {
    let crates = crates();
    let mut earlier = BTreeSet::new();
    for &(name, allowed) in EDGES {
        let allowed = BTreeSet::from_iter(allowed.split_whitespace());
        assert!(allowed.is_subset(&earlier), "{name} is listed before a crate that it uses");
        earlier.insert(name);
        for dependency in dependencies(&crates[name]) {
            let used = short(&dependency["name"]);
            let is_allowed = if dependency["path"].is_null() {
                RESERVED.iter().all(|&(library, user)| library != used || user == name)
            } else {
                allowed.contains(used)
            };
            assert!(is_allowed, "{name} may not depend on {used}");
        }
    }
    assert_eq!(earlier, crates.keys().map(String::as_str).collect());
}

#[test]
fn each_crate_opens_with_what_it_never_knows() {
    for (name, package) in crates() {
        let root = package["targets"][0]["src_path"].as_str().unwrap();
        let source = fs::read_to_string(root).unwrap();
        let opening = source.lines().map_while(|line| line.strip_prefix("//!"));
        assert!(String::from_iter(opening).contains("never knows"), "{name}: {root}");
    }
}
