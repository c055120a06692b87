//! Tells a change between two single runs from sampling noise.
//!
//! If a cost is the same in both recordings, each of its samples falls into one or the other with
//! odds that follow from the two sampling rates. The likelihood ratio against that is the evidence
//! for a change, and by Chernoff's bound, noise gives evidence `e` in one direction at most once
//! in `exp(e)` tries. The threshold grows with the number of costs tested, so that a comparison
//! of thousands of functions is wrong no more often than a comparison of one.

use distrs::Normal;

/// The most often that a whole comparison may find any change where there is none.
const FALSE_ALARMS: f64 = 0.05;
/// Costs with fewer samples than this in both recordings together are not tested, and so do not
/// raise the threshold for the others.
const FEWEST_SAMPLES: f64 = 5.0;

/// A figure before and after.
type Pair = [f64; 2];

/// `None` when there is too little to test.
fn evidence([before, after]: Pair, grains: Pair) -> Option<f64> {
    let coarsest = grains[0].max(grains[1]);
    if coarsest == 0.0 {
        return Some(if before == after { 0.0 } else { f64::INFINITY });
    }
    let rates = grains.map(|grain| 1.0 / if grain > 0.0 { grain } else { coarsest });
    let counts = [before.abs() * rates[0], after.abs() * rates[1]];
    let all = counts[0] + counts[1];
    let part = |side: usize| {
        let expected = all * rates[side] / (rates[0] + rates[1]);
        if counts[side] > 0.0 { counts[side] * (counts[side] / expected).ln() } else { 0.0 }
    };
    (all >= FEWEST_SAMPLES).then(|| part(0) + part(1))
}

pub(super) struct Test {
    threshold: f64,
}

impl Test {
    /// Takes the weights and the grains of each cost.
    pub fn new(family: impl Iterator<Item = (Pair, Pair)>) -> Self {
        let tested = family.filter_map(|(weights, grains)| evidence(weights, grains)).count();
        Self { threshold: (2.0 * tested.max(1) as f64 / FALSE_ALARMS).ln() }
    }

    pub fn is_significant(&self, weights: Pair, grains: Pair) -> bool {
        evidence(weights, grains).is_some_and(|evidence| evidence >= self.threshold)
    }

    /// The evidence is about half the square of the change, counted in standard deviations.
    pub fn smallest_change(&self, weight: f64, grains: Pair, power: f64) -> f64 {
        let deviation = (weight.abs() * (grains[0] + grains[1])).sqrt();
        deviation * ((2.0 * self.threshold).sqrt() + Normal::ppf(power, 0.0, 1.0))
    }
}
