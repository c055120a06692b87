//! What the dynamic loader has loaded, and how it has bound it.

pub mod bindings;
mod dynamic;
pub mod mappings;
pub mod objects;
