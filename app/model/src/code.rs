//! Where in the code a sample was: libraries, functions, locations and stacks.

use std::ops::Range;

use crate::coded::coded;
use crate::references::refers_to;
use crate::{Advice, FunctionId, LibraryId, LocationId, StackId, StringId};

/// The name of the library that stands for the kernel itself, without its modules.
pub const KERNEL_LIBRARY: &str = "[kernel]";

/// The name of the frame that starts every stack that could not be finished.
pub const TRUNCATED: &str = "[truncated]";

coded! {
    pub enum CodeKind {
        #[default]
        User = 0,
        Kernel = 1,
        Jit = 2,
        /// Not code: the [`TRUNCATED`] marker.
        Truncated = 3,
    } else User
}

/// An executable, a shared library, the kernel, a kernel module or a process's JIT code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Library {
    /// What reports show, such as `libc.so.6` or `[kernel]`.
    pub name: StringId,
    /// The path that the profiled process saw.
    pub path: StringId,
    /// Lower-case hexadecimal.
    pub build_id: StringId,
    pub kind: CodeKind,
    pub advice: Option<Advice>,
    /// The binary was not at hand, so its locations hold file offsets, not ELF addresses.
    pub by_file_offset: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Function {
    /// The display name, which overloads and static functions may share.
    pub name: StringId,
    pub library: Option<LibraryId>,
    pub kind: CodeKind,
    /// Tells apart the functions of one library that share a name; 0 where the name is enough.
    pub identity: u64,
    /// The name is made up from a library and an offset, because no symbol covers the code.
    pub unnamed: bool,
}

/// One function's part in a location.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Frame {
    pub function: FunctionId,
    pub file: StringId,
    /// 0 when unknown. For all but the innermost frame, the line of the inlined call.
    pub line: u32,
}

/// One instruction. Its frames come from [`Definitions::frames`](crate::Definitions::frames).
#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    pub library: Option<LibraryId>,
    /// The ELF address in user code, the runtime address in kernel and JIT code, and 0 where the
    /// source has none. For a caller it points into the call: the return address less one.
    pub address: u64,
    pub(crate) frames: Range<u32>,
}

/// Stacks form a tree: a stack is its leaf on top of a shorter stack, which has a lower id.
/// The row of [`StackId::EMPTY`] is a filler whose fields mean nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Stack {
    pub parent: StackId,
    pub location: LocationId,
}

/// An exact number of calls, as instrumenting profilers count them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CallCount {
    pub caller: Option<FunctionId>,
    pub callee: FunctionId,
    pub count: u64,
}

refers_to! {
    Library: name, path, build_id, advice;
    Function: name, library;
    Frame: function, file;
    CallCount: caller, callee;
}

/// What to call code that no symbol covers, such as `libfoo.so+0x1a40`.
pub fn offset_name(library: &str, address: u64) -> String {
    // A library's name is a file's, so only a damaged recording has a longer one to copy each time.
    let library = &library[..library.floor_char_boundary(255)];
    if library.is_empty() { format!("{address:#x}") } else { format!("{library}+{address:#x}") }
}
