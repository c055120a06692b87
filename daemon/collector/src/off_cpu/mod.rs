//! Follows threads on and off the CPU, and keeps the cost of their stacks bounded.
//!
//! Every switch is sent, so the time that each thread waits is exact. Stacks cost a hundred times
//! more, so each CPU has an allowance of them. A thread that then stays asleep without one, or that
//! was asleep from the start, has its stack read from `/proc`.

mod wakers;

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use rustc_hash::FxHashMap;
use smolder_protocol::{
    Abi, Architecture, EventKind, Header, LossKind, Nanos, Sample, Switch, SwitchKind, WakerStack,
    Wakeup,
};

use crate::perf::{Events, Raw, RingKind};
use crate::procfs::{self, Stat};
use crate::tracker::Tracker;
use crate::workers::Promise;
use crate::{MILLISECOND, SECOND};
use wakers::Wakers;

/// Stacks a second on one CPU, and on all together. A quiet CPU saves up a second's worth.
const CPU_ALLOWANCE: u64 = 2000;
const TOTAL_ALLOWANCE: u64 = 32_000;
/// The stack of a waker counts for this many, in an allowance of its own.
const WAKER_STACK_COST: u64 = 4;
/// A sleep this long is worth a look at `/proc`.
const LONG_SLEEP: Nanos = 8 * MILLISECOND;
const MAX_BACKLOG: usize = 16 << 20;
const MAX_READINGS: usize = 512;

#[derive(Default)]
struct Thread {
    pid: i32,
    last_in: Nanos,
    last_block: Nanos,
    last_preemption: Nanos,
    last_stack: Nanos,
}

/// A stack that is being read, for the sleep that began at `since`.
struct Reading {
    tid: i32,
    since: Nanos,
    stack: Promise<Option<SleepingStack>>,
}

/// A CPU may take stacks while `paid_until` is less than a second ahead.
#[derive(Default)]
struct Allowance {
    paid_until: Nanos,
    exhausted: bool,
}

impl Allowance {
    fn pay(&mut self, time: Nanos, cost: Nanos) {
        self.paid_until = self.paid_until.max(time) + cost;
    }

    /// Whether stacks may be taken from now on, if that changes.
    fn change(&mut self, time: Nanos) -> Option<bool> {
        self.paid_until = self.paid_until.min(time + SECOND + 50 * MILLISECOND);
        let limit = if self.exhausted { SECOND - 100 * MILLISECOND } else { SECOND };
        let was_exhausted = std::mem::replace(&mut self.exhausted, self.paid_until > time + limit);
        (self.exhausted != was_exhausted).then_some(was_exhausted)
    }
}

/// A wakeup of this round.
struct HeldWakeup {
    wakeup: Wakeup<'static>,
    /// Its place in `chains`.
    chain: Range<usize>,
    /// The pid and tid in which its soft interrupt ran.
    host: Option<(i32, i32)>,
}

pub struct OffCpuTracker {
    /// The event of waiting stacks, if they are wanted.
    event: Option<u16>,
    stack_size: usize,
    cost_of_stack: Nanos,
    threads: FxHashMap<i32, Thread>,
    allowances: FxHashMap<u32, Allowance>,
    waker_allowances: FxHashMap<u32, Allowance>,
    readings: Vec<Reading>,
    /// `None` unless waits are recorded.
    wakers: Option<Wakers>,
    wakeups: Vec<HeldWakeup>,
    chains: Vec<u64>,
    /// The client wants to know who the wakers are.
    names_wakers: bool,
    /// When to look for sleepers without a stack.
    next_look: Nanos,
}

impl OffCpuTracker {
    pub fn new(header: &Header, wants_user_stacks: bool) -> Self {
        let event = header.events.iter().position(|event| event.kind == EventKind::Waiting);
        let allowance = CPU_ALLOWANCE.min(TOTAL_ALLOWANCE / header.cpus.len() as u64).max(1);
        Self {
            event: event.filter(|_| wants_user_stacks).map(|index| index as u16),
            stack_size: header.stack_size as usize,
            cost_of_stack: SECOND / allowance,
            threads: FxHashMap::default(),
            allowances: FxHashMap::default(),
            waker_allowances: FxHashMap::default(),
            wakers: event.map(|_| Wakers::default()),
            readings: Vec::new(),
            wakeups: Vec::new(),
            chains: Vec::new(),
            names_wakers: header.scheduler,
            next_look: 0,
        }
    }

    /// Announces the threads that are asleep, as of a `time` since which switches are being kept.
    pub fn start(&mut self, time: Nanos, tracker: &mut Tracker) {
        self.threads.clear();
        self.allowances.clear();
        self.waker_allowances.clear();
        for (pid, tid) in tracker.threads() {
            if Stat::read(pid, tid).is_some_and(|stat| !stat.running && !stat.exiting) {
                self.threads.insert(tid, Thread { pid, last_block: time, ..Thread::default() });
                let (kind, kernel_thread) =
                    (SwitchKind::FoundAsleep, tracker.is_kernel_thread(pid));
                tracker
                    .output
                    .record(time, &Switch { time, pid, tid, cpu: 0, kind, kernel_thread });
            }
        }
        self.read_missing_stacks(Nanos::MAX, MAX_READINGS, tracker);
    }

    pub fn drain(&mut self, events: &mut Events, horizon: Nanos, tracker: &mut Tracker) {
        let floor = tracker.output.floor();
        // Stacks that find no room count as thinned, which the client sees for itself.
        events.drain(RingKind::WaitStacks, horizon, |decoder, cpu, _, words| {
            match decoder.decode(words, cpu, floor) {
                Some(Raw::WaitStack(sample)) => self.take_stack(&sample, tracker),
                Some(Raw::WakerStack(stack)) => self.take_waker_stack(&stack, tracker),
                _ => {}
            }
        });
        let drained = events.drain(RingKind::Switches, horizon, |decoder, cpu, _, words| {
            match decoder.decode(words, cpu, floor) {
                Some(Raw::Switch(switch)) => self.take_switch(&switch, tracker),
                Some(Raw::Wakeup(wakeup, host)) => {
                    let chain = self.chains.len()..self.chains.len() + wakeup.kernel_chain.len();
                    self.chains.extend_from_slice(wakeup.kernel_chain);
                    self.wakeups.push(HeldWakeup {
                        wakeup: Wakeup { kernel_chain: &[], ..wakeup },
                        chain,
                        host,
                    });
                }
                _ => {}
            }
        });
        tracker.output.lose(LossKind::Switches, drained.lost);
        self.send_wakeups(tracker);
        self.send_readings(horizon, tracker);
        self.ration(events, horizon);
        if horizon >= self.next_look {
            let interval = if self.is_thinning() { LONG_SLEEP } else { 100 * MILLISECOND };
            self.next_look = horizon + interval;
            self.read_missing_stacks(horizon, (interval / MILLISECOND) as usize, tracker);
        }
    }

    fn take_stack(&mut self, sample: &Sample, tracker: &mut Tracker) {
        self.allowances.entry(sample.cpu).or_default().pay(sample.time, self.cost_of_stack);
        if sample.tid > 0 && !tracker.prepare_sample(sample.pid, sample.time) {
            let thread = self.threads.entry(sample.tid).or_default();
            thread.last_stack = thread.last_stack.max(sample.time);
            tracker.output.sample(sample);
        }
    }

    fn take_waker_stack(&mut self, stack: &WakerStack, tracker: &mut Tracker) {
        let Sample { time, pid, tid, cpu, user_chain, .. } = stack.sample;
        self.waker_allowances
            .entry(cpu)
            .or_default()
            .pay(time, WAKER_STACK_COST * self.cost_of_stack);
        // The woken thread's own event fires too, with no user chain, and whoever the waker is.
        let is_own = tid > 0 && !user_chain.is_empty() && tracker.includes(pid, time);
        // A client that is behind does better without.
        if is_own
            && tracker.output.waiting_bytes() < MAX_BACKLOG
            && !tracker.prepare_sample(pid, time)
        {
            tracker.output.record(time, stack);
        }
    }

    #[inline]
    fn take_switch(&mut self, switch: &Switch, tracker: &mut Tracker) {
        if let Some(wakers) = &mut self.wakers {
            wakers.note_switch(switch);
        }
        if switch.tid <= 0 || !tracker.includes(switch.pid, switch.time) {
            return;
        }
        let switch = &Switch { kernel_thread: tracker.is_kernel_thread(switch.pid), ..*switch };
        let thread = self.threads.entry(switch.tid).or_default();
        thread.pid = switch.pid;
        let preempted = Some(thread.last_preemption).filter(|&time| time > thread.last_in);
        match switch.kind {
            SwitchKind::In | SwitchKind::InFromIdle => {
                thread.last_in = thread.last_in.max(switch.time)
            }
            SwitchKind::Blocked => thread.last_block = thread.last_block.max(switch.time),
            SwitchKind::Preempted => thread.last_preemption = switch.time,
            _ => {}
        }
        let is_recorded =
            |pid, tid| self.threads.contains_key(&tid) && !tracker.is_kernel_thread(pid);
        if let Some(wakers) = self.wakers.as_mut().filter(|_| !switch.kernel_thread)
            && let Some(rival) = wakers.rival(switch, preempted, is_recorded)
        {
            tracker.output.sheddable(switch.time, &rival, LossKind::Switches);
        }
        tracker.output.sheddable(switch.time, switch, LossKind::Switches);
    }

    /// The whole machine's wakeups come in. Those of threads that were seen to switch go out.
    fn send_wakeups(&mut self, tracker: &mut Tracker) {
        let own_tid = rustix::thread::gettid().as_raw_pid();
        self.wakeups.sort_by_key(|held| held.wakeup.time);
        for HeldWakeup { wakeup, chain, host } in self.wakeups.drain(..) {
            let wakeup = Wakeup { kernel_chain: &self.chains[chain], ..wakeup };
            if let Some(wakers) = &mut self.wakers {
                wakers.note_wakeup(&wakeup);
            }
            let Some(thread) = self.threads.get(&wakeup.tid).filter(|thread| thread.pid > 0) else {
                continue;
            };
            // The sampler's own timer and rings wake this thread.
            if wakeup.tid == own_tid && wakeup.waker_tid == 0 {
                continue;
            }
            if self.names_wakers && wakeup.waker_tid > 0 {
                tracker.introduce(wakeup.waker_pid, wakeup.waker_tid);
            }
            let (waker_pid, waker_tid) = host.unwrap_or((wakeup.waker_pid, wakeup.waker_tid));
            let is_plain = host.is_none()
                && (waker_tid == 0 || self.threads.contains_key(&waker_tid))
                && !tracker.is_kernel_thread(waker_pid);
            if let Some(wakers) = self.wakers.as_mut().filter(|_| !is_plain) {
                let source = wakers.source(&Wakeup { waker_pid, waker_tid, ..wakeup });
                tracker.output.sheddable(wakeup.time, &source, LossKind::Switches);
            }
            let wakeup = Wakeup { pid: thread.pid, ..wakeup };
            tracker.output.sheddable(wakeup.time, &wakeup, LossKind::Switches);
        }
        self.chains.clear();
    }

    fn ration(&mut self, events: &Events, time: Nanos) {
        for (&cpu, allowance) in &mut self.allowances {
            if let Some(enabled) = allowance.change(time) {
                events.set_dense_wait_stacks(cpu, enabled);
            }
        }
        for (&cpu, allowance) in &mut self.waker_allowances {
            if let Some(enabled) = allowance.change(time) {
                events.set_waker_stacks(cpu, enabled);
            }
        }
    }

    fn read_missing_stacks(&mut self, time: Nanos, at_most: usize, tracker: &mut Tracker) {
        let Some(_) = self.event else { return };
        let limit = MAX_READINGS.min(self.readings.len() + at_most);
        for (&tid, thread) in &mut self.threads {
            let is_missing =
                thread.last_block > thread.last_in && thread.last_stack <= thread.last_in;
            if is_missing
                && thread.last_block + LONG_SLEEP < time
                && self.readings.len() < limit
                && !tracker.is_kernel_thread(thread.pid)
            {
                thread.last_stack = thread.last_block;
                let (pid, size) = (thread.pid, self.stack_size);
                let stack = tracker.workers.submit(move || SleepingStack::read(pid, tid, size));
                self.readings.push(Reading { tid, since: thread.last_block, stack });
            }
        }
    }

    /// Sends the stacks of threads that are known to have slept right through their reading.
    fn send_readings(&mut self, horizon: Nanos, tracker: &mut Tracker) {
        let is_settled = |reading: &mut Reading| {
            reading
                .stack
                .get()
                .is_some_and(|stack| stack.as_ref().is_none_or(|stack| stack.time < horizon))
        };
        for Reading { tid, since, stack } in self.readings.extract_if(.., is_settled) {
            if let (Some(Some(stack)), Some(event)) = (stack.get(), self.event)
                && let Some(thread) = self.threads.get(&tid)
                && thread.last_block == since
                && thread.last_in < since
            {
                tracker.prepare_sample(thread.pid, horizon);
                tracker.output.sample(&Sample {
                    time: horizon,
                    pid: thread.pid,
                    tid,
                    event,
                    ..stack.sample()
                });
            }
        }
    }

    fn is_thinning(&self) -> bool {
        self.allowances.values().any(|allowance| allowance.exhausted)
    }

    /// It wants the next round soon.
    pub fn is_busy(&self) -> bool {
        !self.readings.is_empty() || self.is_thinning()
    }

    pub fn sweep(&mut self, time: Nanos, tracker: &Tracker) {
        self.wakers.iter_mut().for_each(|wakers| wakers.sweep(time));
        self.threads.retain(|&tid, thread| tracker.has_thread(thread.pid, tid));
    }
}

struct SleepingStack {
    /// When the reading was over.
    time: Nanos,
    sp_and_pc: [u64; 2],
    bytes: Vec<u8>,
}

impl SleepingStack {
    fn read(pid: i32, tid: i32, size: usize) -> Option<Self> {
        let sp_and_pc = procfs::sleeping_registers(pid, tid)?;
        let mut bytes = vec![0; size];
        let memory = File::open(format!("/proc/{pid}/task/{tid}/mem"));
        let filled = memory.and_then(|memory| memory.read_at(&mut bytes, sp_and_pc[0]));
        bytes.truncate(filled.unwrap_or(0));
        Some(Self { time: smolder_protocol::now(), sp_and_pc, bytes })
    }

    fn sample(&self) -> Sample<'_> {
        let chain = Sample { period: 1, user_chain: &self.sp_and_pc[1..], ..Sample::default() };
        let Some((sp, pc)) = Architecture::NATIVE.sp_and_pc() else { return chain };
        let is_narrow = self.sp_and_pc.iter().all(|address| address >> 32 == 0);
        Sample {
            abi: if is_narrow { Abi::Bits32 } else { Abi::Bits64 },
            register_mask: 1 << sp | 1 << pc,
            registers: &self.sp_and_pc,
            stack: &self.bytes,
            ..chain
        }
    }
}
