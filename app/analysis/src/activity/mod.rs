//! What happened beside the samples: marks, calls, D-Bus traffic, counters, logs and scheduling.
//!
//! Lists are indices into the profile's tables, so that a million rows cost little and can be
//! shown lazily. Summaries take such a list, and so follow a search as well as the selection.

mod bus;
mod calls;
mod counters;
mod durations;
mod envelope;
mod files;
mod logs;
mod marks;
mod pairing;
mod pids;
mod process_tree;
mod processes;
mod scheduler;
mod search;
mod spans;
#[cfg(test)]
mod tests;
mod tracks;

use std::sync::atomic::AtomicI64;
use std::sync::{Arc, OnceLock};

use smolder_model::{Nanos, ProcessId, Snapshot, StringId};

pub use bus::{Delivery, MethodSummary, ServedCall};
pub use calls::{CallSummary, DurationBin, call_id, call_index, has_calls};
pub use counters::{CounterSummary, counter_text, is_resident_size};
pub use durations::Durations;
pub use envelope::{Envelope, Extent, value_at};
pub use files::{FileFigures, FileSummary};
pub(crate) use marks::is_frame_name;
pub use marks::{DEFAULT_FRAME_BUDGET, Frames, MarkSummary};
pub use pairing::Peer;
pub use process_tree::ProcessNode;
pub use processes::ProcessSummary;
pub use scheduler::{Cause, ThreadSchedule, ThreadTimes, WakeupSummary};
pub(crate) use spans::Span;
pub use spans::{Block, Lane};

use pairing::Route;
use pids::Pids;
use search::Search;

/// Get one from [`Analysis::activity`](crate::Analysis::activity).
pub struct Activity {
    profile: Arc<Snapshot>,
    pids: OnceLock<Pids>,
    routes: OnceLock<Vec<Route>>,
    frame_budget: AtomicI64,
}

impl Activity {
    pub(crate) fn new(profile: Arc<Snapshot>) -> Self {
        let frame_budget = DEFAULT_FRAME_BUDGET.into();
        Self { profile, pids: OnceLock::new(), routes: OnceLock::new(), frame_budget }
    }

    /// The process that had `pid` at `time`, if it is in the recording.
    pub fn process_at(&self, pid: i32, time: Nanos) -> Option<ProcessId> {
        self.pids.get_or_init(|| Pids::new(&self.profile)).find(pid, time)
    }

    /// Empty if it is not known.
    pub fn name_of_pid(&self, pid: i32, time: Nanos) -> &str {
        &self.profile.strings[self.process_name(self.process_at(pid, time))]
    }

    /// `name (pid)`, or as much of it as is known.
    pub fn describe_pid(&self, pid: i32, time: Nanos) -> String {
        match self.name_of_pid(pid, time) {
            _ if pid <= 0 => String::new(),
            "" => pid.to_string(),
            name => format!("{name} ({pid})"),
        }
    }

    fn process_name(&self, process: Option<ProcessId>) -> StringId {
        process.map_or(StringId::EMPTY, |process| self.profile.processes[process].name)
    }
}

fn indices<T>(rows: &[T], mut keep: impl FnMut(u32, &T) -> bool) -> Vec<u32> {
    (0..).zip(rows).filter(|&(index, row)| keep(index, row)).map(|(index, _)| index).collect()
}
