//! Notices when the bus may be keeping copies back, which then look fresh when they come.
//!
//! A bus queues what a full socket refuses, and dbus-broker also waits until a message with
//! descriptors has been read. The queue is known to be gone when the copy of a question of ours
//! comes back with little before it.

use smolder_protocol::Nanos;

use crate::TOLERANCE;

/// About what the kernel charges a socket for a message, besides its bytes.
const MESSAGE_OVERHEAD: usize = 1024;
/// Half of what a socket holds by default.
const MAYBE_FULL: usize = 100 << 10;
/// So few messages fit in the socket with room to spare.
const FEW_MESSAGES: usize = 16;

#[derive(Clone, Copy)]
pub(crate) struct Suspicion {
    /// The queue began no earlier.
    pub since: Nanos,
    /// Nothing that is still queued is older.
    pub oldest: Nanos,
    pub has_descriptors: bool,
}

struct Probe {
    sent: Nanos,
    messages_before: usize,
    is_suspect: bool,
}

#[derive(Default)]
pub(crate) struct Backlog {
    pub suspicion: Option<Suspicion>,
    probe: Option<Probe>,
    sleeps: u64,
    /// Of the messages since the last sleep.
    charged: usize,
}

pub(crate) struct Read {
    pub time: Nanos,
    pub earliest: Nanos,
    pub sleeps: u64,
    pub size: usize,
    pub has_descriptors: bool,
}

impl Backlog {
    /// What this finds holds for the messages that follow.
    pub fn note(&mut self, read: &Read) {
        if std::mem::replace(&mut self.sleeps, read.sleeps) != read.sleeps {
            self.charged = 0;
        }
        self.charged += read.size + MESSAGE_OVERHEAD;
        let is_late = read.time.saturating_sub(read.earliest) > TOLERANCE;
        let is_suspect = is_late && (read.has_descriptors || self.charged > MAYBE_FULL);
        if let Some(probe) = &mut self.probe {
            probe.messages_before += 1;
            probe.is_suspect |= is_suspect;
        }
        if is_suspect {
            let since = read.earliest;
            let first = Suspicion { since, oldest: since, has_descriptors: false };
            self.suspicion.get_or_insert(first).has_descriptors |= read.has_descriptors;
        }
    }

    /// Whether the caller is to send a probe now.
    pub fn start_probe(&mut self, time: Nanos) -> bool {
        let is_due = self.suspicion.is_some() && self.probe.is_none();
        if is_due {
            self.probe = Some(Probe { sent: time, messages_before: 0, is_suspect: false });
        }
        is_due
    }

    pub fn probe_returned(&mut self) {
        let Some(probe) = self.probe.take() else { return };
        if probe.messages_before <= FEW_MESSAGES && !probe.is_suspect {
            self.suspicion = None;
        } else if let Some(suspicion) = &mut self.suspicion {
            suspicion.oldest = probe.sent;
            self.charged = 0;
        }
    }
}
