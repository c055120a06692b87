//! The selected part of one block, as a weight for each of its paths.

use std::ops::Range;
use std::sync::Arc;

use smolder_model::ThreadId;
use smolder_model::paths::{Call, PathIndex};

use crate::Scope;
use crate::paths::ShapedBlock;
use crate::series::Part;

#[derive(Clone)]
pub(crate) enum Weights {
    /// Every sample weighs this much, so the index's own counts serve.
    Counted(f64),
    Summed(Arc<Sums>),
}

pub(crate) struct Sums {
    each: Vec<f64>,
    /// The weight before each path, and then that of all.
    before: Vec<f64>,
}

impl Weights {
    /// Most nodes hold so few paths. Adding those up keeps fractions free of rounding.
    const FEW_PATHS: usize = 8;

    pub fn summed(index: &PathIndex, weight_of_row: impl Fn(usize) -> f64) -> Self {
        let sum = |path| index.rows(path..path + 1).fold(0.0, |sum, row| sum + weight_of_row(row));
        let each: Vec<f64> = (0..index.path_count()).map(sum).collect();
        let mut before = Vec::with_capacity(each.len() + 1);
        let mut total = 0.0;
        for weight in &each {
            before.push(total);
            total += weight;
        }
        before.push(total);
        Self::Summed(Arc::new(Sums { each, before }))
    }

    /// The sum of `measure` over the weights of each path's samples in the selected time.
    fn measured(
        part: &Part,
        index: &PathIndex,
        scope: &Scope,
        measure: impl Fn(f64) -> f64,
    ) -> Self {
        match (part.uniform_weight(), &part.rows_in(scope)[..]) {
            (Some(weight), _) if part.is_inside(scope) => Self::Counted(measure(weight)),
            (Some(weight), [rows]) if !part.is_waits() => {
                let weight = measure(weight);
                Self::summed(index, |row| f64::from(u8::from(rows.contains(&row))) * weight)
            }
            _ => {
                let mut weights = vec![0.0; part.samples().len()];
                part.for_each_in_time(scope, |row, weight| weights[row] = measure(weight));
                Self::summed(index, |row| weights[row])
            }
        }
    }
}

#[derive(Clone)]
pub(crate) struct Slice {
    /// Which of the series.
    pub part: usize,
    pub block: Arc<ShapedBlock>,
    weights: Weights,
    /// The selected threads that have any weight, each with its paths.
    pub threads: Vec<(ThreadId, Range<usize>)>,
    /// It is all of the block by the series' own weight, so its costs hold for other views too.
    pub is_whole: bool,
}

impl Slice {
    pub fn new(number: usize, part: &Part, block: &Arc<ShapedBlock>, scope: &Scope) -> Self {
        let measure = || Weights::measured(part, &block.index, scope, |weight| weight);
        let is_inside = part.is_inside(scope);
        let weights =
            if is_inside { block.weights.get_or_init(measure).clone() } else { measure() };
        let threads = block.index.threads().collect();
        let all =
            Self { part: number, block: Arc::clone(block), weights, threads, is_whole: is_inside };
        all.with_threads(|thread| scope.has_thread(thread))
    }

    pub fn with_threads(mut self, keep: impl Fn(ThreadId) -> bool) -> Self {
        let mut threads = std::mem::take(&mut self.threads);
        threads.retain(|(_, paths)| self.has_weight(paths.clone()));
        let count = threads.len();
        threads.retain(|(thread, _)| keep(*thread));
        Self { is_whole: self.is_whole && threads.len() == count, threads, ..self }
    }

    pub fn with_weights(&self, weights: Weights) -> Self {
        Self { weights, is_whole: false, ..self.clone() }.with_threads(|_| true)
    }

    /// With each sample's part in the variance in place of its weight.
    pub fn variances(&self, part: &Part, scope: &Scope) -> Self {
        let variance = |weight| part.variance(weight);
        if part.uniform_weight().is_some_and(|it| variance(it) == it) && !part.is_waits() {
            return self.clone();
        }
        self.with_weights(Weights::measured(part, self.index(), scope, variance))
    }

    #[inline]
    pub fn index(&self) -> &PathIndex {
        &self.block.index
    }

    #[inline]
    pub fn weight(&self, paths: Range<usize>) -> f64 {
        match &self.weights {
            Weights::Counted(weight) => self.index().count(paths) as f64 * weight,
            Weights::Summed(sums) if paths.len() <= Weights::FEW_PATHS => {
                sums.each[paths].iter().fold(0.0, |sum, weight| sum + weight)
            }
            Weights::Summed(sums) => sums.before[paths.end] - sums.before[paths.start],
        }
    }

    /// Weights can be negative, so this is not the same as a sum other than 0.
    pub fn has_weight(&self, paths: Range<usize>) -> bool {
        match &self.weights {
            Weights::Counted(weight) => !paths.is_empty() && *weight != 0.0,
            Weights::Summed(sums) => {
                sums.before[paths.end] != sums.before[paths.start]
                    || sums.each[paths].iter().any(|&weight| weight != 0.0)
            }
        }
    }

    pub fn total(&self) -> f64 {
        self.threads.iter().fold(0.0, |sum, (_, paths)| sum + self.weight(paths.clone()))
    }

    /// Of paths that share `depth` frames: the one that ends there, if any, and the others.
    #[inline]
    pub fn split_own(&self, paths: Range<usize>, depth: usize) -> [Range<usize>; 2] {
        let own_end = paths.start + usize::from(self.index().depth(paths.start) == depth);
        [paths.start..own_end, own_end..paths.end]
    }

    /// Divides paths that share `depth` frames by their next one, and gives those with weight.
    pub fn callees(
        &self,
        paths: Range<usize>,
        depth: usize,
    ) -> impl Iterator<Item = (Call, Range<usize>)> + '_ {
        let [_, mut rest] = self.split_own(paths, depth);
        std::iter::from_fn(move || {
            while !rest.is_empty() {
                let callee = rest.start..self.index().next_fork(rest.start + 1..rest.end, depth);
                rest.start = callee.end;
                if self.has_weight(callee.clone()) {
                    return Some((self.index().call_at(callee.start, depth), callee));
                }
            }
            None
        })
    }
}
