//! Works out who ended a wait, and who had the CPU meanwhile.

use rustc_hash::FxHashMap;
use smolder_model::{Actor, Builder, NANOS_PER_SECOND, Nanos, Renumbering, StackId, StringId};
use smolder_protocol as protocol;
use smolder_unwind::Assembler;

use crate::scheduler::Causes;

/// A process wakes its parent only when all its memory has been freed.
const LONGEST_EXIT: Nanos = 10 * NANOS_PER_SECOND;

/// What is known so far of the end of one thread's wait.
#[derive(Clone, Copy, Default)]
pub(super) struct Ending {
    pub waker: Actor,
    /// With the tid that it is of.
    pub waker_stack: Option<(i32, StackId)>,
    pub rival: Actor,
}

impl Ending {
    pub fn renumber(&mut self, ids: &Renumbering) {
        self.waker = self.waker.renumbered(ids);
        self.rival = self.rival.renumbered(ids);
        self.waker_stack = self.waker_stack.and_then(|(tid, stack)| Some((tid, ids.get(stack)?)));
    }
}

/// A [`protocol::WakeupSource`], kept until its wakeup comes.
#[derive(Default)]
struct Source {
    tid: i32,
    time: u64,
    waker_pid: i32,
    waker_tid: i32,
    kernel_thread: bool,
    name: Vec<u8>,
    kernel_chain: Vec<u64>,
}

#[derive(Default)]
pub(super) struct Actors {
    pub causes: Causes,
    source: Source,
    /// Recorded threads that have just ended, with their pids and when.
    exits: FxHashMap<i32, (i32, Nanos)>,
}

impl Actors {
    pub fn note_exit(&mut self, exit: &protocol::Exit) {
        self.exits.insert(exit.tid, (exit.pid, exit.time as Nanos));
    }

    pub fn forget_old_exits(&mut self, time: Nanos) {
        self.exits.retain(|_, (_, exit)| time - *exit < LONGEST_EXIT);
    }

    pub fn note_source(&mut self, source: &protocol::WakeupSource) {
        let protocol::WakeupSource { time, tid, waker_pid, waker_tid, kernel_thread, .. } = *source;
        let name = source.name.into();
        let kernel_chain = source.kernel_chain.into();
        self.source = Source { tid, time, waker_pid, waker_tid, kernel_thread, name, kernel_chain };
    }

    /// `is_live` tells by its tid a thread whose waits are being recorded.
    pub fn waker(
        &mut self,
        wakeup: &protocol::Wakeup,
        is_live: impl Fn(i32) -> bool,
        builder: &mut Builder,
        assembler: &mut Assembler,
    ) -> Actor {
        let source = Some(&self.source).filter(|it| (it.tid, it.time) == (wakeup.tid, wakeup.time));
        let (pid, tid) = match source {
            Some(source) => (source.waker_pid, source.waker_tid),
            None => (wakeup.waker_pid, wakeup.waker_tid),
        };
        let pid = match pid {
            0 => self.exits.get(&tid).map_or(tid, |&(pid, _)| pid),
            pid => pid,
        };
        let is_kernel = source.is_some_and(|source| source.kernel_thread);
        let chain = match source {
            Some(source) if wakeup.kernel_chain.is_empty() => &source.kernel_chain,
            _ => wakeup.kernel_chain,
        };
        if !chain.is_empty() {
            let cause = self.causes.find(chain, builder, assembler);
            if !cause.is_senders_work || is_kernel || tid == 0 {
                return Actor::Interrupt(cause.name);
            }
        }
        if tid == 0 {
            Actor::Unknown
        } else if !is_kernel && (is_live(tid) || self.exits.contains_key(&tid)) {
            Actor::Thread(assembler.tasks.thread(builder, wakeup.time as Nanos, pid, tid))
        } else {
            Actor::Outside(name(builder, pid, source.map_or(&[], |source| &source.name)))
        }
    }
}

pub(super) fn name(builder: &mut Builder, pid: i32, name: &[u8]) -> StringId {
    if name.is_empty() {
        builder.string(&format!("[pid {pid}]"))
    } else {
        builder.string(&String::from_utf8_lossy(name))
    }
}
