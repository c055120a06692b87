//! `perf.data`, in file and pipe mode.
//!
//! `linux-perf-data` describes the records and decodes most of them. Its file reader is not used,
//! because that refuses truncated files and allocates whatever size a damaged one states.

mod attribute;
pub(crate) mod events;
mod header;
mod import;
mod kernel;
mod order;
mod sample;
mod stacks;
mod stream;

use linux_perf_data::linux_perf_event_reader as wire;

pub(crate) use header::is_perf_data;
pub(crate) use stream::read;

const FORMAT: &str = "perf.data";
