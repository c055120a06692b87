//! Compiles each `programs/NAME.bpf.c` to `NAME.bpf.o`. Without clang, and on an architecture that
//! the programs do not know, the objects are empty and Smolder does without them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=programs");
    println!("cargo::rerun-if-env-changed=CLANG");
    let clang = env::var("CLANG").unwrap_or("clang".into());
    let is_supported = variable("CARGO_CFG_TARGET_ARCH") == "x86_64";
    let can_compile = is_supported && targets_bpf(&clang);
    if is_supported && !can_compile {
        println!(
            "cargo::warning={clang} was not found or cannot compile BPF, so this Smolder will \
             copy stacks and run nothing in the kernel. Install clang and build it again."
        );
        // A file that never exists, so that the next build looks for clang again.
        println!("cargo::rerun-if-changed=missing-clang");
    }
    let out = PathBuf::from(variable("OUT_DIR"));
    for entry in fs::read_dir("programs").expect("the sources are readable") {
        let source = entry.expect("the sources are readable").path();
        let name = source.file_name().unwrap_or_default().to_string_lossy();
        let Some(name) = name.strip_suffix(".bpf.c") else { continue };
        let object = out.join(format!("{name}.bpf.o"));
        if can_compile {
            compile(&clang, &source, &object);
        } else {
            fs::write(object, []).expect("OUT_DIR is writable");
        }
    }
}

fn targets_bpf(clang: &str) -> bool {
    let targets = Command::new(clang).arg("-print-targets").output();
    targets.is_ok_and(|targets| String::from_utf8_lossy(&targets.stdout).contains("bpfel"))
}

fn compile(clang: &str, source: &Path, object: &Path) {
    let mut command = Command::new(clang);
    // `-g` also makes the type information that the loader needs.
    command.args(["-target", "bpfel", "-mcpu=v3", "-O2", "-g", "-Wall", "-Werror"]);
    command.args(["-fno-stack-protector", "-fdebug-compilation-dir=.", "-D__TARGET_ARCH_x86"]);
    // Debian keeps <asm/types.h> here, where clang looks only when it compiles for the host.
    command.args(["-idirafter", "/usr/include/x86_64-linux-gnu"]);
    let status = command.arg("-c").arg(source).arg("-o").arg(object).status();
    assert!(status.is_ok_and(|status| status.success()), "{} did not compile", source.display());
}

fn variable(name: &str) -> String {
    env::var(name).expect("cargo sets this for build scripts")
}
