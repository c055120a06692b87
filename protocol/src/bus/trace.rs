//! What passes over the socket that comes with [`Control::TraceBus`](crate::Control::TraceBus).
//!
//! The monitor sends a [`TraceRequest`], and the collector answers each message, that one
//! included, with [`BusWrites`]. It closes the socket when it cannot trace, or no longer can.

use crate::Nanos;
use crate::wire::{Field, Reader};

structs! {
    pub struct TraceRequest {
        /// The process that routes the bus's messages.
        pub pid: i32,
        /// The monitor's connection is the next from which the bus reads exactly this many bytes.
        pub marker_size: u32,
    }

    /// The bus wrote to the monitor's connection.
    pub struct BusWrite {
        /// How many bytes it has written there since the marker.
        pub end: u64,
        /// When it last read from any client, or woke. It had the message by then.
        pub handled: Nanos,
        /// When it last found the connection full; 0 if it never has.
        pub refused: Nanos,
    }

    /// The writes since the last of these.
    pub struct BusWrites {
        pub writes: Vec<BusWrite>,
    }
}

impl TraceRequest {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.put(&mut bytes);
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        Self::get(&mut Reader::new(bytes))
    }
}

impl BusWrites {
    /// No message has more.
    pub const MAX_WRITES: usize = 2048;

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.put(&mut bytes);
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        Self::get(&mut Reader::new(bytes))
    }
}
