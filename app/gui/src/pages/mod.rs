//! The analyzer's pages.

mod activity;
mod binaries;
mod callgraph;
mod calls;
pub mod code;
mod compare;
pub mod finding;
mod flamechart;
mod flamegraph;
pub mod flames;
mod frames;
mod legend;
mod memory;
mod overview;
mod page;
mod palette;
mod samples;
mod search;
mod source;
mod totals;
pub mod why;

pub use page::{FIRST, Page, PageKind};

use crate::i18n::N_;

/// A part of the sidebar.
pub struct Group {
    /// Marked with `N_`.
    pub title: Option<&'static str>,
    /// The pages of one row answer the same question, and are its tabs. The first names the row.
    pub rows: &'static [&'static [PageKind]],
}

#[rustfmt::skip]
pub const SIDEBAR: &[Group] = &[
    Group { title: None, rows: &[
        &[overview::KIND],
    ] },
    Group { title: Some(N_("Code")), rows: &[
        &[flamegraph::KIND],
        &[callgraph::KIND, totals::KIND, source::KIND],
        &[compare::KIND],
    ] },
    Group { title: Some(N_("Time")), rows: &[
        &[why::KIND],
        &[frames::KIND],
        &[calls::KIND],
        &[flamechart::KIND, samples::KIND],
        &[activity::scheduler::KIND, activity::blocked::KIND, activity::locks::KIND, activity::wakeups::KIND],
        &[activity::bus::KIND],
        &[activity::marks::KIND, activity::logs::KIND],
    ] },
    Group { title: Some(N_("System")), rows: &[
        &[activity::processes::KIND],
        &[memory::KIND],
        &[activity::files::KIND],
        &[activity::counters::KIND],
        &[activity::details::KIND, binaries::KIND],
    ] },
];

/// In the order of the sidebar.
pub fn all() -> impl Iterator<Item = &'static PageKind> {
    SIDEBAR.iter().flat_map(|group| group.rows).copied().flatten()
}
