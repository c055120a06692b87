//! Follows one program's run through its records.

use rustc_hash::FxHashMap;
use smolder_channel::{Bypass, Damaged, MapsLine, Name, Record, Stamp};
use smolder_profile::{HeapEvent, Nanos, StackId, ThreadId};
use smolder_stacks::ProcessDetails;

use super::code::Code;
use super::heap::Lanes;
use super::intake::{Farewell, Origin};
use super::timer::{self, Account, Place};
use super::translator::Common;
use crate::state::State;

#[derive(Default)]
struct Thread {
    name: Name,
    account: Account,
}

pub struct Process {
    pub is_damaged: bool,
    pid: i32,
    /// The main thread's id as the process sees it, which is not `pid` in a pid namespace.
    main_tid: u32,
    name: Name,
    bypass: Bypass,
    has_allocated: bool,
    /// Of the last record. Times never go back, so sorting keeps a free before its address's reuse.
    time: Nanos,
    code: Code,
    lanes: Lanes,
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
            bypass: Bypass::Nothing,
            has_allocated: false,
            time: 0,
            code: Code::new(origin),
            lanes: Lanes::default(),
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
        common: &mut Common,
        state: &mut State,
        latest: Nanos,
        stamp: Stamp,
        record: Record,
    ) -> Result<(), Damaged> {
        self.time = stamp.time.min(latest).max(self.time);
        if let Record::ProcessStart { name, bypass, .. } = record {
            (self.main_tid, self.name, self.bypass) = (stamp.tid, name, bypass);
        }
        // Perf numbers the threads in a pid namespace differently, so there we know only the first.
        let is_unknown = common.beside_perf && self.main_tid != self.pid as u32;
        let tid =
            if stamp.tid == self.main_tid || is_unknown { self.pid } else { stamp.tid as i32 };
        match record {
            Record::Allocation { address, size, stack } => {
                self.lanes.update(stack)?;
                if let Some(weights) = common.heap.as_mut().filter(|_| !common.paused) {
                    let (bytes, count) = weights.of(size);
                    let stack =
                        self.lanes.resolve(stack.lane, &mut self.code, common, state, self.time);
                    self.has_allocated = true;
                    let event = self.heap_event(state, tid, address);
                    state.builder.add_heap_event(HeapEvent { stack, bytes, count, ..event });
                }
            }
            Record::Free { address } if self.has_allocated => {
                let event = self.heap_event(state, tid, address);
                state.builder.add_heap_event(event);
            }
            Record::Mapping { line, build_id } => {
                let line = MapsLine::parse(line).ok_or(Damaged)?;
                self.code.map(&mut common.binaries, &mut state.assembler, &line, build_id);
            }
            Record::Sample { cpu_time, cpu, name, registers, stack } if !common.paused => {
                let stack =
                    timer::unwind(registers, stack, &mut self.code, common, state, self.time);
                self.thread(state, tid, name);
                let place = Place { time: self.time, thread: self.row(state, tid), stack, cpu };
                if let Some(timer) = &mut common.timer {
                    let account = &mut self.thread(state, tid, name).account;
                    timer.add_sample(state, account, cpu_time, place);
                }
            }
            _ if common.beside_perf => {}
            record => self.follow_tasks(common, state, tid, record),
        }
        Ok(())
    }

    /// A free, which an allocation adds its stack and size to.
    #[inline]
    fn heap_event(&self, state: &mut State, tid: i32, address: u64) -> HeapEvent {
        let (time, thread) = (self.time, self.row(state, tid));
        HeapEvent { time, thread, stack: StackId::EMPTY, address, bytes: 0, count: 0 }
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
    fn follow_tasks(&mut self, common: &mut Common, state: &mut State, tid: i32, record: Record) {
        let (tasks, builder) = (&mut state.assembler.tasks, &mut state.builder);
        let (time, pid) = (self.time, self.pid);
        match record {
            Record::ProcessStart { forked, parent_pid, name, .. } => {
                let parent_pid = if self.main_tid == pid as u32 { parent_pid as i32 } else { 0 };
                match forked {
                    true => tasks.fork(builder, time, (parent_pid, parent_pid), (pid, pid)),
                    false => tasks.exec(builder, time, pid, &text(&name)),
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
                if common.timer.is_none() {
                    tasks.rename_throughout(builder, time, pid, tid, &text(&name));
                }
                let (row, account) =
                    (self.row(state, tid), &mut self.thread(state, tid, name).account);
                if let Some(timer) = common.timer.as_mut().filter(|_| !common.paused) {
                    timer.close(state, account, cpu_time, time, row);
                }
                self.threads.remove(&tid);
                state.assembler.tasks.exit(&mut state.builder, time, pid, tid);
            }
            _ => {}
        }
    }

    /// Adds what can be known only late.
    pub fn settle(&mut self, common: &Common, state: &mut State) {
        self.code.find_perf_map(&common.binaries);
        match self.bypass {
            // Taking the address of `malloc` can look like defining it.
            Bypass::Malloc if !self.has_allocated => state.builder.warn(format!(
                "{} has its own malloc, so its allocations are not recorded.",
                self.name()
            )),
            Bypass::OperatorNew => state.builder.warn(
                "An allocator library supplies C++'s new, so allocations with new are not recorded.",
            ),
            _ => {}
        }
    }

    pub fn end(&mut self, common: &Common, state: &mut State, farewell: Farewell) {
        self.settle(common, state);
        if let (Farewell::Exited { last_seen }, false) = (farewell, common.beside_perf) {
            let time = self.time.max(last_seen);
            state.assembler.tasks.end_process(&mut state.builder, time, self.pid);
        }
    }
}

fn text(name: &Name) -> String {
    String::from_utf8_lossy(name.split(|&byte| byte == 0).next().unwrap_or(name)).into()
}
