//! The selected samples and stacks themselves, for lists and for exporters.

use smolder_profile::*;

use crate::tree::partition;
use crate::view::total_weight;
use crate::{Label, View};

/// All the selected samples of one thread with one stack.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WeightedStack {
    pub thread: ThreadId,
    /// As recorded; [`View::frames`] shapes it.
    pub stack: StackId,
    pub weight: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SelectedSample {
    /// `None` for an allocation.
    pub event: Option<EventId>,
    /// Its weight is in the view's unit, and its stack is as recorded.
    pub sample: Sample,
}

/// Samples in order of time.
pub struct SampleList {
    view: View,
    /// The part of the series, and the index in it.
    rows: Vec<(u32, u32)>,
}

impl SampleList {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn get(&self, row: usize) -> SelectedSample {
        let (part, index) = self.rows[row];
        let part = &self.view.series.parts[part as usize];
        let index = index as usize;
        let samples = part.samples(self.view.profile());
        let weight = part.weight(samples, index, self.view.scope());
        SelectedSample { event: part.event(), sample: Sample { weight, ..samples.get(index) } }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = SelectedSample> + '_ {
        (0..self.len()).map(|row| self.get(row))
    }
}

impl View {
    pub fn samples(&self) -> SampleList {
        let profile = self.profile();
        let parts = &self.series.parts;
        let kept = self.sites_where(|_| true);
        let mut rows = Vec::new();
        for (number, part) in parts.iter().enumerate() {
            part.for_each_in_time(profile, self.scope(), |index, _| {
                if kept[part.site_of_sample[index] as usize] {
                    rows.push((number as u32, index as u32));
                }
            });
        }
        if parts.len() > 1 {
            rows.sort_by_key(|&(part, index)| {
                parts[part as usize].samples(profile).times[index as usize]
            });
        }
        SampleList { view: self.clone(), rows }
    }

    pub fn stacks(&self) -> impl ExactSizeIterator<Item = WeightedStack> + '_ {
        self.entries.iter().map(|entry| {
            let site = self.site(entry);
            WeightedStack { thread: site.thread, stack: site.stack, weight: entry.weight }
        })
    }

    /// Gives each distinct path of the top-down tree that has weight of its own: its labels from
    /// the process down, each with whether it was inlined, and that weight.
    pub fn for_each_path<E>(
        &self,
        mut visit: impl FnMut(&[(Label, bool)], f64) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut entries = self.entries.to_vec();
        let groups = partition(&mut entries, |entry| {
            let thread = self.site(entry).thread;
            let has_name = self.profile().process_of(thread).name != StringId::EMPTY;
            [self.groups.process(thread).filter(|_| has_name), self.groups.thread(thread)]
        });
        let mut labels = Vec::new();
        for (group, range) in groups {
            for same in entries[range].chunk_by(|a, b| a.path == b.path) {
                let calls = self.paths.walk(same[0].path);
                labels.clear();
                labels.extend(calls.map(|call| (Label::Function(call.function()), call.inlined())));
                labels.extend(group.iter().rev().flatten().map(|&label| (label, false)));
                labels.reverse();
                visit(&labels, total_weight(same))?;
            }
        }
        Ok(())
    }

    /// For each site, whether its thread is selected and it has a path that passes `test`.
    pub(crate) fn sites_where(&self, test: impl Fn(u32) -> bool) -> Vec<bool> {
        let mut kept = vec![false; self.series.sites.len()];
        for placed in &self.paths.sites {
            let site = placed.site as usize;
            kept[site] =
                self.scope().has_thread(self.series.sites[site].thread) && test(placed.path);
        }
        kept
    }
}
