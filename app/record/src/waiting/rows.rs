//! Stores each wait with its waker, and merges short ones when there are too many to keep.

use rustc_hash::FxHashMap;
use smolder_model::{Actor, Builder, NANOS_PER_SECOND, Nanos, StackId, ThreadId, Wait, WaitKind};

/// Waits a second that are stored one by one. A quiet time saves up for a burst.
const ALLOWANCE: Nanos = 5000;
const SAVED_UP: Nanos = 4 * NANOS_PER_SECOND;
/// Beyond the allowance, a wait this long is still stored by itself,
const NOTABLE: Nanos = 2_000_000;
/// and a thread's shorter ones within this time become one.
const WINDOW: Nanos = 20_000_000;

struct Merging {
    since: Nanos,
    sum: Wait,
}

#[derive(Default)]
pub(super) struct WaitRowWriter {
    paid_until: Nanos,
    merging: FxHashMap<ThreadId, Merging>,
}

impl WaitRowWriter {
    #[inline]
    pub fn add(&mut self, builder: &mut Builder, wait: Wait) {
        let end = wait.end();
        let is_short =
            wait.duration < NOTABLE && matches!(wait.kind, WaitKind::Slept | WaitKind::Preempted);
        if let Some(merging) = self.merging.get_mut(&wait.thread) {
            if is_short && end - merging.since <= WINDOW {
                return merge(&mut merging.sum, &wait);
            }
            builder.add(merging.sum);
            self.merging.remove(&wait.thread);
        }
        if is_short && self.paid_until > end + SAVED_UP {
            self.merging.insert(wait.thread, Merging { since: wait.time, sum: wait });
        } else {
            let paid_until = self.paid_until.max(end) + NANOS_PER_SECOND / ALLOWANCE;
            self.paid_until = paid_until.min(end + SAVED_UP + 10 * WINDOW);
            builder.add(wait);
        }
    }

    pub fn flush(&mut self, builder: &mut Builder) {
        self.merging.drain().for_each(|(_, merging)| builder.add(merging.sum));
    }
}

fn merge(sum: &mut Wait, next: &Wait) {
    if sum.blocked() == 0 {
        sum.waker = next.waker;
    } else if next.blocked() > 0 && sum.waker != next.waker {
        sum.waker = Actor::Unknown;
    }
    if sum.rival != next.rival {
        sum.rival = Actor::Unknown;
    }
    if next.blocked() > sum.blocked() {
        sum.stack = next.stack;
    }
    sum.kind = WaitKind::Merged;
    sum.waker_stack = StackId::EMPTY;
    sum.duration += next.duration;
    sum.delay += next.delay;
    sum.time = next.end() - sum.duration;
}
