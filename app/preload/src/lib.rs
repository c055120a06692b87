//! Records allocations and timer samples inside a launched program. This library never knows a name
//! or a recording: it passes on addresses.
//!
//! The recorder puts this library in `LD_PRELOAD` and reads what it writes to shared memory (see
//! `smolder-channel`). The program must behave as it does alone, so the code here:
//!
//! - never allocates, panics or prints, and keeps no descriptor open;
//! - leaves `errno` as it found it, and adds no cancellation point;
//! - uses little of the program's stack, which may be a fiber's and nearly full;
//! - waits only for a recorder that shows signs of life, and never in a signal handler.
//!
//! It needs glibc on x86-64 or aarch64, and is empty elsewhere.

#![cfg(all(target_env = "gnu", any(target_arch = "x86_64", target_arch = "aarch64")))]
// Nearly every module stands in for a C function or reads the program's memory.
#![allow(unsafe_code)]

// Each group of modules uses only the groups above it.
mod system;
mod time_namespace;

mod arch;

mod pool;
mod thread;

mod connection;
mod next;
mod spare_stack;

mod loader;

mod timer;
mod unwind;

mod heap;

mod process;

mod hooks;
