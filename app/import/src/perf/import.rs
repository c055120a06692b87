//! Applies the kernel's records, in order of time, to the profile.

use std::fs::{self, File};

use rustc_hash::{FxHashMap, FxHashSet};
use smolder_bytes::{self as bytes, Cursor};
use smolder_model::*;
use smolder_symbols::build_id_to_hex;
use smolder_unwind::{Architecture, Mapping, ProcessDetails};

use super::attribute::Attribute;
use super::events::Events;
use super::header::Header;
use super::kernel::{Kernel, advise_on_names, is_this_machine};
use super::order::Record;
use super::sample::{RawSample, repeats_losses};
use super::stacks::{Chains, Context, architecture};
use super::wire::constants::*;
use super::wire::{
    CpuMode, EventRecord, Mmap2FileId, MmapRecord, RawData, RawEventRecord, RecordType,
};
use crate::Error;
use crate::code::{Code, MappedFile};

/// On a record of lost samples: a filter dropped them on purpose.
const MISC_FILTERED: u16 = 1 << 15;
const KSYMBOL_UNREGISTERED: u16 = 1;
const RECORDS_BETWEEN_NAMING: u64 = 4096;

pub(super) struct Importer<'a> {
    pub builder: &'a mut Builder,
    code: &'a mut Code,
    kernel: Kernel,
    chains: Chains,
    architecture: Option<Architecture>,
    kinds: Events,
    /// By attribute.
    events: FxHashMap<usize, EventId>,
    /// The last value of each counter that samples read, by id.
    totals: FxHashMap<u64, u64>,
    /// The processes whose perf map has been looked for.
    jit_pids: FxHashSet<i32>,
    span: Option<(Nanos, Nanos)>,
    /// Lost samples that perf sums up at the end, and may have reported on the way too.
    lost_in_all: u64,
    records: u64,
    damaged: u64,
}

impl<'a> Importer<'a> {
    pub fn new(code: &'a mut Code, builder: &'a mut Builder) -> Self {
        Self {
            builder,
            code,
            kernel: Default::default(),
            chains: Default::default(),
            architecture: Default::default(),
            kinds: Default::default(),
            events: Default::default(),
            totals: Default::default(),
            jit_pids: Default::default(),
            span: Default::default(),
            lost_in_all: Default::default(),
            records: Default::default(),
            damaged: Default::default(),
        }
    }

    #[inline]
    pub fn add(&mut self, header: &Header, record: Record, body: &[u8]) -> Result<(), Error> {
        self.records += 1;
        if self.records.is_multiple_of(RECORDS_BETWEEN_NAMING) {
            self.code.assembler.advance_naming(self.builder);
        }
        // perf gives no time to the records with which it describes what was running already.
        if record.time != 0 {
            let (start, end) = self.span.unwrap_or((record.time, record.time));
            self.span = Some((start.min(record.time), end.max(record.time)));
        }
        let outcome = match record.kind {
            RecordType::SAMPLE => self.add_sample(header, record, body),
            _ => self.add_other(header, record, body),
        };
        self.damaged += u64::from(outcome.is_none());
        Ok(())
    }

    #[inline]
    fn add_sample(&mut self, header: &Header, record: Record, body: &[u8]) -> Option<()> {
        let time = record.time;
        let attribute = &header.attributes[record.attribute];
        let raw = RawSample::parse(body, attribute, header.endian)?;
        let assembler = &mut self.code.assembler;
        self.chains.split(&raw, CpuMode::from_misc(record.misc));
        self.kernel.relocate(&mut self.chains.kernel, header, assembler);
        let thread = assembler.tasks.thread(self.builder, time, raw.pid, raw.tid);
        let space = &assembler.tasks.space(self.builder, time, raw.pid).clone();
        let machine = || architecture(header.detail("Architecture"));
        let architecture = *self.architecture.get_or_insert_with(machine);
        let register_mask = attribute.layout.sample_regs_user;
        let context = Context { time, space, architecture, register_mask };
        let stack = self.chains.intern(&raw, context, assembler, self.builder);

        let cpu = raw.cpu.and_then(|cpu| cpu.try_into().ok()).unwrap_or(UNKNOWN_CPU);
        let mut weight = raw.period.or(attribute.fixed_period()).unwrap_or(1);
        // A group's leader samples for all its members, each weighted by how far it has counted.
        for &(id, total) in &raw.counters {
            let growth = total.checked_sub(self.totals.insert(id, total).unwrap_or(0));
            match (header.by_id.get(&id).copied(), growth) {
                (Some(own), Some(growth)) if own == record.attribute => weight = growth,
                (Some(member), Some(growth @ 1..)) => {
                    let event = self.event(header, member);
                    let weight = growth as f64;
                    self.builder.add_sample(event, Sample { time, thread, stack, cpu, weight });
                }
                _ => {}
            }
        }
        let event = self.event(header, record.attribute);
        let weight = weight as f64;
        self.builder.add_sample(event, Sample { time, thread, stack, cpu, weight });
        Some(())
    }

    #[inline]
    fn event(&mut self, header: &Header, index: usize) -> EventId {
        if !self.events.contains_key(&index) {
            self.add_events(header, Some(index));
        }
        self.events[&index]
    }

    /// Adds the events that have no row yet, in perf's order. perf's `dummy` event only carries
    /// mappings and the like, so it is left out unless it is `needed`.
    fn add_events(&mut self, header: &Header, needed: Option<usize>) {
        for (index, attribute) in header.attributes.iter().enumerate() {
            let Attribute { name, .. } = attribute;
            if needed == Some(index) || !name.starts_with("dummy") {
                let period = attribute.time_between_samples();
                let has_periods = attribute.has_periods();
                let add = || self.kinds.add(name, period, has_periods, self.builder);
                self.events.entry(index).or_insert_with(add);
            }
        }
    }

    fn add_other(&mut self, header: &Header, record: Record, body: &[u8]) -> Option<()> {
        let Record { time, kind, misc, attribute } = record;
        let attribute = &header.attributes[attribute];
        let mut cursor = Cursor::new(body, header.endian);
        // The parser panics on a build id of impossible length.
        if kind == RecordType::MMAP2 && misc & PERF_RECORD_MISC_MMAP_BUILD_ID != 0 {
            body.get(32).filter(|&&length| length <= 20)?;
        }
        let tasks = &mut self.code.assembler.tasks;
        match RawEventRecord::new(kind, misc, RawData::Single(body), attribute.layout)
            .parse()
            .ok()?
        {
            EventRecord::Comm(comm) => {
                let name = text(comm.name);
                if comm.is_execve {
                    tasks.exec(self.builder, time, comm.pid, &name);
                } else {
                    tasks.rename(self.builder, time, comm.pid, comm.tid, &name);
                }
            }
            // A process that was running already is no copy of its parent.
            EventRecord::Fork(fork)
                if fork.timestamp == 0 || misc & PERF_RECORD_MISC_FORK_EXEC != 0 =>
            {
                let parent_pid = if fork.pid == fork.tid { fork.ppid.max(0) } else { 0 };
                let details = ProcessDetails { parent_pid, ..ProcessDetails::default() };
                tasks.describe(self.builder, time, fork.pid, details);
            }
            EventRecord::Fork(fork) => {
                tasks.fork(self.builder, time, (fork.ppid, fork.ptid), (fork.pid, fork.tid));
            }
            EventRecord::Exit(exit) => tasks.exit(self.builder, time, exit.pid, exit.tid),
            EventRecord::Mmap(map) => self.add_mapping(header, time, &map, None),
            EventRecord::Mmap2(map) => {
                let plain = MmapRecord {
                    pid: map.pid,
                    tid: map.tid,
                    address: map.address,
                    length: map.length,
                    page_offset: map.page_offset,
                    is_executable: misc & PERF_RECORD_MISC_MMAP_DATA == 0,
                    cpu_mode: map.cpu_mode,
                    path: map.path,
                };
                self.add_mapping(header, time, &plain, Some(&map.file_id));
            }
            EventRecord::Lost(lost) => {
                self.builder.add(Loss { time, kind: LossKind::Samples, count: lost.count });
            }
            _ if kind == RecordType::LOST_SAMPLES => {
                let count = if misc & MISC_FILTERED == 0 { cursor.u64()? } else { 0 };
                if repeats_losses(attribute) {
                    self.lost_in_all = self.lost_in_all.saturating_add(count);
                } else if count > 0 {
                    self.builder.add(Loss { time, kind: LossKind::Samples, count });
                }
            }
            _ if kind == RecordType::KSYMBOL => {
                let start = cursor.u64()?;
                let length = cursor.u32()?;
                let flags = cursor.skip(2)?.u16()?;
                if flags & KSYMBOL_UNREGISTERED == 0 {
                    let range = start..start.checked_add(length.into())?;
                    self.kernel.add_program(range, &cursor.text(), &mut self.code.assembler);
                }
            }
            _ => {}
        }
        Some(())
    }

    fn add_mapping(
        &mut self,
        header: &Header,
        time: Nanos,
        map: &MmapRecord,
        id: Option<&Mmap2FileId>,
    ) {
        let path = text(map.path);
        let start = map.address;
        let end = map.address.saturating_add(map.length);
        let (build_id, inode) = match id {
            Some(Mmap2FileId::BuildId(id)) if !id.is_empty() => (Some(build_id_to_hex(id)), 0),
            Some(Mmap2FileId::InodeAndVersion(id)) => {
                (header.build_ids.get(&path).cloned(), id.inode)
            }
            _ => (header.build_ids.get(&path).cloned(), 0),
        };
        match map.cpu_mode {
            CpuMode::Kernel => {
                return self.kernel.map(start..end, map.page_offset, &path, build_id);
            }
            CpuMode::User | CpuMode::Unknown if map.is_executable => {}
            _ => return,
        }
        let build_id = self.builder.string(&build_id.unwrap_or_default());
        let file = MappedFile { path: self.builder.string(&path), build_id, inode };
        let module = self.code.module(file, self.builder);
        // A runtime announces its jitdump by mapping it.
        let jit_file = match module {
            None if self.jit_pids.insert(map.pid) => {
                self.jit_file(header, &format!("/tmp/perf-{}.map", map.pid))
            }
            Some(_) if path.ends_with(".dump") => self.jit_file(header, &path),
            _ => None,
        };
        let space = self.code.assembler.tasks.space(self.builder, time, map.pid);
        space.map(Mapping::new(start..end, map.page_offset, module));
        jit_file.into_iter().for_each(|file| space.add_jit_file(file, 0));
    }

    /// Pids come round again, so a file that is younger than the recording is another process's.
    fn jit_file(&self, header: &Header, path: &str) -> Option<File> {
        let metadata = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        let is_younger = metadata.created().is_ok_and(|created| created > self.code.recorded);
        (!is_younger && is_this_machine(header)).then(|| File::open(path).ok()).flatten()
    }

    pub fn finish(mut self, header: &Header) {
        self.add_events(header, None);
        let builder = self.builder;
        builder.set_sampler(Sampler::Perf);
        header
            .details
            .iter()
            .for_each(|(section, key, value)| builder.add_detail(section, key, value));
        let (start, end) = self.span.unwrap_or_default();
        builder.set_span(start, end);
        if let count @ 1.. =
            self.lost_in_all.saturating_sub(builder.tables().lost(LossKind::Samples))
        {
            builder.add(Loss { time: end, kind: LossKind::Samples, count });
        }
        if builder.definitions().processes.iter().any(|process| process.pid == 0) {
            self.code.assembler.tasks.rename(builder, end, 0, 0, "swapper");
        }
        advise_on_names(builder);
        if self.damaged > 0 {
            builder.warn(
                Warning::new(WarningKind::Damaged, "Skipped damaged records: {count}.")
                    .with("count", self.damaged),
            );
        }
    }
}

fn text(data: RawData) -> String {
    bytes::text(&data.as_slice()).into_owned()
}
