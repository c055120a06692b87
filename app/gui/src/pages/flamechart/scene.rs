//! Where the rows in sight lie, and what is in them.

use std::collections::HashSet;
use std::ops::Range;

use smolder_model::{Nanos, ThreadId};

use super::item::Item;
use super::threads::Threads;

/// Above and below each thread's rows.
pub const PADDING: f32 = 5.0;
/// A thread's title needs this many rows, and a collapsed thread keeps as many rows of frames.
pub const TITLE_ROWS: usize = 2;

/// The threads one under another. Heights count from the top of the first.
pub struct Sections {
    pub threads: Threads,
    pub row_height: f32,
    /// For each thread and one more.
    tops: Vec<f64>,
    row_counts: Vec<usize>,
}

/// What a picture is of.
#[derive(Clone, PartialEq)]
pub struct Window {
    pub span: Range<Nanos>,
    pub columns: usize,
    pub heights: Range<f64>,
}

/// Heights count from the window's top.
pub struct PlacedSection {
    pub thread: usize,
    pub heights: Range<f32>,
    /// The marks, the waits and the title stay in sight for as long as any of the thread does.
    pub heading_top: f32,
    pub heading: Vec<PlacedRow>,
    pub frames: Vec<PlacedRow>,
}

pub struct PlacedRow {
    pub row: usize,
    pub top: f32,
    pub items: Vec<Item>,
}

impl PlacedSection {
    /// Those that lie on top come first.
    pub fn rows(&self) -> impl Iterator<Item = &PlacedRow> {
        self.heading.iter().chain(&self.frames)
    }
}

impl Sections {
    pub fn new(threads: Threads, row_height: f32, collapsed: &HashSet<ThreadId>) -> Self {
        let mut sections = Self { threads, row_height, tops: Vec::new(), row_counts: Vec::new() };
        sections.arrange(collapsed);
        sections
    }

    pub fn arrange(&mut self, collapsed: &HashSet<ThreadId>) {
        self.tops = vec![0.0];
        self.row_counts.clear();
        for (index, thread) in self.threads.chart.threads.iter().enumerate() {
            let mut rows = self.threads.row_count(index);
            if collapsed.contains(&thread.thread) {
                rows = rows.min(self.threads.heading_rows(index) + TITLE_ROWS);
            }
            let height = rows.max(TITLE_ROWS) as f32 * self.row_height + 2.0 * PADDING;
            self.tops.push(self.tops[index] + f64::from(height));
            self.row_counts.push(rows);
        }
    }

    pub fn count(&self) -> usize {
        self.row_counts.len()
    }

    pub fn row_count(&self, thread: usize) -> usize {
        self.row_counts[thread]
    }

    /// With [`Self::count`], the height of all.
    pub fn top(&self, thread: usize) -> f64 {
        self.tops[thread]
    }

    pub fn row_top(&self, thread: usize, row: usize) -> f64 {
        self.tops[thread] + f64::from(PADDING) + row as f64 * f64::from(self.row_height)
    }

    pub fn at(&self, height: f64) -> Option<usize> {
        let thread = self.tops.partition_point(|&top| top <= height).checked_sub(1)?;
        (thread < self.count()).then_some(thread)
    }

    pub fn id(&self, thread: usize) -> ThreadId {
        self.threads.chart.threads[thread].thread
    }

    pub fn find(&self, id: ThreadId) -> Option<usize> {
        (0..self.count()).find(|&thread| self.id(thread) == id)
    }

    pub fn items(&self, thread: usize, row: usize, window: &Window) -> Vec<Item> {
        let heading_rows = self.threads.heading_rows(thread);
        let depth = row.saturating_sub(heading_rows);
        let mut rows =
            self.threads.rows(thread, window.span.clone(), window.columns, depth..depth + 1);
        rows.swap_remove(row.min(heading_rows))
    }

    pub fn place(&self, window: &Window) -> Vec<PlacedSection> {
        let first = self.at(window.heights.start).unwrap_or(self.count());
        let in_sight = (first..self.count()).take_while(|&it| self.tops[it] < window.heights.end);
        in_sight.map(|thread| self.place_section(thread, window)).collect()
    }

    fn place_section(&self, thread: usize, window: &Window) -> PlacedSection {
        let in_window = |height: f64| (height - window.heights.start) as f32;
        let heading_rows = self.threads.heading_rows(thread);
        let depth_at = |height: f64| {
            let depth = (height - self.row_top(thread, heading_rows)) / f64::from(self.row_height);
            (depth as usize).min(self.row_counts[thread] - heading_rows)
        };
        let row_height = f64::from(self.row_height);
        let depths = depth_at(window.heights.start)..depth_at(window.heights.end + row_height);
        let mut rows =
            self.threads.rows(thread, window.span.clone(), window.columns, depths.clone());

        let frames = depths.zip(rows.split_off(heading_rows)).map(|(depth, items)| {
            let row = heading_rows + depth;
            PlacedRow { row, top: in_window(self.row_top(thread, row)), items }
        });
        let heights = in_window(self.tops[thread])..in_window(self.tops[thread + 1]);
        let heading_height = heading_rows.max(TITLE_ROWS) as f32 * self.row_height + 2.0 * PADDING;
        let heading_top = heights.start.max(0.0).min(heights.end - heading_height);
        let heading = rows.into_iter().enumerate().map(|(row, items)| PlacedRow {
            row,
            top: heading_top + PADDING + row as f32 * self.row_height,
            items,
        });
        PlacedSection {
            thread,
            heights,
            heading_top,
            heading: heading.collect(),
            frames: frames.collect(),
        }
    }
}
