//! The text that `perf script` prints, with any choice of fields.
//!
//! A sample is a heading, then its frames from the leaf to the root, one to a line. Without call
//! chains, the only frame ends the heading.

mod frame;
mod heading;
mod line;
mod read;
mod words;

pub(crate) use line::is_perf_script;
pub(crate) use read::read;
