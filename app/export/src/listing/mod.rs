//! Costs beside the source text and the machine code, both read from this machine's files.

mod instructions;
mod source;

pub use instructions::{InstructionRow, Routine, routines};
pub use source::{LineRow, PathMapping, SourceFile, SourceListing, Sources};
