//! How to get from one frame's registers to its caller's.

use super::expression::evaluate;
use super::registers::{Layout, Registers, StackCopy};

/// How to unwind at one instruction. Most instructions share a few hundred rules.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Rule(pub(super) Method);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Method {
    /// A thread's outermost frame.
    Root,
    /// The code that ends a fiber, whose address stands where a first caller's would.
    FiberRoot,
    Described(Description),
    /// Read from the machine code, and so to be checked against the stack.
    Inferred {
        description: Description,
        has_record: bool,
    },
    /// Code without call frame information, which by convention keeps a frame pointer.
    FramePointer,
    /// Generated code in a Python process. The stub through which `-X perf` calls each function
    /// holds one word of padding, and leaves the frame pointer as it is.
    PythonStub,
    /// Generated code in a process of SpiderMonkey 102 or older.
    OldSpiderMonkey,
    Go(GoFrame),
    /// Nothing is known about the code.
    Opaque,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct GoFrame {
    /// With the return address. `None` where the stack pointer may be on another stack.
    pub size: Option<i64>,
    /// Whether the frame pointer points to this frame's return address.
    pub has_record: bool,
}

/// What the frame pointer leads to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum NextInChain {
    Caller,
    /// The frame has left it alone, so a walk along frame pointers skips the caller.
    CallersCaller,
    Unknown,
}

/// One row of a call frame table.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Description {
    /// The canonical frame address: the caller's stack pointer.
    pub cfa: Cfa,
    pub return_address: Place,
    /// Registers that are not listed keep their values.
    pub saved: Box<[(u16, Place)]>,
    /// The caller was interrupted, so its address is not that of the instruction after a call.
    pub is_signal_frame: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Cfa {
    Register(u16, i64),
    Expression(Box<[u8]>),
}

/// Where the caller's value of a register is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Place {
    /// In memory, this far from the canonical frame address.
    At(i64),
    /// It is the canonical frame address plus this.
    Is(i64),
    Register(u16),
    AtExpression(Box<[u8]>),
    IsExpression(Box<[u8]>),
    Lost,
}

impl Rule {
    /// For JIT code.
    pub const FRAME_POINTER: Self = Self(Method::FramePointer);
    pub const PYTHON_STUB: Self = Self(Method::PythonStub);
    pub const OLD_SPIDERMONKEY: Self = Self(Method::OldSpiderMonkey);
    /// For code whose file is missing.
    pub const OPAQUE: Self = Self(Method::Opaque);

    /// For the kernel's copy of an instruction with a probe on it. Smolder probes entries and exits,
    /// where the return address is on top of the stack.
    pub fn probed_instruction() -> Self {
        let bare = |layout| Description::bare(layout, Layout::call_size(layout));
        let description = Layout::of(crate::Architecture::NATIVE).map(bare);
        description.map_or(Self::OPAQUE, |description| {
            Self(Method::Inferred { description, has_record: false })
        })
    }

    /// Whether frames return to this code although it has not called them, as a signal handler
    /// does to its trampoline. The byte before it is then another function's.
    pub fn is_entered_by_return(&self) -> bool {
        self.is_signal_frame() || self.0 == Method::FiberRoot
    }

    pub(super) fn is_signal_frame(&self) -> bool {
        matches!(self.0, Method::Described(Description { is_signal_frame: true, .. }))
    }

    pub(super) fn next_in_chain(&self, layout: Option<&Layout>) -> NextInChain {
        match (&self.0, layout) {
            (Method::Root | Method::FiberRoot | Method::Opaque | Method::OldSpiderMonkey, _) => {
                NextInChain::Unknown
            }
            (Method::FramePointer, _) | (_, None) => NextInChain::Caller,
            (Method::Go(GoFrame { has_record: true, .. }), _) => NextInChain::Caller,
            // Go keeps no frame pointers on 32-bit x86.
            (Method::Go(_), Some(layout)) if layout.word_size == 4 => NextInChain::Unknown,
            (Method::Go(_) | Method::PythonStub, _) => NextInChain::CallersCaller,
            (Method::Inferred { has_record: true, .. }, _) => NextInChain::Caller,
            (Method::Described(row), Some(layout)) if row.keeps_frame_pointer(layout) => {
                NextInChain::Caller
            }
            (Method::Described(_) | Method::Inferred { .. }, _) => NextInChain::Unknown,
        }
    }
}

impl Layout {
    /// How much a call pushes.
    pub(super) fn call_size(&self) -> i64 {
        if self.has_link_register { 0 } else { self.word_size.into() }
    }
}

impl Description {
    /// A frame that holds `size` bytes, return address included, and has saved no register.
    pub fn bare(layout: &Layout, size: i64) -> Self {
        let return_address = if layout.has_link_register {
            Place::Register(layout.return_address)
        } else {
            Place::At(-layout.call_size())
        };
        let cfa = Cfa::Register(layout.stack_pointer, size);
        Self { cfa, return_address, saved: Box::default(), is_signal_frame: false }
    }

    fn keeps_frame_pointer(&self, layout: &Layout) -> bool {
        let saved = self.saved.iter().find(|(number, _)| *number == layout.frame_pointer);
        match (&self.cfa, saved, &self.return_address) {
            _ if self.is_signal_frame => false,
            (cfa, Some((_, Place::At(frame))), Place::At(link)) => {
                // On aarch64, GCC describes a frame from the stack pointer even when it has one.
                let from_frame_pointer =
                    *cfa == Cfa::Register(layout.frame_pointer, frame.wrapping_neg());
                frame.checked_add(layout.word_size.into()) == Some(*link)
                    && (from_frame_pointer || layout.has_link_register)
            }
            // A function that realigns the stack makes a frame record from a copy of the address.
            (Cfa::Expression(_), Some((_, Place::AtExpression(_))), _) => true,
            _ => false,
        }
    }

    /// Turns `registers` into the caller's, or leaves them as they are and returns `None`.
    #[inline]
    pub fn apply(&self, registers: &mut Registers, stack: StackCopy) -> Option<()> {
        let layout = registers.layout;
        let cfa = match &self.cfa {
            Cfa::Register(number, offset) => registers.get(*number)?.checked_add_signed(*offset)?,
            Cfa::Expression(expression) => evaluate(expression, None, registers, stack)?,
        };
        if cfa < registers.stack_pointer()? && !self.is_signal_frame {
            return None;
        }
        let return_address = self.return_address.value(cfa, registers, stack)?;

        // Every place is found from the callee's registers, so those that read any need a copy.
        let reads_registers = self.saved.iter().any(|(_, place)| !matches!(place, Place::At(_)));
        let callee = if reads_registers { Some(*registers) } else { None };
        if layout.has_link_register {
            registers.set(layout.return_address, None);
        }
        registers.set(layout.stack_pointer, Some(cfa));
        for (number, place) in &self.saved {
            // An epilogue's rules still point at slots that it has popped.
            if !matches!(place, Place::At(at) if cfa.wrapping_add_signed(*at) < stack.start) {
                let value = place.value(cfa, callee.as_ref().unwrap_or(registers), stack);
                registers.set(*number, value);
            }
        }
        registers.program_counter = return_address & layout.address_mask;
        Some(())
    }
}

impl Place {
    #[inline]
    fn value(&self, cfa: u64, registers: &Registers, stack: StackCopy) -> Option<u64> {
        let word_size = registers.layout.word_size;
        match self {
            Self::At(offset) => stack.read(cfa.wrapping_add_signed(*offset), word_size),
            Self::Is(offset) => Some(cfa.wrapping_add_signed(*offset)),
            Self::Register(number) => registers.get(*number),
            Self::AtExpression(code) => {
                stack.read(evaluate(code, Some(cfa), registers, stack)?, word_size)
            }
            Self::IsExpression(code) => evaluate(code, Some(cfa), registers, stack),
            Self::Lost => None,
        }
    }
}
