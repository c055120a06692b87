//! What each counter came to.

use std::cmp::Reverse;

use smolder_model::{CounterId, CounterPoint, Snapshot};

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

/// Whether a counter is the memory that one process has in RAM. Its name is the process's.
pub fn is_resident_size(profile: &Snapshot, counter: CounterId) -> bool {
    let counter = &profile.counters[counter];
    counter.pid != 0 && profile.strings[counter.category] == *"Resident size"
}

impl Activity {
    /// The counters of the selected processes, then the machine's, by category. Each category
    /// keeps its order of definition, which puts totals first. Resident sizes come last, the largest
    /// first.
    pub fn counters(&self, scope: &Scope) -> Vec<CounterId> {
        let counters = &self.profile.counters;
        let shown = counters.entries().filter(|&(id, counter)| {
            !self.profile.points(id).is_empty() && (counter.pid == 0 || scope.has_pid(counter.pid))
        });
        let (mut sizes, mut ids): (Vec<_>, Vec<_>) =
            shown.map(|(id, _)| id).partition(|&id| is_resident_size(&self.profile, id));
        sizes.sort_by_cached_key(|&id| {
            Reverse(self.profile.points(id).iter().map(|point| point.value as u64).max())
        });
        ids.sort_by_key(|&id| {
            let counter = &counters[id];
            (counter.pid == 0, &self.profile.strings[counter.category], counter.pid)
        });
        ids.extend(sizes);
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
        // A young process is read more often, which must not count for more.
        if is_resident_size(&self.profile, counter) {
            mean = self.mean_over_time(scope, counter).unwrap_or(mean);
        }
        Some(CounterSummary { counter, points, extent, mean, last })
    }

    /// Of the line through the points that are selected.
    fn mean_over_time(&self, scope: &Scope, counter: CounterId) -> Option<f64> {
        let mut area = 0.0;
        let mut length = 0.0;
        for [from, to] in self.profile.points(counter).array_windows() {
            if scope.contains(from.time) && scope.contains(to.time) {
                let time = to.time.saturating_sub(from.time) as f64;
                area += time * from.value.midpoint(to.value);
                length += time;
            }
        }
        (length > 0.0).then(|| area / length)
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
