//! Divides a thread's stays among the columns of a picture.

use std::ops::Range;

use smolder_model::Nanos;

use super::stacks::shared_frames;
use super::{ChartThread, FlameChart};
use crate::{Label, State};

/// Neighbouring columns that show the same thing.
#[derive(Clone, Debug, PartialEq)]
pub struct ChartBox<Content> {
    pub content: Content,
    pub columns: Range<usize>,
    /// From the stay in its first column to that in its last.
    stays: Range<usize>,
}

/// Each list goes from left to right.
#[derive(Debug, Default)]
pub struct ChartLayout {
    pub waits: Vec<ChartBox<State>>,
    /// One list for each depth that was asked for.
    pub frames: Vec<Vec<ChartBox<Label>>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ChartExtent {
    /// All of it, in sight or not.
    pub time: Range<Nanos>,
    /// Something else happened meanwhile, too briefly to get a column.
    pub is_interrupted: bool,
}

impl FlameChart {
    /// A column shows the stay at its middle, or else the first that it has any of. Columns lie on
    /// a grid that does not move with `span`, so that a pan changes none of them.
    pub fn layout(
        &self,
        thread: &ChartThread,
        span: Range<Nanos>,
        columns: usize,
        depths: Range<usize>,
    ) -> ChartLayout {
        let mut layout = ChartLayout { waits: Vec::new(), frames: vec![Vec::new(); depths.len()] };
        let mut before = Vec::new();
        let mut end_before = None;
        for (stay, columns) in thread.shown_stays(span, columns) {
            let state = thread.stays[stay].state;
            let mut labels = self.stacks.labels(thread.stays[stay].stack);
            labels.truncate(thread.stays[stay].depth as usize);
            let touches = end_before.replace(columns.end) == Some(columns.start);
            let shared = if touches { shared_frames(&before, &labels) } else { 0 };
            let shown = labels.iter().enumerate().skip(depths.start);
            for (row, (depth, &label)) in layout.frames.iter_mut().zip(shown) {
                add(row, depth < shared, label, stay, &columns);
            }
            if state != State::Running {
                let is_alike =
                    |it: &ChartBox<State>| it.content == state && it.columns.end == columns.start;
                let goes_on = layout.waits.last().is_some_and(is_alike) && labels == before;
                add(&mut layout.waits, goes_on, state, stay, &columns);
            }
            before = labels;
        }
        layout
    }
}

fn add<Content>(
    row: &mut Vec<ChartBox<Content>>,
    goes_on: bool,
    content: Content,
    stay: usize,
    columns: &Range<usize>,
) {
    match row.last_mut() {
        Some(last) if goes_on => {
            last.columns.end = columns.end;
            last.stays.end = stay + 1;
        }
        _ => row.push(ChartBox { content, columns: columns.clone(), stays: stay..stay + 1 }),
    }
}

impl ChartThread {
    pub fn frame_extent(&self, frame: &ChartBox<Label>, depth: usize) -> ChartExtent {
        let Range { start, end } = frame.stays;
        let begins = |&shared: &u32| shared as usize <= depth;
        let first = self.shared[..=start].iter().rposition(begins).unwrap_or(0);
        let last = end - 1 + self.shared[end..].iter().take_while(|it| !begins(it)).count();
        ChartExtent {
            time: self.stays[first].start..self.stays[last].end,
            is_interrupted: self.shared[start + 1..end].iter().any(begins),
        }
    }

    pub fn wait_extent(&self, wait: &ChartBox<State>) -> ChartExtent {
        let time = self.stays[wait.stays.start].start..self.stays[wait.stays.end - 1].end;
        ChartExtent { time, is_interrupted: wait.stays.len() > 1 }
    }

    /// Each stay that gets any columns, with those.
    fn shown_stays(&self, span: Range<Nanos>, columns: usize) -> Vec<(usize, Range<usize>)> {
        let mut shown: Vec<(usize, Range<usize>)> = Vec::new();
        let length = (i128::from(span.end) - i128::from(span.start)).max(1);
        let count = columns.max(1) as i128;
        let first = (i128::from(span.start) * count).div_euclid(length);
        let edge = |column: usize| ((first + column as i128) * length).div_euclid(count) as Nanos;
        let mut next = 0;
        for column in 0..columns {
            let start = edge(column);
            let end = edge(column + 1).max(start.saturating_add(1));
            next = self.first_after(start, next);
            let Some(earliest) = self.stays.get(next) else { break };
            if earliest.start >= end {
                continue;
            }
            let middle = start.midpoint(end - 1);
            let at_middle = self.first_after(middle, next);
            let has_middle = self.stays.get(at_middle).is_some_and(|stay| stay.start <= middle);
            let stay = if has_middle { at_middle } else { next };
            match shown.last_mut() {
                Some((last, columns)) if *last == stay => columns.end = column + 1,
                _ => shown.push((stay, column..column + 1)),
            }
        }
        shown
    }

    /// The first stay, counting from `from`, that ends after `time`. It is usually near.
    fn first_after(&self, time: Nanos, from: usize) -> usize {
        let rest = &self.stays[from..];
        let mut reach = 1;
        while reach < rest.len() && rest[reach - 1].end <= time {
            reach *= 2;
        }
        from + rest[..reach.min(rest.len())].partition_point(|stay| stay.end <= time)
    }
}
