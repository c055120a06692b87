//! What every page provides.

use std::rc::Rc;

use smolder_analysis::{Label, Topic, View};
use smolder_model::Snapshot;
use smolder_session::Session;

/// The page that a recording opens on.
pub const FIRST: &str = "overview";
/// The page that shows what ran in a selection that another page made.
pub const EXPLAINING: &str = "callgraph";

pub struct PageKind {
    /// For `--page` and [`Session::show_page`].
    pub name: &'static str,
    /// Marked with `N_`.
    pub title: &'static str,
    /// Decides which filters the page says that it cannot apply.
    pub topic: Topic,
    /// Whether the timeline stands above the page.
    pub uses_timeline: bool,
    /// Whether a recording gets this page. It is asked again as the recording grows.
    pub available: fn(&Snapshot) -> bool,
    /// The number beside the title. Runs on another thread.
    pub count: fn(&View) -> Option<usize>,
    /// Runs when the page is first shown.
    pub build: fn(&Rc<Session>) -> Rc<dyn Page>,
}

impl PageKind {
    pub fn icon(&self) -> String {
        format!("smolder-{}-symbolic", self.name)
    }
}

/// The analyzer owns a page, so its widgets' handlers should refer to it weakly.
///
/// The recording may be replaced by a newer state, so a page keeps no profile from when it was built.
pub trait Page {
    fn widget(&self) -> gtk::Widget;

    /// Shows a view, with any real work in a [`Latest`](smolder_session::jobs::Latest) job. Called only
    /// while the page is in sight, and only if it has not been given this view yet.
    fn refresh(self: Rc<Self>, view: View);

    /// The path to the frame that the page is zoomed to, for exports.
    fn zoom(&self) -> Vec<Label> {
        Vec::new()
    }

    /// Takes the keyboard's focus, if there is anything to take it.
    fn focus(&self) -> bool {
        crate::widgets::focus_content(&self.widget())
    }

    /// Where Ctrl+F leads.
    fn search_entry(&self) -> Option<gtk::SearchEntry> {
        None
    }
}
