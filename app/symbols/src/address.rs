//! The three ways to say where an instruction is.

/// An address in a running process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RuntimeAddress(pub u64);

/// An address as the file's own tables give it, before any load bias.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ElfAddress(pub u64);

/// A position in a binary's file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileOffset(pub u64);

/// How a frame came to be at its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameKind {
    /// A sample or a signal stopped it, anywhere in its function.
    Interrupted,
    /// It waits for a call to return.
    Calling,
}

/// Where a frame is: at an instruction, or at the return address of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameAddress {
    pub kind: FrameKind,
    resumes_at: u64,
}

impl FrameKind {
    /// A return address belongs to whatever follows the call, which may be another line or another
    /// function. So a calling frame is looked up this far back, in the call's last byte.
    fn distance_back(self) -> u64 {
        match self {
            Self::Interrupted => 0,
            Self::Calling => 1,
        }
    }

    /// Where a frame that is looked up at `instruction` will go on.
    pub fn resumes_at(self, instruction: ElfAddress) -> ElfAddress {
        ElfAddress(instruction.0.wrapping_add(self.distance_back()))
    }
}

impl FrameAddress {
    pub fn interrupted_at(program_counter: u64) -> Self {
        Self { kind: FrameKind::Interrupted, resumes_at: program_counter }
    }

    pub fn returning_to(return_address: u64) -> Self {
        Self { kind: FrameKind::Calling, resumes_at: return_address }
    }

    /// An address inside the instruction that the frame is executing.
    #[inline]
    pub fn instruction(self) -> RuntimeAddress {
        RuntimeAddress(self.resumes_at.wrapping_sub(self.kind.distance_back()))
    }
}
