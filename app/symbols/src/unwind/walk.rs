//! Walks one sample's stack.

use super::registers::{Layout, Registers, StackCopy};
use super::rule::{Cfa, Description, GoFrame, Method, NextInChain, Rule};
use super::spidermonkey;
use crate::{Architecture, FrameAddress, FrameKind, RuntimeAddress};

/// More than a 64 KiB copy can hold, unless damaged rules go round in a circle.
const MAX_DEPTH: usize = 8192;

/// The executable memory of the sampled process.
pub trait ExecutableMemory {
    type Frame: Copy;

    /// The frame and rule at an address, or `None` if nothing executable is mapped there.
    fn locate(&mut self, address: FrameAddress) -> Option<(Self::Frame, &Rule)>;

    /// The frame that stands for a caller which is known to exist, but cannot be read.
    fn unknown_caller(&mut self) -> Option<Self::Frame>;

    /// Whether a call could return to this address.
    fn is_return_address(&mut self, address: RuntimeAddress) -> bool;

    /// What [`Binary::frame_depth`](crate::Binary::frame_depth) says of this address.
    fn frame_depth(&mut self, _address: RuntimeAddress) -> Option<u64> {
        None
    }
}

/// What a sample says of its thread in user space.
#[derive(Clone, Copy)]
pub struct UserState<'a> {
    pub architecture: Architecture,
    pub registers: Option<&'a Registers>,
    /// The bytes from the stack pointer up; empty if none were copied.
    pub stack: &'a [u8],
    /// The program counter, then the return addresses that the kernel found by frame pointers.
    pub chain: &'a [u64],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The entry point of the thread or fiber was reached.
    Complete,
    Truncated,
}

/// Appends the sample's frames to `frames`, leaf first.
pub fn unwind<Memory: ExecutableMemory>(
    state: UserState,
    memory: &mut Memory,
    frames: &mut Vec<Memory::Frame>,
) -> Ending {
    unwind_noting(state, memory, frames, |_| {})
}

/// Also gives `note` the stack pointer of each frame that lies in the copy.
#[inline]
pub fn unwind_noting<Memory: ExecutableMemory>(
    state: UserState,
    memory: &mut Memory,
    frames: &mut Vec<Memory::Frame>,
    mut note: impl FnMut(u64),
) -> Ending {
    let layout = Layout::of(state.architecture);
    let Some(&(mut registers)) = state.registers.filter(|_| !state.stack.is_empty()) else {
        let leaf = state.chain.first().copied().or(state.registers.map(Registers::program_counter));
        let Some(leaf) = leaf else { return Ending::Truncated };
        let callers = state.chain.get(1..).unwrap_or_default();
        return follow_chain(FrameAddress::interrupted_at(leaf), callers, layout, memory, frames);
    };
    let stack = StackCopy { start: registers.stack_pointer().unwrap_or(0), bytes: state.stack };
    let first_frame_pointer = registers.frame_pointer();

    let mut address = FrameAddress::interrupted_at(registers.program_counter);
    for _ in 0..MAX_DEPTH {
        let Some((frame, rule)) = memory.locate(address) else { break };
        frames.push(frame);
        note(registers.stack_pointer().unwrap_or(0));
        let is_signal_frame = rule.is_signal_frame();
        let is_convention = matches!(rule.0, Method::FramePointer | Method::PythonStub);
        let stepped = match rule.0 {
            Method::Root | Method::FiberRoot => return Ending::Complete,
            Method::Opaque => break,
            Method::Described(
                ref description @ Description { cfa: Cfa::Register(base, _), .. },
            ) if base == registers.layout.frame_pointer && registers.frame_pointer().is_none() => {
                let description = description.clone();
                recover_frame_pointer(address.instruction(), &mut registers, stack, memory)
                    .and_then(|()| description.apply(&mut registers, stack))
            }
            Method::Described(ref description) => description.apply(&mut registers, stack),
            Method::Inferred { ref description, has_record } => {
                let mut caller = registers;
                let caller = description.apply(&mut caller, stack).map(|()| caller);
                step_if_sound(caller, has_record, &mut registers, stack, memory)
            }
            // Go zeroes the outermost frame pointer.
            Method::Go(GoFrame { size: None, .. })
                if address.kind == FrameKind::Calling && registers.frame_pointer() == Some(0) =>
            {
                return Ending::Complete;
            }
            Method::Go(frame) => step_from_go(frame, &mut registers, stack),
            Method::PythonStub => step_from_python_stub(address, &mut registers, stack, memory),
            Method::OldSpiderMonkey => {
                step_from_spidermonkey(address, &mut registers, stack, memory)
            }
            Method::FramePointer => step_by_convention(address, &mut registers, stack, memory),
        };
        if stepped.is_none() {
            // Only a rule can vouch for a frame pointer that leads to another stack.
            if is_convention && registers.frame_pointer() < registers.stack_pointer() {
                break;
            }
            let callers = callers_in_chain(state.chain, first_frame_pointer, &registers, stack);
            let Some(callers) = callers else { break };
            frames.pop();
            return follow_chain(address, callers, layout, memory, frames);
        }
        if registers.program_counter == 0 {
            return Ending::Complete;
        }
        address = if is_signal_frame {
            FrameAddress::interrupted_at(registers.program_counter)
        } else {
            FrameAddress::returning_to(registers.program_counter)
        };
    }
    Ending::Truncated
}

/// For a thread that was found asleep, whose frame pointer no callee has saved.
#[cold]
fn recover_frame_pointer(
    address: RuntimeAddress,
    registers: &mut Registers,
    stack: StackCopy,
    memory: &mut impl ExecutableMemory,
) -> Option<()> {
    let frame = registers.stack_pointer()?.checked_add(memory.frame_depth(address)?)?;
    let return_address = RuntimeAddress(stack.read(frame.checked_add(8)?, 8)?);
    let is_frame = memory.is_return_address(return_address);
    is_frame.then(|| registers.set(registers.layout.frame_pointer, Some(frame)))
}

/// Goes from the frame at `address` along the kernel's chain, while every link is sound.
fn follow_chain<Memory: ExecutableMemory>(
    mut address: FrameAddress,
    callers: &[u64],
    layout: Option<&Layout>,
    memory: &mut Memory,
    frames: &mut Vec<Memory::Frame>,
) -> Ending {
    let mask = layout.map_or(u64::MAX, |layout| layout.address_mask);
    let mut callers = callers.iter().map(|caller| caller & mask);
    let mut skipped_caller = false;
    while let Some((frame, rule)) = memory.locate(address) {
        let is_root = matches!(rule.0, Method::Root | Method::FiberRoot);
        let is_described = matches!(rule.0, Method::Described(_));
        let next = rule.next_in_chain(layout);
        if skipped_caller {
            frames.extend(memory.unknown_caller());
        }
        frames.push(frame);
        if is_root {
            return Ending::Complete;
        }
        match callers.next().filter(|_| next != NextInChain::Unknown) {
            // Many fiber libraries end a stack so.
            Some(0) if is_described => return Ending::Complete,
            Some(caller) => address = FrameAddress::returning_to(caller),
            None => break,
        }
        skipped_caller = next == NextInChain::CallersCaller;
    }
    Ending::Truncated
}

/// The part of the kernel's chain that starts at the current frame pointer. Retracing the kernel's
/// walk through the copy proves that it passed there, although that lies beyond the copy.
fn callers_in_chain<'a>(
    chain: &'a [u64],
    first_frame_pointer: Option<u64>,
    registers: &Registers,
    stack: StackCopy,
) -> Option<&'a [u64]> {
    let wanted = registers.frame_pointer()?;
    let mut record = first_frame_pointer?;
    for position in 1..chain.len() {
        if record == wanted {
            return Some(&chain[position..]);
        }
        record = stack.read(record, registers.layout.word_size)?;
    }
    None
}

/// Takes an inferred `caller` if the frame pointer or a call instruction bears it out.
fn step_if_sound(
    caller: Option<Registers>,
    has_record: bool,
    registers: &mut Registers,
    stack: StackCopy,
    memory: &mut impl ExecutableMemory,
) -> Option<()> {
    let above_record = registers.frame_pointer().map(|record| record.wrapping_add(16));
    let caller = caller.filter(|caller| {
        caller.stack_pointer() == above_record
            || memory.is_return_address(RuntimeAddress(caller.program_counter))
    });
    match caller {
        Some(caller) => *registers = caller,
        None if has_record => step_by_frame_pointer(registers, stack)?,
        None => return None,
    }
    Some(())
}

fn step_by_convention(
    address: FrameAddress,
    registers: &mut Registers,
    stack: StackCopy,
    memory: &mut impl ExecutableMemory,
) -> Option<()> {
    if address.kind == FrameKind::Interrupted
        && step_from_bare_leaf(registers, stack, memory).is_some()
    {
        return Some(());
    }
    step_by_frame_pointer(registers, stack)
}

fn step_from_python_stub(
    address: FrameAddress,
    registers: &mut Registers,
    stack: StackCopy,
    memory: &mut impl ExecutableMemory,
) -> Option<()> {
    let top = registers.stack_pointer()?;
    // The stack is aligned only while the stub holds its padding.
    let is_padded = top % 16 == 0 && registers.frame_pointer() != Some(top);
    if is_padded && memory.is_return_address(RuntimeAddress(stack.read(top.checked_add(8)?, 8)?)) {
        return Description::bare(registers.layout, 16).apply(registers, stack);
    }
    step_by_convention(address, registers, stack, memory)
}

/// A whole run of generated frames is taken for one, since none of them has a name.
fn step_from_spidermonkey(
    address: FrameAddress,
    registers: &mut Registers,
    stack: StackCopy,
    memory: &mut impl ExecutableMemory,
) -> Option<()> {
    let Some(entry) = spidermonkey::entry_frame(registers, stack) else {
        return step_by_convention(address, registers, stack, memory);
    };
    registers.set(registers.layout.frame_pointer, Some(entry));
    step_by_frame_pointer(registers, stack)
}

fn step_by_frame_pointer(registers: &mut Registers, stack: StackCopy) -> Option<()> {
    let layout = registers.layout;
    let record = registers.frame_pointer()?;
    let word = u64::from(layout.word_size);
    if record < registers.stack_pointer()? || record % word != 0 {
        return None;
    }
    let previous = stack.read(record, layout.word_size)?;
    let return_address = stack.read(record.checked_add(word)?, layout.word_size)?;
    // A zero here is more likely junk than the mark of an outermost frame.
    registers.program_counter = Some(return_address & layout.address_mask).filter(|&pc| pc != 0)?;
    registers.set(layout.frame_pointer, Some(previous));
    // On aarch64 the record can lie anywhere in its frame, so this is only a lower bound.
    registers.set(layout.stack_pointer, record.checked_add(2 * word));
    Some(())
}

/// Undescribed code that has not made its frame, or makes none, still has its return address on
/// top of the stack, or just under the frame pointer that it has pushed.
fn step_from_bare_leaf(
    registers: &mut Registers,
    stack: StackCopy,
    memory: &mut impl ExecutableMemory,
) -> Option<()> {
    let layout = registers.layout;
    let top = registers.stack_pointer()?;
    if layout.has_link_register {
        return step_by_link_register(registers, stack, memory);
    } else if registers.frame_pointer() == Some(top) {
        return None;
    }
    let pushed = stack.read(top, layout.word_size) == registers.frame_pointer();
    let size = layout.call_size() * if pushed { 2 } else { 1 };
    let slot = top.checked_add_signed(size - layout.call_size())?;
    if !memory.is_return_address(RuntimeAddress(stack.read(slot, layout.word_size)?)) {
        return None;
    }
    Description::bare(layout, size).apply(registers, stack)
}

/// Undescribed code, such as aarch64's vDSO, that has made a frame record has saved this register
/// there. If it has also made a call, the register leads back into itself, which has no rules.
fn step_by_link_register(
    registers: &mut Registers,
    stack: StackCopy,
    memory: &mut impl ExecutableMemory,
) -> Option<()> {
    let layout = registers.layout;
    let link = registers.get(layout.return_address)? & layout.address_mask;
    let slot = registers.frame_pointer().and_then(|record| record.checked_add(8));
    let saved = slot.and_then(|slot| stack.read(slot, 8)).map(|word| word & layout.address_mask);
    let (_, rule) = memory.locate(FrameAddress::returning_to(link))?;
    if !matches!(rule.0, Method::Described(_)) || saved == Some(link) {
        return None;
    }
    Description::bare(layout, 0).apply(registers, stack)
}

fn step_from_go(frame: GoFrame, registers: &mut Registers, stack: StackCopy) -> Option<()> {
    let layout = registers.layout;
    let Some(size) = frame.size else {
        // Without a record, the return address is on the stack that the function has left.
        return if frame.has_record { step_by_frame_pointer(registers, stack) } else { None };
    };
    // Assembly may use the frame pointer for something else.
    let record = registers.stack_pointer()?.checked_add_signed(size.checked_sub(16)?);
    if frame.has_record && (layout.has_link_register || record == registers.frame_pointer()) {
        return step_by_frame_pointer(registers, stack);
    }
    Description::bare(layout, size).apply(registers, stack)
}
