//! What the end-to-end suites share: scratch directories, child processes that are always reaped,
//! private buses, and readers for Smolder's output.
//!
//! The suites run the programs that `cargo build --workspace` left beside the test executables.
//! No command made here reaches the machine's own buses or the user's home directory.

mod bus;
mod folded;
mod process;
mod scratch;
mod skip;
mod sshd;
mod system_bus;
mod wait;

use std::path::{Path, PathBuf};

pub use bus::SessionBus;
pub use folded::{Folded, FoldedStack};
pub use process::{Outcome, Run, Running};
pub use rustix::process::Signal;
pub use scratch::{NOBODY, Scratch, User};
pub use skip::{NO_SKIPS, have_program, have_root, shared, skip};
pub use sshd::Sshd;
pub use system_bus::{Polkit, SystemBus};
pub use wait::{PATIENCE, wait_for, wait_until};

/// The root of the checkout.
pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// A source file in `tests/workloads`.
pub fn workload(name: &str) -> PathBuf {
    checkout().join("tests/workloads").join(name)
}

/// A program or library of this build, such as `smolder` or `libsmolder_preload.so`.
pub fn built(name: &str) -> PathBuf {
    let test = std::env::current_exe().unwrap();
    let path = test.ancestors().nth(2).unwrap().join(name);
    assert!(path.exists(), "{} is missing: run `cargo build --workspace` first", path.display());
    path
}
