//! Records allocations and timer samples inside a launched program.
//!
//! The recorder puts this library in `LD_PRELOAD` and reads what it writes to shared memory (see
//! `smolder-channel`). The program must behave as it does alone, so the code here:
//!
//! - never allocates, panics or prints, and keeps no descriptor open;
//! - leaves `errno` as it found it, and adds no cancellation point;
//! - waits only for a recorder that shows signs of life, and never in a signal handler.
//!
//! It needs glibc on x86-64 or aarch64, and is empty elsewhere.

#![cfg(all(target_env = "gnu", any(target_arch = "x86_64", target_arch = "aarch64")))]
// Nearly every module stands in for a C function or reads the program's memory.
#![allow(unsafe_code)]

mod arch;
mod heap;
mod link;
mod mappings;
mod modules;
mod next;
mod pool;
mod process;
mod spawn;
mod thread;
mod time_namespace;
mod timer;
mod unwind;
