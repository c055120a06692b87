//! Lays a path out as rows of blocks. Stretches that are too narrow to read share a block.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use smolder_analysis::{Analysis, CriticalPath, State};
use smolder_model::{Nanos, ThreadId};
use smolder_session::Viewport;

use super::causes;
use crate::i18n::ngettext_f;

/// The threads with least time share the last row.
const MOST_ROWS: usize = 40;
/// In pixels: what a block needs for a label, and the gap that it can bridge.
pub const READABLE_WIDTH: f64 = 48.0;
const BRIDGED_GAP: f64 = 2.0;

pub struct Row {
    pub title: String,
    pub time: Nanos,
}

pub struct Rows {
    pub analysis: Analysis,
    pub path: Arc<CriticalPath>,
    /// In the order in which the path reaches them.
    pub rows: Vec<Row>,
    row_of_stretch: Vec<usize>,
}

pub struct Block {
    pub row: usize,
    pub span: Range<Nanos>,
    /// Indices, in order of time.
    pub stretches: Vec<usize>,
    /// By [`State`].
    times: [Nanos; 3],
    is_narrow: bool,
    /// Empty where there is no room for one.
    pub label: String,
    pub is_estimate: bool,
}

/// Where the path goes from one row to another, perhaps through others within a pixel or two.
pub struct Handover {
    pub time: Nanos,
    /// All that it touches.
    pub rows: Range<usize>,
    pub from: usize,
    pub to: usize,
}

#[derive(Default)]
pub struct Layout {
    /// In order of time.
    pub blocks: Vec<Block>,
    pub handovers: Vec<Handover>,
}

impl Rows {
    pub fn new(analysis: Analysis, path: Arc<CriticalPath>) -> Self {
        let profile = analysis.profile();
        let tid_of = |thread: ThreadId| profile.threads[thread].tid;
        // A thread goes by the last program that it ran.
        let mut threads: HashMap<i32, (Nanos, ThreadId)> = HashMap::new();
        for stretch in &path.stretches {
            let entry = threads.entry(tid_of(stretch.thread)).or_insert((0, stretch.thread));
            *entry = (entry.0.saturating_add(stretch.length()), stretch.thread);
        }
        let mut ranked = Vec::from_iter(threads);
        ranked.sort_by_key(|&(tid, (time, _))| (Reverse(time), tid));
        let others = ranked.split_off(ranked.len().min(MOST_ROWS));
        let mut unplaced: HashMap<_, _> = ranked.into_iter().collect();

        let mut rows = Vec::new();
        let mut row_of_tid = HashMap::new();
        for stretch in &path.stretches {
            if let Some((time, thread)) = unplaced.remove(&tid_of(stretch.thread)) {
                row_of_tid.insert(tid_of(thread), rows.len());
                rows.push(Row { title: causes::thread_title(&analysis, thread), time });
            }
        }
        let row_of = |thread| row_of_tid.get(&tid_of(thread)).copied().unwrap_or(rows.len());
        let row_of_stretch = path.stretches.iter().map(|stretch| row_of(stretch.thread)).collect();
        if !others.is_empty() {
            let count = others.len() as u64;
            rows.push(Row {
                title: ngettext_f("{count} other thread", "{count} other threads", count, &[]),
                time: others.iter().map(|(_, (time, _))| *time).fold(0, Nanos::saturating_add),
            });
        }
        Self { analysis, path, rows, row_of_stretch }
    }

    /// Of what is in sight.
    pub fn layout(&self, viewport: Viewport, width: i32) -> Layout {
        let pixel = viewport.span() as f64 / f64::from(width.max(1));
        let pixels = |from: Nanos, to: Nanos| to.saturating_sub(from) as f64 / pixel;
        let stretches = &self.path.stretches;
        let first = stretches.partition_point(|stretch| stretch.span.end <= viewport.start);
        let end = stretches.partition_point(|stretch| stretch.span.start < viewport.end);
        let mut layout = Layout::default();
        let mut last_blocks: Vec<Option<usize>> = vec![None; self.rows.len()];
        for (index, stretch) in stretches.iter().enumerate().take(end).skip(first) {
            let row = self.row_of_stretch[index];
            let span = stretch.span.clone();
            let is_narrow = pixels(span.start, span.end) < READABLE_WIDTH;
            let is_joined = |&last: &usize| {
                let last = &layout.blocks[last];
                is_narrow && last.is_narrow && pixels(last.span.end, span.start) <= BRIDGED_GAP
            };
            let place = last_blocks[row].filter(is_joined).unwrap_or_else(|| {
                layout.blocks.push(Block::new(row, span.start, is_narrow));
                layout.blocks.len() - 1
            });
            last_blocks[row] = Some(place);
            let block = &mut layout.blocks[place];
            block.span.end = span.end;
            block.stretches.push(index);
            let time = &mut block.times[stretch.state() as usize];
            *time = time.saturating_add(stretch.length());

            let previous = index.checked_sub(1).filter(|&it| stretches[it].span.end == span.start);
            if let Some(from) = previous.map(|it| self.row_of_stretch[it]).filter(|&it| it != row) {
                let last = layout.handovers.last();
                let is_near =
                    last.is_some_and(|it| pixels(it.time, span.start) <= 2.0 * BRIDGED_GAP);
                layout.add_handover(span.start, from, row, is_near);
            }
        }
        for block in &mut layout.blocks {
            if pixels(block.span.start, block.span.end) >= READABLE_WIDTH {
                self.label(block);
            }
        }
        layout
    }

    fn label(&self, block: &mut Block) {
        let profile = self.analysis.profile();
        let causes = self.path.causes(profile, block.stretches.iter().copied());
        let Some(largest) = causes.first() else { return };
        block.is_estimate = largest.is_estimate;
        let mut reason = causes::reason(&self.analysis, largest);
        if largest.time < block.time() / 10 * 9 {
            let share = 100.0 * largest.time as f64 / block.time() as f64;
            reason = format!("{share:.0}% {reason}");
        }
        let time = causes::time(block.time(), largest.is_estimate);
        let words = [causes::function(profile, largest), Some(&reason), Some(&time)];
        block.label = Vec::from_iter(words.into_iter().flatten()).join(" · ");
    }
}

impl Layout {
    fn add_handover(&mut self, time: Nanos, from: usize, to: usize, joins_last: bool) {
        if !joins_last {
            self.handovers.push(Handover { time, rows: from..from + 1, from, to });
        }
        if let Some(last) = self.handovers.last_mut() {
            last.rows = last.rows.start.min(to)..last.rows.end.max(to + 1);
            last.to = to;
        }
    }
}

impl Block {
    fn new(row: usize, start: Nanos, is_narrow: bool) -> Self {
        Self {
            row,
            span: start..start,
            stretches: Vec::new(),
            times: [0; 3],
            is_narrow,
            label: String::new(),
            is_estimate: false,
        }
    }

    /// It is less than the span where the path left the row for moments.
    pub fn time(&self) -> Nanos {
        self.times.into_iter().fold(0, Nanos::saturating_add)
    }

    /// The one with most of the time.
    pub fn state(&self) -> State {
        let states = [State::Running, State::Runnable, State::Blocked].into_iter();
        states.max_by_key(|&state| self.times[state as usize]).unwrap_or(State::Running)
    }
}
