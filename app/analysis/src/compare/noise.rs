//! Tells a change from noise: from that between runs, or with one run a side from that of sampling.

use super::between_runs::{Order, Variation};
use super::sampling;

/// With runs to go by, the most often that the total may seem changed where it is not, and the
/// same again for all other costs together. The promise is 5%: the rest is room for noise that
/// is not normal.
const FALSE_ALARMS_OF_RUNS: f64 = 0.01;
/// A change counts as one that could have been seen if it would be, this often.
const POWER: f64 = 0.9;

/// A cost in each run, before and after.
#[derive(Clone, Debug, Default)]
pub(super) struct Measured {
    pub runs: [Vec<f64>; 2],
    /// What one sample weighs; 0 where the weight was not sampled but measured.
    pub grains: [f64; 2],
}

impl Measured {
    pub fn means(&self) -> [f64; 2] {
        self.runs.each_ref().map(|runs| runs.iter().sum::<f64>() / runs.len() as f64)
    }

    /// It does not depend on which side a run is on, so it may decide how strict a test is.
    fn size(&self) -> f64 {
        self.runs.iter().flatten().map(|weight| weight.abs()).sum()
    }
}

/// The test for one family of costs.
pub(super) struct Test {
    pub order: Order,
    whole: Measured,
    sampling: sampling::Test,
    /// The costs share the false alarms by their sizes, so a thousand tiny ones do not blind the
    /// test to a large one.
    size: f64,
}

impl Test {
    pub fn new<'a>(
        order: Order,
        whole: &Measured,
        family: impl Iterator<Item = &'a Measured> + Clone,
    ) -> Self {
        Self {
            order,
            whole: whole.clone(),
            sampling: sampling::Test::new(family.clone().map(|it| (it.means(), it.grains))),
            size: family.map(Measured::size).sum(),
        }
    }

    fn variation(&self, cost: &Measured) -> Option<Variation> {
        Variation::of(&cost.runs, cost.grains, self.order)
    }

    fn false_alarms(&self, cost: &Measured) -> f64 {
        // A cost that equals the total in every run is the same test again.
        let part = if cost.runs == self.whole.runs { 1.0 } else { cost.size() / self.size };
        FALSE_ALARMS_OF_RUNS * part
    }

    pub fn is_significant(&self, cost: &Measured) -> bool {
        let [before, after] = cost.means();
        match self.variation(cost) {
            Some(variation) => (after - before).abs() > variation.margin(self.false_alarms(cost)),
            None => self.sampling.is_significant([before, after], cost.grains),
        }
    }

    /// The smallest change of this cost that would nearly always be significant.
    pub fn smallest_change(&self, cost: &Measured) -> f64 {
        match self.variation(cost) {
            Some(variation) => variation.smallest_change(self.false_alarms(cost), POWER),
            None => self.sampling.smallest_change(cost.means()[0], cost.grains, POWER),
        }
    }

    /// The same with so many runs a side in turns, if it is known how much runs vary.
    pub fn smallest_change_with(&self, cost: &Measured, runs: usize) -> Option<f64> {
        Some(self.variation(cost)?.with_runs(runs).smallest_change(self.false_alarms(cost), POWER))
    }
}
