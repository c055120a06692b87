//! Divides a view's samples into lanes, which span the whole recording whatever time is selected.

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use smolder_model::*;

use crate::lane::{Lane, Strip};
use crate::samples::KeptRows;
use crate::{Code, Error, Label, Split, View};

/// How to divide a timeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lanes {
    Processes,
    /// Processes that share a name share a lane.
    ProcessNames,
    Threads,
}

impl View {
    /// The heaviest `limit` lanes, in order, and then one for all the rest if there is any.
    pub fn timeline(&self, lanes: Lanes, limit: usize) -> Vec<Lane> {
        let profile = self.profile();
        let split = if lanes == Lanes::ProcessNames { Split::ByName } else { Split::ById };
        let firsts = self.analysis().process_representatives(&self.query().shape, split);
        let whole = profile.whole_threads();
        let label_of = |thread: ThreadId| match lanes {
            Lanes::Threads => Label::Thread(whole[thread]),
            _ => Label::Process(firsts[profile.threads[thread].process]),
        };

        let parts = (0..self.series.parts.len()).into_par_iter();
        let weights: Vec<_> = parts.clone().map(|part| self.thread_weights(part)).collect();
        let mut totals = FxHashMap::<Label, f64>::default();
        for &(thread, weight) in weights.iter().flatten().filter(|(_, weight)| *weight != 0.0) {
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

        let strips_of_part = |part: usize| {
            let kept = self.kept_rows(part);
            let mut lanes = weights[part].iter().map(|&(thread, _)| lane_of[thread]);
            match lanes.next() {
                Some(only) if kept.is_all() && lanes.all(|lane| lane == only) => {
                    vec![(only, Strip::new(&self.series.parts[part], None))]
                }
                _ => self.strips(part, &kept, labels.len(), |thread| lane_of[thread]),
            }
        };
        let mut strips = Vec::from_iter(labels.iter().map(|_| Vec::new()));
        for (lane, strip) in parts.flat_map_iter(strips_of_part).collect::<Vec<_>>() {
            strips[lane].push(strip);
        }
        let lanes = labels.into_iter().zip(strips).take(totals.len());
        lanes.map(|(label, strips)| Lane::new(label, strips)).collect()
    }

    /// When some code was on the stack.
    pub fn timeline_of(&self, code: &Code) -> Result<Lane, Error> {
        let functions = code.functions(self.profile())?;
        let strips = (0..self.series.parts.len()).into_par_iter().flat_map_iter(|part| {
            self.strips(part, &self.kept_rows_through(part, Some(&functions)), 1, |_| 0)
        });
        Ok(Lane::new(Label::All, strips.map(|(_, strip)| strip).collect()))
    }

    /// Of each thread that has kept samples in a part, at any time.
    fn thread_weights(&self, number: usize) -> Vec<(ThreadId, f64)> {
        let part = &self.series.parts[number];
        let index = &self.paths.block(self.profile(), &self.series, number).index;
        let threads = index.threads().filter(|(thread, _)| self.scope().has_thread(*thread));
        let weight = |paths| match part.uniform_weight() {
            Some(weight) => index.count(paths) as f64 * weight,
            None => index.rows(paths).map(|row| part.full_weight(row)).sum(),
        };
        threads.map(|(thread, paths)| (thread, weight(paths))).collect()
    }

    /// One for each lane that has any of a part's kept samples.
    fn strips(
        &self,
        part: usize,
        kept: &KeptRows,
        lanes: usize,
        lane_of: impl Fn(ThreadId) -> usize,
    ) -> Vec<(usize, Strip)> {
        let part = &self.series.parts[part];
        let mut rows = vec![Vec::new(); lanes];
        for (row, &thread) in part.samples().threads().iter().enumerate() {
            if kept.contains(row) {
                rows[lane_of(thread)].push(row as u32);
            }
        }
        let used = rows.into_iter().enumerate().filter(|(_, rows)| !rows.is_empty());
        used.map(|(lane, rows)| (lane, Strip::new(part, Some(rows)))).collect()
    }
}
