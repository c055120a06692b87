//! Recovers a user stack from registers, a copy of the stack and the kernel's frame-pointer chain.
//!
//! [`Binary::unwind_rule`](crate::Binary::unwind_rule) turns call frame information into a
//! [`Rule`], which callers cache by address; [`unwind`] then applies rules without allocating.
//! Where no rule proves who the caller is, the stack ends as truncated.

mod epilogue;
mod excerpt;
mod expression;
mod frame_depth;
mod go;
mod machine;
mod registers;
mod rule;
mod sframe;
mod spidermonkey;
mod tables;
mod walk;
mod walk_table;
mod walked;

#[cfg(test)]
mod tests;

pub use registers::Registers;
pub use rule::Rule;
pub use tables::FrameTables;
pub use walk::{Ending, ExecutableMemory, UserState, unwind, unwind_noting};
pub use walked::follow_walk;
