//! Tells the client who is behind a wakeup or a wait for a CPU, where ids alone would not.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use smolder_protocol::{Nanos, Rival, Switch, SwitchKind, Wakeup, WakeupSource};

use crate::procfs::Stat;
use crate::{MILLISECOND, SECOND};

/// A run that is shorter than this kept nobody waiting for long.
const NOTABLE_RUN: Nanos = MILLISECOND / 5;
const KEPT_RUNS: usize = 16;
/// How many kernel threads in a row are passed through.
const MAX_KERNEL_HOPS: usize = 3;

#[derive(Default)]
struct Identity {
    name: Vec<u8>,
    kernel_thread: bool,
}

#[derive(Default)]
struct LastWakeup {
    time: Nanos,
    waker_pid: i32,
    kernel_chain: Vec<u64>,
}

#[derive(Default)]
struct Cpu {
    running_since: Nanos,
    /// The last notable ones since it was idle, latest first.
    runs: VecDeque<Run>,
}

#[derive(Clone, Copy)]
struct Run {
    pid: i32,
    tid: i32,
    start: Nanos,
    end: Nanos,
}

#[derive(Default)]
pub struct Wakers {
    /// By pid. Every sweep empties it, since pids are reused.
    identities: FxHashMap<i32, Identity>,
    /// Of every thread on the machine, by tid.
    last_wakeups: FxHashMap<i32, LastWakeup>,
    cpus: FxHashMap<u32, Cpu>,
}

impl Wakers {
    /// Takes the whole machine's wakeups, in order of time.
    pub fn note_wakeup(&mut self, wakeup: &Wakeup) {
        let last = self.last_wakeups.entry(wakeup.tid).or_default();
        last.time = wakeup.time;
        last.waker_pid = wakeup.waker_pid;
        last.kernel_chain.clear();
        last.kernel_chain.extend_from_slice(wakeup.kernel_chain);
    }

    /// For a wakeup by a kernel thread, or by one that is not being recorded.
    pub fn source(&mut self, wakeup: &Wakeup) -> WakeupSource<'_> {
        let mut origin = None;
        let mut pid = wakeup.waker_pid;
        for _ in 0..MAX_KERNEL_HOPS {
            if pid <= 0 || !self.identity(pid).kernel_thread {
                break;
            }
            origin = Some(pid);
            pid = self.last_wakeups.get(&pid).map_or(0, |last| last.waker_pid);
        }
        self.identity(wakeup.waker_pid);
        let waker = &self.identities[&wakeup.waker_pid];
        let origin = origin.and_then(|tid| self.last_wakeups.get(&tid));
        WakeupSource {
            time: wakeup.time,
            tid: wakeup.tid,
            waker_pid: wakeup.waker_pid,
            waker_tid: wakeup.waker_tid,
            kernel_thread: waker.kernel_thread,
            name: &waker.name,
            kernel_chain: origin.map_or(&[], |origin| &origin.kernel_chain),
        }
    }

    /// Takes every switch that is seen, each CPU's in order of time.
    #[inline]
    pub fn note_switch(&mut self, switch: &Switch) {
        let Switch { pid, tid, time, .. } = *switch;
        let cpu = self.cpus.entry(switch.cpu).or_default();
        match switch.kind {
            SwitchKind::InFromIdle => {
                cpu.running_since = time;
                cpu.runs.clear();
            }
            SwitchKind::In => cpu.running_since = time,
            _ if tid > 0 && time >= cpu.running_since + NOTABLE_RUN => {
                cpu.runs.truncate(KEPT_RUNS - 1);
                cpu.runs.push_front(Run { pid, tid, start: cpu.running_since, end: time });
            }
            _ => {}
        }
    }

    /// Who had the CPU that a thread gets: for longest since `preempted`, or else last.
    /// `is_recorded` tells that by a pid and a tid.
    #[inline]
    pub fn rival(
        &mut self,
        switch: &Switch,
        preempted: Option<Nanos>,
        is_recorded: impl Fn(i32, i32) -> bool,
    ) -> Option<Rival<'_>> {
        let runs = &self.cpus.get(&switch.cpu).filter(|_| switch.kind == SwitchKind::In)?.runs;
        let last = runs.front().filter(|last| switch.time <= last.end + MILLISECOND)?;
        let since = preempted.unwrap_or(last.start);
        let rivals = runs.iter().filter(|run| run.end > since && run.tid != switch.tid);
        let time_of = |rival: &&Run| -> Nanos {
            let own = rivals.clone().filter(|run| run.tid == rival.tid);
            own.map(|run| run.end - run.start.max(since)).sum()
        };
        let Run { pid, tid, end, .. } = *rivals.clone().max_by_key(time_of)?;
        let name = if is_recorded(pid, tid) { &[][..] } else { &self.identity(pid).name };
        let Switch { time, tid: waiter, .. } = *switch;
        Some(Rival { time, until: end, tid: waiter, rival_pid: pid, rival_tid: tid, name })
    }

    pub fn sweep(&mut self, time: Nanos) {
        self.identities.clear();
        self.last_wakeups.retain(|_, last| last.time + 10 * SECOND > time);
    }

    fn identity(&mut self, pid: i32) -> &Identity {
        self.identities.entry(pid).or_insert_with(|| {
            let identity =
                |stat: Stat| Identity { name: stat.name, kernel_thread: stat.kernel_thread };
            Stat::read(pid, pid).map(identity).unwrap_or_default()
        })
    }
}
