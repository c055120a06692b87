//! The programs that run in the kernel, and their loader. This crate never knows a perf ring, the
//! stream, or what is in a table.
//!
//! Each `programs/NAME.bpf.c` is one object. Every recording loads its own, with maps of its own,
//! so what one client sends cannot touch another's results.

/// The compiled `programs/NAME.bpf.c`. It is empty if it could not be compiled.
macro_rules! object {
    ($name:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".bpf.o"))
    };
}

mod loader;
mod memory;
mod notes;
pub mod probes;
mod shared_words;
pub mod syscalls;
mod walker;

pub use libbpf_rs;
pub use loader::{Unavailable, load, open};
pub use notes::{Note, Notes};
pub use walker::{PROBE_SLOT, TableError, Walker};
