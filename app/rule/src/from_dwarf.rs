//! Turns a row of call frame information into a rule.

use gimli::{
    AArch64, CfaRule, EndianSlice, Endianity, FrameDescriptionEntry, Operation, Register,
    RegisterRule, UnwindContextStorage, UnwindSection, UnwindTableRow, X86_64,
};

use crate::{Kind, Rule};

const IS_X86: bool = cfg!(target_arch = "x86_64");
const SP: Register = if IS_X86 { X86_64::RSP } else { AArch64::SP };
const FP: Register = if IS_X86 { X86_64::RBP } else { AArch64::X29 };

impl Rule {
    /// `row` is one of `entry`'s. A signal's trampoline is for the caller to recognize.
    pub fn from_row<'a, Order: Endianity>(
        row: &UnwindTableRow<usize, impl UnwindContextStorage<usize>>,
        section: &impl UnwindSection<EndianSlice<'a, Order>>,
        entry: &FrameDescriptionEntry<EndianSlice<'a, Order>>,
    ) -> Self {
        convert(row, section, entry).unwrap_or(Self::plain(Kind::Unknown))
    }
}

fn convert<'a, Order: Endianity>(
    row: &UnwindTableRow<usize, impl UnwindContextStorage<usize>>,
    section: &impl UnwindSection<EndianSlice<'a, Order>>,
    entry: &FrameDescriptionEntry<EndianSlice<'a, Order>>,
) -> Option<Rule> {
    let saved_at = |register| match row.register(register) {
        None | Some(RegisterRule::SameValue) => Some(0),
        Some(RegisterRule::Offset(offset)) => Some(offset),
        Some(_) => None,
    };
    let return_register = entry.cie().return_address_register();
    let return_address = saved_at(return_register).filter(|&offset| offset != 0 || !IS_X86);
    let rule = match (row.cfa(), row.register(return_register)) {
        (_, Some(RegisterRule::Undefined)) => return Some(Rule::plain(Kind::Outermost)),
        // `longjmp` and its like, whose caller's stack pointer is not the CFA.
        _ if saved_at(SP) != Some(0) => return None,
        (
            &CfaRule::RegisterAndOffset { register: SP, offset },
            Some(RegisterRule::Register(at)),
        ) => Rule::new(Kind::ReturnInRegister, offset, 0, saved_at(FP)?)?.with_register(at.0)?,
        (&CfaRule::RegisterAndOffset { register, offset }, _) => {
            let of_kind = |kind| Rule::new(kind, offset, return_address?, saved_at(FP)?);
            match register {
                SP => of_kind(Kind::FromSp)?,
                FP => of_kind(Kind::FromFp)?,
                _ => of_kind(Kind::FromRegister)?.with_register(register.0)?,
            }
        }
        (CfaRule::Expression(cfa), _) => {
            let expression = cfa.get(section).ok()?;
            if let Some(pushed_at) = plt_push(expression.0.slice()) {
                return Rule::new(Kind::Plt, 8, return_address?, 0)?.with_register(pushed_at);
            }
            let offset = load_from_fp(expression.operations(entry.cie().encoding()))?;
            Rule::new(Kind::Realigned, offset, return_address?, 0)?
        }
    };
    Some(rule.with_rbx(saved_at(X86_64::RBX)))
}

/// Linkers write `rsp + 8 + ((rip & 15) >= N) * 8`. This gives N.
fn plt_push(expression: &[u8]) -> Option<u16> {
    match *expression {
        [0x77, 8, 0x80, 0, 0x3f, 0x1a, literal @ 0x30..0x40, 0x2a, 0x33, 0x24, 0x22] => {
            Some((literal - 0x30).into())
        }
        _ => None,
    }
}

/// The offset in an expression that does nothing but load from the frame pointer plus an offset.
fn load_from_fp(mut operations: gimli::OperationIter<impl gimli::Reader>) -> Option<i64> {
    let mut next = || operations.next().ok();
    match (next()??, next()??, next()?) {
        (Operation::RegisterOffset { register: FP, offset, .. }, Operation::Deref { .. }, None) => {
            Some(offset)
        }
        _ => None,
    }
}
