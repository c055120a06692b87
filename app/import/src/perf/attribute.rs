//! An event's `perf_event_attr`, which decides the layout of its records.

use smolder_bytes::Cursor;
use smolder_bytes::Endian;
use smolder_model::{NANOS_PER_SECOND, Nanos};

use super::events::is_clock;
use super::wire::{self, *};

/// Up to the end of `sample_regs_user`. Older kernels wrote less, and newer ones write more.
const KNOWN_BYTES: usize = 88;
const SMALLEST_BYTES: usize = 64;

const HARDWARE_EVENTS: [&str; 10] = [
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
    "ref-cycles",
];
const SOFTWARE_EVENTS: [&str; 11] = [
    "cpu-clock",
    "task-clock",
    "page-faults",
    "context-switches",
    "cpu-migrations",
    "minor-faults",
    "major-faults",
    "alignment-faults",
    "emulation-faults",
    "dummy",
    "bpf-output",
];

pub(super) struct Attribute {
    pub name: String,
    pub config: u64,
    pub layout: RecordParseInfo,
    /// `linux-perf-data` drops the bits that it does not know.
    pub read_format: u64,
    pub sampling: SamplingPolicy,
}

impl Attribute {
    /// Also returns the size that the attribute gives itself.
    pub fn parse(stored: &[u8], endian: Endian) -> Option<(Self, usize)> {
        let size = (Cursor::new(stored, endian).skip(4)?.u32()? as usize).max(SMALLEST_BYTES);
        let mut bytes = stored.get(..size.min(KNOWN_BYTES))?.to_vec();
        bytes.resize(KNOWN_BYTES, 0);
        let mut cursor = Cursor::new(&bytes, endian);
        let kind = cursor.u32()?;
        let config = cursor.skip(4)?.u64()?;
        let rate = cursor.u64()?;
        let sample_format = cursor.u64()?;
        let read_format = cursor.u64()?;
        let flags = cursor.u64()?;
        let branch_format = cursor.skip(24)?.u64()?;
        let sample_regs_user = cursor.u64()?;
        // Big-endian compilers lay out bit fields from the top.
        let (flags, endianness) = match endian {
            Endian::Little => (flags, Endianness::LittleEndian),
            Endian::Big => (flags.reverse_bits(), Endianness::BigEndian),
        };
        let flags = AttrFlags::from_bits_truncate(flags);
        let sampling = match rate.try_into() {
            Err(_) => SamplingPolicy::NoSampling,
            Ok(_) if flags.contains(AttrFlags::FREQ) => SamplingPolicy::Frequency(rate),
            Ok(period) => SamplingPolicy::Period(period),
        };
        let attribute = PerfEventAttr {
            type_: PerfEventType::DynamicPmu(kind, config, 0, 0),
            sampling_policy: sampling,
            sample_format: SampleFormat::from_bits_truncate(sample_format),
            read_format: ReadFormat::from_bits_truncate(read_format),
            flags,
            wakeup_policy: WakeupPolicy::EventCount(0),
            branch_sample_format: BranchSampleFormat::from_bits_truncate(branch_format),
            sample_regs_user,
            sample_stack_user: 0,
            clock: PerfClock::Default,
            sample_regs_intr: 0,
            aux_watermark: 0,
            sample_max_stack: 0,
            aux_sample_size: 0,
            sig_data: 0,
        };
        let layout = RecordParseInfo::new(&attribute, endianness);
        Some((
            Self { name: default_name(kind, config), config, layout, read_format, sampling },
            size,
        ))
    }

    /// The weight of a sample that does not state its own.
    pub fn fixed_period(&self) -> Option<u64> {
        if let SamplingPolicy::Period(period) = self.sampling { Some(period.get()) } else { None }
    }

    pub fn has_periods(&self) -> bool {
        let stated = SampleFormat::PERIOD | SampleFormat::READ;
        self.layout.sample_format.intersects(stated) || self.fixed_period().is_some()
    }

    pub fn time_between_samples(&self) -> Option<Nanos> {
        let nanos = match self.sampling {
            SamplingPolicy::Frequency(hertz) => NANOS_PER_SECOND as u64 / hertz,
            _ => self.fixed_period().filter(|_| is_clock(&self.name))?,
        };
        u32::try_from(nanos).ok().filter(|&nanos| nanos > 0).map(Nanos::from)
    }
}

/// For files that are too old, or too badly cut, to name their events.
fn default_name(kind: u32, config: u64) -> String {
    let known = match kind {
        // On hybrid machines the upper half says which type of core is meant.
        wire::constants::PERF_TYPE_HARDWARE => HARDWARE_EVENTS.get(config as u32 as usize),
        wire::constants::PERF_TYPE_SOFTWARE => SOFTWARE_EVENTS.get(config as usize),
        _ => None,
    };
    known.map_or_else(|| format!("event-{kind}-{config:#x}"), |&name| name.into())
}
