//! Keeps a path from straying into what a waker did before anyone was waiting for it.
//!
//! A request to a thread that is already awake leaves no wakeup. Going from waker to waker would
//! then follow that thread's own affairs for good, and miss all that the requester did before.

use smolder_model::{Actor, Nanos, Snapshot, Wait, WaitKind};

use crate::Waits;

/// A wait is a brief one if the work before it lasted this many times as long, and a run between
/// two waits is brief by the same measure.
const BRIEF: Nanos = 20;
/// How many earlier waits are looked at.
const SEARCH: usize = 256;

/// The thread whose work the path is explaining: the subject's, or one whose end that waited for.
#[derive(Clone, Copy)]
pub(super) struct Owner {
    pub tid: i32,
    /// Set while the path is with other threads.
    pub waiting_since: Option<Nanos>,
}

impl Owner {
    pub fn new(tid: i32) -> Self {
        Self { tid, waiting_since: None }
    }

    /// Whether `wait` was a mere pause in long work, such as for a lock that was held for a moment.
    pub fn only_paused(&self, profile: &Snapshot, waits: &Waits, wait: &Wait) -> bool {
        let since = wait.time.saturating_sub(wait.blocked().saturating_mul(BRIEF));
        let mut recent = self.earlier(waits, wait).take_while(|earlier| earlier.end() > since);
        let born = profile.threads[wait.thread].start.unwrap_or(profile.start);
        since >= born && recent.all(|earlier| earlier.kind == WaitKind::Preempted)
    }

    /// When `wait` began, counting the times that it timed out, only to wait in the same place again.
    pub fn first_attempt(&self, waits: &Waits, wait: &Wait) -> Nanos {
        let mut start = wait.time;
        for earlier in self.earlier(waits, wait).filter(|it| it.kind != WaitKind::Preempted) {
            let run = start.saturating_sub(earlier.end());
            let is_retried = earlier.stack == wait.stack
                && matches!(earlier.waker, Actor::Interrupt(_))
                && run.saturating_mul(BRIEF) <= earlier.duration;
            if !is_retried {
                break;
            }
            start = earlier.time;
        }
        start
    }

    /// Latest first.
    fn earlier<'a>(&self, waits: &'a Waits, wait: &Wait) -> impl Iterator<Item = Wait> + 'a {
        let tid = self.tid;
        let before = move |wait: &Wait| waits.before(tid, wait.time);
        std::iter::successors(before(wait), before).take(SEARCH)
    }
}
