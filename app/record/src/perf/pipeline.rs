//! Applies the stream to the profile, a batch at a time.
//!
//! A batch takes three passes. The first follows processes, and gives each sample the address
//! space of its own moment. The second unwinds, on several threads if there is much to do. The
//! third stores the samples and whatever else is timed, in the stream's order.

use smolder_model::{
    self as profile, EventId, Loss, LossKind, Nanos, StackId, Unit, Warning, WarningKind,
};
use smolder_protocol::{
    self as protocol, Abi, Batch, EndReason, EventKind, Header, Record, StreamError,
};
use smolder_unwind::{AddressSpace, Architecture, RawStack, Registers, UserState};

use super::processes::Processes;
use super::syscalls::Syscalls;
use crate::probes::Rows;
use crate::sources::Relayed;
use crate::state::State;
use crate::waiting::Waiting;

/// A mapping makes its process copy the list that earlier samples still hold. Those are unwound
/// early once their lists are this long in all, since a batch can hold thousands of walks.
const MAX_HELD_MAPPINGS: usize = 50_000;

struct Job<'a> {
    sample: protocol::Sample<'a>,
    space: AddressSpace,
    architecture: Architecture,
    registers: Option<Registers>,
    /// Its space counts towards [`MAX_HELD_MAPPINGS`].
    is_counted: bool,
}

impl Job<'_> {
    fn raw(&self) -> RawStack<'_> {
        let Self { sample, space, architecture, registers, .. } = self;
        let architecture = *architecture;
        let registers = registers.as_ref();
        let user =
            UserState { architecture, registers, stack: sample.stack, chain: sample.user_chain };
        RawStack {
            time: sample.time as Nanos,
            space,
            kernel: sample.kernel_chain,
            user,
            walk: sample.walk,
        }
    }
}

/// Moves the jobs' stacks to the end of `stacks`.
fn unwind(jobs: &mut Vec<Job>, stacks: &mut Vec<StackId>, state: &mut State) {
    state.assembler.unwind_all(&mut state.builder, jobs.len(), |n| jobs[n].raw(), stacks);
    jobs.clear();
}

/// Empties a vector and keeps its memory for items that borrow from another batch.
fn recycle<T, U>(mut items: Vec<T>) -> Vec<U> {
    items.clear();
    items.into_iter().map(|_| unreachable!()).collect()
}

pub(super) struct Pipeline {
    architecture: protocol::Architecture,
    /// By the stream's event index. Stacks of waiting threads have no event of their own.
    events: Vec<Option<(EventId, Unit)>>,
    /// What a sample of the first event, which is CPU time, stands for.
    period: Nanos,
    processes: Processes,
    relayed: Relayed,
    syscalls: Syscalls,
    jobs: Vec<Job<'static>>,
    timed: Vec<Record<'static>>,
    stacks: Vec<StackId>,
    /// The token of the last flush that was answered.
    pub flushed: u64,
    pub end: Option<EndReason>,
}

impl Pipeline {
    pub fn new(header: &Header, state: &mut State) -> Self {
        state.watermark = header.start as Nanos;
        for notice in &header.notices {
            state.builder.warn(Warning::verbatim(WarningKind::Other, notice));
        }
        let events = header.events.iter().map(|event| {
            let (kind, unit) = match event.kind {
                EventKind::Cpu => (profile::EventKind::Cpu, Unit::Samples),
                EventKind::Count => (profile::EventKind::Other, Unit::Count),
                EventKind::Nanoseconds => (profile::EventKind::Other, Unit::Nanoseconds),
                EventKind::Waiting => return None,
            };
            let period = Some(event.period as Nanos).filter(|&period| period > 0);
            Some((state.builder.add_event(&event.name, kind, unit, period), unit))
        });
        let events = events.collect();
        state.waiting = Waiting::new(header, &mut state.builder);
        Self {
            architecture: header.architecture,
            events,
            period: header.events.first().map_or(0, |event| event.period as Nanos),
            processes: Processes::default(),
            relayed: Relayed::new(),
            syscalls: Syscalls::default(),
            jobs: Vec::new(),
            timed: Vec::new(),
            stacks: Vec::new(),
            flushed: 0,
            end: None,
        }
    }

    /// After an error, the records before the damaged one have still been applied.
    pub fn apply(&mut self, mut batch: Batch, state: &mut State) -> Result<(), StreamError> {
        let mut jobs: Vec<Job> = recycle(std::mem::take(&mut self.jobs));
        let mut timed: Vec<Record> = recycle(std::mem::take(&mut self.timed));
        let mut stacks = std::mem::take(&mut self.stacks);
        let mut held_mappings = 0;
        let outcome = batch.try_for_each(|record| {
            let record = record?;
            if let Record::Mapping(_) = record
                && let Some(job) = jobs.last_mut().filter(|job| !job.is_counted)
            {
                job.is_counted = true;
                held_mappings += job.space.mapping_count();
            }
            if held_mappings > MAX_HELD_MAPPINGS {
                held_mappings = 0;
                unwind(&mut jobs, &mut stacks, state);
            }
            if let Record::Sample(sample)
            | Record::SyscallStack(protocol::SyscallStack { sample, .. })
            | Record::WakerStack(protocol::WakerStack { sample, .. }) = &record
            {
                jobs.push(self.job(sample.clone(), state));
            }
            if let Record::ProbeHit(hit) = &record
                && state.probe_hits.needs_stack(hit)
            {
                jobs.push(self.job(hit.sample.clone(), state));
            }
            timed.extend(self.processes.apply(record, state));
            Ok(())
        });

        unwind(&mut jobs, &mut stacks, state);
        state.assembler.advance_naming(&mut state.builder);

        let mut unwound = stacks.drain(..);
        for record in timed.drain(..) {
            match record {
                Record::Sample(sample) => {
                    self.store(&sample, unwound.next().unwrap_or_default(), state)
                }
                Record::SyscallStack(call) => {
                    self.syscalls.note_stack(&call, unwound.next().unwrap_or_default(), state)
                }
                Record::WakerStack(waker) => {
                    state.waiting.note_waker_stack(&waker, unwound.next().unwrap_or_default())
                }
                Record::ProbeHit(hit) => {
                    let State { probe_hits, builder, assembler, .. } = state;
                    let stack = probe_hits.needs_stack(&hit).then(|| unwound.next()).flatten();
                    let rows = &mut Rows { builder, tasks: &mut assembler.tasks };
                    probe_hits.hit(&hit, stack.unwrap_or_default(), rows);
                }
                other => self.note(other, state),
            }
        }
        drop(unwound);
        self.jobs = recycle(jobs);
        self.timed = recycle(timed);
        self.stacks = stacks;
        outcome
    }

    fn job<'a>(&self, sample: protocol::Sample<'a>, state: &mut State) -> Job<'a> {
        let architecture = match (self.architecture, sample.abi) {
            (protocol::Architecture::X86_64, Abi::Bits32) => Architecture::X86,
            (protocol::Architecture::X86_64, _) => Architecture::X86_64,
            (protocol::Architecture::Aarch64, Abi::Bits32) => Architecture::Arm,
            (protocol::Architecture::Aarch64, _) => Architecture::Aarch64,
            (protocol::Architecture::Other, _) => Architecture::Other,
        };
        let values = sample.registers.iter().copied();
        let registers = Registers::from_perf(architecture, sample.register_mask, values);
        let space =
            state.assembler.tasks.space(&mut state.builder, sample.time as Nanos, sample.pid);
        Job { sample, space: space.clone(), architecture, registers, is_counted: false }
    }

    fn store(&mut self, sample: &protocol::Sample, stack: StackId, state: &mut State) {
        let builder = &mut state.builder;
        let time = sample.time as Nanos;
        let thread = state.assembler.tasks.thread(builder, time, sample.pid, sample.tid);
        if let Some(&Some((event, unit))) = self.events.get(usize::from(sample.event)) {
            let weight = if unit == Unit::Samples { 1.0 } else { sample.period as f64 };
            let cpu = sample.cpu.try_into().unwrap_or(profile::UNKNOWN_CPU);
            builder.add_sample(event, profile::Sample { time, thread, stack, cpu, weight });
            if unit == Unit::Samples {
                state.sampled_time.add(time, self.period);
            }
            state.waiting.note_running(sample, thread, builder);
        } else {
            state.waiting.note_wait_stack(sample, thread, stack, builder);
        }
    }

    fn note(&mut self, record: Record, state: &mut State) {
        self.relayed.note(&record, &mut state.builder);
        let rows = &mut Rows { builder: &mut state.builder, tasks: &mut state.assembler.tasks };
        state.probe_hits.note(&record, rows);
        state.waiting.note(&record, &mut state.builder, &mut state.assembler);
        self.syscalls.note(&record, state);
        match record {
            Record::Loss(loss) => {
                // Lost samples are told of as such, and not again as time without samples.
                if loss.kind == protocol::LossKind::Samples {
                    let amount = self.period.saturating_mul(loss.count as Nanos);
                    state.sampled_time.add(loss.time as Nanos, amount);
                }
                note_loss(&loss, state);
            }
            Record::Notice(notice) => {
                state.builder.warn(Warning::verbatim(WarningKind::Other, notice.text))
            }
            Record::Period(measured) => {
                if let Some(&Some((event, _))) = self.events.get(usize::from(measured.event)) {
                    state.builder.set_period(event, measured.period as Nanos);
                }
            }
            Record::Watermark(watermark) => {
                state.watermark = state.watermark.max(watermark.time as Nanos);
                self.flushed = self.flushed.max(watermark.flush);
            }
            Record::End(end) => self.end = Some(end.reason),
            _ => {}
        }
    }
}

fn note_loss(loss: &protocol::Loss, state: &mut State) {
    let kind = match loss.kind {
        protocol::LossKind::Samples => LossKind::Samples,
        protocol::LossKind::StackCopies => LossKind::StackCopies,
        protocol::LossKind::Switches => {
            return state.builder.warn(Warning::new(
                WarningKind::Inexact,
                "Context switches were lost, so some times spent waiting and running are wrong.",
            ));
        }
        protocol::LossKind::BusMessages => LossKind::BusMessages,
        protocol::LossKind::ProbeHits => {
            return state.builder.warn(Warning::new(
                WarningKind::Incomplete,
                "Probes fired faster than they could be recorded, so some calls or allocations are \
                 missing or wrong.",
            ));
        }
        protocol::LossKind::ProcessEvents => {
            return state.builder.warn(Warning::new(
                WarningKind::Incomplete,
                "The kernel dropped news of processes, so some short-lived ones may lack names.",
            ));
        }
    };
    state.builder.add(Loss { time: loss.time as Nanos, kind, count: loss.count });
}
