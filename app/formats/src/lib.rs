//! Reads and writes the files of other profilers.
//!
//! [`open`] turns a file of any supported format into a profile, recognising it by content. Every
//! input is untrusted: readers keep what precedes damage and add a warning, refuse what passes the
//! [`limits`], and never panic.

mod bytes;
mod categories;
mod code;
pub mod dbus;
mod error;
mod export;
pub mod firefox;
pub mod flamegraph;
pub mod folded;
mod gmon;
mod input;
pub mod limits;
pub mod listing;
mod open;
mod perf;
mod perf_script;
pub mod pprof;
mod progress;
pub mod syscap;

pub use bytes::Endian;
pub use categories::user_categories;
pub use error::Error;
pub use export::bounded::Bounded;
pub use open::{OpenOptions, open, open_bytes, open_file, open_stdin};
pub use progress::Progress;
