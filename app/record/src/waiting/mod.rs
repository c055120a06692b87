//! Follows each thread from running to blocked to runnable and back, as the stream tells it.
//!
//! Finished waits go to the [`Ledger`], and finished runs to the [`Schedule`]. What is still going
//! on is settled up to the present now and then, and whenever the profile is about to be read.

mod ledger;
#[cfg(test)]
mod tests;

use rustc_hash::FxHashMap;
use smolder_model::{
    Builder, Loss, LossKind, NANOS_PER_SECOND, Nanos, Renumbering, Run, StackId, ThreadId,
    UNKNOWN_CPU, Waker, Wakeup,
};
use smolder_protocol::{self as protocol, EventKind, Header, Record, SwitchKind};
use smolder_unwind::Assembler;

use crate::scheduler::{Causes, Schedule};
use ledger::{Ledger, Wait};

/// Open waits are settled at about this rate, so that a thousand idle threads cost little.
const SETTLED_PER_SECOND: Nanos = 200;

#[derive(Clone, Copy)]
enum Phase {
    Running {
        delay: Nanos,
    },
    /// `runnable` is when it could have gone on, if it could.
    Waiting {
        runnable: Option<Nanos>,
        began: Nanos,
    },
}

struct Task {
    thread: ThreadId,
    phase: Phase,
    /// Time before this has been accounted for.
    since: Nanos,
    cpu: u16,
    kernel_thread: bool,
    /// Of the present wait, or of the one that is about to begin.
    stack: Option<StackId>,
    /// The last wakeup since it got the CPU. It can come just before the thread has left it.
    wakeup: Option<(Nanos, Waker)>,
}

#[derive(Default)]
pub(crate) struct Waiting {
    ledger: Option<Ledger>,
    schedule: Option<Schedule>,
    causes: Causes,
    tasks: FxHashMap<i32, Task>,
    /// When sampling started or resumed.
    watched_since: Nanos,
    last_tick: Nanos,
    last_settled: Nanos,
    last_flushed: Nanos,
}

impl Waiting {
    pub fn new(header: &Header, builder: &mut Builder) -> Self {
        let has_stacks = header.events.iter().any(|event| event.kind == EventKind::Waiting);
        let start = header.start as Nanos;
        Self {
            ledger: has_stacks.then(|| Ledger::new(builder)),
            schedule: header.scheduler.then(Schedule::default),
            watched_since: start,
            last_settled: start,
            last_flushed: start,
            ..Self::default()
        }
    }

    /// Takes the stream's records other than samples, in order.
    #[inline]
    pub fn note(&mut self, record: &Record, builder: &mut Builder, assembler: &mut Assembler) {
        if self.ledger.is_none() && self.schedule.is_none() {
            return;
        }
        match record {
            Record::Switch(switch) => {
                let thread =
                    assembler.tasks.thread(builder, switch.time as Nanos, switch.pid, switch.tid);
                self.switch(switch, thread, builder);
            }
            Record::Wakeup(wakeup) => self.wake(wakeup, builder, assembler),
            Record::Exit(exit) => {
                let time = exit.time as Nanos;
                if let Some(mut task) = self.tasks.remove(&exit.tid) {
                    task.thread = assembler.tasks.thread(builder, time, exit.pid, exit.tid);
                    task.account(time, &mut self.ledger, &mut self.schedule, builder);
                }
            }
            Record::Watermark(mark) if mark.flush == 0 => self.tick(mark.time as Nanos, builder),
            Record::Watermark(protocol::Watermark { time, .. })
            | Record::End(protocol::End { time, .. }) => {
                self.settle(*time as Nanos, builder);
            }
            Record::Pause(pause) => {
                self.watched_since = pause.time as Nanos;
                self.settle(self.watched_since, builder);
                self.tasks.clear();
            }
            _ => {}
        }
    }

    /// Takes the stack of a thread that is leaving its CPU, or is off it.
    pub fn note_wait_stack(
        &mut self,
        sample: &protocol::Sample,
        thread: ThreadId,
        stack: StackId,
        builder: &Builder,
    ) {
        if let Some(task) = self.task(sample.time as Nanos, sample.tid, thread, sample.cpu, builder)
        {
            task.stack = Some(stack);
        }
    }

    /// A thread that never leaves its CPU shows only in samples.
    #[inline]
    pub fn note_running(&mut self, sample: &protocol::Sample, thread: ThreadId, builder: &Builder) {
        if self.schedule.is_some() {
            self.task(sample.time as Nanos, sample.tid, thread, sample.cpu, builder);
        }
    }

    /// A thread that has not been seen before is taken to have been running, but not for long,
    /// since samples would have shown it: it may only now have joined the cgroup. `None` after its
    /// exit.
    #[inline]
    fn task(
        &mut self,
        time: Nanos,
        tid: i32,
        thread: ThreadId,
        cpu: u32,
        builder: &Builder,
    ) -> Option<&mut Task> {
        let row = &builder.definitions().threads[thread];
        if row.end.is_some_and(|end| end <= time) {
            return None;
        }
        let task = self.tasks.entry(tid).or_insert_with(|| Task {
            thread,
            phase: Phase::Running { delay: 0 },
            since: row.start.unwrap_or(0).max(self.watched_since).max(self.last_tick).min(time),
            cpu: cpu.try_into().unwrap_or(UNKNOWN_CPU),
            kernel_thread: false,
            stack: None,
            wakeup: None,
        });
        task.thread = thread;
        Some(task)
    }

    fn switch(&mut self, switch: &protocol::Switch, thread: ThreadId, builder: &mut Builder) {
        let (time, is_known) = (switch.time as Nanos, self.tasks.contains_key(&switch.tid));
        if self.task(time, switch.tid, thread, switch.cpu, builder).is_none() {
            return;
        }
        let Some(task) = self.tasks.get_mut(&switch.tid) else { return };
        task.kernel_thread = switch.kernel_thread;
        let cpu = switch.cpu.try_into().unwrap_or(UNKNOWN_CPU);
        let (ledger, schedule) = (&mut self.ledger, &mut self.schedule);
        task.phase = match (switch.kind, task.phase) {
            (SwitchKind::In | SwitchKind::InFromIdle, phase) => {
                let woken = task.wakeup.take();
                if let (Some((time, waker)), Some(schedule)) = (woken, schedule.as_mut()) {
                    let from_idle = switch.kind == SwitchKind::InFromIdle;
                    schedule.add_wakeup(
                        builder,
                        Wakeup { time, cpu, thread, waker, from_idle, count: 1 },
                    );
                }
                let runnable = match phase {
                    Phase::Waiting { runnable, began } => {
                        let runnable = runnable.or(woken.map(|_| began));
                        task.phase = Phase::Waiting { runnable, began };
                        task.account(time, ledger, schedule, builder);
                        runnable
                    }
                    // A new thread has been runnable since its fork.
                    Phase::Running { .. } => {
                        let forked = builder.definitions().threads[thread].start;
                        forked.filter(|&forked| {
                            !is_known && (self.watched_since..time).contains(&forked)
                        })
                    }
                };
                (task.cpu, task.stack) = (cpu, None);
                Phase::Running { delay: runnable.map_or(0, |runnable| time - runnable) }
            }
            (SwitchKind::Blocked | SwitchKind::Preempted, phase) => {
                // If it seemed to be waiting, it was not, or its return was lost.
                if matches!(phase, Phase::Running { .. }) {
                    task.account(time, ledger, schedule, builder);
                }
                let runnable = (switch.kind == SwitchKind::Preempted).then_some(time);
                task.wakeup.take_if(|_| runnable.is_some());
                task.cpu = cpu;
                Phase::Waiting { runnable, began: time }
            }
            (SwitchKind::FoundAsleep, _) => {
                task.cpu = UNKNOWN_CPU;
                Phase::Waiting { runnable: None, began: time }
            }
            (SwitchKind::Other, _) => return,
        };
        task.since = time;
    }

    fn wake(
        &mut self,
        wakeup: &protocol::Wakeup,
        builder: &mut Builder,
        assembler: &mut Assembler,
    ) {
        let Some(task) = self.tasks.get_mut(&wakeup.tid) else { return };
        let time = wakeup.time as Nanos;
        match &mut task.phase {
            // It was preempted on its way to sleep, and never slept.
            Phase::Waiting { runnable: Some(_), .. } => return,
            Phase::Waiting { runnable, .. } => *runnable = Some(time),
            Phase::Running { .. } => {}
        }
        let waker = match (&self.schedule, wakeup.waker_tid) {
            // Nothing will show it, and naming it would add other processes to the profile.
            (None, _) => Waker::Thread(task.thread),
            (Some(_), 0) => {
                Waker::Interrupt(self.causes.name(wakeup.kernel_chain, builder, assembler))
            }
            (Some(_), tid) => {
                Waker::Thread(assembler.tasks.thread(builder, time, wakeup.waker_pid, tid))
            }
        };
        task.wakeup = Some((time, waker));
    }

    fn tick(&mut self, time: Nanos, builder: &mut Builder) {
        self.last_tick = time;
        let seconds = 1 + self.tasks.len() as Nanos / SETTLED_PER_SECOND;
        if time - self.last_settled >= seconds * NANOS_PER_SECOND {
            self.last_settled = time;
            // Short waits and runs are left whole.
            self.settle_older(time - NANOS_PER_SECOND / 2, time, builder);
        }
        if time - self.last_flushed >= NANOS_PER_SECOND / 4 {
            self.flush(time, builder);
        }
    }

    fn settle(&mut self, time: Nanos, builder: &mut Builder) {
        self.settle_older(time, time, builder);
        self.flush(time, builder);
    }

    fn settle_older(&mut self, than: Nanos, time: Nanos, builder: &mut Builder) {
        self.tasks.retain(|_, task| {
            // An exec by another thread than the first takes its tid away without an exit.
            let is_live =
                builder.definitions().threads[task.thread].end.is_none_or(|end| end >= task.since);
            if is_live && task.since < than {
                task.account(time, &mut self.ledger, &mut self.schedule, builder);
            }
            is_live
        });
    }

    fn flush(&mut self, time: Nanos, builder: &mut Builder) {
        self.last_flushed = time;
        let count = self.ledger.as_mut().map_or(0, |ledger| ledger.flush(builder))
            + self.schedule.as_mut().map_or(0, |schedule| schedule.flush(builder));
        if count > 0 {
            builder.add(Loss { time, kind: LossKind::Thinned, count });
        }
    }

    /// Stores what is pending, and gives the stacks that must outlive a trimming of the profile.
    pub fn prepare_trim(&mut self, builder: &mut Builder) -> Vec<StackId> {
        self.flush(self.last_flushed, builder);
        self.tasks.values().filter_map(|task| task.stack).collect()
    }

    pub fn renumber(&mut self, ids: &Renumbering) {
        self.causes = Causes::default();
        self.ledger.iter_mut().for_each(|ledger| ledger.renumber(ids));
        self.tasks.retain(|_, task| {
            task.stack = task.stack.and_then(|stack| ids.get(stack));
            task.wakeup = match task.wakeup {
                Some((time, Waker::Thread(waker))) => {
                    ids.get(waker).map(|waker| (time, Waker::Thread(waker)))
                }
                _ => None,
            };
            ids.update(&mut task.thread)
        });
    }
}

impl Task {
    /// Stores its present run or wait, up to `end`.
    fn account(
        &mut self,
        end: Nanos,
        ledger: &mut Option<Ledger>,
        schedule: &mut Option<Schedule>,
        builder: &mut Builder,
    ) {
        let Self { thread, cpu, stack, .. } = *self;
        let start = std::mem::replace(&mut self.since, end).min(end);
        match (&mut self.phase, ledger, schedule) {
            (Phase::Running { delay }, _, Some(schedule)) => {
                let delay = std::mem::take(delay);
                schedule.add_run(
                    builder,
                    Run { time: start, duration: end - start, cpu, thread, delay },
                );
            }
            (Phase::Waiting { runnable, .. }, Some(ledger), _) if !self.kernel_thread => {
                let runnable = runnable.unwrap_or(end).clamp(start, end);
                ledger.add(builder, Wait { thread, cpu, stack, start, runnable, end });
            }
            _ => {}
        }
    }
}
