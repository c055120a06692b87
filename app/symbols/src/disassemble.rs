//! A function's instructions as text, for x86 in AT&T syntax and for aarch64.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, Formatter, GasFormatter};
use yaxpeax_arch::{Decoder as _, U8Reader};
use yaxpeax_arm::armv8::a64;

use crate::{Architecture, Binary, ElfAddress, Error};

/// Far more than any function; a larger range comes from a damaged symbol.
const MAX_SIZE: u64 = 16 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub address: ElfAddress,
    pub length: u8,
    pub text: String,
    /// Where a direct call or jump leads.
    pub target: Option<ElfAddress>,
}

/// `range` must start at an instruction. Other architectures give no instructions.
pub fn disassemble(binary: &Binary, range: Range<ElfAddress>) -> Result<Vec<Instruction>, Error> {
    let offset = binary.file_offset(range.start).map(|offset| offset.0);
    let offset = offset.ok_or_else(|| Error::damaged("the function's code is not in it"))?;
    let code = binary.read_at(offset, range.end.0.saturating_sub(range.start.0).min(MAX_SIZE))?;
    Ok(match binary.architecture() {
        Architecture::X86_64 => x86(64, &code, range.start.0),
        Architecture::X86 => x86(32, &code, range.start.0),
        Architecture::Aarch64 => aarch64(&code, range.start.0),
        Architecture::Arm | Architecture::Other => Vec::new(),
    })
}

fn x86(bits: u32, code: &[u8], start: u64) -> Vec<Instruction> {
    let mut formatter = GasFormatter::new();
    let options = formatter.options_mut();
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_first_operand_char_index(8);
    options.set_space_after_operand_separator(true);
    options.set_rip_relative_addresses(true);
    let decoded = Decoder::with_ip(bits, code, start, DecoderOptions::NONE).into_iter();
    let instructions = decoded.map(|instruction| {
        let mut text = String::new();
        formatter.format(&instruction, &mut text);
        let target = Some(instruction.near_branch_target()).filter(|&target| target != 0);
        let address = ElfAddress(instruction.ip());
        let length = instruction.len() as u8;
        Instruction { address, length, text, target: target.map(ElfAddress) }
    });
    instructions.collect()
}

fn aarch64(code: &[u8], start: u64) -> Vec<Instruction> {
    let instructions = code.as_chunks::<4>().0.iter().zip(0..).map(|(word, index)| {
        let address = start.wrapping_add(4 * index);
        let (text, target) = match a64::InstDecoder::default().decode(&mut U8Reader::new(word)) {
            Ok(instruction) => aarch64_text(&instruction, address),
            Err(_) => (format!(".inst {:#010x}", u32::from_le_bytes(*word)), None),
        };
        Instruction { address: ElfAddress(address), length: 4, text, target }
    });
    instructions.collect()
}

/// The decoder prints distances, such as `$+0x10`; readers want addresses.
fn aarch64_text(instruction: &a64::Instruction, address: u64) -> (String, Option<ElfAddress>) {
    let text = instruction.to_string();
    let distance = instruction.operands.iter().find_map(|operand| match operand {
        a64::Operand::PCOffset(distance) => Some(*distance),
        _ => None,
    });
    let (Some(distance), Some((front, _))) = (distance, text.split_once('$')) else {
        return (text, None);
    };
    let base = if instruction.opcode == a64::Opcode::ADRP { address & !0xfff } else { address };
    let target = base.wrapping_add_signed(distance);
    let is_branch = ["b", "cb", "tb"].iter().any(|start| front.starts_with(start));
    (format!("{front}{target:#x}"), is_branch.then_some(ElfAddress(target)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listing(instructions: Vec<Instruction>) -> Vec<(u64, String, Option<u64>)> {
        let row = |row: Instruction| (row.address.0, row.text, row.target.map(|target| target.0));
        instructions.into_iter().map(row).collect()
    }

    #[test]
    fn x86_reads_like_objdump() {
        let code = [0x48, 0x89, 0xe5, 0xe8, 0xf8, 0x00, 0x00, 0x00, 0xc3];
        let expected = [
            (0x1000, "mov     %rsp, %rbp".into(), None),
            (0x1003, "call    0x1100".into(), Some(0x1100)),
            (0x1008, "ret".into(), None),
        ];
        assert_eq!(listing(x86(64, &code, 0x1000)), expected);
    }

    #[test]
    fn aarch64_shows_addresses_and_survives_data() {
        let code = [0x97ff_fffc_u32, 0xb000_0010, 0xd65f_03c0, 0xffff_ffff].map(u32::to_le_bytes);
        let expected = [
            (0x1010, "bl 0x1000".into(), Some(0x1000)),
            (0x1014, "adrp x16, 0x2000".into(), None),
            (0x1018, "ret".into(), None),
            (0x101c, ".inst 0xffffffff".into(), None),
        ];
        assert_eq!(listing(aarch64(&code.concat(), 0x1010)), expected);
    }
}
