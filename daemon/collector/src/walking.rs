//! Passes the client's tables to the kernel's walk, and the walk's notes to the client.

use std::os::fd::OwnedFd;
use std::sync::Arc;

use smolder_bpf::{Note, Notes, TableError, Walker};
use smolder_protocol::{Control, Nanos, RuntimeNote};

use crate::tracker::Tracker;

pub struct Walking {
    walker: Arc<Walker>,
    notes: Option<Notes>,
}

impl Walking {
    pub fn new(walker: &Arc<Walker>) -> Self {
        Self { walker: walker.clone(), notes: walker.notes() }
    }

    /// Gives a sentence for the user if a table was refused.
    pub fn obey(&self, control: Control, descriptor: Option<OwnedFd>) -> Option<&'static str> {
        let mut outcome = Ok(());
        match (control, descriptor) {
            (Control::Walk { keeps_copies }, _) => self.walker.enable(keeps_copies),
            (Control::Table(key), Some(table)) => {
                outcome = self.walker.add_table(key, &table.into())
            }
            (Control::SameTable { new, known }, _) => outcome = self.walker.share_table(new, known),
            (Control::RuntimeAt { pid, address }, _) => self.walker.hint_runtime(pid, address),
            _ => {}
        }
        Some(match outcome.err()? {
            TableError::Full => {
                "The kernel has no room for the unwinding tables of more binaries, so stacks \
                 through the rest were copied, which can cut deep ones."
            }
            TableError::Invalid => {
                "An unwinding table was refused, since it was not a sealed memfd of whole words."
            }
        })
    }

    /// Call it after the round's process events, and before its samples.
    pub fn send_notes(&mut self, horizon: Nanos, tracker: &mut Tracker) {
        let Some(notes) = &mut self.notes else { return };
        for Note { time, pid, runtime, bytes } in notes.take_before(horizon) {
            if tracker.includes(pid, time) {
                let time = time.max(tracker.output.floor());
                tracker.output.record(time, &RuntimeNote { time, pid, runtime, bytes: &bytes });
            }
        }
    }
}
