//! Why a function cannot be probed safely.

use crate::{ElfAddress, Error};

#[derive(Debug, thiserror::Error)]
pub enum Unprobeable {
    #[error("only x86-64 code can be traced")]
    Architecture,
    #[error("nothing says where its code ends")]
    NoExtent,
    #[error("its code cannot be told apart from data")]
    MayHoldData,
    #[error("it jumps into the middle of an instruction")]
    Overlaps,
    #[error("the kernel cannot probe its instruction at {:#x}", .0.0)]
    Instruction(ElfAddress),
    #[error("its code is too large or too scattered")]
    TooLarge,
    #[error("its file cannot be used, because {0}")]
    File(#[from] Error),
}
