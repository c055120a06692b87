//! Reads the rings that a launched program's threads got through the control descriptor.

use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

use smolder_model::{Warning, WarningKind};

use super::Frames;
use super::ring_server::{Event, GivenRing, RING_SIZE, RingServer};
use crate::launch::Launch;
use crate::sources::feed::{Failure, Feed, LONG_REST, Sink};

/// A forked child goes on writing to the ring of a parent that has ended, so such rings are kept
/// until there are this many.
const MAX_ORPHANS: usize = 32;

// Programs never wake us, so we look more often the more they write.
const QUIET_REST: Duration = Duration::from_millis(100);
const BUSY_REST: Duration = Duration::from_millis(25);
const FLOODED_REST: Duration = Duration::from_millis(1);

#[derive(Default)]
pub struct Control {
    server: Option<RingServer>,
    /// In the order of their numbers.
    writers: Vec<Writer>,
    writers_ever: u64,
    /// Orphans are looked for when there have been this many writers.
    next_sweep: u64,
    frames: Frames,
}

struct Writer {
    number: u64,
    given: GivenRing,
    /// Of its last frame.
    pid: Option<Pid>,
}

impl Feed for Control {
    fn subject(&self) -> String {
        "Marks".into()
    }

    fn prepare(&mut self, launch: &mut Launch) -> Result<(), Failure> {
        let (server, theirs) = RingServer::start()?;
        launch.pass_descriptor("SYSPROF_CONTROL_FD", theirs);
        self.server = Some(server);
        Ok(())
    }

    fn open(&mut self, _: &Sink) -> Result<Option<OwnedFd>, Failure> {
        Ok(self.server.as_ref().map(RingServer::signal).transpose()?)
    }

    fn collect(&mut self, sink: &Sink) -> Duration {
        self.take_new_rings(sink);
        let fullest = self.drain(sink);
        self.release_exited();
        if self.writers_ever >= self.next_sweep {
            self.next_sweep = self.writers_ever + MAX_ORPHANS as u64;
            self.release_orphans();
        }
        match fullest {
            _ if self.writers.is_empty() => LONG_REST,
            0 => QUIET_REST,
            bytes if bytes < RING_SIZE as usize / 16 => BUSY_REST,
            _ => FLOODED_REST,
        }
    }

    fn close(&mut self, sink: &Sink) {
        if let Some(server) = &mut self.server {
            server.stop();
        }
        self.collect(sink);
    }
}

impl Control {
    fn take_new_rings(&mut self, sink: &Sink) {
        let Some(server) = &mut self.server else { return };
        for event in server.take_events() {
            match event {
                Event::Given(given) => {
                    if let Some(requester) = given.requester {
                        sink.owner.tell(move |state| {
                            state.inner_pids.note(requester.pid, requester.inner_pid);
                        });
                    }
                    self.writers_ever += 1;
                    self.writers.push(Writer { number: self.writers_ever, given, pid: None });
                }
                Event::Refused => sink.owner.warn(Warning::new(
                    WarningKind::Incomplete,
                    "Some threads could not be given memory for their marks, which are missing.",
                )),
                Event::TimedOut => sink.owner.warn(Warning::new(
                    WarningKind::Incomplete,
                    "The recorder was stopped while a program waited for it. The program went on \
                     after two seconds, and threads that sent their first mark later have none.",
                )),
            }
        }
    }

    /// Gives the most bytes that any ring held.
    fn drain(&mut self, sink: &Sink) -> usize {
        let mut fullest = 0;
        self.writers.retain_mut(|writer| {
            let GivenRing { ring, requester, .. } = &mut writer.given;
            let mut bytes = Vec::new();
            let Ok(filled) = ring.take(&mut bytes) else {
                sink.owner.warn(Warning::new(
                    WarningKind::Incomplete,
                    "A program damaged its buffer of marks, so some of them are missing.",
                ));
                return false;
            };
            if bytes.is_empty() {
                return true;
            }
            if filled > ring.size() - ring.size() / 256 {
                sink.owner.warn(Warning::new(
                    WarningKind::Incomplete,
                    "A program sent marks faster than they were read, so some may be missing.",
                ));
            }
            fullest = fullest.max(filled);
            self.frames.send(writer.number, *requester, bytes, sink);
            true
        });
        fullest
    }

    /// Learns from the frames that the owner has read by now.
    fn release_exited(&mut self) {
        for (number, drained) in self.frames.drained.try_iter() {
            let Ok(index) = self.writers.binary_search_by_key(&number, |it| it.number) else {
                continue;
            };
            if drained.thread_exited {
                self.writers.remove(index);
            } else if let Some(pid) = drained.pid.and_then(Pid::from_raw) {
                self.writers[index].pid = Some(pid);
            }
        }
    }

    /// A program's main thread never says that it has ended.
    fn release_orphans(&mut self) {
        let has_ended = |pid| test_kill_process(pid) == Err(Errno::SRCH);
        let orphans = self.writers.iter().filter(|writer| writer.pid.is_some_and(has_ended));
        let oldest: Vec<u64> =
            orphans.rev().skip(MAX_ORPHANS).map(|writer| writer.number).collect();
        self.writers.retain(|writer| !oldest.contains(&writer.number));
    }
}
