//! The pids by which the launched command's processes know themselves, in pid namespaces.

use std::collections::VecDeque;

use smolder_model::Definitions;

/// Only recent processes can still have frames that are unread.
const MAX_REMEMBERED: usize = 4096;
const MAX_ANCESTORS: usize = 64;

#[derive(Default)]
pub(crate) struct InnerPids {
    /// Each pid as we see it, and as the process does. Oldest first.
    known: VecDeque<(i32, i32)>,
}

impl InnerPids {
    pub fn note(&mut self, pid: i32, inner_pid: i32) {
        if inner_pid == pid || inner_pid <= 0 {
            return;
        }
        if self.known.len() == MAX_REMEMBERED {
            self.known.pop_front();
        }
        self.known.push_back((pid, inner_pid));
    }

    /// The latest descendant of `command` that calls itself `inner_pid`. Every sandbox on the
    /// machine has the same few pids, so others do not count.
    pub fn find(&self, inner_pid: i32, command: i32, profile: &Definitions) -> Option<i32> {
        let parent_of = |pid: i32| {
            let process = profile.processes.iter().rfind(|process| process.pid == pid)?;
            Some(process.parent_pid).filter(|&parent| parent > 0)
        };
        let is_descendant = |pid: i32| {
            let ancestors = std::iter::successors(Some(pid), |&pid| parent_of(pid));
            ancestors.take(MAX_ANCESTORS).any(|ancestor| ancestor == command)
        };
        let namesakes = self.known.iter().rev().filter(|known| known.1 == inner_pid);
        namesakes.map(|known| known.0).find(|&pid| is_descendant(pid))
    }
}
