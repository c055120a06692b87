//! What each counter came to.

use smolder_model::{CounterId, CounterPoint};

use super::{Activity, Extent};
use crate::Scope;
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CounterSummary {
    pub counter: CounterId,
    pub points: usize,
    pub extent: Extent,
    pub mean: f64,
    pub last: f64,
}

/// A counter's value as people read it, such as `12.5%`, `2.40 GHz` or `1.20 MB/s`.
pub fn counter_text(value: f64, unit: &str) -> String {
    match unit {
        "" => text::count(value),
        "%" => text::percent(value / 100.0),
        "B" => text::bytes(value),
        "B/s" => text::bytes(value) + "/s",
        "Hz" => text::scaled(value, &["Hz", "kHz", "MHz", "GHz"]),
        _ => format!("{} {unit}", text::count(value)),
    }
}

impl Activity {
    /// The counters of the selected processes, then the machine's, by category. Each category
    /// keeps its order of definition, which puts totals first.
    pub fn counters(&self, scope: &Scope) -> Vec<CounterId> {
        let counters = &self.profile.counters;
        let shown = counters.entries().filter(|&(id, counter)| {
            !self.profile.points(id).is_empty() && (counter.pid == 0 || scope.has_pid(counter.pid))
        });
        let mut ids: Vec<_> = shown.map(|(id, _)| id).collect();
        ids.sort_by_key(|&id| {
            let counter = &counters[id];
            (counter.pid == 0, &self.profile.strings[counter.category], counter.pid)
        });
        ids
    }

    /// `None` if it has no points in `scope`.
    pub fn counter_summary(&self, scope: &Scope, counter: CounterId) -> Option<CounterSummary> {
        let mut values = self.counter_points(scope, counter).map(|point| point.value);
        let first = values.next()?;
        let mut extent = Extent::of(first);
        let mut points = 1;
        let mut mean = first;
        let mut last = first;
        for value in values {
            points += 1;
            mean += value / points as f64 - mean / points as f64;
            (extent, last) = (extent.join(Extent::of(value)), value);
        }
        Some(CounterSummary { counter, points, extent, mean, last })
    }

    pub fn counter_points(
        &self,
        scope: &Scope,
        counter: CounterId,
    ) -> impl Iterator<Item = CounterPoint> {
        let points = self.profile.points(counter).iter().copied();
        points.filter(|point| scope.contains(point.time))
    }
}
