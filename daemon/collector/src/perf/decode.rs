//! Reads the kernel's records, as `perf_event_open(2)` lays them out.

use bytemuck::{cast, cast_slice};
use perf_event_open_sys::bindings::*;
use rustc_hash::FxHashMap;
use smolder_protocol::{
    Abi, Architecture, Exec, Exit, Fork, KernelSymbol, Nanos, Rename, Sample, Switch, SwitchKind,
    WakerStack, Wakeup, Walk,
};

use super::plan::{Role, Spec};
use crate::files::{FileKey, Mapped};

/// The fields that every event asks for. Samples start with them, and other records end with them.
pub const COMMON_FIELDS: u32 = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;

/// The bits of a tracepoint's `common_flags` for hard and soft interrupts.
pub const IN_INTERRUPT: u8 = IN_HARD_INTERRUPT | 0x10;
const IN_HARD_INTERRUPT: u8 = 0x08;
/// Where every tracepoint has the tid of the thread that it fired in.
const COMMON_PID_OFFSET: usize = 4;

#[derive(Debug, PartialEq)]
pub enum Raw<'a> {
    Sample(Sample<'a>),
    Occurrence(Sample<'a>),
    WaitStack(Sample<'a>),
    Fork(Fork),
    Exec(Exec<'a>),
    Rename(Rename<'a>),
    Exit(Exit),
    Mapped(Mapped),
    KernelSymbol(KernelSymbol<'a>),
    /// The kernel does not say whether it is a kernel thread.
    Switch(Switch),
    /// The kernel does not give its `pid`. From a soft interrupt, it comes with the pid and tid
    /// in which that ran. From a thread that has ended, it comes with 0 and that tid.
    Wakeup(Wakeup<'a>, Option<(i32, i32)>),
    WakerStack(WakerStack<'a>),
    /// With the words that its program added.
    Probe([u64; 4], Sample<'a>),
    Throttled,
}

pub struct Header {
    pub kind: u32,
    pub misc: u32,
    pub words: usize,
}

#[inline]
pub fn header(word: u64) -> Header {
    let ([kind, _], [_, _, misc, size]) = (cast::<_, [u32; 2]>(word), cast::<_, [u16; 4]>(word));
    Header { kind, misc: misc.into(), words: usize::from(size) / 8 }
}

#[inline]
pub fn time_of(record: &[u64]) -> Option<Nanos> {
    let is_sample = header(record[0]).kind == PERF_RECORD_SAMPLE;
    record.get(if is_sample { 3 } else { record.len().checked_sub(2)? }).copied()
}

#[inline]
pub fn lost_count(record: &[u64]) -> Option<u64> {
    record.get(2).copied().filter(|_| header(record[0]).kind == PERF_RECORD_LOST)
}

#[derive(Clone, Copy)]
struct Source {
    spec: u8,
    role: Role,
    fields: u32,
    /// For an output of the kernel's walk: the fields of the event that was walked.
    walked_fields: Option<u32>,
}

#[derive(Default)]
pub struct Decoder {
    sources: FxHashMap<u64, Source>,
    /// A thread that starts while we attach can both inherit an event and be given its own. Where
    /// that may have happened, this holds the one that counts, by thread, CPU and spec.
    chosen: Option<FxHashMap<(i32, u32, u8), u64>>,
}

impl Decoder {
    pub fn register(&mut self, id: u64, index: usize, spec: &Spec) {
        let fields = spec.attr.sample_type as u32;
        self.sources
            .insert(id, Source { spec: index as u8, role: spec.role, fields, walked_fields: None });
    }

    pub fn register_output(&mut self, id: u64, index: usize, walked: &Spec, own: &perf_event_attr) {
        let source = Source {
            spec: index as u8,
            role: walked.role,
            fields: own.sample_type as u32,
            walked_fields: Some(walked.attr.sample_type as u32),
        };
        self.sources.insert(id, source);
    }

    pub fn expect_duplicates(&mut self) {
        self.chosen.get_or_insert_default();
    }

    /// Lets go of threads that have ended. The others choose again.
    pub fn forget_choices(&mut self) {
        self.chosen.iter_mut().for_each(|chosen| chosen.clear());
    }

    /// No time comes out earlier than `floor`: a CPU can be held up between reading the clock and
    /// publishing its record.
    #[inline]
    pub fn decode<'a>(&mut self, record: &'a [u64], cpu: u32, floor: Nanos) -> Option<Raw<'a>> {
        let (first, rest) = record.split_first()?;
        let Header { kind, misc, .. } = header(*first);
        let (id, task, time, body) = match (kind, rest) {
            (PERF_RECORD_SAMPLE, [id, task, time, body @ ..]) => (*id, *task, *time, body),
            (_, [body @ .., task, time, id]) => (*id, *task, *time, body),
            _ => return None,
        };
        let ([pid, tid], time) = (cast::<_, [i32; 2]>(task), time.max(floor));
        let source = *self.sources.get(&id)?;
        let mut is_chosen = |id| match &mut self.chosen {
            Some(chosen) => *chosen.entry((tid, cpu, source.spec)).or_insert(id) == id,
            None => true,
        };
        if source.walked_fields.is_none() && !is_chosen(id) {
            return None;
        }
        match kind {
            PERF_RECORD_SAMPLE => {
                let start = Sample { time, pid, tid, cpu, period: 1, ..Sample::default() };
                sample(start, source, body, is_chosen)
            }
            PERF_RECORD_SWITCH | PERF_RECORD_SWITCH_CPU_WIDE => {
                let kind = switch_kind(misc, body);
                Some(Raw::Switch(Switch { time, pid, tid, cpu, kind, kernel_thread: false }))
            }
            PERF_RECORD_THROTTLE => Some(Raw::Throttled),
            _ => process_event(kind, misc, time, body),
        }
    }
}

/// `is_chosen` is for a walk, which holds the id of the event that it stands for.
#[inline]
fn sample<'a>(
    mut sample: Sample<'a>,
    source: Source,
    mut body: &'a [u64],
    is_chosen: impl FnOnce(u64) -> bool,
) -> Option<Raw<'a>> {
    let has = |field| source.fields & field != 0;
    if has(PERF_SAMPLE_PERIOD) {
        sample.period = *body.split_off_first()?;
    }
    if has(PERF_SAMPLE_CALLCHAIN) {
        let length = *body.split_off_first()? as usize;
        let chain = body.split_off(..length)?;
        sample.kernel_chain = context(chain, PERF_CONTEXT_KERNEL);
        sample.user_chain = context(chain, PERF_CONTEXT_USER);
    }
    let mut raw: &[u64] = &[];
    if has(PERF_SAMPLE_RAW) {
        let [size, _] = cast::<_, [u32; 2]>(*body.first()?);
        raw = body.split_off(..(size as usize + size_of::<u32>()).div_ceil(8))?;
    }
    let payload = cast_slice::<_, u8>(raw).get(size_of::<u32>()..).unwrap_or_default();
    let tid_at = |offset: usize| Some(i32::from_ne_bytes(*payload.get(offset..)?.first_chunk()?));
    if has(PERF_SAMPLE_REGS_USER) {
        let abi = *body.split_off_first()?;
        if abi != PERF_SAMPLE_REGS_ABI_NONE as u64 {
            sample.abi =
                if abi == PERF_SAMPLE_REGS_ABI_32 as u64 { Abi::Bits32 } else { Abi::Bits64 };
            sample.register_mask = Architecture::NATIVE.general_registers();
            sample.registers = body.split_off(..sample.register_mask.count_ones() as usize)?;
        }
    }
    if has(PERF_SAMPLE_STACK_USER) {
        let reserved = *body.split_off_first()? as usize;
        if reserved > 0 {
            let stack: &[u8] = cast_slice(body.split_off(..reserved / 8)?);
            sample.stack = stack.get(..*body.first()? as usize)?;
        }
    }
    if let Some(walked_fields) = source.walked_fields {
        let data;
        (data, sample.walk) = Walk::from_record(raw)?;
        sample.abi = Abi::Bits64;
        let [id, period, ..] = data;
        if source.role == Role::Probe {
            return Some(Raw::Probe(data, sample));
        } else if !is_chosen(id) {
            return None;
        } else if walked_fields & PERF_SAMPLE_PERIOD != 0 {
            sample.period = period;
        }
    }
    match source.role {
        Role::Sample { event } => Some(Raw::Sample(Sample { event, ..sample })),
        Role::Counted { event, .. } => Some(Raw::Occurrence(Sample { event, ..sample })),
        Role::WaitStack { event, .. } => Some(Raw::WaitStack(Sample { event, ..sample })),
        Role::Wakeup { flags_offset, tid_offset } => {
            let tid = tid_at(tid_offset)?;
            let Sample { time, kernel_chain, .. } = sample;
            let context = payload.get(flags_offset)? & IN_INTERRUPT;
            let current = Some((sample.pid, sample.tid)).filter(|_| sample.tid > 0);
            let (waker_pid, waker_tid) = current.filter(|_| context == 0).unwrap_or_default();
            let mut host = current.filter(|_| context != 0 && context & IN_HARD_INTERRUPT == 0);
            // A process's last thread wakes the parent when perf has no ids for it any more.
            if context == 0 && sample.tid < 0 {
                host = tid_at(COMMON_PID_OFFSET).map(|tid| (0, tid));
            }
            Some(Raw::Wakeup(
                Wakeup { time, pid: 0, tid, waker_pid, waker_tid, kernel_chain },
                host,
            ))
        }
        Role::WakerStack { tid_offset } => {
            Some(Raw::WakerStack(WakerStack { woken_tid: tid_at(tid_offset)?, sample }))
        }
        Role::Processes | Role::Switches | Role::Probe => None,
    }
}

/// The part of a call chain that follows `marker`.
#[inline]
fn context(chain: &[u64], marker: u64) -> &[u64] {
    let start = chain.iter().position(|&word| word == marker).map_or(chain.len(), |at| at + 1);
    chain[start..].split(|&word| word >= PERF_CONTEXT_MAX).next().unwrap_or_default()
}

fn switch_kind(misc: u32, other_task: &[u64]) -> SwitchKind {
    match (misc & PERF_RECORD_MISC_SWITCH_OUT, misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) {
        (0, _) if other_task == [0] => SwitchKind::InFromIdle,
        (0, _) => SwitchKind::In,
        (_, 0) => SwitchKind::Blocked,
        (_, _) => SwitchKind::Preempted,
    }
}

fn process_event(kind: u32, misc: u32, time: Nanos, body: &[u64]) -> Option<Raw<'_>> {
    let pair = |word: &u64| cast::<_, [i32; 2]>(*word);
    Some(match (kind, body) {
        (PERF_RECORD_FORK, [pids, tids, ..]) => {
            let ([pid, parent_pid], [tid, parent_tid]) = (pair(pids), pair(tids));
            Raw::Fork(Fork { time, pid, tid, parent_pid, parent_tid })
        }
        (PERF_RECORD_EXIT, [pids, tids, ..]) => {
            Raw::Exit(Exit { time, pid: pair(pids)[0], tid: pair(tids)[0] })
        }
        (PERF_RECORD_COMM, [task, name @ ..]) => match (pair(task), text(name)) {
            ([pid, _], name) if misc & PERF_RECORD_MISC_COMM_EXEC != 0 => {
                Raw::Exec(Exec { time, pid, name })
            }
            ([pid, tid], name) => Raw::Rename(Rename { time, pid, tid, name }),
        },
        (PERF_RECORD_MMAP2, [task, start, length, file_offset, rest @ ..]) => {
            let ([identity @ .., protection], path) = rest.split_first_chunk::<4>()?;
            let file_key = if misc & PERF_RECORD_MISC_MMAP_BUILD_ID != 0 {
                let bytes: &[u8] = cast_slice(identity);
                FileKey::BuildId(bytes[4..].get(..bytes[0].into())?.into())
            } else {
                let [major, minor] = cast(identity[0]);
                FileKey::Inode { device: rustix::fs::makedev(major, minor), inode: identity[1] }
            };
            Raw::Mapped(Mapped {
                time,
                pid: pair(task)[0],
                range: *start..start.checked_add(*length)?,
                file_offset: *file_offset,
                shared: pair(protection)[1] & libc::MAP_SHARED != 0,
                path: text(path).into(),
                file_key,
            })
        }
        (PERF_RECORD_KSYMBOL, [address, details, name @ ..]) => Raw::KernelSymbol(KernelSymbol {
            time,
            address: *address,
            length: cast::<_, [u32; 2]>(*details)[0],
            removed: u32::from(cast::<_, [u16; 4]>(*details)[3])
                & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER
                != 0,
            name: text(name),
        }),
        _ => return None,
    })
}

fn text(words: &[u64]) -> &[u8] {
    cast_slice::<_, u8>(words).split(|&byte| byte == 0).next().unwrap_or_default()
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn record(kind: u32, misc: u32, body: &[u64]) -> Vec<u64> {
        let tail = cast::<_, u32>([misc as u16, (body.len() as u16 + 1) * 8]);
        [&[cast([kind, tail])], body].concat()
    }

    fn decoder() -> Decoder {
        let fields = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        let source =
            Source { spec: 0, role: Role::Sample { event: 2 }, fields, walked_fields: None };
        Decoder { sources: [(70, source), (71, source)].into_iter().collect(), chosen: None }
    }

    fn sample_from(id: u64) -> Vec<u64> {
        let start = [id, cast([5, 6]), 1000, 5, PERF_CONTEXT_KERNEL, 11, 12, PERF_CONTEXT_USER, 21];
        let registers = vec![9; Architecture::NATIVE.general_registers().count_ones() as usize];
        let body = [&start[..], &[2], &registers, &[24, u64::MAX, 0, 0, 3]].concat();
        record(PERF_RECORD_SAMPLE, 0, &body)
    }

    #[test]
    fn a_sample_has_its_chains_split_and_only_the_filled_stack() {
        let words = sample_from(70);
        let Some(Raw::Sample(sample)) = decoder().decode(&words, 1, 0) else { panic!() };
        assert_eq!((sample.time, sample.pid, sample.tid, sample.event), (1000, 5, 6, 2));
        assert_eq!((sample.kernel_chain, sample.user_chain), (&[11, 12][..], &[21][..]));
        assert_eq!((sample.abi, sample.stack), (Abi::Bits64, &[0xff; 3][..]));
        for length in 0..words.len() {
            assert_eq!(decoder().decode(&words[..length], 1, 0), None);
        }
    }

    #[test]
    fn a_thread_that_was_attached_twice_counts_once() {
        let mut decoder = decoder();
        decoder.expect_duplicates();
        let kept = [71, 70, 71].map(|id| decoder.decode(&sample_from(id), 0, 0).is_some());
        assert_eq!(kept, [true, false, true]);
    }

    #[test]
    fn kernel_symbols_come_and_go() {
        let details = cast([cast::<_, [u16; 2]>(64u32), [1, 1]]);
        let body = [0xffff_0000, details, cast(*b"bpf_f\0\0\0"), 0, 9, 70];
        let words = record(PERF_RECORD_KSYMBOL, 0, &body);
        let symbol = KernelSymbol {
            time: 10,
            address: 0xffff_0000,
            length: 64,
            removed: true,
            name: b"bpf_f",
        };
        assert_eq!(decoder().decode(&words, 0, 10), Some(Raw::KernelSymbol(symbol)));
    }
}
