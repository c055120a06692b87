//! The fields of a sample record, up to its stack copy.
//!
//! `linux-perf-data` has a parser too, but it misreads counter values and drops the registers' ABI.

use smolder_bytes::Cursor;
use smolder_bytes::Endian;

use super::attribute::Attribute;
use super::wire::{BranchSampleFormat, SampleFormat};

/// The bits of `read_format`.
mod read {
    pub const TIMES: u64 = 0b11;
    pub const ID: u64 = 1 << 2;
    pub const GROUP: u64 = 1 << 3;
    pub const LOST: u64 = 1 << 4;
}
const REGISTERS_32_BIT: u64 = 1;

/// A run of 64-bit fields.
#[derive(Clone, Copy)]
pub(super) struct Words<'a>(Cursor<'a>);

impl Iterator for Words<'_> {
    type Item = u64;

    #[inline]
    fn next(&mut self) -> Option<u64> {
        self.0.u64()
    }
}

#[inline]
fn words<'a>(cursor: &mut Cursor<'a>, count: u64) -> Option<Words<'a>> {
    let size = usize::try_from(count).ok()?.checked_mul(8)?;
    Some(Words(Cursor::new(cursor.take(size)?, cursor.endian)))
}

#[derive(Default)]
pub(super) struct RawSample<'a> {
    pub address: Option<u64>,
    pub pid: i32,
    pub tid: i32,
    pub cpu: Option<u32>,
    pub period: Option<u64>,
    /// The id and the running total of each event that was read with this sample.
    pub counters: Vec<(u64, u64)>,
    pub chain: Option<Words<'a>>,
    /// With `--call-graph lbr`: the source, target and flags of each open call, innermost first.
    pub calls: Option<Words<'a>>,
    pub registers: Option<Words<'a>>,
    pub is_32_bit: bool,
    pub stack: &'a [u8],
}

impl<'a> RawSample<'a> {
    #[inline]
    pub fn parse(body: &'a [u8], attribute: &Attribute, endian: Endian) -> Option<Self> {
        let layout = &attribute.layout;
        let cursor = &mut Cursor::new(body, endian);
        let has = |field| layout.sample_format.contains(field);
        let size_of = |fields| (layout.sample_format & fields).bits().count_ones() as usize * 8;
        let mut sample = Self::default();
        cursor.skip(size_of(SampleFormat::IDENTIFIER))?;
        if has(SampleFormat::IP) {
            sample.address = Some(cursor.u64()?);
        }
        if has(SampleFormat::TID) {
            sample.pid = cursor.i32()?;
            sample.tid = cursor.i32()?;
        }
        let ids = SampleFormat::ID | SampleFormat::STREAM_ID;
        cursor.skip(size_of(SampleFormat::TIME | SampleFormat::ADDR | ids))?;
        if has(SampleFormat::CPU) {
            sample.cpu = Some(cursor.u32()?);
            cursor.skip(4)?;
        }
        if has(SampleFormat::PERIOD) {
            sample.period = Some(cursor.u64()?);
        }
        if has(SampleFormat::READ) {
            sample.counters = counters(cursor, attribute.read_format)?;
        }
        if has(SampleFormat::CALLCHAIN) {
            let depth = cursor.u64()?;
            sample.chain = Some(words(cursor, depth)?);
        }
        // What precedes is worth having even if a newer kernel has changed what follows.
        sample.parse_user_state(cursor, attribute);
        Some(sample)
    }

    fn parse_user_state(&mut self, cursor: &mut Cursor<'a>, attribute: &Attribute) -> Option<()> {
        let layout = &attribute.layout;
        let has = |field| layout.sample_format.contains(field);
        if has(SampleFormat::RAW) {
            let size = cursor.u32()?;
            cursor.skip(size as usize)?;
        }
        if has(SampleFormat::BRANCH_STACK) {
            let count = cursor.u64()?;
            let format = layout.branch_sample_format;
            cursor.skip(if format.contains(BranchSampleFormat::HW_INDEX) { 8 } else { 0 })?;
            let branches = words(cursor, count.checked_mul(3)?)?;
            self.calls = format.contains(BranchSampleFormat::CALL_STACK).then_some(branches);
        }
        if has(SampleFormat::REGS_USER) {
            let abi = cursor.u64()?;
            self.is_32_bit = abi == REGISTERS_32_BIT;
            if abi != 0 {
                self.registers = Some(words(cursor, layout.user_regs_count.into())?);
            }
        }
        if has(SampleFormat::STACK_USER) {
            let size = cursor.u64()?;
            let copy = cursor.take(size.try_into().ok()?)?;
            self.stack = copy.get(..cursor.u64()?.try_into().ok()?)?;
        }
        Some(())
    }
}

/// Whether perf repeats, at the end of the recording, the losses that it was told of on the way.
pub(super) fn repeats_losses(attribute: &Attribute) -> bool {
    attribute.read_format & read::LOST != 0
}

fn counters(cursor: &mut Cursor, format: u64) -> Option<Vec<(u64, u64)>> {
    let size_of = |fields: u64| (format & fields).count_ones() as usize * 8;
    let is_group = format & read::GROUP != 0;
    let count = if is_group { cursor.u64()? } else { 1 };
    // A group has its times before the values, and a lone event has them after.
    cursor.skip(if is_group { size_of(read::TIMES) } else { 0 })?;
    let counter = |_| {
        let value = cursor.u64()?;
        cursor.skip(if is_group { 0 } else { size_of(read::TIMES) })?;
        let id = if format & read::ID != 0 { cursor.u64()? } else { 0 };
        cursor.skip(size_of(read::LOST)).map(|_| (id, value))
    };
    (0..count).map(counter).collect()
}
