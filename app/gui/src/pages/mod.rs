//! The analyzer's pages.

mod activity;
mod binaries;
mod callgraph;
pub mod code;
mod compare;
mod flamegraph;
pub mod flames;
mod overview;
mod page;
mod samples;
mod search;
mod source;
mod totals;

pub use page::{FIRST, Page, PageKind};

/// In the order of the sidebar.
pub const ALL: &[PageKind] = &[
    overview::KIND,
    // Where the samples fell.
    callgraph::KIND,
    flamegraph::KIND,
    totals::KIND,
    samples::KIND,
    source::KIND,
    compare::KIND,
    // What happened beside them.
    activity::bus::KIND,
    activity::marks::KIND,
    activity::counters::KIND,
    activity::scheduler::KIND,
    activity::logs::KIND,
    activity::processes::KIND,
    binaries::KIND,
    activity::details::KIND,
];
