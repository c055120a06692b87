//! Finds a lost frame pointer from the stack pointer, by following a function's machine code.
//!
//! Of a thread that was found asleep, `/proc` gives only the stack pointer and program counter,
//! and call frame information stops tracking the first once a function has set up its frame.

use std::collections::HashMap;

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};

use crate::{Architecture, Binary, ElfAddress};

const MAX_FUNCTION_SIZE: u64 = 256 << 10;

/// Unknown before the frame is set up, after an `alloca`, and where paths disagree.
type Depth = Option<u64>;

impl Binary {
    /// How far the stack pointer is below the frame pointer at the instruction that holds
    /// `address`, if every path there agrees. For x86-64 only.
    pub fn frame_depth(&self, address: ElfAddress) -> Option<u64> {
        let function = self.function_range(address)?;
        let size = function.end.0.checked_sub(function.start.0)?;
        if self.architecture() != Architecture::X86_64 || size > MAX_FUNCTION_SIZE {
            return None;
        }
        let code = self.read_at(self.file_offset(function.start)?.0, size).ok()?;
        depth_at(&code, address.0.checked_sub(function.start.0)?)
    }
}

fn depth_at(code: &[u8], offset: u64) -> Depth {
    let mut decoder = Decoder::new(64, code, DecoderOptions::NONE);
    let mut depths = HashMap::<u64, Depth>::new();
    let mut pending = vec![(0, None)];
    let mut found = None;
    while let Some((at, mut depth)) = pending.pop() {
        // An instruction is visited again only to make its depth unknown, so this ends.
        match depths.get(&at) {
            Some(&known) if known == depth || known.is_none() => continue,
            Some(_) => depth = None,
            None if at >= code.len() as u64 => continue,
            None => {}
        }
        depths.insert(at, depth);
        decoder.set_position(at as usize).ok()?;
        decoder.set_ip(at);
        let instruction = decoder.decode();
        if (at..instruction.next_ip()).contains(&offset) {
            found = depth;
        }
        let depth = depth_after(&instruction, depth);
        pending.extend(successors(&instruction).map(|next| (next, depth)));
    }
    found
}

fn depth_after(instruction: &Instruction, depth: Depth) -> Depth {
    let amount = || instruction.try_immediate(1).ok();
    match (instruction.mnemonic(), instruction.op0_register(), instruction.op1_register()) {
        (Mnemonic::Mov, Register::RBP, Register::RSP) => Some(0),
        (Mnemonic::Push | Mnemonic::Pushfq, ..) => Some(depth?.wrapping_add(8)),
        (Mnemonic::Pop | Mnemonic::Popfq, ..) => depth?.checked_sub(8),
        (Mnemonic::Sub, Register::RSP, _) => Some(depth?.wrapping_add(amount()?)),
        (Mnemonic::Add, Register::RSP, _) => Some(depth?.wrapping_sub(amount()?)),
        (Mnemonic::Cmp, ..) => depth,
        (Mnemonic::Leave, ..) | (_, Register::RSP, _) => None,
        _ => depth,
    }
}

pub(super) fn successors(instruction: &Instruction) -> impl Iterator<Item = u64> {
    use Mnemonic::{Call, Hlt, INVALID, Int3, Jmp, Ret, Ud2};
    let goes_on = !matches!(instruction.mnemonic(), Jmp | Ret | Ud2 | Hlt | Int3 | INVALID);
    let jumps = instruction.op0_kind() == OpKind::NearBranch64 && instruction.mnemonic() != Call;
    let next = goes_on.then(|| instruction.next_ip());
    next.into_iter().chain(jumps.then(|| instruction.near_branch64()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `push %rbp; mov %rsp,%rbp; push %rbx; sub $24,%rsp`
    const PROLOGUE: [u8; 9] = [0x55, 0x48, 0x89, 0xe5, 0x53, 0x48, 0x83, 0xec, 0x18];
    const CALL: [u8; 5] = [0xe8, 0, 1, 0, 0];

    fn depth_in_call_after(body: &[u8]) -> Depth {
        let code = [&PROLOGUE, body, &CALL].concat();
        depth_at(&code, code.len() as u64 - 1)
    }

    #[test]
    fn the_depth_is_known_only_where_it_is_certain() {
        for (what, body, depth) in [
            ("nothing", &[][..], Some(32)),
            ("two arguments on the stack", &[0x50, 0x6a, 0x07], Some(48)),
            ("add $-128", &[0x48, 0x83, 0xc4, 0x80], Some(160)),
            ("a jump over an early return", &[0x74, 0x02, 0xc9, 0xc3], Some(32)),
            ("a push on one path only", &[0x74, 0x01, 0x50], None),
            ("a loop that pushes", &[0x50, 0x75, 0xfd], None),
            ("alloca", &[0x48, 0x29, 0xc4], None),
            ("realignment", &[0x48, 0x83, 0xe4, 0xe0], None),
        ] {
            assert_eq!(depth_in_call_after(body), depth, "after {what}");
        }
    }
}
