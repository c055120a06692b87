//! Follows each thread from running to blocked to runnable and back, as the stream tells it.
//!
//! A finished wait is stored as samples and as a row with its waker, and a finished run goes to the
//! [`Schedule`]. What is still going on is settled up to the present now and then, and whenever the
//! profile is about to be read.

mod actors;
mod rows;
mod samples;
mod task;
#[cfg(test)]
mod tests;

use rustc_hash::FxHashMap;
use smolder_model::{
    Actor, Builder, Loss, LossKind, NANOS_PER_SECOND, Nanos, Renumbering, StackId, ThreadId,
    UNKNOWN_CPU, WaitGap, WaitKind, Waker, Wakeup,
};
use smolder_protocol::{self as protocol, EventKind, Header, Record, SwitchKind};
use smolder_unwind::Assembler;

use crate::scheduler::Schedule;
use actors::{Actors, Ending};
use rows::WaitRowWriter;
use samples::WaitSampleWriter;
use task::{Phase, Task, Writers};

/// Open waits are settled at about this rate, so that a thousand idle threads cost little.
const SETTLED_PER_SECOND: Nanos = 200;
/// How long before the last watermark a reported loss can have begun.
const LOSS_DELAY: Nanos = NANOS_PER_SECOND / 10;

#[derive(Default)]
pub(crate) struct Waiting {
    writers: Writers,
    actors: Actors,
    /// The thread that created each one that has not run yet, by the new tid.
    creators: FxHashMap<i32, (Nanos, ThreadId)>,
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
            writers: Writers {
                samples: has_stacks.then(|| WaitSampleWriter::new(builder)),
                rows: WaitRowWriter::default(),
                schedule: header.scheduler.then(Schedule::default),
            },
            watched_since: start,
            last_settled: start,
            last_flushed: start,
            ..Self::default()
        }
    }

    /// Takes the stream's records other than samples, in order.
    #[inline]
    pub fn note(&mut self, record: &Record, builder: &mut Builder, assembler: &mut Assembler) {
        if !self.is_active() {
            return;
        }
        match record {
            Record::Switch(switch) => {
                let thread =
                    assembler.tasks.thread(builder, switch.time as Nanos, switch.pid, switch.tid);
                self.switch(switch, thread, builder);
            }
            Record::Wakeup(wakeup) => self.wake(wakeup, builder, assembler),
            Record::WakeupSource(source) => self.actors.note_source(source),
            Record::Rival(rival) => self.note_rival(rival, builder, assembler),
            Record::Fork(fork) if self.tasks.contains_key(&fork.parent_tid) => {
                let time = fork.time as Nanos;
                let creator =
                    assembler.tasks.thread(builder, time, fork.parent_pid, fork.parent_tid);
                self.creators.insert(fork.tid, (time, creator));
            }
            Record::Loss(loss) if loss.kind == protocol::LossKind::Switches => {
                // The kernel tells of a loss only once it has room again.
                let since = self.last_tick.saturating_sub(LOSS_DELAY).max(self.watched_since);
                self.add_gap(since, loss.time as Nanos, builder);
            }
            Record::Exit(exit) => {
                let time = exit.time as Nanos;
                self.actors.note_exit(exit);
                if let Some(mut task) = self.tasks.remove(&exit.tid) {
                    task.thread = assembler.tasks.thread(builder, time, exit.pid, exit.tid);
                    task.account(time, WaitKind::Unfinished, &mut self.writers, builder);
                }
            }
            Record::Watermark(mark) if mark.flush == 0 => self.tick(mark.time as Nanos, builder),
            Record::Watermark(protocol::Watermark { time, .. })
            | Record::End(protocol::End { time, .. }) => {
                self.settle(*time as Nanos, builder);
            }
            Record::Pause(pause) => {
                if !pause.paused {
                    self.add_gap(self.watched_since, pause.time as Nanos, builder);
                }
                self.creators.clear();
                self.watched_since = pause.time as Nanos;
                self.settle(self.watched_since, builder);
                self.tasks.clear();
            }
            _ => {}
        }
    }

    fn is_active(&self) -> bool {
        self.writers.samples.is_some() || self.writers.schedule.is_some()
    }

    fn add_gap(&self, time: Nanos, end: Nanos, builder: &mut Builder) {
        if self.writers.samples.is_some() && time < end {
            builder.add(WaitGap { time, duration: end - time });
        }
    }

    fn note_rival(
        &mut self,
        rival: &protocol::Rival,
        builder: &mut Builder,
        assembler: &mut Assembler,
    ) {
        let until = rival.until as Nanos;
        let is_recorded = rival.name.is_empty() && self.tasks.contains_key(&rival.rival_tid);
        let Some(task) = self.tasks.get_mut(&rival.tid) else { return };
        if matches!(task.phase, Phase::Waiting { runnable: Some(since), .. } if since < until) {
            task.ending.rival = if is_recorded {
                Actor::Thread(assembler.tasks.thread(
                    builder,
                    until,
                    rival.rival_pid,
                    rival.rival_tid,
                ))
            } else {
                Actor::Outside(actors::name(builder, rival.rival_pid, rival.name))
            };
        }
    }

    pub fn note_waker_stack(&mut self, waker: &protocol::WakerStack, stack: StackId) {
        if let Some(task) = self.tasks.get_mut(&waker.woken_tid) {
            task.ending.waker_stack = Some((waker.sample.tid, stack));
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
        if self.is_active() {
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
            ending: Ending::default(),
        });
        task.thread = thread;
        Some(task)
    }

    fn switch(&mut self, switch: &protocol::Switch, thread: ThreadId, builder: &mut Builder) {
        let time = switch.time as Nanos;
        let is_known = self.tasks.contains_key(&switch.tid);
        if self.task(time, switch.tid, thread, switch.cpu, builder).is_none() {
            return;
        }
        let Some(task) = self.tasks.get_mut(&switch.tid) else { return };
        task.kernel_thread = switch.kernel_thread;
        let cpu = switch.cpu.try_into().unwrap_or(UNKNOWN_CPU);
        let writers = &mut self.writers;
        task.phase = match (switch.kind, task.phase) {
            (SwitchKind::In | SwitchKind::InFromIdle, phase) => {
                let woken = task.wakeup.take();
                if let (Some((time, waker)), Some(schedule)) = (woken, writers.schedule.as_mut()) {
                    let from_idle = switch.kind == SwitchKind::InFromIdle;
                    schedule.add_wakeup(
                        builder,
                        Wakeup { time, cpu, thread, waker, from_idle, count: 1 },
                    );
                }
                let runnable = match phase {
                    Phase::Waiting { runnable, began } => {
                        let was_preempted = runnable.is_some() && woken.is_none();
                        let kind =
                            if was_preempted { WaitKind::Preempted } else { WaitKind::Slept };
                        let runnable = runnable.or(woken.map(|_| began));
                        task.phase = Phase::Waiting { runnable, began };
                        task.account(time, kind, writers, builder);
                        runnable
                    }
                    // A new thread has been runnable since its fork.
                    Phase::Running { .. } => {
                        if let Some((forked, creator)) = self.creators.remove(&switch.tid)
                            && !switch.kernel_thread
                        {
                            writers.add_first_wait(thread, forked..time, creator, builder);
                        }
                        let forked = builder.definitions().threads[thread].start;
                        forked.filter(|&forked| {
                            !is_known && (self.watched_since..time).contains(&forked)
                        })
                    }
                };
                task.cpu = cpu;
                task.stack = None;
                task.ending = Ending::default();
                Phase::Running { delay: runnable.map_or(0, |runnable| time - runnable) }
            }
            (SwitchKind::Blocked | SwitchKind::Preempted, phase) => {
                // If it seemed to be waiting, it was not, or its return was lost.
                if matches!(phase, Phase::Running { .. }) {
                    task.account(time, WaitKind::Unfinished, writers, builder);
                }
                let runnable = (switch.kind == SwitchKind::Preempted).then_some(time);
                if runnable.is_some() {
                    task.wakeup = None;
                    task.ending = Ending::default();
                }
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
        let actor = match self.tasks.get(&wakeup.tid) {
            Some(task) if self.writers.samples.is_some() && !task.kernel_thread => {
                let is_live = |tid| self.tasks.get(&tid).is_some_and(|task| !task.kernel_thread);
                self.actors.waker(wakeup, is_live, builder, assembler)
            }
            _ => Actor::Unknown,
        };
        let Some(task) = self.tasks.get_mut(&wakeup.tid) else { return };
        let time = wakeup.time as Nanos;
        match &mut task.phase {
            // It was preempted on its way to sleep, and never slept.
            Phase::Waiting { runnable: Some(_), .. } => return,
            Phase::Waiting { runnable, .. } => *runnable = Some(time),
            Phase::Running { .. } => {}
        }
        let waker = match (&self.writers.schedule, wakeup.waker_tid) {
            // Nothing will show it, and naming it would add other processes to the profile.
            (None, _) => Waker::Thread(task.thread),
            (Some(_), 0) => Waker::Interrupt(
                self.actors.causes.find(wakeup.kernel_chain, builder, assembler).name,
            ),
            (Some(_), tid) => {
                Waker::Thread(assembler.tasks.thread(builder, time, wakeup.waker_pid, tid))
            }
        };
        task.wakeup = Some((time, waker));
        task.ending.waker = actor;
    }

    fn tick(&mut self, time: Nanos, builder: &mut Builder) {
        self.last_tick = time;
        let seconds = 1 + self.tasks.len() as Nanos / SETTLED_PER_SECOND;
        if time - self.last_settled >= seconds * NANOS_PER_SECOND {
            self.last_settled = time;
            self.actors.forget_old_exits(time);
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
                task.account(time, WaitKind::Unfinished, &mut self.writers, builder);
            }
            is_live
        });
    }

    fn flush(&mut self, time: Nanos, builder: &mut Builder) {
        self.last_flushed = time;
        self.writers.rows.flush(builder);
        let count = self.writers.samples.as_mut().map_or(0, |samples| samples.flush(builder))
            + self.writers.schedule.as_mut().map_or(0, |schedule| schedule.flush(builder));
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
        self.actors.causes = Default::default();
        self.creators.retain(|_, (_, creator)| ids.update(creator));
        self.writers.samples.iter_mut().for_each(|samples| samples.renumber(ids));
        self.tasks.retain(|_, task| {
            task.stack = task.stack.and_then(|stack| ids.get(stack));
            task.ending.renumber(ids);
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
