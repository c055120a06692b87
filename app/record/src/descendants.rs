//! What a launched command leaves running, as one does that turns into a daemon.

use std::mem::take;

use rustc_hash::FxHashSet;
use smolder_model::{Warning, WarningKind};

use crate::owner::Owner;
use crate::process_names::is_running;

/// A process that has outlived the command that it stems from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Survivor {
    pub pid: i32,
    pub name: String,
}

/// The command's pid and those below it. The builder forgets processes that have ended, and they
/// may be the only link to a daemon.
#[derive(Default)]
pub(crate) struct Descendants(FxHashSet<i32>);

impl Descendants {
    pub fn of(command: i32) -> Self {
        Self(FxHashSet::from_iter([command]))
    }

    /// Those that still run, as far as the sources have reported them.
    pub fn survivors(&mut self, owner: &Owner) -> Vec<Survivor> {
        let mut pids = take(&mut self.0);
        let mut survivors;
        (self.0, survivors) = owner.ask(move |state| {
            let definitions = state.builder.definitions();
            let mut survivors = Vec::new();
            // Parents come before their children.
            for row in definitions.processes.iter().filter(|row| row.start.is_some()) {
                if pids.contains(&row.parent_pid) {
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
