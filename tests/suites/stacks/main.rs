//! Complete stacks and true names, for programs built in every way that users build them.

mod addresses;
mod builds;
mod completeness;
mod finding;
mod go;
mod jit;
mod kernel;
mod lifetime;
mod memory;
mod names;
mod places;
mod recordings;
mod symbolize;
mod unwinding;
mod walking;
