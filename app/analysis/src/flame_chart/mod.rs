//! Each thread's stacks in order of time.
//!
//! A thread is a list of stays: stretches of time with one stack. A picture looks at one stay for
//! each of its columns, so its cost does not depend on how many samples there are.

mod layout;
mod stacks;
mod stays;

use std::cmp::Reverse;

pub use layout::{ChartBox, ChartExtent, ChartLayout};
use rayon::prelude::*;
use smolder_model::{Nanos, ThreadId};
use stacks::Stacks;
use stays::Stay;

use crate::{Cancel, Error, Query, State, View, Weight, is_overhead};

/// A thread's stacks are read in parallel, so many at a time.
const STAYS_PER_TASK: usize = 4096;

pub struct FlameChart {
    stacks: Stacks,
    /// Those that ran longest come first, and Smolder's own last.
    pub threads: Vec<ChartThread>,
}

pub struct ChartThread {
    pub thread: ThreadId,
    /// How many frames its deepest stack has.
    pub depth: usize,
    pub has_waits: bool,
    /// In order of time. None is empty, and none overlaps the next.
    stays: Vec<Stay>,
    /// For each stay, how many frames go on from the one before. None do after a gap.
    shared: Vec<u32>,
}

impl View {
    /// The chart of the selected threads and stacks at all times. CPU time comes with the waits
    /// between its samples. This reads every sample.
    pub fn flame_chart(&self) -> Result<FlameChart, Error> {
        let mut views = vec![self.clone()];
        if self.query().weight == Weight::Cpu && Weight::OffCpu.is_in(self.profile()) {
            let query = Query { weight: Weight::OffCpu, ..self.query().clone() };
            views.push(self.analysis().view(&query, &Cancel::new())?);
        }
        let stacks = Stacks::new(&views);
        let by_thread = stays::by_thread(&views).into_par_iter();
        let mut threads: Vec<_> =
            by_thread.map(|(thread, stays)| ChartThread::new(thread, stays, &stacks)).collect();
        threads.retain(|thread| !thread.stays.is_empty());
        threads.sort_by_cached_key(|thread| {
            let process = self.profile().threads[thread.thread].process;
            (is_overhead(self.profile(), process), Reverse(thread.running_time()), thread.thread)
        });
        Ok(FlameChart { stacks, threads })
    }
}

impl ChartThread {
    fn new(thread: ThreadId, stays: Vec<Stay>, stacks: &Stacks) -> Self {
        let has_waits = stays.iter().any(|stay| stay.state != State::Running);
        let mut this = Self { thread, depth: 0, has_waits, stays: Vec::new(), shared: Vec::new() };
        let measure_from = |first: usize| {
            let mut before = stacks.labels(stays[first.saturating_sub(1)].stack);
            stays[first..].iter().take(STAYS_PER_TASK).map(move |stay| {
                let labels = stacks.labels(stay.stack);
                let shared = stacks::shared_frames(&before, &labels);
                before = labels;
                (before.len() as u32, shared as u32)
            })
        };
        let firsts = (0..stays.len()).into_par_iter().step_by(STAYS_PER_TASK);
        let measures: Vec<_> = firsts.flat_map_iter(measure_from).collect();
        for (mut stay, (depth, shared)) in stays.into_iter().zip(measures) {
            stay.depth = depth;
            if let Some(run) = this.stays.last().and_then(|last| last.run_before(&stay, shared)) {
                this.push(run, shared);
            }
            this.push(stay, shared);
            this.depth = this.depth.max(depth as usize);
        }
        this
    }

    /// Joins neighbours that have the same stack and state.
    fn push(&mut self, stay: Stay, shared: u32) {
        let Some(last) = self.stays.last_mut().filter(|last| last.end == stay.start) else {
            self.stays.push(stay);
            self.shared.push(0);
            return;
        };
        if last.state == stay.state && last.depth == shared && stay.depth == shared {
            last.end = stay.end;
        } else {
            self.stays.push(stay);
            self.shared.push(shared);
        }
    }

    fn running_time(&self) -> Nanos {
        let running = self.stays.iter().filter(|stay| stay.state == State::Running);
        running.fold(0, |sum, stay| sum.saturating_add(stay.end.saturating_sub(stay.start)))
    }
}
