//! Where probes can time a function: at its entry, and at each instruction that leaves it.
//!
//! A probe overwrites one byte of the process's copy of the code. In the middle of an instruction,
//! or in data, that corrupts the program. So a place is given only if control provably reaches it,
//! or if both a sweep of the code and the call frame information say that an exit lies there.

mod code;
mod instruction;
mod refusal;

use std::ops::Range;

use crate::plt::Stubs;
use crate::{Architecture, ElfAddress, Symbolizer};
use code::Code;
pub use instruction::Condition;
use instruction::Flow;
pub use refusal::Unprobeable;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FunctionSites {
    /// Runs once for each call, with the stack pointer and the arguments as they were passed.
    pub entry: ElfAddress,
    pub exits: Vec<ExitSite>,
    /// With its cold parts.
    pub code: Vec<Range<ElfAddress>>,
    /// It runs on a goroutine's stack, which may move.
    pub is_go: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExitSite {
    pub address: ElfAddress,
    pub condition: Option<Condition>,
    pub destination: Destination,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Destination {
    Caller,
    /// A tail call.
    Function(ElfAddress),
    /// A tail call into another binary.
    Import(String),
    /// Where the general register of this number points, which may be inside the function.
    Register(u8),
    /// A tail call through a pointer in memory.
    Unknown,
    /// Back to its own start, or on to a part that the compiler split off. That is no new call.
    SameCall(ElfAddress),
    /// The same part, if it is called and returns.
    CalledPart(ElfAddress),
}

impl Symbolizer {
    pub fn probe_sites(&mut self, start: ElfAddress) -> Result<FunctionSites, Unprobeable> {
        let binary = self.binary().clone();
        if binary.architecture() != Architecture::X86_64 || !binary.is_64_bit() {
            return Err(Unprobeable::Architecture);
        }
        let code = Code::read(self, start)?;
        let mut exits = Vec::new();
        for (&address, instruction) in &code.instructions {
            let address = ElfAddress(address);
            let is_frame_gone = || binary.is_frame_gone(address);
            let (destination, condition) = match instruction.flow {
                Flow::Return => (Destination::Caller, None),
                Flow::Jump { to, condition } if to == start => {
                    (Destination::SameCall(to), condition)
                }
                Flow::Jump { to, condition } if !code.holds(to) => {
                    (self.callee(start, to), condition)
                }
                Flow::Call(Some(to)) if instruction.is_reached && self.is_part_of(to, start) => {
                    (Destination::CalledPart(to), None)
                }
                Flow::JumpToRegister(number) if is_frame_gone() != Some(false) => {
                    (Destination::Register(number), None)
                }
                // A table that leads to code of this function is that of a `switch`.
                Flow::JumpThroughMemory { is_table }
                    if !(is_table && code.has_unreached_code) && is_frame_gone() != Some(false) =>
                {
                    (Destination::Unknown, None)
                }
                _ => continue,
            };
            if !instruction.is_reached && is_frame_gone() != Some(true) {
                return Err(Unprobeable::MayHoldData);
            }
            if !instruction.takes_probe {
                return Err(Unprobeable::Instruction(address));
            }
            exits.push(ExitSite { address, condition, destination });
        }
        let is_go = binary.go_table()?.is_some_and(|table| table.instruction(start).is_some());
        Ok(FunctionSites { entry: code.entry(start)?, exits, code: code.ranges(), is_go })
    }

    fn callee(&mut self, caller: ElfAddress, start: ElfAddress) -> Destination {
        match self.import_at(start) {
            Some(name) => Destination::Import(name),
            None if self.is_part_of(start, caller) => Destination::SameCall(start),
            None if Stubs::may_hold(self.binary(), start.0) => Destination::Unknown,
            None => Destination::Function(start),
        }
    }

    /// GCC makes `f.part.0` of what follows the early returns of `f`.
    fn is_part_of(&mut self, part: ElfAddress, whole: ElfAddress) -> bool {
        let Some(part) = self.symbol_at(part).filter(|name| name.contains(".part.")) else {
            return false;
        };
        let is_whole = |name: String| !name.contains(".part.") && part.starts_with(&(name + "."));
        self.symbol_at(whole).is_some_and(is_whole)
    }

    fn import_at(&mut self, stub: ElfAddress) -> Option<String> {
        let mut frames = Vec::new();
        Stubs::may_hold(self.binary(), stub.0).then(|| self.lookup(stub, &mut frames))?;
        frames.first()?.name.strip_suffix("@plt").map(String::from)
    }
}
