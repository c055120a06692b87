//! Turns waits into samples of the Blocked and Runnable events.
//!
//! When stacks are thinned, every wait's time is still known. A wait without a stack is charged to
//! the last one of the same thread that had a stack and was of about the same length, so that a
//! thread's rare long waits and its many short ones do not take each other's time.

use rustc_hash::FxHashMap;
use smolder_model::{
    Builder, EventId, EventKind, Nanos, Renumbering, Sample, StackId, ThreadId, Unit,
};

/// Waits in this class and below, up to a quarter of a millisecond, can stand for each other.
const LAST_SHORT_CLASS: u32 = 8;

/// Blocked from `start`, then runnable from `runnable` until `end`.
pub(super) struct Wait {
    pub thread: ThreadId,
    pub cpu: u16,
    pub stack: Option<StackId>,
    pub start: Nanos,
    pub runnable: Nanos,
    pub end: Nanos,
}

impl Wait {
    /// 0 if it never slept. Otherwise each class sleeps four times as long as the one before.
    fn class(&self) -> u32 {
        (self.runnable - self.start).checked_ilog2().map_or(0, |bits| (bits / 2).max(5))
    }

    /// Blocked and runnable. The ends are rounded, not the lengths, so that short waits add up.
    fn microseconds(&self) -> [Nanos; 2] {
        let [start, runnable, end] = [self.start, self.runnable, self.end].map(|time| time / 1000);
        [runnable - start, end - runnable]
    }
}

/// Waits that are stored as one, as if they had followed each other from `time`.
struct Merged {
    time: Nanos,
    cpu: u16,
    microseconds: [Nanos; 2],
}

pub(super) struct WaitSampleWriter {
    events: [EventId; 2],
    /// By thread and class.
    last_stacks: FxHashMap<(ThreadId, u32), StackId>,
    merged: FxHashMap<(ThreadId, Option<StackId>), Merged>,
    thinned: u64,
}

impl WaitSampleWriter {
    pub fn new(builder: &mut Builder) -> Self {
        let events = [("blocked", EventKind::Blocked), ("runnable", EventKind::Runnable)]
            .map(|(name, kind)| builder.add_event(name, kind, Unit::Microseconds, None));
        Self { events, last_stacks: FxHashMap::default(), merged: FxHashMap::default(), thinned: 0 }
    }

    /// Returns the stack that it is charged to.
    #[inline]
    pub fn add(&mut self, builder: &mut Builder, wait: Wait) -> Option<StackId> {
        let thread = wait.thread;
        let class = wait.class();
        let microseconds = wait.microseconds();
        let alone = Merged { time: wait.start, cpu: wait.cpu, microseconds };
        if let Some(stack) = wait.stack {
            self.last_stacks.insert((thread, class), stack);
            store(builder, self.events, thread, stack, &alone);
            return Some(stack);
        }
        let others = (1..=LAST_SHORT_CLASS).filter(|_| (1..=LAST_SHORT_CLASS).contains(&class));
        let stack = [class]
            .into_iter()
            .chain(others)
            .find_map(|class| self.last_stacks.get(&(thread, class)));
        // Without a stack to borrow, it shows as cut short instead.
        self.thinned += u64::from(stack.is_some());
        let merged = self.merged.entry((thread, stack.copied()));
        let merged = merged.or_insert(Merged { microseconds: [0; 2], ..alone });
        merged.microseconds = [0, 1].map(|part| merged.microseconds[part] + microseconds[part]);
        stack.copied()
    }

    /// Stores the merged waits, and says how many there were.
    pub fn flush(&mut self, builder: &mut Builder) -> u64 {
        for ((thread, stack), merged) in self.merged.drain() {
            let stack = stack.unwrap_or_else(|| builder.truncated_root());
            store(builder, self.events, thread, stack, &merged);
        }
        self.last_stacks
            .retain(|(thread, _), _| builder.definitions().threads[*thread].end.is_none());
        std::mem::take(&mut self.thinned)
    }

    /// Call it after a flush.
    pub fn renumber(&mut self, ids: &Renumbering) {
        let renumbered = self.last_stacks.drain().filter_map(|((thread, class), stack)| {
            Some(((ids.get(thread)?, class), ids.get(stack)?))
        });
        self.last_stacks = renumbered.collect();
    }
}

fn store(
    builder: &mut Builder,
    events: [EventId; 2],
    thread: ThreadId,
    stack: StackId,
    waits: &Merged,
) {
    let mut time = waits.time;
    for (event, microseconds) in
        events.into_iter().zip(waits.microseconds).filter(|part| part.1 > 0)
    {
        builder.add_sample(
            event,
            Sample { time, thread, stack, cpu: waits.cpu, weight: microseconds as f64 },
        );
        time += microseconds * 1000;
    }
}
