//! Follows one program's run through its records.

use rustc_hash::FxHashMap;
use smolder_channel::{Damaged, Name, Record, Stamp};
use smolder_maps::MapsLine;
use smolder_model::{HeapEvent, Nanos, StackId, ThreadId};
use smolder_unwind::ProcessDetails;

use super::bypass;
use super::code::ProcessCode;
use super::context::Context;
use super::heap::AllocationStacks;
use super::memory::Origin;
use super::reader::RingEnd;
use super::timer::{self, Place, ThreadTime};
use crate::state::State;

#[derive(Default)]
struct Thread {
    name: Name,
    thread_time: ThreadTime,
}

pub struct Process {
    pub is_damaged: bool,
    pid: i32,
    /// The main thread's id as the process sees it, which is not `pid` in a pid namespace.
    main_tid: u32,
    name: Name,
    has_allocated: bool,
    /// Of the last record. Times never go back, so sorting keeps a free before its address's reuse.
    time: Nanos,
    code: ProcessCode,
    stacks: AllocationStacks,
    /// Those that are running, unless perf events follow them.
    threads: FxHashMap<i32, Thread>,
}

impl Process {
    pub fn new(origin: Origin) -> Self {
        Self {
            is_damaged: false,
            pid: origin.pid,
            main_tid: origin.pid as u32,
            name: Name::default(),
            has_allocated: false,
            time: 0,
            code: ProcessCode::new(origin),
            stacks: AllocationStacks::default(),
            threads: FxHashMap::default(),
        }
    }

    pub fn name(&self) -> String {
        text(&self.name)
    }

    /// `latest` is the latest time that the record can truly have.
    #[inline]
    pub fn add(
        &mut self,
        context: &mut Context,
        state: &mut State,
        latest: Nanos,
        stamp: Stamp,
        record: Record,
    ) -> Result<(), Damaged> {
        self.time = stamp.time.min(latest).max(self.time);
        if let Record::ProcessStart { name, .. } = record {
            self.main_tid = stamp.tid;
            self.name = name;
            state.inner_pids.note(self.pid, stamp.tid as i32);
        }
        // Perf numbers the threads in a pid namespace differently, so there we know only the first.
        let is_unknown = context.beside_perf && self.main_tid != self.pid as u32;
        let tid =
            if stamp.tid == self.main_tid || is_unknown { self.pid } else { stamp.tid as i32 };
        match record {
            Record::Allocation { address, size, stack } => {
                self.stacks.update(stack)?;
                if let Some(weights) = context.heap.as_mut().filter(|_| !context.paused) {
                    let (bytes, count) = weights.of(size);
                    let stack = self.stacks.resolve(
                        stack.buffer,
                        &mut self.code,
                        &mut context.binaries,
                        state,
                        self.time,
                    );
                    self.has_allocated = true;
                    let event = self.heap_event(state, tid, address);
                    state.builder.add(HeapEvent { stack, bytes, count, ..event });
                }
            }
            Record::Free { address } if self.has_allocated => {
                let event = self.heap_event(state, tid, address);
                state.builder.add(event);
            }
            Record::Mapping { line, build_id } => {
                let line = MapsLine::parse(line).ok_or(Damaged)?;
                self.code.map(&mut context.binaries, &mut state.assembler, &line, build_id);
            }
            Record::Sample { cpu_time, cpu, name, registers, stack } if !context.paused => {
                let stack = timer::unwind(
                    registers,
                    stack,
                    &mut self.code,
                    &mut context.binaries,
                    state,
                    self.time,
                );
                self.thread(state, tid, name);
                let place = Place { time: self.time, thread: self.row(state, tid), stack, cpu };
                if let Some(timer) = &mut context.timer {
                    let thread_time = &mut self.thread(state, tid, name).thread_time;
                    timer.add_sample(state, thread_time, cpu_time, place);
                }
            }
            Record::Bypass { kind, path } => {
                let culprit = if path.is_empty() {
                    self.name()
                } else {
                    String::from_utf8_lossy(path).into()
                };
                state.builder.warn(bypass::warning(kind, &culprit));
            }
            _ if context.beside_perf => {}
            record => self.follow_tasks(context, state, tid, record),
        }
        Ok(())
    }

    /// A free, which an allocation adds its stack and size to.
    #[inline]
    fn heap_event(&self, state: &mut State, tid: i32, address: u64) -> HeapEvent {
        let thread = self.row(state, tid);
        HeapEvent { time: self.time, thread, stack: StackId::EMPTY, address, bytes: 0, count: 0 }
    }

    #[inline]
    fn row(&self, state: &mut State, tid: i32) -> ThreadId {
        state.assembler.tasks.thread(&mut state.builder, self.time, self.pid, tid)
    }

    /// A running thread, whose name is now `name`.
    fn thread(&mut self, state: &mut State, tid: i32, name: Name) -> &mut Thread {
        let thread = self.threads.entry(tid).or_default();
        if std::mem::replace(&mut thread.name, name) != name {
            state.assembler.tasks.rename(
                &mut state.builder,
                self.time,
                self.pid,
                tid,
                &text(&name),
            );
        }
        thread
    }

    /// Does what perf's fork, exec and exit events would.
    fn follow_tasks(&mut self, context: &mut Context, state: &mut State, tid: i32, record: Record) {
        let tasks = &mut state.assembler.tasks;
        let builder = &mut state.builder;
        let Self { time, pid, .. } = *self;
        match record {
            Record::ProcessStart { forked, parent_pid, name, .. } => {
                let is_in_namespace = self.main_tid != pid as u32;
                let parent_pid =
                    if is_in_namespace { parent_of(pid).unwrap_or(0) } else { parent_pid as i32 };
                if forked {
                    tasks.fork(builder, time, (parent_pid, parent_pid), (pid, pid));
                } else {
                    tasks.exec(builder, time, pid, &text(&name));
                }
                tasks.describe(
                    builder,
                    time,
                    pid,
                    ProcessDetails { parent_pid, ..Default::default() },
                );
                self.thread(state, pid, name);
            }
            Record::CommandLine(arguments) => {
                let arguments = String::from_utf8_lossy(arguments).replace('\0', " ");
                let details =
                    ProcessDetails { command_line: arguments.trim_end(), ..Default::default() };
                tasks.describe(builder, time, pid, details);
            }
            Record::ThreadStart { name } if tid != pid => {
                tasks.fork(builder, time, (pid, pid), (pid, tid));
                self.thread(state, tid, name);
            }
            Record::ThreadEnd { cpu_time, name } => {
                // Without samples, its last name is the best that is known of any moment.
                if context.timer.is_none() {
                    tasks.rename_throughout(builder, time, pid, tid, &text(&name));
                }
                let row = self.row(state, tid);
                let thread_time = &mut self.thread(state, tid, name).thread_time;
                if let Some(timer) = context.timer.as_mut().filter(|_| !context.paused) {
                    timer.close(state, thread_time, cpu_time, row);
                }
                self.threads.remove(&tid);
                state.assembler.tasks.exit(&mut state.builder, time, pid, tid);
            }
            _ => {}
        }
    }

    /// Adds what can be known only late.
    pub fn settle(&mut self, context: &Context) {
        self.code.find_perf_map(&context.binaries);
    }

    pub fn end(&mut self, context: &Context, state: &mut State, end: RingEnd) {
        self.settle(context);
        if let RingEnd::Exited { last_seen } = end
            && !context.beside_perf
        {
            let time = self.time.max(last_seen);
            state.assembler.tasks.end_process(&mut state.builder, time, self.pid);
        }
    }
}

/// As we number it, if the process still runs.
fn parent_of(pid: i32) -> Option<i32> {
    let status = std::fs::read(format!("/proc/{pid}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
}

fn text(name: &Name) -> String {
    String::from_utf8_lossy(name.split(|&byte| byte == 0).next().unwrap_or(name)).into()
}
