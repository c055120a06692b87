//! The table of functions that every Go program keeps, even when it is stripped.

use std::ops::Range;

use object::{Endian, Endianness};

use crate::headers::string_at;
use crate::{Binary, ElfAddress, Error, Section};

const GO_1_18: u64 = 0xffff_fff0;
const GO_1_20: u64 = 0xffff_fff1;

/// The header's pointer-sized fields, by position.
const FUNCTION_COUNT: u64 = 0;
const TEXT_START: u64 = 2;
const NAMES: u64 = 3;
const VALUE_TABLES: u64 = 6;
const ROWS: u64 = 7;

const TEXT_START_IN_MODULE_DATA: u64 = 22;

/// Offsets into a function's details.
const NAME: u64 = 4;
const STACK_DEPTHS: u64 = 16;
const FLAGS_IN_1_18: u64 = 37;
const FLAGS_IN_1_20: u64 = 41;

const WRITES_STACK_POINTER: u8 = 2;
const MAX_NAME: usize = 4096;

pub(crate) fn is_function_table(section: &Section) -> bool {
    section.name.ends_with(".gopclntab")
}

pub(crate) struct GoTable {
    bytes: Vec<u8>,
    endianness: Endianness,
    is_64_bit: bool,
    text_start: u64,
}

/// What the table says of one instruction.
pub(crate) struct GoInstruction<'a> {
    pub function: &'a [u8],
    /// How far the stack pointer has moved since the function's entry.
    pub stack_depth: i64,
    /// The function moves to another stack, where that depth means nothing.
    pub switches_stack: bool,
}

impl GoTable {
    /// `None` if the binary has no table that can be used.
    pub fn read(binary: &Binary) -> Result<Option<Self>, Error> {
        let Some(section) = binary.sections().iter().find(|s| is_function_table(s)) else {
            return Ok(None);
        };
        let mut table = Self {
            bytes: binary.read_section(section)?,
            endianness: binary.endianness(),
            is_64_bit: binary.is_64_bit(),
            text_start: 0,
        };
        if !matches!(table.number(0), Some(GO_1_18 | GO_1_20)) {
            return Ok(None);
        }
        let text_size = table.header(FUNCTION_COUNT).and_then(|count| table.code_offset(count));
        let Some(start) = table.find_text_start(binary, text_size.ok_or_else(cut_short)?) else {
            return Ok(None);
        };
        table.text_start = start;
        Ok(Some(table))
    }

    /// Each function's code and name.
    pub fn functions(&self) -> impl Iterator<Item = Result<(Range<u64>, &[u8]), Error>> {
        let function = |index| Some((self.code(index)?, self.name(index)?));
        let count = self.header(FUNCTION_COUNT).unwrap_or(0);
        (0..count).map(move |index| function(index).ok_or_else(cut_short))
    }

    pub fn instruction(&self, address: ElfAddress) -> Option<GoInstruction<'_>> {
        let index = self.index_of(address)?;
        let details = self.details(index)?;
        let flags = if self.number(0)? == GO_1_18 { FLAGS_IN_1_18 } else { FLAGS_IN_1_20 };
        let flags = self.bytes.get(details.checked_add(flags)? as usize)?;
        let depths = self.number(details + STACK_DEPTHS).filter(|&offset| offset != 0)?;
        Some(GoInstruction {
            function: self.name(index)?,
            stack_depth: self.value_at(depths, address.0 - self.code(index)?.start)?,
            switches_stack: flags & WRITES_STACK_POINTER != 0,
        })
    }

    fn index_of(&self, address: ElfAddress) -> Option<u64> {
        let mut candidates = 0..self.header(FUNCTION_COUNT)?;
        while !candidates.is_empty() {
            let middle = candidates.start.midpoint(candidates.end);
            let code = self.code(middle)?;
            if address.0 < code.start {
                candidates.end = middle;
            } else if address.0 >= code.end {
                candidates.start = middle + 1;
            } else {
                return Some(middle);
            }
        }
        None
    }

    /// A table of values lists pairs: a change of the value, and how much code has the new one.
    fn value_at(&self, table: u64, offset_in_function: u64) -> Option<i64> {
        let instruction_unit = u64::from(*self.bytes.get(6)?);
        let pairs = self.bytes.get(self.header(VALUE_TABLES)?.checked_add(table)? as usize..)?;
        let mut pairs = gimli::EndianSlice::new(pairs, gimli::LittleEndian);
        let mut next = || u32::try_from(gimli::leb128::read::unsigned(&mut pairs).ok()?).ok();
        let mut value = -1_i64;
        let mut end = 0;
        while end <= offset_in_function {
            let change = next().filter(|&change| change != 0 || end == 0)?;
            // The lowest bit is the sign.
            value = value.checked_add(i64::from(change >> 1) ^ -i64::from(change & 1))?;
            end += u64::from(next()?) * instruction_unit;
        }
        Some(value)
    }

    /// The header may leave the start to a relocation, and since Go 1.26 leaves it to the runtime's
    /// module data. Failing both, it is known only if Go's code is all the code, since a C linker
    /// puts its own first.
    fn find_text_start(&self, binary: &Binary, size: u64) -> Option<u64> {
        let text = binary.sections().iter().find(|section| section.name == ".text")?;
        let module_data = binary.read_named(".go.module").unwrap_or_default();
        let in_module_data = self.word(&module_data, 0, TEXT_START_IN_MODULE_DATA);
        let mut stated = self.header(TEXT_START).into_iter().chain(in_module_data);
        let stated = stated.find(|start| text.addresses().contains(start));
        stated.or((text.size.checked_sub(size)? < 64).then_some(text.address.0))
    }

    /// A row is the offsets of a function's code and of its details; one more row ends the last.
    fn row(&self, index: u64) -> Option<u64> {
        self.header(ROWS)?.checked_add(index.checked_mul(8)?)
    }

    fn code_offset(&self, index: u64) -> Option<u64> {
        self.number(self.row(index)?)
    }

    fn code(&self, index: u64) -> Option<Range<u64>> {
        let start = self.text_start.checked_add(self.code_offset(index)?)?;
        let end = self.text_start.checked_add(self.code_offset(index + 1)?)?;
        Some(start..end.max(start))
    }

    fn details(&self, index: u64) -> Option<u64> {
        self.header(ROWS)?.checked_add(self.number(self.row(index)?.checked_add(4)?)?)
    }

    fn name(&self, index: u64) -> Option<&[u8]> {
        let offset = self.number(self.details(index)?.checked_add(NAME)?)?;
        let name = string_at(&self.bytes, self.header(NAMES)?.checked_add(offset)? as usize);
        Some(&name[..name.len().min(MAX_NAME)])
    }

    /// The header's pointer-sized fields follow its first eight bytes.
    fn header(&self, field: u64) -> Option<u64> {
        self.word(&self.bytes, 8, field)
    }

    /// One of the pointer-sized words that begin at `start`.
    fn word(&self, bytes: &[u8], start: usize, index: u64) -> Option<u64> {
        let size = if self.is_64_bit { 8 } else { 4 };
        let rest = bytes.get(start + size * index as usize..)?;
        if self.is_64_bit {
            Some(self.endianness.read_u64(*rest.first_chunk()?))
        } else {
            Some(self.endianness.read_u32(*rest.first_chunk()?).into())
        }
    }

    fn number(&self, offset: u64) -> Option<u64> {
        let bytes = self.bytes.get(offset as usize..)?.first_chunk()?;
        Some(self.endianness.read_u32(*bytes).into())
    }
}

fn cut_short() -> Error {
    Error::damaged("its table of Go functions is cut short")
}
