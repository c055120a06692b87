//! An open recording: the query that all of its pages answer, that query's history, and the
//! background jobs that work out the answers.
//!
//! It never knows what shows it: no toolkit, window, page or translated sentence, and not whether
//! the recording came from a file or is still being made.
//!
//! A [`Session`] belongs to one thread. That thread calls [`jobs::set_dispatcher`] first, and runs
//! each [`jobs::Delivery`] that the dispatcher hands back to it.

mod categories;
mod history;
pub mod jobs;
mod opening;
mod renames;
mod session;
#[cfg(test)]
mod tests;
mod viewport;
mod writing;

pub use categories::user_categories;
pub use opening::{Opening, Prepared};
pub use renames::Renames;
pub use session::{CurrentAnalysis, Event, Session};
pub use viewport::Viewport;
pub use writing::WriteProgress;
