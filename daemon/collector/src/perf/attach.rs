//! Finds what a target stands for.

use std::os::fd::OwnedFd;

use smolder_protocol::{Failure, FailureKind, Options, Target};

use super::plan::Spec;
use crate::tracker::live_threads;
use crate::{cgroup, procfs};

pub enum Scope {
    System,
    Cgroup(OwnedFd),
    /// Some processes and their descendants.
    Processes,
}

impl Scope {
    pub fn of(options: &Options) -> Result<Self, Failure> {
        match options.target {
            Target::System => Ok(Self::System),
            Target::Cgroup(id) => cgroup::open(id).map(Self::Cgroup),
            Target::Process(_) | Target::Launched(_) => {
                options.pids().into_iter().try_for_each(check_process)?;
                Ok(Self::Processes)
            }
        }
    }

    /// Whether the event is opened on each thread, for new threads and children to inherit.
    pub fn is_per_thread(&self, spec: &Spec) -> bool {
        matches!(self, Self::Processes) && !spec.everywhere
    }
}

fn check_process(pid: i32) -> Result<(), Failure> {
    match procfs::Status::read(pid) {
        Some(status) if status.pid != pid => Err(Failure::new(
            FailureKind::NoTarget,
            format!("{pid} is a thread. Record its process, {}.", status.pid),
        )),
        Some(_) if !live_threads(pid).is_empty() => Ok(()),
        _ => Err(no_process(pid)),
    }
}

fn no_process(pid: i32) -> Failure {
    let message = format!("There is no running process with the id {pid}. Look it up with ps.");
    Failure::new(FailureKind::NoTarget, message)
}
