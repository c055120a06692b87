//! Weight over time.
//!
//! A lane keeps running totals, so the weight of a pixel is the difference of two look-ups and
//! panning never touches the samples. Lanes span the whole recording whatever time is selected.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smolder_profile::*;

use crate::labels::representatives;
use crate::series::wait_length;
use crate::{Code, Error, Label, Split, View};

/// How to divide a timeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lanes {
    Processes,
    /// Processes that share a name share a lane.
    ProcessNames,
    Threads,
}

pub struct Lane {
    /// [`Label::All`] for a lane that is not one process or thread.
    pub label: Label,
    pub total: f64,
    times: Vec<Nanos>,
    /// The weight up to and with each time. Empty while every weight is 1.
    sums: Vec<f64>,
    waits: Vec<Knot>,
}

/// A moment at which a wait starts or ends.
#[derive(Clone, Copy)]
struct Knot {
    time: Nanos,
    /// How many waits go on from here.
    waiting: i32,
    /// The microseconds waited so far.
    sum: f64,
}

impl Lane {
    /// The weight in each of `count` equal parts of `span`. A wait is spread over its length.
    pub fn buckets(&self, span: Range<Nanos>, count: usize) -> Vec<f64> {
        let mut passed = 0;
        let weight_before = |edge| {
            passed += count_before(&self.times[passed..], edge);
            let samples = match passed.checked_sub(1).and_then(|last| self.sums.get(last)) {
                Some(&sum) => sum,
                None => passed as f64,
            };
            let knots = &self.waits[..self.waits.partition_point(|knot| knot.time < edge)];
            samples + knots.last().map_or(0.0, |knot| knot.sum_at(edge))
        };
        let sums: Vec<f64> = bucket_edges(span, count).map(weight_before).collect();
        sums.windows(2).map(|edge| edge[1] - edge[0]).collect()
    }

    fn add(&mut self, time: Nanos, weight: f64) {
        if weight != 1.0 || !self.sums.is_empty() {
            self.sums.resize(self.times.len(), 1.0);
            self.sums.push(weight);
        }
        self.times.push(time);
    }

    fn add_wait(&mut self, time: Nanos, weight: f64) {
        let end = time.saturating_add(wait_length(weight));
        self.waits.extend([(time, 1), (end, -1)].map(|(time, waiting)| Knot {
            time,
            waiting,
            sum: 0.0,
        }));
    }

    /// Turns weights and changes into running totals.
    fn accumulate(&mut self) {
        if self.sums.is_empty() {
            self.times.sort();
        } else if !self.times.is_sorted() {
            let mut samples: Vec<_> = self.times.drain(..).zip(self.sums.drain(..)).collect();
            samples.sort_by_key(|sample| sample.0);
            (self.times, self.sums) = samples.into_iter().unzip();
        }
        for index in 1..self.sums.len() {
            self.sums[index] += self.sums[index - 1];
        }
        self.waits.sort_by_key(|knot| knot.time);
        for index in 1..self.waits.len() {
            let before = self.waits[index - 1];
            let knot = &mut self.waits[index];
            knot.waiting += before.waiting;
            knot.sum = before.sum_at(knot.time);
        }
    }
}

impl Knot {
    fn sum_at(&self, time: Nanos) -> f64 {
        self.sum + f64::from(self.waiting) * time.saturating_sub(self.time) as f64 / 1000.0
    }
}

impl View {
    /// The heaviest `limit` lanes, in order, and then one for all the rest if there is any.
    pub fn timeline(&self, lanes: Lanes, limit: usize) -> Vec<Lane> {
        let profile = self.profile();
        let split = if lanes == Lanes::ProcessNames { Split::ByName } else { Split::ById };
        let firsts: Table<ProcessId, _> =
            representatives(profile.processes.iter().map(|it| it.name), split);
        let whole = profile.whole_threads();
        let label_of = |thread: ThreadId| match lanes {
            Lanes::Threads => Label::Thread(whole[thread]),
            _ => Label::Process(firsts[profile.threads[thread].process]),
        };

        let kept = self.sites_where(|_| true);
        let mut threads: Table<ThreadId, f64> = vec![0.0; profile.threads.len()].into();
        self.for_each_ever(&kept, |sample, _| threads[sample.thread] += sample.weight);
        let mut totals = FxHashMap::<Label, f64>::default();
        for (thread, weight) in threads.entries().filter(|(_, weight)| **weight != 0.0) {
            *totals.entry(label_of(thread)).or_default() += weight;
        }
        let mut totals: Vec<_> = totals.into_iter().collect();
        totals.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));

        let mut labels: Vec<Label> = totals.iter().take(limit).map(|total| total.0).collect();
        let numbers: FxHashMap<Label, usize> = labels.iter().copied().zip(0..).collect();
        let rest = labels.len();
        labels.push(Label::All);
        let lane_of = |thread| numbers.get(&label_of(thread)).copied().unwrap_or(rest);
        let lane_of: Table<ThreadId, usize> = profile.threads.ids().map(lane_of).collect();
        let mut lanes = self.fill(&labels, &kept, |thread| lane_of[thread]);
        lanes.truncate(totals.len());
        lanes
    }

    /// When some code was on the stack.
    pub fn timeline_of(&self, code: &Code) -> Result<Lane, Error> {
        let functions = code.functions(self.profile())?;
        let holds =
            self.paths.inherit(false, |above, path| above || functions[path.call.function()]);
        let kept = self.sites_where(|path| holds[path as usize]);
        Ok(self.fill(&[Label::All], &kept, |_| 0).remove(0))
    }

    fn fill(
        &self,
        labels: &[Label],
        kept: &[bool],
        lane_of: impl Fn(ThreadId) -> usize,
    ) -> Vec<Lane> {
        let empty = |&label| Lane { label, total: 0.0, times: vec![], sums: vec![], waits: vec![] };
        let mut lanes: Vec<Lane> = labels.iter().map(empty).collect();
        self.for_each_ever(kept, |Sample { time, thread, weight, .. }, is_wait| {
            let lane = &mut lanes[lane_of(thread)];
            lane.total += weight;
            if is_wait { lane.add_wait(time, weight) } else { lane.add(time, weight) }
        });
        lanes.iter_mut().for_each(Lane::accumulate);
        lanes
    }

    /// Gives every sample of the `kept` sites, at any time, and whether it is a wait.
    fn for_each_ever(&self, kept: &[bool], mut visit: impl FnMut(Sample, bool)) {
        for part in &self.series.parts {
            let samples = part.samples(self.profile());
            for (index, &site) in part.site_of_sample.iter().enumerate() {
                if kept[site as usize] {
                    let weight = part.full_weight(samples, index);
                    visit(Sample { weight, ..samples.get(index) }, part.is_waits());
                }
            }
        }
    }
}

/// The `count + 1` times that divide a span evenly.
pub(crate) fn bucket_edges(span: Range<Nanos>, count: usize) -> impl Iterator<Item = Nanos> {
    let length = (i128::from(span.end) - i128::from(span.start)).max(0);
    let edge = move |index| i128::from(span.start) + length * index as i128 / count.max(1) as i128;
    (0..=count).map(move |index| edge(index) as Nanos)
}

/// A search that is quickest when the answer is small, as it is from one pixel to the next.
fn count_before(times: &[Nanos], edge: Nanos) -> usize {
    let mut reach = 1;
    while reach < times.len() && times[reach - 1] < edge {
        reach *= 2;
    }
    times[..reach.min(times.len())].partition_point(|&time| time < edge)
}
