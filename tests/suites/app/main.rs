//! The app, in a real window that is worked through AT-SPI, the pointer and the keyboard.

mod activity;
mod answers;
mod calls;
mod driver;
mod exploring;
mod files;
mod fixture;
mod flames;
mod frame;
mod live;
mod memory;
mod names;
mod recording;
mod remote;
mod simplified;
mod stalls;
mod syscalls;
mod timeline;
mod waiting;
mod why;
