//! What placing probes needs to know of one x86-64 instruction.

use iced_x86::{Decoder, DecoderOptions, Mnemonic, OpKind, Register};

use crate::ElfAddress;

/// When a conditional jump is taken: the low four bits of its opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition(u8);

impl Condition {
    pub fn holds(self, flags: u64) -> bool {
        let [carry, parity, zero, sign, overflow] =
            [0, 2, 6, 7, 11].map(|bit| flags >> bit & 1 == 1);
        let is_less = sign != overflow;
        let tests = [overflow, carry, zero, carry || zero, sign, parity, is_less, is_less || zero];
        tests[usize::from(self.0 >> 1)] != (self.0 & 1 == 1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Flow {
    Next,
    Call(Option<ElfAddress>),
    Return,
    Jump {
        to: ElfAddress,
        condition: Option<Condition>,
    },
    /// `loop`, `jrcxz` and `xbegin`, which depend on more than the flags.
    LocalBranch(ElfAddress),
    JumpToRegister(u8),
    JumpThroughMemory {
        is_table: bool,
    },
    /// Compilers mark the jump of a `switch` as exempt from branch tracking.
    Switch,
    Trap,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Instruction {
    pub length: u8,
    pub flow: Flow,
    /// What an operand relative to the instruction pointer refers to.
    pub reference: Option<ElfAddress>,
    pub takes_probe: bool,
    /// The kernel carries it out itself, which is several times faster than stepping through it.
    pub is_emulated: bool,
    /// It changes no memory, no argument and not the stack pointer.
    pub keeps_entry_state: bool,
    pub is_padding: bool,
    pub starts_with_lock: bool,
    /// Direct control flow leads here from the function's start.
    pub is_reached: bool,
}

const LOCK: u8 = 0xf0;
const BRANCH_EXEMPTION: u8 = 0x3e;
/// The kernel refuses `lock` and these segment overrides, and does so in silence for a file that is
/// mapped later.
const REFUSED_PREFIXES: [u8; 5] = [0x26, 0x2e, 0x36, BRANCH_EXEMPTION, LOCK];
const OPERAND_SIZE: u8 = 0x66;
/// Some kernels take the opcode after these for a jump or a push, and carry that out instead.
const VECTOR_ENCODINGS: [u8; 4] = [0x62, 0x8f, 0xc4, 0xc5];

fn is_prefix(byte: &u8) -> bool {
    REFUSED_PREFIXES.contains(byte) || matches!(byte, 0x40..=0x4f | 0x64..=0x67 | 0xf2 | 0xf3)
}

impl Instruction {
    /// `None` if `code` does not start with a whole instruction.
    pub fn decode(code: &[u8], address: u64, is_reached: bool) -> Option<Self> {
        let decoded = Decoder::with_ip(64, code, address, DecoderOptions::NONE).decode();
        if decoded.is_invalid() {
            return None;
        }
        let bytes = &code[..decoded.len()];
        let (prefixes, opcode) =
            bytes.split_at(bytes.iter().take_while(|it| is_prefix(it)).count());
        let flow = flow(&decoded, prefixes, opcode);
        let is_odd_branch = flow != Flow::Next && prefixes.contains(&OPERAND_SIZE);
        let is_relative = decoded.memory_base() == Register::RIP;
        Some(Self {
            length: bytes.len() as u8,
            flow,
            reference: is_relative.then(|| ElfAddress(decoded.memory_displacement64())),
            takes_probe: !prefixes.iter().any(|prefix| REFUSED_PREFIXES.contains(prefix))
                && opcode.first().is_some_and(|first| !VECTOR_ENCODINGS.contains(first))
                && !is_odd_branch
                && !is_system_instruction(opcode),
            is_emulated: matches!(bytes, [0x50..=0x57] | [0x41, 0x50..=0x57])
                || matches!(flow, Flow::Jump { .. }),
            keeps_entry_state: keeps_entry_state(&decoded),
            is_padding: matches!(decoded.mnemonic(), Mnemonic::Nop | Mnemonic::Int3),
            starts_with_lock: bytes[0] == LOCK,
            is_reached,
        })
    }
}

/// Input and output, interrupts, system calls, and the loading of flags and segment registers.
fn is_system_instruction(opcode: &[u8]) -> bool {
    matches!(
        opcode,
        [0x6c..=0x6f | 0x8e | 0x9c | 0x9d | 0xca..=0xcf | 0xe4..=0xe7 | 0xec..=0xef, ..]
            | [0xf1 | 0xf4 | 0xfa | 0xfb, ..]
            | [0x0f, 0x00..=0x0b | 0x30..=0x37 | 0xb9 | 0xff, ..]
    )
}

fn flow(decoded: &iced_x86::Instruction, prefixes: &[u8], opcode: &[u8]) -> Flow {
    let is_direct = decoded.op0_kind() == OpKind::NearBranch64;
    let to = ElfAddress(decoded.near_branch_target());
    match (decoded.mnemonic(), opcode) {
        (Mnemonic::Ret, _) => Flow::Return,
        (Mnemonic::Call, _) => Flow::Call(is_direct.then_some(to)),
        (Mnemonic::Jmp, _) if is_direct => Flow::Jump { to, condition: None },
        (Mnemonic::Jmp, _) if prefixes.contains(&BRANCH_EXEMPTION) => Flow::Switch,
        (Mnemonic::Jmp, _) if decoded.op0_kind() == OpKind::Register => {
            Flow::JumpToRegister((decoded.op0_register() as u8).wrapping_sub(Register::RAX as u8))
        }
        (Mnemonic::Jmp, _) => {
            Flow::JumpThroughMemory { is_table: decoded.memory_index() != Register::None }
        }
        (Mnemonic::Ud0 | Mnemonic::Ud1 | Mnemonic::Ud2 | Mnemonic::Int3 | Mnemonic::Hlt, _) => {
            Flow::Trap
        }
        (_, [code @ 0x70..=0x7f, ..] | [0x0f, code @ 0x80..=0x8f, ..]) => {
            Flow::Jump { to, condition: Some(Condition(code & 0xf)) }
        }
        _ if is_direct => Flow::LocalBranch(to),
        _ => Flow::Next,
    }
}

fn keeps_entry_state(decoded: &iced_x86::Instruction) -> bool {
    use Mnemonic::*;
    use Register::{EAX, ECX, R8, R8D, R12, R12D, RAX, RCX};
    let target = decoded.op0_register();
    let is_spare = [RAX, EAX, RCX, ECX].contains(&target)
        || (R8..=R12).contains(&target)
        || (R8D..=R12D).contains(&target)
        || (Register::XMM0..=Register::ZMM31).contains(&target);
    match decoded.mnemonic() {
        Endbr64 | Nop | Test | Cmp => true,
        Mov | Movzx | Movsxd | Lea | Xor | Pxor | Vpxor | Vxorps | Vxorpd | Vmovd | Vmovq => {
            is_spare
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(code: &[u8]) -> Instruction {
        Instruction::decode(code, 0x1000, true).unwrap()
    }

    #[test]
    fn conditions_follow_the_flags_of_a_comparison() {
        // What `cmp` leaves for 1 and 2, for 2 and 2, and for -1 and 2.
        let flags = [0x85, 0x44, 0x80];
        let taken = |opcode: u8| match decode(&[opcode, 0x10]).flow {
            Flow::Jump { to: ElfAddress(0x1012), condition: Some(condition) } => {
                flags.map(|flags| condition.holds(flags))
            }
            other => panic!("{other:?}"),
        };
        let [below, not_equal, above, less, at_least] = [0x72, 0x75, 0x77, 0x7c, 0x7d].map(taken);
        assert_eq!(below, [true, false, false]);
        assert_eq!(not_equal, [true, false, true]);
        assert_eq!(above, [false, false, true]);
        assert_eq!(less, [true, false, true]);
        assert_eq!(at_least, [false, true, false]);
    }

    #[test]
    fn what_kernels_refuse_or_misread_takes_no_probe() {
        let vzeroupper = [0xc5, 0xf8, 0x77];
        let lock_inc = [0xf0, 0xff, 0x07];
        for code in [&vzeroupper[..], &lock_inc, &[0x0f, 0x05], &[0xcc]] {
            assert!(!decode(code).takes_probe, "{code:x?}");
        }
        assert_eq!(decode(&vzeroupper).flow, Flow::Next);
        assert!(decode(&[0xf3, 0xc3]).takes_probe);
        assert_eq!(decode(&[0x41, 0xff, 0xe3]).flow, Flow::JumpToRegister(11));
    }
}
