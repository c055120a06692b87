//! `cargo install` installs no libraries, so a release build carries a copy of the preload library
//! inside the program. Packages install the library themselves and say where.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const LIBRARY: &str = "libsmolder_preload.so";

fn main() {
    println!("cargo::rerun-if-env-changed=SMOLDER_PKGLIBDIR");
    let out = PathBuf::from(variable("OUT_DIR"));
    let mut library = Vec::new();
    if variable("PROFILE") == "release" && env::var_os("SMOLDER_PKGLIBDIR").is_none() {
        println!("cargo::rerun-if-changed=../preload");
        println!("cargo::rerun-if-changed=../../protocol/maps");
        println!("cargo::rerun-if-changed=../rule");
        match build_library(&out.join("preload")) {
            Some(bytes) => library = bytes,
            None => println!("cargo::warning={LIBRARY} could not be built into the program"),
        }
    }
    fs::write(out.join(LIBRARY), library).expect("OUT_DIR is writable");
}

/// Stable cargo cannot depend on a `cdylib`, so a second cargo builds it.
fn build_library(directory: &Path) -> Option<Vec<u8>> {
    let target = variable("TARGET");
    Command::new(variable("CARGO"))
        .args(["build", "--release", "--locked", "--manifest-path", "../preload/Cargo.toml"])
        .args(["--target", &target, "--target-dir"])
        .arg(directory)
        .status()
        .ok()
        .filter(|status| status.success())?;
    fs::read(directory.join(target).join("release").join(LIBRARY)).ok()
}

fn variable(name: &str) -> String {
    env::var(name).expect("cargo sets this for build scripts")
}
