//! Crosses the code that SpiderMonkey 102 generates on x86-64, which keeps no frame pointer.
//!
//! Each frame lies under a header: a return address, and a descriptor with the size and kind of
//! the caller's frame. `spidermonkey.h` takes the same steps in the kernel.

use super::registers::{Registers, StackCopy};

/// Nothing says how large the innermost frame is, so its header is looked for.
const MAX_FRAME_WORDS: u64 = 96;
/// All generated code lies in one region of this size.
const CODE_REGION: u64 = 1 << 31;
const KIND_OF_ENTRY: u64 = 3;
/// What the entry from C++ has pushed after its frame pointer.
const ENTRY_SAVED: u64 = 48;

/// The frame pointer of the entry from C++ that the generated frames on top of the stack came by.
pub(super) fn entry_frame(registers: &Registers, stack: StackCopy) -> Option<u64> {
    let top = registers.stack_pointer()?;
    let mut candidates = (0..MAX_FRAME_WORDS).filter_map(|word| top.checked_add(8 * word));
    candidates.find_map(|header| follow_headers(header, registers.program_counter, stack))
}

fn follow_headers(mut header: u64, code: u64, stack: StackCopy) -> Option<u64> {
    loop {
        let caller = stack.read(header, 8)?;
        let descriptor = stack.read(header.checked_add(8)?, 8)?;
        let header_words = descriptor >> 4 & 7;
        let caller_size = descriptor >> 8;
        let is_sound = (2..=4).contains(&header_words) && caller_size % 8 == 0;
        if !is_sound || caller.abs_diff(code) > CODE_REGION {
            return None;
        }
        header = header.checked_add(8 * header_words + caller_size)?;
        if descriptor & 15 == KIND_OF_ENTRY {
            return header.checked_add(ENTRY_SAVED);
        }
    }
}
