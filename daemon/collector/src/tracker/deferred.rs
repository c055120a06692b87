//! Records that wait for a worker.

use std::sync::Arc;

use smolder_protocol::{Nanos, Sender, now};

use crate::SECOND;
use crate::files::{Binaries, Lookup, Mapped, OpenedFiles};
use crate::procfs::Details;
use crate::workers::Promise;

/// How long a job can hold the stream back.
const PATIENCE: Nanos = 3 * SECOND;

pub struct Deferred {
    deadline: Nanos,
    job: Job,
}

pub enum Job {
    Mapping(Mapped, Arc<Lookup>),
    Details(Nanos, Promise<Option<Details>>),
    /// The files of a process or, with 0, of the kernel.
    Files(i32, Promise<OpenedFiles>),
}

impl From<Job> for Deferred {
    fn from(job: Job) -> Self {
        Self { deadline: now() + PATIENCE, job }
    }
}

#[derive(Default)]
pub struct DeferredSender {
    pub binaries: Binaries,
    overdue_kernel_files: Option<Promise<OpenedFiles>>,
    /// The stream has had to go on without a file.
    pub gave_up: bool,
}

impl DeferredSender {
    pub fn new(binaries: Binaries) -> Self {
        Self { binaries, ..Self::default() }
    }

    /// Returns whether the stream can go on.
    pub fn try_send(&mut self, deferred: &Deferred, sender: &mut Sender) -> bool {
        let is_done = match &deferred.job {
            Job::Mapping(_, lookup) => lookup.is_done(),
            Job::Details(_, details) => details.get().is_some(),
            Job::Files(_, files) => files.get().is_some(),
        };
        if !is_done && now() < deferred.deadline {
            return false;
        }
        self.gave_up |= !is_done;
        match &deferred.job {
            Job::Mapping(mapped, lookup) => self.binaries.send(mapped, lookup, sender),
            Job::Details(time, details) => {
                details
                    .get()
                    .into_iter()
                    .flatten()
                    .for_each(|d| sender.push(&d.record(*time, false)));
            }
            Job::Files(pid, files) => match files.get() {
                Some(files) => files.send(0, *pid, sender),
                // By the time that a process's files come, its pid could be another's.
                None if *pid == 0 => self.overdue_kernel_files = Some(files.clone()),
                None => {}
            },
        }
        true
    }

    pub fn send_overdue(&mut self, sender: &mut Sender) {
        self.binaries.send_overdue(sender);
        if let Some(files) = self.overdue_kernel_files.as_ref().and_then(|files| files.get()) {
            files.send(0, 0, sender);
        }
    }
}

#[cfg(test)]
mod tests {
    use smolder_protocol::{FileRole, Header, Receiver, Record, VERSION, socket_pair};

    use super::*;
    use crate::procfs;
    use crate::workers::Workers;

    #[test]
    fn a_mapping_waits_for_its_file_but_not_for_ever() {
        let (ours, theirs) = socket_pair().unwrap();
        let (mut sender, mut deferred_sender) = (Sender::new(ours), DeferredSender::default());
        sender.push(&Header { version: VERSION, ..Header::default() });
        let (mut workers, release) = (Workers::default(), Promise::<()>::default());
        for release in [release.clone(), release.clone()] {
            workers.submit(move || *release.wait());
        }
        let pid = std::process::id() as i32;
        let mapped = procfs::mappings(pid, pid, 0).remove(0);
        let lookup = deferred_sender.binaries.look_up(&mapped, None, &mut workers);
        let mut deferred =
            Deferred { deadline: Nanos::MAX, job: Job::Mapping(mapped, lookup.clone()) };

        assert!(!deferred_sender.try_send(&deferred, &mut sender));
        deferred.deadline = 0;
        assert!(deferred_sender.try_send(&deferred, &mut sender) && deferred_sender.gave_up);
        release.set(()).unwrap();
        while !lookup.is_done() {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        deferred_sender.send_overdue(&mut sender);
        sender.flush().unwrap();

        let mut receiver = Receiver::open(theirs).unwrap().0;
        let records: Vec<_> = receiver.receive().unwrap().unwrap().map(Result::unwrap).collect();
        let [Record::Mapping(mapping), Record::File(file, Some(_)), ..] = &records[..] else {
            panic!("{records:?}");
        };
        assert_eq!((mapping.file, file.id, file.role), (1, 1, FileRole::Binary));
    }
}
