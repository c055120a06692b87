//! The records in a ring, and their encoding as words.
//!
//! After the ring's own first word, a record has its time, a few fixed words and perhaps a tail.

use crate::Word;

/// How many threads of a process can be recording an allocation at one moment.
pub const STACK_BUFFERS: usize = 64;

/// Deeper allocation stacks lose their outer frames.
pub const MAX_DEPTH: usize = 4096;

/// The general registers and the program counter, in perf's order.
pub const REGISTERS: usize = if cfg!(target_arch = "aarch64") { 33 } else { 17 };

/// A thread's name, padded with zeros.
pub type Name = [u8; 16];

/// When a record was written, and by whom.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    /// On `CLOCK_MONOTONIC`.
    pub time: i64,
    /// As the process's own pid namespace numbers it.
    pub tid: u32,
}

/// A way in which allocations or frees get past the library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bypass {
    /// The program defines `malloc`, `realloc` or `free`.
    OwnAllocator,
    /// An allocator library supplies C++'s `new` or `delete`.
    Operators,
    /// An object calls functions that only some allocator has, such as `sdallocx`.
    AllocatorInterface,
    /// An object was opened with `RTLD_DEEPBIND`, and could not be rebound.
    DeepBinding,
    /// An object was opened with `dlmopen`, and has a libc of its own.
    Namespace,
}

impl Bypass {
    const ALL: [Self; 5] = [
        Self::OwnAllocator,
        Self::Operators,
        Self::AllocatorInterface,
        Self::DeepBinding,
        Self::Namespace,
    ];
}

/// A stack as a change to the previous stack of the same buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallStack<'a> {
    pub buffer: u16,
    /// How many of the previous stack's outer frames this one shares.
    pub kept: u16,
    /// It reaches the entry point of the thread or fiber.
    pub complete: bool,
    /// The other frames, outermost first, each a runtime address inside its call instruction.
    pub added: &'a [Word],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Record<'a> {
    /// Always the first. The thread that writes it is the main thread.
    ProcessStart { forked: bool, parent_pid: u32, name: Name },
    /// The start of `/proc/self/cmdline`.
    CommandLine(&'a [u8]),
    /// A line of `/proc/self/maps` that describes code. Lines repeat after each `dlopen`.
    Mapping { line: &'a [u8], build_id: &'a [u8] },
    ThreadStart { name: Name },
    /// `cpu_time` is what the thread has used since its last sample.
    ThreadEnd { cpu_time: u64, name: Name },
    /// `cpu_time` is what the thread has used since its last sample. `stack` starts at the stack
    /// pointer.
    Sample { cpu_time: u64, cpu: u16, name: Name, registers: &'a [Word], stack: &'a [u8] },
    Allocation { address: u64, size: u64, stack: CallStack<'a> },
    Free { address: u64 },
    /// `path` is that of the object at fault. It is empty for the program, and where unknown.
    Bypass { kind: Bypass, path: &'a [u8] },
    /// Fills a slot that turned out not to be needed.
    Nothing,
}

impl<'a> Record<'a> {
    /// Gives `write` the record's kind, its fixed words and its tail in two parts.
    #[inline(always)]
    pub(crate) fn encode<T>(&self, write: impl FnOnce(u8, &[u64], [&[u8]; 2]) -> T) -> T {
        match *self {
            Self::Nothing => write(0, &[], [&[], &[]]),
            Self::ProcessStart { forked, parent_pid, ref name } => {
                write(1, &[forked.into(), parent_pid.into()], [name, &[]])
            }
            Self::CommandLine(text) => write(2, &[text.len() as u64], [text, &[]]),
            Self::Mapping { line, build_id } => {
                write(3, &[line.len() as u64, build_id.len() as u64], [line, build_id])
            }
            Self::ThreadStart { ref name } => write(4, &[], [name, &[]]),
            Self::ThreadEnd { cpu_time, ref name } => write(5, &[cpu_time], [name, &[]]),
            Self::Sample { cpu_time, cpu, name, registers, stack } => {
                let name = u128::from_le_bytes(name);
                let fixed = [cpu_time, cpu.into(), name as u64, (name >> 64) as u64];
                write(6, &fixed, [registers.as_flattened(), stack])
            }
            Self::Allocation { address, size, stack } => {
                let CallStack { buffer, kept, complete, added } = stack;
                let shape = u64::from(buffer) | u64::from(kept) << 16 | u64::from(complete) << 32;
                write(7, &[address, size, shape], [added.as_flattened(), &[]])
            }
            Self::Free { address } => write(8, &[address], [&[], &[]]),
            Self::Bypass { kind, path } => write(9, &[kind as u64, path.len() as u64], [path, &[]]),
        }
    }

    /// The inverse of [`encode`](Self::encode); `None` when the words make no such record.
    #[inline]
    pub(crate) fn decode(kind: u8, words: &'a [Word]) -> Option<Self> {
        let word = |index: usize| words.get(index).copied().map(u64::from_ne_bytes);
        let tail = |index: usize| words.get(index..).map(<[Word]>::as_flattened);
        let name = |index: usize| tail(index)?.first_chunk().copied();
        let bytes = |index: usize, length: u64| tail(index)?.get(..usize::try_from(length).ok()?);
        Some(match kind {
            0 => Self::Nothing,
            1 => Self::ProcessStart {
                forked: word(0)? != 0,
                parent_pid: word(1)? as u32,
                name: name(2)?,
            },
            2 => Self::CommandLine(bytes(1, word(0)?)?),
            3 => {
                let line = bytes(2, word(0)?)?;
                Self::Mapping { line, build_id: bytes(2 + line.len().div_ceil(8), word(1)?)? }
            }
            4 => Self::ThreadStart { name: name(0)? },
            5 => Self::ThreadEnd { cpu_time: word(0)?, name: name(1)? },
            6 => Self::Sample {
                cpu_time: word(0)?,
                cpu: word(1)? as u16,
                name: (u128::from(word(2)?) | u128::from(word(3)?) << 64).to_le_bytes(),
                registers: words.get(4..4 + REGISTERS)?,
                stack: tail(4 + REGISTERS)?,
            },
            7 => {
                let shape = word(2)?;
                let added = words.get(3..)?;
                let buffer = shape as u16;
                let kept = (shape >> 16) as u16;
                let complete = shape >> 32 != 0;
                if usize::from(buffer) >= STACK_BUFFERS
                    || usize::from(kept) + added.len() > MAX_DEPTH
                {
                    return None;
                }
                let stack = CallStack { buffer, kept, complete, added };
                Self::Allocation { address: word(0)?, size: word(1)?, stack }
            }
            8 => Self::Free { address: word(0)? },
            9 => Self::Bypass {
                kind: *Bypass::ALL.get(word(0)? as usize)?,
                path: bytes(2, word(1)?)?,
            },
            _ => return None,
        })
    }
}
