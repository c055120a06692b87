//! The analyzer's pages.

mod activity;
mod binaries;
mod callgraph;
pub mod code;
mod compare;
mod flamegraph;
pub mod flames;
mod overview;
mod samples;
mod search;
mod source;
mod totals;

use std::rc::Rc;

use smolder_analysis::{Label, Topic, View};
use smolder_profile::Profile;

use crate::analyzer::Document;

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

/// The page that a recording opens on.
pub const FIRST: &str = callgraph::KIND.name;

pub struct PageKind {
    /// For `--page` and [`Document::show_page`]. Its icon is `smolder-NAME-symbolic`.
    pub name: &'static str,
    /// Marked with `N_`.
    pub title: &'static str,
    /// Decides which filters the page says that it cannot apply.
    pub topic: Topic,
    /// Whether a recording gets this page.
    pub available: fn(&Profile) -> bool,
    /// The number beside the title. Runs on another thread.
    pub count: fn(&View) -> Option<usize>,
    /// Runs when the page is first shown.
    pub build: fn(&Rc<Document>) -> Rc<dyn Page>,
}

/// The analyzer owns a page, so its widgets' handlers should refer to it weakly.
pub trait Page {
    fn widget(&self) -> gtk::Widget;

    /// Shows a view, with any real work in a [`Latest`](crate::jobs::Latest) job. Called only
    /// while the page is in sight, and only if it has not been given this view yet.
    fn refresh(self: Rc<Self>, view: View);

    /// The path to the frame that the page is zoomed to, for exports.
    fn zoom(&self) -> Vec<Label> {
        Vec::new()
    }

    /// Where Ctrl+F leads.
    fn search_entry(&self) -> Option<gtk::SearchEntry> {
        None
    }
}
