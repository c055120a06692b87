//! Sysprof's captures.

mod capture;
mod first_pass;
mod names;
mod read;
mod stacks;
mod tasks;

pub(crate) use capture::is_capture;
pub(crate) use read::read;
