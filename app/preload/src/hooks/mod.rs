//! The functions that this library exports in place of libc's. Nothing else here calls them.

mod early;
mod loader;
mod malloc;
mod signals;
mod threads;
