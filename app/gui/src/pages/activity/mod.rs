//! The pages of what happened beside the samples.

pub mod blocked;
pub mod bus;
pub mod columns;
pub mod counters;
pub mod details;
mod facts;
pub mod files;
pub mod listing;
pub mod locks;
pub mod logs;
pub mod marks;
mod message;
mod process_tree;
pub mod processes;
pub mod scheduler;
pub mod wakeups;
