//! One thread's present run or wait, and how it is stored.

use std::ops::Range;

use smolder_model::{Actor, Builder, Nanos, Run, StackId, ThreadId, WaitKind, Waker};

use super::actors::Ending;
use super::rows::WaitRowWriter;
use super::samples::{Wait, WaitSampleWriter};
use crate::scheduler::Schedule;

#[derive(Clone, Copy)]
pub(super) enum Phase {
    Running {
        delay: Nanos,
    },
    /// `runnable` is when it could have gone on, if it could.
    Waiting {
        runnable: Option<Nanos>,
        began: Nanos,
    },
}

pub(super) struct Task {
    pub thread: ThreadId,
    pub phase: Phase,
    /// Time before this has been accounted for.
    pub since: Nanos,
    pub cpu: u16,
    pub kernel_thread: bool,
    /// Of the present wait, or of the one that is about to begin.
    pub stack: Option<StackId>,
    /// The last wakeup since it got the CPU. It can come just before the thread has left it.
    pub wakeup: Option<(Nanos, Waker)>,
    pub ending: Ending,
}

/// Where finished waits and runs go.
#[derive(Default)]
pub(super) struct Writers {
    /// `None` unless waits are recorded.
    pub samples: Option<WaitSampleWriter>,
    pub rows: WaitRowWriter,
    pub schedule: Option<Schedule>,
}

impl Writers {
    pub fn add_first_wait(
        &mut self,
        thread: ThreadId,
        span: Range<Nanos>,
        creator: ThreadId,
        builder: &mut Builder,
    ) {
        if self.samples.is_some() {
            let duration = (span.end - span.start).max(0);
            let row = smolder_model::Wait {
                time: span.start,
                duration,
                delay: duration,
                thread,
                kind: WaitKind::Forked,
                waker: Actor::Thread(creator),
                ..Default::default()
            };
            self.rows.add(builder, row);
        }
    }
}

impl Task {
    /// Stores its present run or wait, up to `end`. `kind` is that of a wait.
    pub fn account(
        &mut self,
        end: Nanos,
        kind: WaitKind,
        writers: &mut Writers,
        builder: &mut Builder,
    ) {
        let Self { thread, cpu, stack, ending, .. } = *self;
        let start = std::mem::replace(&mut self.since, end).min(end);
        match (&mut self.phase, &mut writers.samples, &mut writers.schedule) {
            (Phase::Running { delay }, _, Some(schedule)) => {
                let delay = std::mem::take(delay);
                schedule.add_run(
                    builder,
                    Run { time: start, duration: end - start, cpu, thread, delay },
                );
            }
            (Phase::Waiting { runnable, .. }, Some(samples), _) if !self.kernel_thread => {
                let runnable = runnable.unwrap_or(end).clamp(start, end);
                let charged =
                    samples.add(builder, Wait { thread, cpu, stack, start, runnable, end });
                let waker_stack = ending.waker_stack.filter(|&(tid, _)| {
                    matches!(ending.waker, Actor::Thread(id) if builder.definitions().threads[id].tid == tid)
                });
                let row = smolder_model::Wait {
                    time: start,
                    duration: end - start,
                    delay: end - runnable,
                    thread,
                    stack: charged.unwrap_or_else(|| builder.truncated_root()),
                    is_stack_borrowed: stack.is_none() && charged.is_some(),
                    kind,
                    waker: ending.waker,
                    waker_stack: waker_stack.map_or(StackId::EMPTY, |(_, stack)| stack),
                    rival: ending.rival,
                };
                writers.rows.add(builder, row);
            }
            _ => {}
        }
    }
}
