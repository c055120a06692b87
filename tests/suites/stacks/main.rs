//! Complete stacks and true names, for programs built in every way that users build them.

mod addresses;
mod builds;
mod completeness;
mod finding;
mod gjs;
mod go;
mod java;
mod jit;
mod kernel;
mod lifetime;
mod memory;
mod names;
mod node;
mod places;
mod python;
mod recordings;
mod scripts;
mod symbolize;
mod unwinding;
mod walking;
