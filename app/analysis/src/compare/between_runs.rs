//! Welch's t-test on the runs of both sides. Their variation holds every kind of noise, that of
//! sampling included.

use distrs::StudentsT;

/// A machine's speed drifts, and runs in a row share the drift, so more of them do not average it
/// away. However many there are, they count as this many independent ones. With three, a speed
/// that takes a random walk would raise a false alarm just about one time in twenty.
const RUNS_IN_A_ROW: f64 = 2.5;

/// How the runs of the two sides lie in time.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    /// Or not known.
    InTurns,
    OneSideFirst,
}

pub(super) struct Variation {
    order: Order,
    variances: [f64; 2],
    counts: [f64; 2],
}

impl Variation {
    /// `None` with one run a side. A side that alone has one run is taken to vary as the other does.
    pub fn of(runs: &[Vec<f64>; 2], grains: [f64; 2], order: Order) -> Option<Self> {
        // Runs that happen to have equal counts do not show that a count is exact.
        let [before, after] =
            [0, 1].map(|side| Some(variance(&runs[side])?.max(grains[side].powi(2))));
        Some(Self {
            order,
            variances: [before.or(after)?, after.or(before)?],
            counts: runs.each_ref().map(|runs| runs.len() as f64),
        })
    }

    /// With so many runs a side, in turns.
    pub fn with_runs(self, runs: usize) -> Self {
        Self { order: Order::InTurns, counts: [runs as f64; 2], ..self }
    }

    /// Noise alone puts the means further apart than this in the part `false_alarms` of all tries.
    pub fn margin(&self, false_alarms: f64) -> f64 {
        self.quantile(1.0 - false_alarms / 2.0)
    }

    /// A change of this size passes the margin in the part `power` of all tries.
    pub fn smallest_change(&self, false_alarms: f64, power: f64) -> f64 {
        self.margin(false_alarms) + self.quantile(power)
    }

    /// Of the difference that noise makes between the means.
    fn quantile(&self, probability: f64) -> f64 {
        let most = if self.order == Order::InTurns { f64::INFINITY } else { RUNS_IN_A_ROW };
        let [before, after] = [0, 1].map(|side| self.variances[side] / self.counts[side].min(most));
        if before + after == 0.0 {
            return 0.0;
        }
        let [free_before, free_after] = self.counts.map(|count| count - 1.0);
        let freedom = if free_before == 0.0 || free_after == 0.0 {
            free_before + free_after
        } else {
            (before + after).powi(2) / (before.powi(2) / free_before + after.powi(2) / free_after)
        };
        // The quantile is exact for whole degrees, and rounding down errs toward noise.
        let freedom = (freedom + 1e-6).floor().max(1.0);
        (before + after).sqrt() * StudentsT::ppf(probability, freedom)
    }
}

fn variance(values: &[f64]) -> Option<f64> {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    (values.len() > 1).then(|| squares / (count - 1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_margin_is_that_of_a_printed_table() {
        // Each side has the variance 2.5, so the standard error is 1, with 8 degrees of freedom.
        let runs = [vec![1.0, 2.0, 3.0, 4.0, 5.0], vec![11.0, 12.0, 13.0, 14.0, 15.0]];
        let variation = Variation::of(&runs, [0.0; 2], Order::InTurns).unwrap();
        assert!((variation.margin(0.01) - 3.355).abs() < 0.001);
        assert!((variation.smallest_change(0.05, 0.9) - (2.306 + 1.397)).abs() < 0.002);
    }
}
