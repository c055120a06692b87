//! What a launched command leaves running, as one does that turns into a daemon.

use std::mem::take;

use rustc_hash::FxHashSet;
use smolder_model::{NANOS_PER_SECOND, Nanos, Sampler, Warning, WarningKind};

use crate::owner::Owner;
use crate::process_names::is_running;
use crate::state::now;

/// A process that has outlived the command that it stems from.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Survivor {
    pub pid: i32,
    pub name: String,
}

/// With the timer sampler, how long a new process has to report itself.
const TIME_TO_REPORT: Nanos = NANOS_PER_SECOND;

pub(crate) struct Descendants {
    /// The command's and those below it. The builder forgets processes that have ended, and they
    /// may be the only link to a daemon.
    pids: FxHashSet<i32>,
    /// Each process reports itself, which it may do after its parent has gone. No stranger does.
    is_self_reported: bool,
    last_seen: Nanos,
}

impl Descendants {
    pub fn new(command: Option<i32>, sampler: &Sampler) -> Self {
        let is_self_reported = *sampler == Sampler::Timer;
        Self { pids: command.into_iter().collect(), is_self_reported, last_seen: now() }
    }

    /// Whether one that is not among the survivors may still turn up.
    pub fn may_be_late(&self) -> bool {
        self.is_self_reported && now() - self.last_seen < TIME_TO_REPORT
    }

    /// Those that still run, as far as the sources have reported them.
    pub fn survivors(&mut self, owner: &Owner) -> Vec<Survivor> {
        let mut pids = take(&mut self.pids);
        let is_self_reported = self.is_self_reported;
        let mut survivors;
        (self.pids, survivors) = owner.ask(move |state| {
            let definitions = state.builder.definitions();
            let mut survivors = Vec::new();
            // Parents come before their children.
            for row in definitions.processes.iter().filter(|row| row.start.is_some()) {
                if is_self_reported || pids.contains(&row.parent_pid) {
                    pids.insert(row.pid);
                }
                if pids.contains(&row.pid) && row.end.is_none() {
                    let name = definitions.strings[row.name].into();
                    survivors.push(Survivor { pid: row.pid, name });
                }
            }
            (pids, survivors)
        });
        survivors.retain(|survivor| is_running(survivor.pid));
        if !survivors.is_empty() {
            self.last_seen = now();
        }
        survivors
    }
}

impl Survivor {
    pub(crate) fn warning(&self, is_followed: bool) -> Warning {
        let warning = if is_followed {
            Warning::new(
                WarningKind::Other,
                "The recording ended while {name} was still running, as process {pid}.",
            )
        } else {
            Warning::new(
                WarningKind::Incomplete,
                "The recording ended with the command, which left {name} running in the background \
                 as process {pid}. To record that too, launch the command with --follow.",
            )
        };
        warning.with("name", &self.name).with("pid", self.pid)
    }
}
