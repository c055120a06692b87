//! The selected samples and stacks themselves, for lists and for exporters.

use rustc_hash::FxHashMap;
use smolder_model::*;

use crate::View;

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
    /// The part of the series, and the row in it.
    rows: Vec<(u32, u32)>,
}

impl SampleList {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn get(&self, position: usize) -> SelectedSample {
        let (part, row) = self.rows[position];
        let part = &self.view.series.parts[part as usize];
        let weight = part.weight(row as usize, self.view.scope());
        let sample = Sample { weight, ..part.samples().get(row as usize) };
        SelectedSample { event: part.event, sample }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = SelectedSample> + '_ {
        (0..self.len()).map(|position| self.get(position))
    }
}

/// Which samples of a part a view keeps for their thread and their stack, whatever their time.
pub(crate) struct KeptRows<'a> {
    view: &'a View,
    threads: &'a [ThreadId],
    /// `None` where every sample has a path.
    has_path: Option<Vec<bool>>,
}

impl KeptRows<'_> {
    #[inline]
    pub fn contains(&self, row: usize) -> bool {
        self.view.scope().has_thread(self.threads[row])
            && self.has_path.as_ref().is_none_or(|has_path| has_path[row])
    }

    pub fn is_all(&self) -> bool {
        self.has_path.is_none() && self.view.scope().is_all_threads()
    }
}

impl View {
    pub fn samples(&self) -> SampleList {
        let mut rows = Vec::new();
        self.for_each_sample(|part, row, _| rows.push((part as u32, row as u32)));
        let parts = &self.series.parts;
        rows.sort_by_key(|&(part, row)| parts[part as usize].samples().times()[row as usize]);
        SampleList { view: self.clone(), rows }
    }

    /// The length of [`samples`](Self::samples), without listing them.
    pub fn sample_count(&self) -> usize {
        let mut count = 0;
        self.for_each_sample(|_, _, _| count += 1);
        count
    }

    /// In the order in which they were first sampled. Each call is a pass over the samples.
    pub fn stacks(&self) -> impl ExactSizeIterator<Item = WeightedStack> + use<> {
        let mut stacks: Vec<WeightedStack> = Vec::new();
        let mut positions = FxHashMap::default();
        self.for_each_sample(|part, row, weight| {
            let Sample { thread, stack, .. } = self.series.parts[part].samples().get(row);
            let position = *positions.entry((thread, stack)).or_insert_with(|| {
                stacks.push(WeightedStack { thread, stack, weight: 0.0 });
                stacks.len() as u32 - 1
            });
            stacks[position as usize].weight += weight;
        });
        stacks.retain(|stack| stack.weight != 0.0);
        stacks.into_iter()
    }

    /// Gives the part, row and weight of each selected sample.
    fn for_each_sample(&self, mut visit: impl FnMut(usize, usize, f64)) {
        for (number, part) in self.series.parts.iter().enumerate() {
            if part.is_touched_by(self.scope()) {
                let kept = self.kept_rows(number);
                part.for_each_in_time(self.scope(), |row, weight| {
                    if kept.contains(row) {
                        visit(number, row, weight);
                    }
                });
            }
        }
    }

    pub(crate) fn kept_rows(&self, part: usize) -> KeptRows<'_> {
        if self.paths.drops_samples() {
            return self.kept_rows_through(part, None);
        }
        KeptRows {
            view: self,
            threads: self.series.parts[part].samples().threads(),
            has_path: None,
        }
    }

    /// With `functions`, only the samples whose paths pass through one of them.
    pub(crate) fn kept_rows_through(
        &self,
        part: usize,
        functions: Option<&Table<FunctionId, bool>>,
    ) -> KeptRows<'_> {
        let threads = self.series.parts[part].samples().threads();
        let index = &self.paths.block(self.profile(), &self.series, part).index;
        let mut has_path = vec![false; threads.len()];
        // The depth of the present path's outermost frame that is one of the functions.
        let mut found_at = None;
        for path in 0..index.path_count() {
            if let Some(functions) = functions {
                let shared = index.shared(path);
                let is_wanted = |code: u32| functions[index.calls()[code as usize].function()];
                let further_in = || Some(shared + index.codes(path).position(is_wanted)?);
                found_at = found_at.filter(|&depth| depth < shared).or_else(further_in);
            }
            if functions.is_none() || found_at.is_some() {
                index.rows(path..path + 1).for_each(|row| has_path[row] = true);
            }
        }
        KeptRows { view: self, threads, has_path: Some(has_path) }
    }
}
