//! Unwinding, names and lines from ELF and DWARF. This crate never knows a process, a sample or a
//! recording.
//!
//! Every file is untrusted and may change while it is read, so bytes are copied with `pread`
//! and never mapped. Processes and their mappings are left to `smolder-unwind`.

mod address;
mod advice;
mod advisor;
mod binary;
mod debug_files;
mod demangle;
mod disassemble;
mod dwarf;
mod embedded;
mod exports;
mod go;
mod headers;
mod jit;
mod kernel;
mod once;
mod plt;
mod probes;
mod python_methods;
mod search;
mod section_data;
mod source;
mod symbol_names;
mod symbol_table;
mod symbolizer;
pub mod unwind;

pub use address::{ElfAddress, FileOffset, FrameAddress, FrameKind, RuntimeAddress};
pub use advice::{Advice, Obstacle};
pub use advisor::Advisor;
pub use binary::{Architecture, Binary, Error};
pub use demangle::display_name;
pub use disassemble::{Instruction, disassemble};
pub use embedded::EmbeddedBinary;
pub use exports::Exports;
pub use headers::{Section, Segment};
pub use jit::JitSymbols;
pub use kernel::{KernelSymbol, KernelSymbols};
pub use probes::{Condition, Destination, ExitSite, FunctionSites, Unprobeable};
pub use search::{DebugSearch, build_id_from_hex, build_id_to_hex};
pub use source::{PathMapping, find_source};
pub use symbol_table::NamedFunction;
pub use symbolizer::{Frame, Quality, Symbolizer};
