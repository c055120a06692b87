//! How a recording stands, and how it ended.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use smolder_model::{Nanos, Sampler, Warning};

use crate::cpu_time::Unsampled;
use crate::descendants::Survivor;
use crate::state::now;
use crate::totals::Totals;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    Delayed,
    #[default]
    Recording,
    Paused,
    /// It has ended and is written: [`Recording::stop`](crate::Recording::stop) returns at once.
    Over,
}

#[derive(Clone, Debug, Default)]
pub struct Status {
    pub phase: Phase,
    /// Once the recording is over, only what the output has taken.
    pub totals: Totals,
    pub sampler: Sampler,
    /// The list only grows.
    pub warnings: Vec<Warning>,
    pub unsampled: Option<Unsampled>,
    /// Once the recording is over, the first process that has outlived the command.
    pub survivor: Option<Survivor>,
    pub(crate) start: Nanos,
    pub(crate) end: Option<Nanos>,
}

impl Status {
    /// Since the end of any delay, pauses included.
    pub fn elapsed(&self) -> Duration {
        Duration::from_nanos((self.end.unwrap_or_else(now) - self.start).max(0) as u64)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Stopped,
    Duration,
    /// The command, or the process that was attached to, has ended.
    TargetExited,
    MemoryLimit,
    /// Sentences that say what broke. The file holds what came before.
    Failed(String),
}

/// Lets the caller read the status without waiting for any thread of the recording.
pub(crate) struct SharedStatus {
    status: Mutex<Status>,
    over: Condvar,
}

impl SharedStatus {
    pub fn new(status: Status) -> Self {
        Self { status: Mutex::new(status), over: Condvar::new() }
    }

    pub fn update(&self, change: impl FnOnce(&mut Status)) {
        let mut status = self.status.lock().unwrap_or_else(PoisonError::into_inner);
        change(&mut status);
        if status.phase == Phase::Over {
            self.over.notify_all();
        }
    }

    /// The status as soon as the recording is over, or after `timeout`.
    pub fn wait(&self, timeout: Duration) -> Status {
        let status = self.status.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = self.over.wait_timeout_while(status, timeout, |it| it.phase != Phase::Over);
        waited.unwrap_or_else(PoisonError::into_inner).0.clone()
    }
}
