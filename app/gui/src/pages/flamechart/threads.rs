//! What a flame chart shows of each thread, in rows.

use std::collections::HashMap;
use std::ops::Range;

use smolder_analysis::activity::Lane;
use smolder_analysis::{ChartThread, Error, FlameChart, Selection, View};
use smolder_model::{Nanos, ProcessId, StringId};

use super::item::{Item, Subject};
use crate::pages::palette::Palette;

/// Marks that are nested deeper share the last lane.
const MARK_LANES: usize = 5;
/// The libraries that cover most are told from so many threads, in so many columns.
const SURVEYED_THREADS: usize = 16;
const SURVEYED_COLUMNS: usize = 300;

/// A thread's rows are its lanes of marks, then its waits if it has any, then its frames.
pub struct Threads {
    pub view: View,
    pub chart: FlameChart,
    pub palette: Palette,
    /// For each thread of the chart.
    marks: Vec<Vec<Lane>>,
}

impl Threads {
    /// Reads every sample, so it belongs on another thread.
    pub fn new(view: View) -> Result<Self, Error> {
        let chart = view.flame_chart()?;
        if chart.threads.iter().any(|thread| thread.has_waits) {
            // The first call builds an index, which drawing must not wait for.
            view.analysis().waits();
        }
        let palette = palette(&view, &chart);
        let marks = mark_lanes(&view, &chart.threads);
        Ok(Self { view, chart, palette, marks })
    }

    /// How many rows come before the thread's frames.
    pub fn heading_rows(&self, thread: usize) -> usize {
        self.marks[thread].len() + usize::from(self.chart.threads[thread].has_waits)
    }

    pub fn row_count(&self, thread: usize) -> usize {
        self.heading_rows(thread) + self.chart.threads[thread].depth
    }

    /// The items of all heading rows, then those of the frames at `depths`.
    pub fn rows(
        &self,
        thread: usize,
        span: Range<Nanos>,
        columns: usize,
        depths: Range<usize>,
    ) -> Vec<Vec<Item>> {
        let mut rows: Vec<_> =
            self.marks[thread].iter().map(|lane| mark_items(lane, &span, columns)).collect();
        let thread = &self.chart.threads[thread];
        let layout = self.chart.layout(thread, span, columns, depths.clone());
        if thread.has_waits {
            let waits = layout.waits.into_iter();
            let items =
                waits.map(|it| Item { columns: it.columns.clone(), subject: Subject::Wait(it) });
            rows.push(items.collect());
        }
        for (depth, frames) in depths.zip(layout.frames) {
            let items = frames.into_iter().map(|frame| Item {
                columns: frame.columns.clone(),
                subject: Subject::Frame { frame, depth },
            });
            rows.push(items.collect());
        }
        rows
    }
}

fn mark_items(lane: &Lane, span: &Range<Nanos>, columns: usize) -> Vec<Item> {
    let length = span.end.saturating_sub(span.start) as f64;
    let column =
        |time: Nanos| (time.saturating_sub(span.start) as f64 / length * columns as f64) as usize;
    let mut items: Vec<Item> = Vec::new();
    for block in lane.blocks(span.clone(), columns) {
        let end = column(block.end).max(column(block.start) + 1).min(columns);
        // In the last lane, marks can overlap.
        let start = column(block.start).max(items.last().map_or(0, |last| last.columns.end));
        if start < end {
            items.push(Item { columns: start..end, subject: Subject::Marks(block) });
        }
    }
    items
}

fn palette(view: &View, chart: &FlameChart) -> Palette {
    let span = view.profile().start..view.profile().end;
    let threads = chart.threads.iter().take(SURVEYED_THREADS);
    let layouts = threads.map(|it| chart.layout(it, span.clone(), SURVEYED_COLUMNS, 0..it.depth));
    let frames = layouts.flat_map(|layout| layout.frames).flatten();
    Palette::new(view, frames.map(|frame| (frame.content, frame.columns.len() as f64)))
}

/// A mark knows only its process. It goes to the main thread, or else to the busiest.
fn mark_lanes(view: &View, threads: &[ChartThread]) -> Vec<Vec<Lane>> {
    let profile = view.profile();
    let activity = view.analysis().activity();
    let mut owners: HashMap<ProcessId, usize> = HashMap::new();
    for (index, thread) in threads.iter().enumerate() {
        let row = &profile.threads[thread.thread];
        let owner = owners.entry(row.process).or_insert(index);
        if row.tid == profile.processes[row.process].pid {
            *owner = index;
        }
    }
    let mut marks = vec![Vec::new(); threads.len()];
    for index in activity.marks(&view.analysis().scope(&Selection::default()), "") {
        let process = activity.mark_process(&profile.tables.marks[index as usize]);
        if let Some(&owner) = process.and_then(|process| owners.get(&process)) {
            marks[owner].push(index);
        }
    }
    let lanes = |marks: &Vec<u32>| {
        let mut sets = activity.mark_lanes(marks, |_| StringId::EMPTY, MARK_LANES);
        sets.pop().map(|(_, lanes)| lanes).unwrap_or_default()
    };
    marks.iter().map(lanes).collect()
}
