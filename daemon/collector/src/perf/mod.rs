//! The kernel's side: which events to open, their rings, and their records.

mod access;
mod attach;
mod bus_trace;
mod catalog;
mod cpu_rings;
mod cpus;
mod decode;
mod events;
mod history;
mod outputs;
mod plan;
mod ring;
mod sizing;
mod tracefs;

pub use access::{Access, explain, probe};
pub use bus_trace::BusTracer;
pub use decode::Raw;
pub use events::Events;
pub use plan::{Plan, RingKind, SPARSE_PERIOD};
