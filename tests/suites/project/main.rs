//! The checks that keep the other tests honest.

mod crates;
mod golden;
mod modules;
mod skips;
mod translations;
