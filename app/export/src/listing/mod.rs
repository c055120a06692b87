//! Costs beside the source text and the machine code, both read from this machine's files.

mod instructions;
mod source;

pub use instructions::{InstructionRow, Routine, routines};
pub use smolder_symbols::PathMapping;
pub use source::{LineRow, SourceFile, SourceListing, Sources};
