//! Infers the frame of x86-64 code that no table describes, by following it to a `ret`.
//!
//! Whatever the code does to the stack on that way undoes the frame, so no function's start need
//! be known. A call that never returns can lead astray, so the walk checks what it finds.

use std::collections::VecDeque;

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};
use rustc_hash::FxHashSet;

use super::frame_depth::successors;
use super::registers::Layout;
use super::rule::{Cfa, Description, Method, Place};
use crate::{Architecture, Binary, ElfAddress, FileOffset, FrameKind};

const MAX_INSTRUCTIONS: usize = 2000;
const WINDOW_SIZE: u64 = 4096;
const MAX_INSTRUCTION_SIZE: u64 = 15;

/// A place on the stack, by its distance from a register's value at the start of the way.
#[derive(Clone, Copy, PartialEq)]
struct Slot {
    from_frame_pointer: bool,
    distance: i64,
}

impl Slot {
    fn moved(self, by: i64) -> Self {
        Self { distance: self.distance.wrapping_add(by), ..self }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum FramePointer {
    Unchanged,
    PointsTo(Slot),
    LoadedFrom(Slot),
    Overwritten,
}

#[derive(Clone, Copy)]
struct State {
    /// Unknown after an `alloca`, until it is restored from the frame pointer.
    stack_pointer: Option<Slot>,
    frame_pointer: FramePointer,
    /// Where the unchanged frame pointer was pushed on the way.
    pushed: Option<Slot>,
    /// The frame pointer was set on the way, so at the start it was still the caller's.
    makes_record: bool,
}

impl Binary {
    pub(super) fn inferred_method(
        &self,
        address: ElfAddress,
        kind: FrameKind,
        layout: &Layout,
    ) -> Option<Method> {
        if self.architecture() != Architecture::X86_64 {
            return None;
        }
        let start = State {
            stack_pointer: Some(Slot { from_frame_pointer: false, distance: 0 }),
            frame_pointer: FramePointer::Unchanged,
            pushed: None,
            makes_record: false,
        };
        let mut window = Window { binary: self, start: 0, bytes: Vec::new() };
        let mut visited = FxHashSet::default();
        let first = (kind.resumes_at(address).0, start, kind == FrameKind::Calling);
        let mut pending = VecDeque::from([first]);
        while let Some((at, state, follows_call)) = pending.pop_front() {
            if visited.len() == MAX_INSTRUCTIONS || !visited.insert(at) {
                continue;
            }
            let Some(instruction) = window.decode(at) else { continue };
            if follows_call && lies_between_functions(&instruction) {
                continue;
            }
            if instruction.mnemonic() == Mnemonic::Ret && instruction.op_count() == 0 {
                return state.method_at_return(layout);
            }
            let after = state.after(&instruction);
            let is_call = instruction.mnemonic() == Mnemonic::Call;
            pending.extend(successors(&instruction).map(|next| (next, after, is_call)));
        }
        None
    }
}

/// Padding or a prologue. After a call, it shows that the call never returns.
fn lies_between_functions(instruction: &Instruction) -> bool {
    match instruction.mnemonic() {
        Mnemonic::Nop => instruction.len() > 1,
        Mnemonic::Endbr64 => true,
        Mnemonic::Push => instruction.op0_register() == Register::RBP,
        _ => false,
    }
}

impl State {
    fn after(mut self, instruction: &Instruction) -> Self {
        let target = instruction.op0_register();
        let amount = instruction.try_immediate(1).ok().map(u64::cast_signed);
        match (instruction.mnemonic(), target, instruction.op1_register()) {
            (Mnemonic::Cmp | Mnemonic::Test | Mnemonic::Call | Mnemonic::Jmp, ..) => {}
            (Mnemonic::Push | Mnemonic::Pushfq, ..) => {
                self.move_stack_pointer(Some(-8));
                if target == Register::RBP && self.frame_pointer == FramePointer::Unchanged {
                    self.pushed = self.stack_pointer;
                }
            }
            (Mnemonic::Pop, Register::RBP, _) => self.pop_frame_pointer(),
            (Mnemonic::Pop, Register::RSP, _) => self.stack_pointer = None,
            (Mnemonic::Pop | Mnemonic::Popfq, ..) => self.move_stack_pointer(Some(8)),
            (Mnemonic::Leave, ..) => {
                self.stack_pointer = self.value_of(Register::RBP);
                self.pop_frame_pointer();
            }
            (Mnemonic::Add, Register::RSP, _) => self.move_stack_pointer(amount),
            (Mnemonic::Sub, Register::RSP, _) => {
                self.move_stack_pointer(amount.map(i64::wrapping_neg));
            }
            (Mnemonic::Lea, Register::RSP, _) => self.stack_pointer = self.operand(instruction),
            (Mnemonic::Mov, Register::RSP, source) => self.stack_pointer = self.value_of(source),
            (_, Register::RSP, _) => self.stack_pointer = None,
            (Mnemonic::Mov, Register::RBP, Register::RSP) => {
                self.frame_pointer =
                    self.stack_pointer.map_or(FramePointer::Overwritten, FramePointer::PointsTo);
                self.makes_record = true;
            }
            (Mnemonic::Mov, Register::RBP, _) => self.load_frame_pointer(self.operand(instruction)),
            (_, Register::RBP | Register::EBP, _) => self.frame_pointer = FramePointer::Overwritten,
            _ => {}
        }
        self
    }

    fn move_stack_pointer(&mut self, by: Option<i64>) {
        self.stack_pointer = self.stack_pointer.zip(by).map(|(slot, by)| slot.moved(by));
    }

    fn pop_frame_pointer(&mut self) {
        self.load_frame_pointer(self.stack_pointer);
        self.move_stack_pointer(Some(8));
    }

    fn load_frame_pointer(&mut self, from: Option<Slot>) {
        self.frame_pointer = match from {
            None => FramePointer::Overwritten,
            Some(_) if from == self.pushed => FramePointer::Unchanged,
            Some(slot) => FramePointer::LoadedFrom(slot),
        };
    }

    fn value_of(&self, register: Register) -> Option<Slot> {
        match (register, self.frame_pointer) {
            (Register::RSP, _) => self.stack_pointer,
            (Register::RBP, FramePointer::PointsTo(slot)) => Some(slot),
            (Register::RBP, FramePointer::Unchanged) => {
                Some(Slot { from_frame_pointer: true, distance: 0 })
            }
            _ => None,
        }
    }

    /// The place that the instruction's second operand names.
    fn operand(&self, instruction: &Instruction) -> Option<Slot> {
        if instruction.op1_kind() != OpKind::Memory || instruction.memory_index() != Register::None
        {
            return None;
        }
        let base = self.value_of(instruction.memory_base())?;
        Some(base.moved(instruction.memory_displacement64().cast_signed()))
    }

    fn method_at_return(self, layout: &Layout) -> Option<Method> {
        let cfa = self.stack_pointer.filter(|slot| slot.distance >= 0)?.moved(8);
        let saved = match self.frame_pointer {
            FramePointer::Unchanged => None,
            FramePointer::LoadedFrom(slot) if slot.from_frame_pointer == cfa.from_frame_pointer => {
                Some(Place::At(slot.distance.wrapping_sub(cfa.distance)))
            }
            _ => return None,
        };
        let has_record = saved == Some(Place::At(-16)) && !self.makes_record;
        let base = if cfa.from_frame_pointer { layout.frame_pointer } else { layout.stack_pointer };
        let description = Description {
            cfa: Cfa::Register(base, cfa.distance),
            saved: saved.into_iter().map(|place| (layout.frame_pointer, place)).collect(),
            ..Description::bare(layout, 0)
        };
        Some(Method::Inferred { description, has_record })
    }
}

/// The part of the code that was read last.
struct Window<'a> {
    binary: &'a Binary,
    start: u64,
    bytes: Vec<u8>,
}

impl Window<'_> {
    fn decode(&mut self, address: u64) -> Option<Instruction> {
        let FileOffset(offset) = self.binary.file_offset(ElfAddress(address))?;
        if self.bytes.is_empty() || offset.wrapping_sub(self.start) >= WINDOW_SIZE {
            let rest = self.binary.size().checked_sub(offset)?;
            let length = rest.min(WINDOW_SIZE + MAX_INSTRUCTION_SIZE);
            self.bytes = self.binary.read_at(offset, length).ok()?;
            self.start = offset;
        }
        let code = self.bytes.get((offset - self.start) as usize..)?;
        Some(Decoder::with_ip(64, code, address, DecoderOptions::NONE).decode())
    }
}
