//! Turns the hits of probes into calls and allocations.

use std::collections::{BTreeSet, VecDeque};

use rustc_hash::{FxHashMap, FxHashSet};
use smolder_model::{
    Builder, Call, CallKind, CallSum, NANOS_PER_SECOND, Nanos, Renumbering, StackId, Warning,
    WarningKind,
};
use smolder_protocol::{ProbeHit, Record};
use smolder_symbols::ElfAddress;
use smolder_unwind::Tasks;

use super::frames::{Frames, OpenCall, Position};
use super::heap::{self, Allocation, Allocator, Heap};
use super::plan::{BodyId, Exit, Role, Site, Sites};

/// Perf's numbers of the x86-64 registers.
const RESULT: u32 = 0;
const ARGUMENTS: [u32; 3] = [5, 4, 3];
const STACK_POINTER: u32 = 7;
const INSTRUCTION_POINTER: u32 = 8;
const FLAGS: u32 = 9;
const GOROUTINE: u32 = 22;
/// The same by the numbers that instructions use.
const GENERAL_REGISTERS: [u32; 16] = [0, 2, 3, 1, 7, 6, 4, 5, 16, 17, 18, 19, 20, 21, 22, 23];

/// A thread's last hits can come a moment after the news of its end.
const LATEST_HIT: Nanos = NANOS_PER_SECOND;

#[derive(Default)]
pub struct Hits {
    table: Sites,
    frames: Frames,
    heap: Heap,
    /// By tid: the body whose next entry is no new call.
    continued: FxHashMap<i32, BodyId>,
    called: FxHashSet<BodyId>,
    /// The bodies of which the user has been told that their calls end early.
    cut: FxHashSet<BodyId>,
    removed: FxHashSet<u16>,
    ended_threads: VecDeque<(Nanos, i32)>,
    is_paused: bool,
}

/// Where rows go.
pub struct Rows<'a> {
    pub builder: &'a mut Builder,
    pub tasks: &'a mut Tasks,
}

impl Hits {
    pub fn start(&mut self, table: Sites) {
        self.table = table;
    }

    pub fn needs_stack(&self, hit: &ProbeHit) -> bool {
        let site = self.table.sites.get(hit.tag as usize);
        site.is_some_and(|site| site.needs_stack(&self.table.bodies[site.body]))
    }

    pub fn hit(&mut self, hit: &ProbeHit, stack: StackId, rows: &mut Rows) {
        let Some(&site) = self.table.sites.get(hit.tag as usize) else { return };
        let body = &self.table.bodies[site.body];
        let position = Position {
            pid: hit.sample.pid,
            goroutine: if body.is_go { register(hit, GOROUTINE) } else { 0 },
            stack_pointer: register(hit, STACK_POINTER).wrapping_sub(if body.is_go {
                hit.word
            } else {
                0
            }),
            is_for_heap: body.is_for_heap,
        };
        if site.is_entry {
            self.enter(hit, site.body, position, stack, rows);
        }
        if site.condition.is_none_or(|condition| condition.holds(register(hit, FLAGS))) {
            self.leave(hit, site, position, rows);
        }
    }

    fn enter(
        &mut self,
        hit: &ProbeHit,
        body: BodyId,
        position: Position,
        stack: StackId,
        rows: &mut Rows,
    ) {
        let (pid, tid) = (hit.sample.pid, hit.sample.tid);
        let time = hit.sample.time as Nanos;
        let arguments = ARGUMENTS.map(|number| register(hit, number));
        if self.table.bodies[body].role == Role::Allocator(Allocator::Free) {
            let thread = rows.tasks.thread(rows.builder, time, pid, tid);
            return heap::free(rows.builder, time, thread, arguments[0]);
        }
        if self.continued.get(&tid) == Some(&body) {
            self.continued.remove(&tid);
            if let Some(frame) = self.frames.running(position, body) {
                frame.jumped = None;
            }
        } else if !self.is_paused {
            self.called.insert(body);
            let call = OpenCall { body, time, pid, tid, stack, arguments };
            let abandoned = self.frames.enter(position, call);
            self.store(&abandoned, None, rows);
        }
    }

    fn leave(&mut self, hit: &ProbeHit, site: Site, position: Position, rows: &mut Rows) {
        let time = hit.sample.time as Nanos;
        let callee = match site.exit {
            None => return,
            Some(exit @ (Exit::Return | Exit::ReturnOfArgument)) => {
                let calls = self.frames.leave(position, site.body);
                let result = if matches!(exit, Exit::Return) { RESULT } else { ARGUMENTS[0] };
                self.note_allocation(&calls, hit, register(hit, result), rows);
                return self.store(&calls, Some(time), rows);
            }
            Some(Exit::ThroughRegister(number)) if self.stays_inside(hit, site, number) => return,
            Some(Exit::ThroughRegister(_)) => None,
            Some(Exit::TailCall(callee)) => callee,
            Some(Exit::CallWithinCall(part)) => return self.continue_in(part, hit),
            Some(Exit::JumpWithinCall(part)) => {
                self.continue_in(part, hit);
                part
            }
        };
        match callee.filter(|&callee| self.is_probed(callee)) {
            Some(callee) => {
                if let Some(frame) = self.frames.running(position, site.body) {
                    frame.body = callee;
                    frame.jumped = Some(time);
                }
            }
            None => {
                let calls = self.frames.leave(position, site.body);
                self.cut_short(&calls, time, rows);
            }
        }
    }

    fn continue_in(&mut self, part: Option<BodyId>, hit: &ProbeHit) {
        let has_entry = |&part: &BodyId| self.table.bodies[part].role != Role::TailCallee;
        self.continued.extend(part.filter(has_entry).map(|part| (hit.sample.tid, part)));
    }

    fn is_probed(&self, body: BodyId) -> bool {
        !self.removed.contains(&self.table.bodies[body].probe)
    }

    fn stays_inside(&self, hit: &ProbeHit, site: Site, number: u8) -> bool {
        let Some(&number) = GENERAL_REGISTERS.get(usize::from(number)) else { return false };
        let distance = register(hit, number).wrapping_sub(register(hit, INSTRUCTION_POINTER));
        let target = ElfAddress(site.address.0.wrapping_add(distance));
        self.table.bodies[site.body].code.iter().any(|range| range.contains(&target))
    }

    fn note_allocation(
        &mut self,
        calls: &[OpenCall],
        hit: &ProbeHit,
        result: u64,
        rows: &mut Rows,
    ) {
        let Some(&OpenCall { body, time, pid, tid, stack, arguments }) = calls.first() else {
            return;
        };
        let Role::Allocator(allocator) = self.table.bodies[body].role else { return };
        let allocation = Allocation {
            allocator,
            began: time,
            ended: hit.sample.time as Nanos,
            tid,
            thread: rows.tasks.thread(rows.builder, time, pid, tid),
            stack,
            arguments,
            result,
            stored: hit.word,
        };
        self.heap.note(&allocation, rows.builder);
    }

    /// Without an `end` they are unfinished.
    fn store(&self, calls: &[OpenCall], end: Option<Nanos>, rows: &mut Rows) {
        for call in calls {
            let Role::Timed(name) = &self.table.bodies[call.body].role else { continue };
            let name = rows.builder.string(name);
            let thread = rows.tasks.thread(rows.builder, call.time, call.pid, call.tid);
            rows.builder.add(Call {
                time: call.time,
                duration: end.map_or(0, |end| (end - call.time).max(0)),
                thread,
                stack: call.stack,
                name,
                kind: CallKind::Function,
                is_unfinished: end.is_none(),
                ..Call::default()
            });
        }
    }

    /// Ends calls at a jump that cannot be followed.
    fn cut_short(&mut self, calls: &[OpenCall], time: Nanos, rows: &mut Rows) {
        self.store(calls, Some(time), rows);
        for call in calls.iter().filter(|call| self.cut.insert(call.body)) {
            let Role::Timed(name) = &self.table.bodies[call.body].role else { continue };
            let warning = Warning::new(
                WarningKind::Inexact,
                "`{name}` ends by jumping to another function that could not be followed, so the \
                 time in that is missing from its calls.",
            );
            rows.builder.warn(warning.with("name", name));
        }
    }

    /// Takes the stream's other records, in their order.
    pub fn note(&mut self, record: &Record, rows: &mut Rows) {
        match record {
            Record::Pause(pause) => self.is_paused = pause.paused,
            _ if self.table.sites.is_empty() => {}
            Record::Exit(exit) => self.ended_threads.push_back((exit.time as Nanos, exit.tid)),
            Record::Watermark(mark) => self.forget_threads(mark.time as Nanos - LATEST_HIT, rows),
            Record::ProbeRemoved(gone) => self.give_up(gone.probe, gone.time as Nanos, rows),
            Record::End(end) => {
                for frame in self.frames.remove_if(|_, _| true) {
                    self.store(&frame.calls, None, rows);
                }
                self.list_uncalled(end.time as Nanos, rows.builder);
            }
            _ => {}
        }
    }

    fn forget_threads(&mut self, before: Nanos, rows: &mut Rows) {
        let count = self.ended_threads.partition_point(|(time, _)| *time < before);
        let ends: FxHashMap<i32, Nanos> =
            self.ended_threads.drain(..count).map(|(time, tid)| (tid, time)).collect();
        if ends.is_empty() {
            return;
        }
        for &tid in ends.keys() {
            self.continued.remove(&tid);
            self.heap.forget(tid);
        }
        let has_ended = |call: &OpenCall| ends.get(&call.tid).is_some_and(|&end| call.time <= end);
        for frame in self.frames.remove_if(|_, frame| frame.calls.iter().all(has_ended)) {
            self.store(&frame.calls, None, rows);
        }
    }

    fn give_up(&mut self, probe: u16, time: Nanos, rows: &mut Rows) {
        self.removed.insert(probe);
        let bodies = &self.table.bodies;
        for frame in self.frames.remove_if(|_, frame| bodies[frame.body].probe == probe) {
            match frame.jumped {
                Some(jumped) => self.cut_short(&frame.calls, jumped, rows),
                None => self.store(&frame.calls, None, rows),
            }
        }
        let body = self.table.bodies.iter().find(|body| body.probe == probe);
        let warning = match body.map(|body| &body.role) {
            Some(Role::Timed(name)) => Warning::new(
                WarningKind::Incomplete,
                "`{name}` was called so often that timing it slowed the program, so its probe was \
                 removed after {seconds} s. Later calls are not counted.",
            )
            .with("name", name),
            Some(Role::Allocator(_)) => Warning::new(
                WarningKind::Incomplete,
                "The program allocates so often that following its heap slowed it, so the probes \
                 were removed after {seconds} s. What was in use then counts as leaked.",
            ),
            Some(Role::TailCallee) | None => return,
        };
        let seconds = rows.builder.definitions().seconds(time);
        rows.builder.warn(warning.with("seconds", format!("{seconds:.1}")));
    }

    /// That a function was never called is an answer too.
    fn list_uncalled(&self, time: Nanos, builder: &mut Builder) {
        let bodies = self.table.bodies.iter().enumerate();
        let uncalled = bodies.filter_map(|(id, body)| match &body.role {
            Role::Timed(name) if !self.called.contains(&id) => Some(name),
            _ => None,
        });
        let Some(thread) = builder.definitions().threads.ids().next() else { return };
        let start = builder.definitions().start.min(time);
        for name in BTreeSet::from_iter(uncalled) {
            let name = builder.string(name);
            let duration = time - start;
            builder.add(CallSum { time: start, duration, thread, name, ..CallSum::default() });
        }
    }

    /// The stacks that must outlive a restart of the builder.
    pub fn pinned(&mut self) -> impl Iterator<Item = StackId> {
        self.frames.calls_mut().map(|call| call.stack)
    }

    pub fn renumber(&mut self, ids: &Renumbering) {
        for call in self.frames.calls_mut() {
            call.stack = ids.get(call.stack).unwrap_or_default();
        }
    }
}

fn register(hit: &ProbeHit, number: u32) -> u64 {
    hit.sample.register(number).unwrap_or(0)
}
