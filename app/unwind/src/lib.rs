//! Follows processes and turns raw samples into named stacks. This crate never knows whether they
//! come from a running sampler or from a file, nor what is asked of them.
//!
//! The caller tells an [`Assembler`] of forks, execs, exits and mappings in time order, and
//! gives it samples in between. Each address is looked at once: its unwinding rule is cached, and
//! its names are found on other threads, so call [`Assembler::finish_naming`] before the profile
//! is saved. Every method must be given the same builder.

mod allocator;
mod assembler;
mod interner;
mod jit;
mod kernel;
mod mappings;
mod memory;
mod module;
mod modules;
mod moved_code;
mod naming;
mod runtime;
mod runtimes;
mod sites;
mod space;
pub mod symbolize;
mod table_budget;
mod tasks;
mod thread_names;
mod walk_tables;
mod walked;

pub use assembler::{Assembler, RawStack};
pub use mappings::{Mapping, Unmapping};
pub use module::{Module, ModuleInfo, ModuleSource};
pub use naming::NamingPoint;
pub use runtimes::reads_spidermonkey;
pub use smolder_symbols::unwind::{Ending, Registers, UserState};
pub use smolder_symbols::{Architecture, FileOffset, FrameAddress, Obstacle, RuntimeAddress};
pub use smolder_walk::Walk;
pub use space::AddressSpace;
pub use tasks::{ProcessDetails, Tasks};
pub use walk_tables::{TableMessage, WalkTables, finish_caching_tables};
