//! The tracks above the page, and the time axis that they share with it.

pub mod activity;
mod arrangement;
mod arranging;
pub mod axis;
mod chart;
pub mod heap;
pub mod navigation;
mod panel;
mod rows;
pub mod samples;
mod surface;
pub mod time_row;
mod title;
pub mod track;
mod track_menu;

pub use chart::Chart;
pub use panel::Timeline;
pub use track::Track;
