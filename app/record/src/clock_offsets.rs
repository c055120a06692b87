//! How far the clocks of processes in time namespaces are ahead of the recording's.

use rustc_hash::FxHashMap;
use smolder_model::Nanos;
use smolder_protocol::{clock_offset, own_clock_offset};

/// What a process wrote can be read after it has ended, when `/proc` no longer tells.
#[derive(Default)]
pub(crate) struct ClockOffsets {
    /// Only those that differ from our own, which a launched command inherits.
    by_pid: FxHashMap<i32, Nanos>,
}

impl ClockOffsets {
    pub fn note(&mut self, pid: i32) {
        let Some(offset) = clock_offset(pid) else { return };
        if offset == own_clock_offset() {
            self.by_pid.remove(&pid);
        } else {
            self.by_pid.insert(pid, offset);
        }
    }

    pub fn of(&mut self, pid: i32) -> Nanos {
        self.note(pid);
        self.by_pid.get(&pid).copied().unwrap_or_else(own_clock_offset)
    }
}
