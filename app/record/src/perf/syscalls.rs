//! Stores the stream's system calls.

use rustc_hash::FxHashMap;
use smolder_model::{Call, CallKind, CallSum, FileUse, Nanos, StackId};
use smolder_protocol::{Record, SyscallStack};

use crate::state::State;

#[derive(Default)]
pub(super) struct Syscalls {
    /// Of the slow calls that are still to come, by their tid and start.
    stacks: FxHashMap<(i32, u64), StackId>,
    generation: u64,
}

impl Syscalls {
    pub fn note_stack(&mut self, call: &SyscallStack, stack: StackId, state: &State) {
        self.forget_outdated(state);
        self.stacks.insert((call.sample.tid, call.start), stack);
    }

    fn forget_outdated(&mut self, state: &State) {
        if std::mem::replace(&mut self.generation, state.generation) != state.generation {
            self.stacks.clear();
        }
    }

    /// A call belongs to the thread that it ended in, which for `execve` is that of the new program.
    pub fn note(&mut self, record: &Record, state: &mut State) {
        self.forget_outdated(state);
        let State { builder, assembler, .. } = state;
        let length = |start: u64, end: u64| end.saturating_sub(start) as Nanos;
        match record {
            Record::SyscallSum(sum) => {
                let row = CallSum {
                    time: sum.start as Nanos,
                    duration: length(sum.start, sum.end),
                    thread: assembler.tasks.thread(builder, sum.end as Nanos, sum.pid, sum.tid),
                    name: builder.string(sum.name),
                    kind: CallKind::System,
                    count: sum.count,
                    errors: sum.errors,
                    unfinished: 0,
                    total: sum.total as Nanos,
                    min: sum.min as Nanos,
                    max: sum.max as Nanos,
                };
                builder.add(row);
            }
            Record::SlowSyscall(call) => {
                let row = Call {
                    time: call.start as Nanos,
                    duration: length(call.start, call.end),
                    thread: assembler.tasks.thread(builder, call.end as Nanos, call.pid, call.tid),
                    name: builder.string(call.name),
                    kind: CallKind::System,
                    is_unfinished: call.unfinished,
                    error: call.error,
                    file: builder.string(call.file),
                    stack: self.stacks.remove(&(call.tid, call.start)).unwrap_or_default(),
                };
                builder.add(row);
            }
            Record::FileCalls(calls) => {
                let row = FileUse {
                    time: calls.start as Nanos,
                    duration: length(calls.start, calls.end),
                    thread: assembler.tasks.thread(
                        builder,
                        calls.end as Nanos,
                        calls.pid,
                        calls.tid,
                    ),
                    path: builder.string(calls.path),
                    call: builder.string(calls.name),
                    count: calls.count,
                    opens: calls.opens,
                    not_found: calls.not_found,
                    other_errors: calls.other_errors,
                    total: calls.total as Nanos,
                    max: calls.max as Nanos,
                    bytes_read: calls.bytes_read,
                    bytes_written: calls.bytes_written,
                };
                builder.add(row);
            }
            _ => {}
        }
    }
}
