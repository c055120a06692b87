//! What follows the header. Names and paths are the kernel's bytes, and need not be UTF-8.

use std::os::fd::OwnedFd;

use smolder_walk::Walk;

use crate::syscalls::{FileCalls, SlowSyscall, SyscallSum};
use crate::wire::{Field, Frame};
use crate::{Encode, Nanos};

/// Stands for one binary within one stream, and is never reused. 0 is none.
pub type FileId = u64;

structs! {
    pub struct Sample<'a> = 3 {
        pub time: Nanos,
        pub period: u64,
        pub pid: i32,
        pub tid: i32,
        pub cpu: u32,
        /// An index into [`Header::events`](crate::Header::events).
        pub event: u16,
        pub abi: Abi,
        /// Which user registers are known, as bits numbered like the kernel's `PERF_REG_*`. A
        /// thread that was found asleep has only its stack pointer and program counter.
        pub register_mask: u64,
        /// One for each bit of the mask, lowest bit first.
        pub registers: &'a [u64],
        /// Leaf first, without context markers. Empty if the thread was in user code.
        pub kernel_chain: &'a [u64],
        /// The program counter, then the kernel's walk along frame pointers.
        pub user_chain: &'a [u64],
        /// Memory from the stack pointer up. Empty if it was not asked for, or was shed.
        pub stack: &'a [u8],
        /// Only after [`Control::Walk`](crate::Control::Walk). A walk that is finished stands in
        /// place of the registers, the user chain and the stack.
        pub walk: Walk<'a>,
    }

    /// A new thread or, if `pid == tid`, a new process with its parent's mappings.
    pub struct Fork = 4 {
        pub time: Nanos,
        pub pid: i32,
        pub tid: i32,
        pub parent_pid: i32,
        pub parent_tid: i32,
    }

    /// The process runs another program, and its mappings are gone.
    pub struct Exec<'a> = 5 {
        pub time: Nanos,
        pub pid: i32,
        pub name: &'a [u8],
    }

    /// A thread's name. This also introduces the threads that were already running.
    pub struct Rename<'a> = 6 {
        pub time: Nanos,
        pub pid: i32,
        pub tid: i32,
        pub name: &'a [u8],
    }

    /// A thread ended. Others can outlive the first, and samples of its last moments in the
    /// kernel can follow.
    pub struct Exit = 7 {
        pub time: Nanos,
        pub pid: i32,
        pub tid: i32,
    }

    /// What `/proc` says of the process that has this pid now. Unknown fields are empty or 0.
    pub struct Process<'a> = 8 {
        pub time: Nanos,
        pub start: Nanos,
        pub pid: i32,
        pub parent_pid: i32,
        /// Its pid as it sees it.
        pub namespace_pid: i32,
        pub kernel_thread: bool,
        /// It was found running, at the start or after a loss, instead of being followed from
        /// its fork. A [`Rename`] for each thread and all its [`Mapping`]s come next.
        pub found: bool,
        pub name: &'a [u8],
        /// Arguments, with a NUL between them.
        pub command_line: &'a [u8],
        pub cgroup: &'a [u8],
    }

    /// Executable memory. It replaces whatever it overlaps.
    pub struct Mapping<'a> = 9 {
        pub time: Nanos,
        pub start: u64,
        pub length: u64,
        pub file_offset: u64,
        /// Its [`File`]s came earlier, unless they could not be opened or opening them hangs.
        pub file: FileId,
        pub pid: i32,
        /// As the process sees it; `[vdso]`; or empty for anonymous memory.
        pub path: &'a [u8],
        pub build_id: &'a [u8],
    }

    /// Describes the read-only descriptor that comes with it. Read that with `pread` or `mmap`.
    pub struct File<'a> = 10 {
        /// The binary that this is or belongs to.
        pub id: FileId,
        /// The process that a JIT file belongs to.
        pub pid: i32,
        pub role: FileRole,
        pub path: &'a [u8],
        pub build_id: &'a [u8],
        /// What the kernel's walk knows a binary by.
        pub walk_key: Option<u64>,
    }

    /// No later mapping names this file, so it can go once those that do have gone.
    pub struct FileRetired = 11 {
        pub id: FileId,
    }

    /// Kernel code that came or went during the recording, such as a BPF program.
    pub struct KernelSymbol<'a> = 12 {
        pub time: Nanos,
        pub address: u64,
        pub length: u32,
        pub removed: bool,
        pub name: &'a [u8],
    }

    pub struct Loss = 13 {
        pub time: Nanos,
        pub count: u64,
        pub kind: LossKind,
    }

    /// A sentence for the user.
    pub struct Notice<'a> = 14 {
        pub time: Nanos,
        pub text: &'a str,
    }

    /// Everything before this time has been sent. One comes at least twice a second.
    pub struct Watermark = 15 {
        pub time: Nanos,
        /// The token of the [`Control::Flush`](crate::Control::Flush) that this answers, or 0.
        pub flush: u64,
    }

    /// Sampling stopped or went on. Processes and mappings are followed throughout.
    pub struct Pause = 16 {
        pub time: Nanos,
        pub paused: bool,
    }

    /// A thread got or left a CPU.
    pub struct Switch = 17 {
        pub time: Nanos,
        pub pid: i32,
        pub tid: i32,
        pub cpu: u32,
        pub kind: SwitchKind,
        /// Its waits have no stacks.
        pub kernel_thread: bool,
    }

    /// A blocked thread became runnable.
    pub struct Wakeup<'a> = 18 {
        pub time: Nanos,
        pub pid: i32,
        pub tid: i32,
        /// The thread that woke it; 0 if an interrupt did.
        pub waker_pid: i32,
        pub waker_tid: i32,
        /// The interrupt's code, leaf first. Version 0.1.0 gives it only with the scheduler.
        pub kernel_chain: &'a [u64],
    }

    /// More about the [`Wakeup`] that comes next: its waker is a kernel thread or is not being
    /// recorded, or it came from a soft interrupt.
    pub struct WakeupSource<'a> = 30 {
        pub time: Nanos,
        /// The woken thread.
        pub tid: i32,
        /// The waker, or the thread in which the soft interrupt ran. The pid is 0 if the waker has ended.
        pub waker_pid: i32,
        pub waker_tid: i32,
        pub kernel_thread: bool,
        /// Of its process; empty if that is gone.
        pub name: &'a [u8],
        /// The interrupt that last woke a kernel thread, if one did.
        pub kernel_chain: &'a [u64],
    }

    /// The stack of a thread that is waking another.
    pub struct WakerStack<'a> = 31 {
        pub woken_tid: i32,
        /// Its event and period mean nothing.
        pub sample: Sample<'a>,
    }

    /// The user stack of the [`SlowSyscall`] with this thread and start, which comes later.
    pub struct SyscallStack<'a> = 73 {
        pub start: Nanos,
        /// Its event and period mean nothing.
        pub sample: Sample<'a>,
    }

    /// Who had the CPU that a thread gets in the next [`Switch`].
    pub struct Rival<'a> = 32 {
        pub time: Nanos,
        /// When the rival left the CPU.
        pub until: Nanos,
        pub tid: i32,
        pub rival_pid: i32,
        pub rival_tid: i32,
        /// Of its process, if that is not being recorded.
        pub name: &'a [u8],
    }

    /// A message or a change of owner on the system bus. It can be a little out of time order.
    pub struct Bus<'a> = 19 {
        /// For [`BusEvent::decode`](crate::bus::BusEvent::decode).
        pub event: &'a [u8],
    }

    /// A RAPL zone's average power since its last reading.
    pub struct Power<'a> = 21 {
        pub time: Nanos,
        pub microwatts: u64,
        /// Such as `package-0` or `package-0 core`.
        pub zone: &'a str,
    }

    /// The mean CPU time that an event's samples have stood for. It replaces the header's.
    /// Only the collectors of version 0.1.0 send it, when they sample cycles.
    pub struct Period = 22 {
        pub time: Nanos,
        pub period: Nanos,
        pub event: u16,
    }

    /// Addresses at which the process had nothing mapped, and has mapped no code since. It comes
    /// now and then for a process that keeps mapping code, because the kernel reports no unmapping.
    pub struct Unmapped<'a> = 23 {
        pub time: Nanos,
        /// Whatever was there at this earlier time is gone.
        pub since: Nanos,
        pub pid: i32,
        /// The start and the end of each range, in rising order.
        pub bounds: &'a [u64],
    }

    /// What a runtime's part of the walk tells once, such as the name of a function. It comes
    /// before the samples that need it.
    pub struct RuntimeNote<'a> = 40 {
        pub time: Nanos,
        pub pid: i32,
        pub runtime: u32,
        pub bytes: &'a [u8],
    }

    /// A thread reached a [`ProbeSite`](crate::ProbeSite). It can be a little out of time order.
    pub struct ProbeHit<'a> = 60 {
        pub tag: u32,
        /// The site's [`ProbeWord`](crate::ProbeWord), or 0.
        pub word: u64,
        /// With the flags among its registers. Its event and period mean nothing.
        pub sample: Sample<'a>,
    }

    /// A probe fired too often, and has no later hits.
    pub struct ProbeRemoved = 61 {
        pub time: Nanos,
        pub probe: u16,
    }

    /// The last record.
    pub struct End = 20 {
        pub time: Nanos,
        pub reason: EndReason,
    }
}

enums! {
    pub enum Abi {
        /// No user registers: a kernel thread, or they were not asked for.
        #[default]
        None = 0,
        Bits32 = 1,
        Bits64 = 2,
    }

    pub enum FileRole {
        #[default]
        Other = 0,
        /// A mapped file, or the image of the vDSO.
        Binary = 1,
        /// A binary's separate debug file, checked by build id or CRC.
        Debug = 2,
        /// The file that dwz shares among debug files (`.gnu_debugaltlink`).
        DebugAlt = 3,
        /// `/tmp/perf-PID.map`, which goes on growing.
        PerfMap = 4,
        /// `jit-PID.dump`, which goes on growing.
        JitDump = 5,
        /// A copy of `/proc/kallsyms`. It comes before the first kernel chain.
        Kallsyms = 6,
    }

    pub enum LossKind {
        #[default]
        Samples = 0,
        /// Samples that were sent without their stack copy.
        StackCopies = 1,
        /// Forks, exits or mappings. The processes are then read again from `/proc`.
        ProcessEvents = 2,
        /// Switches and wakeups.
        Switches = 3,
        BusMessages = 4,
        ProbeHits = 10,
    }

    pub enum SwitchKind {
        #[default]
        Other = 0,
        /// It starts to run.
        In = 1,
        /// It starts to run on a CPU that is known to have been idle.
        InFromIdle = 2,
        /// It stops running, to sleep.
        Blocked = 3,
        /// It stops running, but could go on.
        Preempted = 4,
        /// It was asleep when sampling started or resumed.
        FoundAsleep = 5,
    }

    pub enum EndReason {
        #[default]
        Other = 0,
        /// The client asked.
        Stopped = 1,
        /// The target process and all its descendants are gone.
        TargetExited = 2,
        /// The client fell so far behind that process events would have been lost.
        ClientStalled = 3,
        /// The service is going away, or the client left the bus.
        Shutdown = 4,
    }
}

impl Sample<'_> {
    /// The user register with this `PERF_REG_*` number.
    #[inline]
    pub fn register(&self, number: u32) -> Option<u64> {
        let bit = 1u64.checked_shl(number).filter(|bit| self.register_mask & bit != 0)?;
        self.registers.get((self.register_mask & (bit - 1)).count_ones() as usize).copied()
    }
}

macro_rules! record {
    ($($name:ident $(<$life:lifetime>)?),*) => {
        /// A record that borrows from the receiver's buffer.
        #[derive(Debug)]
        pub enum Record<'a> {
            $($name($name $(<$life>)?),)*
            /// The descriptor is missing if the receiver is at its limit of open files.
            File(File<'a>, Option<OwnedFd>),
        }

        impl<'a> Record<'a> {
            /// `None` if it is damaged, `Some(None)` if it is of an unknown kind.
            #[inline]
            pub(crate) fn decode(frame: Frame<'a>, fd: Option<OwnedFd>) -> Option<Option<Self>> {
                let Frame { kind, mut fields, .. } = frame;
                Some(match kind {
                    $($name::KIND => Some(Self::$name(Field::get(&mut fields)?)),)*
                    File::KIND => Some(Self::File(Field::get(&mut fields)?, fd)),
                    _ => None,
                })
            }
        }
    };
}

record! {
    SyscallSum<'a>, SlowSyscall<'a>, FileCalls<'a>, SyscallStack<'a>,
    Sample<'a>, Fork, Exec<'a>, Rename<'a>, Exit, Process<'a>, Mapping<'a>, FileRetired,
    KernelSymbol<'a>, Loss, Notice<'a>, Watermark, Pause, Switch, Wakeup<'a>, Bus<'a>, Power<'a>,
    RuntimeNote<'a>,
    Period, Unmapped<'a>, WakeupSource<'a>, WakerStack<'a>, Rival<'a>, ProbeHit<'a>, ProbeRemoved, End
}
