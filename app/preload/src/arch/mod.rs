//! What differs between processors.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod native;

pub use native::*;

/// The registers that a stack walk follows.
#[derive(Clone, Copy)]
pub struct Cursor {
    pub pc: usize,
    pub sp: usize,
    pub fp: usize,
    /// The link register where there is one and its value is known, or else 0.
    pub lr: usize,
}

/// A function's first three arguments, as they are in its registers.
pub type Arguments = [usize; 3];

/// The instruction before a return address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Call {
    /// It is no call, so that is no return address.
    None,
    /// Through a pointer or a stub.
    Indirect,
    Direct(usize),
}
