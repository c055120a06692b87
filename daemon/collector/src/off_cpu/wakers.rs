//! Tells the client who is behind a wakeup or a wait for a CPU, where ids alone would not.

use rustc_hash::FxHashMap;
use smolder_protocol::{Nanos, Rival, Switch, SwitchKind, Wakeup, WakeupSource};

use crate::procfs::Stat;
use crate::{MILLISECOND, SECOND};

/// A run that is shorter than this kept nobody waiting for long.
const NOTABLE_RUN: Nanos = MILLISECOND / 5;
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
    /// The last notable run since it was idle: its pid, tid and end.
    holder: Option<(i32, i32, Nanos)>,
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
        let cpu = self.cpus.entry(switch.cpu).or_default();
        match switch.kind {
            SwitchKind::InFromIdle => *cpu = Cpu { running_since: switch.time, holder: None },
            SwitchKind::In => cpu.running_since = switch.time,
            _ if switch.tid > 0 && switch.time >= cpu.running_since + NOTABLE_RUN => {
                cpu.holder = Some((switch.pid, switch.tid, switch.time));
            }
            _ => {}
        }
    }

    /// Who has just had the CPU that a thread gets. `is_recorded` tells that by a pid and a tid.
    #[inline]
    pub fn rival(
        &mut self,
        switch: &Switch,
        is_recorded: impl Fn(i32, i32) -> bool,
    ) -> Option<Rival<'_>> {
        let (rival_pid, rival_tid, until) = self.cpus.get(&switch.cpu)?.holder?;
        if switch.kind != SwitchKind::In
            || rival_tid == switch.tid
            || switch.time > until + MILLISECOND
        {
            return None;
        }
        let name = if is_recorded(rival_pid, rival_tid) {
            &[][..]
        } else {
            &self.identity(rival_pid).name
        };
        Some(Rival { time: switch.time, until, tid: switch.tid, rival_pid, rival_tid, name })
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
