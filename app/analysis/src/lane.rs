//! The weight of some samples over time.
//!
//! A lane keeps running totals, so the weight of a pixel is the difference of two look-ups and
//! panning never passes over the samples.

use std::ops::Range;
use std::sync::Arc;

use smolder_model::{Block, Nanos};

use crate::Label;
use crate::series::{Part, wait_length};

pub struct Lane {
    /// [`Label::All`] for a lane that is not one process or thread.
    pub label: Label,
    pub total: f64,
    strips: Vec<Strip>,
}

/// A lane's samples in one block.
pub(crate) enum Strip {
    Moments(Moments),
    Waits(Vec<Knot>),
}

pub(crate) struct Moments {
    block: Arc<Block>,
    /// `None` for all of them.
    rows: Option<Vec<u32>>,
    weights: RunningWeights,
}

enum RunningWeights {
    Uniform(f64),
    /// Up to and with each sample.
    Sums(Vec<f64>),
}

/// A moment at which a wait starts or ends.
#[derive(Clone, Copy)]
pub(crate) struct Knot {
    time: Nanos,
    /// How many waits go on from here.
    waiting: i32,
    /// The microseconds waited so far.
    sum: f64,
}

impl Lane {
    pub(crate) fn new(label: Label, strips: Vec<Strip>) -> Self {
        let total = strips.iter().fold(0.0, |sum, strip| sum + strip.weight_before(Nanos::MAX));
        Self { label, total, strips }
    }

    /// The weight in each of `count` equal parts of `span`. A wait is spread over its length.
    pub fn buckets(&self, span: Range<Nanos>, count: usize) -> Vec<f64> {
        let edges: Vec<Nanos> = bucket_edges(span, count).collect();
        let mut buckets = vec![0.0; count];
        for strip in &self.strips {
            let Some((first, last)) = strip.extent() else { continue };
            let start = edges.partition_point(|&edge| edge <= first).saturating_sub(1);
            let end = edges.partition_point(|&edge| edge <= last).min(count);
            let mut before = strip.weight_before(edges[start]);
            for bucket in start..end {
                let after = strip.weight_before(edges[bucket + 1]);
                buckets[bucket] += after - before;
                before = after;
            }
        }
        buckets
    }
}

impl Strip {
    /// `rows` are in order, and `None` stands for all.
    pub fn new(part: &Part, rows: Option<Vec<u32>>) -> Self {
        let count = rows.as_ref().map_or(part.samples().len(), Vec::len);
        let row_at = |position: usize| rows.as_ref().map_or(position, |it| it[position] as usize);
        if part.is_waits() {
            return Self::Waits(knots(part, (0..count).map(row_at)));
        }
        let weights = part.uniform_weight().map(RunningWeights::Uniform).unwrap_or_else(|| {
            let mut sum = 0.0;
            let add = |position| {
                sum += part.full_weight(row_at(position));
                sum
            };
            RunningWeights::Sums((0..count).map(add).collect())
        });
        Self::Moments(Moments { block: Arc::clone(&part.block), rows, weights })
    }

    /// Its first and last moment, or a little more.
    fn extent(&self) -> Option<(Nanos, Nanos)> {
        match self {
            Self::Moments(moments) => {
                let times = moments.block.samples().times();
                Some((*times.first()?, *times.last()?))
            }
            Self::Waits(knots) => Some((knots.first()?.time, knots.last()?.time)),
        }
    }

    fn weight_before(&self, edge: Nanos) -> f64 {
        match self {
            Self::Moments(Moments { block, rows, weights }) => {
                let times = block.samples().times();
                let count = match rows {
                    Some(rows) => rows.partition_point(|&row| times[row as usize] < edge),
                    None => times.partition_point(|&time| time < edge),
                };
                match weights {
                    RunningWeights::Uniform(weight) => count as f64 * weight,
                    RunningWeights::Sums(sums) => sums[..count].last().copied().unwrap_or(0.0),
                }
            }
            Self::Waits(knots) => {
                let earlier = &knots[..knots.partition_point(|knot| knot.time < edge)];
                earlier.last().map_or(0.0, |knot| knot.sum_at(edge))
            }
        }
    }
}

fn knots(part: &Part, rows: impl Iterator<Item = usize>) -> Vec<Knot> {
    let mut knots = Vec::new();
    for row in rows {
        let start = part.samples().times()[row];
        let end = start.saturating_add(wait_length(part.full_weight(row)));
        knots.push(Knot { time: start, waiting: 1, sum: 0.0 });
        knots.push(Knot { time: end, waiting: -1, sum: 0.0 });
    }
    knots.sort_by_key(|knot| knot.time);
    for index in 1..knots.len() {
        let before = knots[index - 1];
        knots[index].waiting += before.waiting;
        knots[index].sum = before.sum_at(knots[index].time);
    }
    knots
}

impl Knot {
    fn sum_at(&self, time: Nanos) -> f64 {
        self.sum + f64::from(self.waiting) * time.saturating_sub(self.time) as f64 / 1000.0
    }
}

/// The `count + 1` times that divide a span evenly.
pub(crate) fn bucket_edges(span: Range<Nanos>, count: usize) -> impl Iterator<Item = Nanos> {
    let length = (i128::from(span.end) - i128::from(span.start)).max(0);
    let edge = move |index| i128::from(span.start) + length * index as i128 / count.max(1) as i128;
    (0..=count).map(move |index| edge(index) as Nanos)
}
