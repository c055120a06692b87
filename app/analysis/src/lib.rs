//! Answers questions about a snapshot, the same way for the command line and the app. This crate
//! never knows where a snapshot came from or how an answer is shown: no I/O and no GTK.
//!
//! An [`Analysis`] turns a [`Query`] into a [`View`], from which trees, tables and timelines are
//! read. Whatever holds for a whole block of samples is worked out once and cached, so a new
//! selection of time costs a pass over the blocks at its edges only.

pub mod activity;
mod analysis;
mod categories;
mod compare;
mod costs;
mod critical;
mod error;
mod figures;
mod findings;
mod flame;
mod flame_chart;
mod folds;
mod frames;
mod heap;
mod heap_summary;
mod labels;
mod lane;
mod lines;
mod matching_nodes;
mod overhead;
mod paths;
mod process_names;
mod query;
mod runs;
mod samples;
mod search;
mod selection;
mod series;
mod shaper;
mod slice;
mod states;
mod statistics;
pub mod text;
mod timeline;
mod topic;
mod totals;
mod tree;
mod view;
mod waits;
mod weight;

pub use analysis::Analysis;
pub use categories::{Categories, Category, CategoryId};
pub use compare::{Basis, Change, ChangeBox, Comparison, FunctionChange, Regression, Verdict};
pub use critical::{CriticalPath, PathCall, PathCause, Stretch, Subject};
pub use error::{Cancel, Error};
pub use figures::lost;
pub use findings::{Finding, FindingKind, Page, losses};
pub use flame::{FlameBox, FlameLayout, FlameTree, PlacedNode};
pub use flame_chart::{ChartBox, ChartExtent, ChartLayout, ChartThread, FlameChart};
pub use folds::Fold;
pub use frames::{ExtraWork, FrameKind, FrameTime, FrameTimes, SlowCause, has_frames};
pub use heap::HeapTrack;
pub use heap_summary::{HeapFigures, HeapSummary};
pub use labels::Label;
pub use lane::Lane;
pub use matching_nodes::MatchingNodes;
pub use overhead::is_overhead;
pub use process_names::TASK_NAME_BYTES;
pub use query::{Code, Query, Shape, Split};
pub use runs::{Runs, Spread};
pub use samples::{SampleList, SelectedSample, WeightedStack};
pub use search::Matches;
pub use selection::{Marks, Scope, Selection};
pub use shaper::StackFrame;
pub use states::{
    LockWaits, Release, StateSpan, ThreadState, TimeSplit, WaitFiles, WaitReasons, describe_reasons,
};
pub use statistics::Share;
pub use text::{N_, Sentence};
pub use timeline::Lanes;
pub use topic::{Filter, Topic, Unapplied};
pub use totals::{FunctionRow, Neighbor, Total};
pub use tree::{CallTree, Direction, Node, NodeId};
pub use view::View;
pub use waits::{FileAccess, Reason, State, Waits, own_function};
pub use weight::Weight;
