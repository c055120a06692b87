//! What a set of durations comes to.

use smolder_model::Nanos;

/// All zero for an empty set.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Durations {
    pub count: usize,
    pub total: Nanos,
    pub min: Nanos,
    pub median: Nanos,
    /// The least of them that 99% do not exceed.
    pub p99: Nanos,
    pub max: Nanos,
}

impl Durations {
    pub fn of(mut durations: Vec<Nanos>) -> Self {
        durations.sort_unstable();
        let count = durations.len();
        if count == 0 {
            return Self::default();
        }
        Self {
            count,
            total: durations.iter().fold(0, |total, &next| total.saturating_add(next)),
            min: durations[0],
            median: durations[(count - 1) / 2].midpoint(durations[count / 2]),
            p99: durations[(count * 99).div_ceil(100) - 1],
            max: durations[count - 1],
        }
    }
}
