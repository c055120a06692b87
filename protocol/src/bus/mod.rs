//! What a bus monitor sees, and how it learns the kernel's times from a collector.

mod address;
mod event;
mod trace;

pub use address::BusAddress;
pub use event::{BusEvent, BusMessage, MessageKind};
pub use trace::{BusWrite, BusWrites, TraceRequest};
