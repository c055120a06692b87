//! `.sframe`, versions 1 to 3, for x86-64 code that has no other call frame information.

use std::ops::Range;

use gimli::{EndianSlice, LittleEndian, Reader};
use smolder_rule::{Kind, Rule};

use super::registers::Layout;
use super::rule::{Cfa, Description, Method, Place};

const MAGIC: u16 = 0xdee2;
const X86_64: u8 = 3;
/// A function's start is counted from its own entry, and not from the section.
const STARTS_ARE_RELATIVE: u8 = 4;
/// Its rows repeat for each stub of a PLT, which has rules without them.
const REPEATS: u8 = 0x10;
const SIGNAL_FRAME: u8 = 0x80;
/// The format does not say where `rbx` and `r12` to `r15` are saved.
const UNTRACKED: [u16; 5] = [3, 12, 13, 14, 15];

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

pub(super) struct Row {
    pub addresses: Range<u64>,
    is_from_frame_pointer: bool,
    /// `None` in a thread's outermost frame.
    cfa: Option<i64>,
    /// Where the caller's is saved, from the CFA; 0 if it is unchanged.
    frame_pointer: i64,
}

impl Row {
    pub fn rule(&self) -> Rule {
        let Some(cfa) = self.cfa else { return Rule::plain(Kind::Outermost) };
        let kind = if self.is_from_frame_pointer { Kind::FromFp } else { Kind::FromSp };
        let rule = Rule::new(kind, cfa, -8, self.frame_pointer);
        rule.map_or(Rule::plain(Kind::Unknown), |rule| rule.with_rbx(None))
    }

    pub fn method(&self, layout: &Layout) -> Method {
        let Some(cfa) = self.cfa else { return Method::Root };
        let base =
            if self.is_from_frame_pointer { layout.frame_pointer } else { layout.stack_pointer };
        let mut saved = Vec::from_iter(UNTRACKED.map(|number| (number, Place::Lost)));
        if self.frame_pointer != 0 {
            saved.push((layout.frame_pointer, Place::At(self.frame_pointer)));
        }
        let (cfa, saved) = (Cfa::Register(base, cfa), saved.into());
        Method::Described(Description { cfa, saved, ..Description::bare(layout, 0) })
    }
}

/// The rows of the section at `address`, sorted. Those after any damage are left out.
pub(super) fn rows(section: &[u8], address: u64) -> Vec<Row> {
    let mut rows = Vec::new();
    let _ = read_section(Bytes::new(section, LittleEndian), address, &mut rows);
    rows.sort_unstable_by_key(|row| row.addresses.start);
    rows
}

fn read_section(section: Bytes, address: u64, rows: &mut Vec<Row>) -> gimli::Result<()> {
    let mut header = section;
    let magic = header.read_u16()?;
    let [version, flags, abi, _, _, extra_size] = header.read_u8_array()?;
    if magic != MAGIC || !(1..=3).contains(&version) || abi != X86_64 {
        return Ok(());
    }
    let function_count = header.read_u32()?;
    header.skip(8)?;
    let (functions_offset, rows_offset) = (header.read_u32()?, header.read_u32()?);
    header.skip(extra_size.into())?;
    let mut functions = after(header, functions_offset)?;
    let all_rows = after(header, rows_offset)?;

    for _ in 0..function_count {
        let base =
            if flags & STARTS_ARE_RELATIVE != 0 { functions.offset_from(section) } else { 0 };
        let distance =
            if version == 3 { functions.read_i64()? } else { functions.read_i32()?.into() };
        let start = address.wrapping_add(base as u64).wrapping_add_signed(distance);
        let end = start.saturating_add(functions.read_u32()?.into());
        let mut own_rows = after(all_rows, functions.read_u32()?)?;
        let (count, info, is_usual) = if version == 3 {
            let count = own_rows.read_u16()?.into();
            let [info, more_info, _] = own_rows.read_u8_array()?;
            (count, info, more_info & 0x1f == 0)
        } else {
            let (count, info) = (functions.read_u32()?, functions.read_u8()?);
            functions.skip(if version == 2 { 3 } else { 0 })?;
            (count, info, true)
        };
        // Functions could share their rows, and so make far more of them than there are bytes.
        if is_usual && info & (REPEATS | SIGNAL_FRAME) == 0 && rows.len() < section.len() {
            read_function(own_rows, count, info & 15, start..end, rows)?;
        }
    }
    Ok(())
}

fn read_function(
    mut bytes: Bytes,
    count: u32,
    start_size: u8,
    function: Range<u64>,
    rows: &mut Vec<Row>,
) -> gimli::Result<()> {
    for index in 0..count {
        let distance = bytes.read_uint(1 << start_size.min(2))?;
        let start = function.start.saturating_add(distance).min(function.end);
        let info = bytes.read_u8()?;
        let mut offsets = [None; 15];
        for offset in offsets.iter_mut().take((info >> 1 & 15).into()) {
            *offset = Some(match info >> 5 & 3 {
                0 => bytes.read_i8()?.into(),
                1 => bytes.read_i16()?.into(),
                _ => bytes.read_i32()?.into(),
            });
        }
        if let Some(previous) = rows.last_mut().filter(|_| index > 0) {
            previous.addresses.end = start;
        }
        rows.push(Row {
            addresses: start..function.end,
            is_from_frame_pointer: info & 1 == 0,
            cfa: offsets[0],
            frame_pointer: offsets[1].unwrap_or(0),
        });
    }
    Ok(())
}

fn after(mut bytes: Bytes, offset: u32) -> gimli::Result<Bytes> {
    bytes.skip(offset as usize).map(|()| bytes)
}
