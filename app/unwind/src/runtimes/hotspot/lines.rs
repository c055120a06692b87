//! A method's table of lines: steps in the bytecode and in the source, in no particular order.

const END: u8 = 0;
/// Two packed numbers follow. Any other byte holds both steps itself.
const LONG_STEPS: u8 = 0xff;
/// In a packed number, a byte from here on is followed by another.
const HIGH_BYTE: u8 = 192;

/// The line of the last entry at or before `bytecode`. `None` if the table is cut short.
pub(super) fn line_at(table: &[u8], bytecode: u32, byte_excess: u8) -> Option<u32> {
    let mut bytes = table.iter().copied();
    let mut start = 0_u32;
    let mut line = 0_u32;
    let mut best = None;
    loop {
        let [code_step, line_step] = match bytes.next()? {
            END => return best.map(|(_, line)| line),
            LONG_STEPS => [signed(&mut bytes, byte_excess)?, signed(&mut bytes, byte_excess)?],
            both => [both >> 3, both & 7].map(i32::from),
        };
        start = start.wrapping_add_signed(code_step);
        line = line.wrapping_add_signed(line_step);
        if start == bytecode {
            return Some(line);
        } else if start < bytecode && best.is_none_or(|(best_start, _)| start >= best_start) {
            best = Some((start, line));
        }
    }
}

/// The sign is in the lowest bit.
fn signed(bytes: &mut impl Iterator<Item = u8>, byte_excess: u8) -> Option<i32> {
    let mut number = 0_u32;
    for shift in [0, 6, 12, 18, 24] {
        let byte = bytes.next()?;
        number = number.wrapping_add(u32::from(byte.checked_sub(byte_excess)?) << shift);
        if byte < HIGH_BYTE {
            break;
        }
    }
    Some((number >> 1).cast_signed() ^ -(number & 1).cast_signed())
}
