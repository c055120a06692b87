//! Stores runs and wakeups, and merges them when a CPU switches too often to keep each one.

mod causes;

use rustc_hash::FxHashMap;
use smolder_model::{Builder, NANOS_PER_SECOND, Nanos, Run, Wakeup};

pub(crate) use causes::Causes;

/// Runs a second that a CPU can store one by one. A quiet CPU saves up a second's worth.
const ALLOWANCE: Nanos = 5000;
/// Beyond that, each thread gets one run in each window of this length.
const WINDOW: Nanos = 2_000_000;

#[derive(Default)]
struct Cpu {
    /// Runs are merged while this is more than a second ahead.
    paid_until: Nanos,
    /// The open window's, each with its thread's totals.
    runs: Vec<Run>,
    wakeups: Vec<Wakeup>,
}

#[derive(Default)]
pub(crate) struct Schedule {
    cpus: FxHashMap<u16, Cpu>,
    merged: u64,
}

impl Schedule {
    #[inline]
    pub fn add_run(&mut self, builder: &mut Builder, run: Run) {
        let cpu = self.cpus.entry(run.cpu).or_default();
        let end = run.time + run.duration;
        let is_notable = run.duration.max(run.delay) >= WINDOW;
        if is_notable || cpu.runs.first().is_some_and(|first| end > first.time + WINDOW) {
            cpu.close_window(builder);
        }
        let cost = NANOS_PER_SECOND / ALLOWANCE;
        cpu.paid_until = (cpu.paid_until.max(end) + cost).min(end + NANOS_PER_SECOND + WINDOW);
        if is_notable || (cpu.runs.is_empty() && !cpu.is_over_allowance(end)) {
            builder.add(run);
        } else if let Some(earlier) = cpu.runs.iter_mut().find(|other| other.thread == run.thread) {
            earlier.duration += run.duration;
            earlier.delay += run.delay;
            self.merged += 1;
        } else {
            cpu.runs.push(run);
        }
    }

    #[inline]
    pub fn add_wakeup(&mut self, builder: &mut Builder, wakeup: Wakeup) {
        let cpu = self.cpus.entry(wakeup.cpu).or_default();
        let is_alike =
            |other: &&mut Wakeup| Wakeup { time: wakeup.time, count: 1, ..**other } == wakeup;
        if !cpu.is_over_allowance(wakeup.time) {
            builder.add(wakeup);
        } else if let Some(earlier) = cpu.wakeups.iter_mut().find(is_alike) {
            earlier.count += 1;
        } else {
            cpu.wakeups.push(wakeup);
        }
    }

    /// Stores what is pending, and says how many runs were merged into others.
    pub fn flush(&mut self, builder: &mut Builder) -> u64 {
        self.cpus.values_mut().for_each(|cpu| cpu.close_window(builder));
        std::mem::take(&mut self.merged)
    }
}

impl Cpu {
    fn is_over_allowance(&self, time: Nanos) -> bool {
        self.paid_until > time + NANOS_PER_SECOND
    }

    /// Lays the merged runs end to end, so that they do not overlap.
    fn close_window(&mut self, builder: &mut Builder) {
        let mut time = self.runs.first().map_or(0, |first| first.time);
        for run in self.runs.drain(..) {
            builder.add(Run { time, ..run });
            time += run.duration;
        }
        self.wakeups.drain(..).for_each(|wakeup| builder.add(wakeup));
    }
}
