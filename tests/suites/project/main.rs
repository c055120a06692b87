//! The checks that keep the other tests honest.

mod golden;
mod modules;
mod skips;
