//! The line of an instruction, counted from its function's first. Instructions are numbered in
//! units of two bytes. One that the compiler made up has no line, and gets that of the one before.

/// Python 3.10 has pairs: a number of bytes, and how far their line is from the last.
pub(super) fn in_line_table(mut table: impl Iterator<Item = u8>, instruction: u32) -> Option<i32> {
    const NO_LINE: i8 = -128;
    let mut end = 0;
    let mut line = 0;
    while end <= 2 * u64::from(instruction) {
        end += u64::from(table.next()?);
        let step = table.next()?.cast_signed();
        if step != NO_LINE {
            line += i32::from(step);
        }
    }
    Some(line)
}

/// Since Python 3.11, an entry starts with a byte that has its top bit set, its form and its length.
pub(super) fn in_location_table(
    mut table: impl Iterator<Item = u8>,
    instruction: u32,
) -> Option<i32> {
    let mut end = 0;
    let mut line = 0_i32;
    while end <= instruction {
        let first = table.find(|byte| byte & 0x80 != 0)?;
        end += u32::from(first & 7) + 1;
        let step = match first >> 3 & 15 {
            form @ 10..=12 => i32::from(form) - 10,
            13 | 14 => signed_number(&mut table)?,
            _ => 0,
        };
        line = line.checked_add(step)?;
    }
    Some(line)
}

/// Six bits in each byte, the lowest first. The number's lowest bit is its sign.
fn signed_number(table: &mut impl Iterator<Item = u8>) -> Option<i32> {
    let mut number = 0;
    for shift in (0..30).step_by(6) {
        let byte = table.next()?;
        number |= i32::from(byte & 0x3f) << shift;
        if byte & 0x40 == 0 {
            return Some(if number & 1 == 0 { number >> 1 } else { -(number >> 1) });
        }
    }
    None
}
