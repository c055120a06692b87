//! Finds the process behind a pid, which is all that sources outside the kernel give.

use rustc_hash::FxHashMap;
use smolder_model::{Nanos, ProcessId, Snapshot};

pub(super) struct Pids {
    /// Each pid's processes, with their starts, in order.
    lives: FxHashMap<i32, Vec<(Nanos, ProcessId)>>,
}

impl Pids {
    pub fn new(profile: &Snapshot) -> Self {
        let mut lives: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (id, process) in profile.processes.entries().filter(|(_, process)| process.pid > 0) {
            lives.entry(process.pid).or_default().push((process.start.unwrap_or(Nanos::MIN), id));
        }
        lives.values_mut().for_each(|lives| lives.sort_unstable());
        Self { lives }
    }

    /// A time before the pid existed is a program's mistake. It goes to the pid's last process,
    /// since the first is often just a fork that is about to run that program.
    pub fn find(&self, pid: i32, time: Nanos) -> Option<ProcessId> {
        let lives = self.lives.get(&pid)?;
        let started = &lives[..lives.partition_point(|&(start, _)| start <= time)];
        started.last().or(lives.last()).map(|&(_, process)| process)
    }
}
