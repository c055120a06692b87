//! A counter's least and greatest value in each pixel, so that no spike is lost at any zoom.

use std::ops::Range;

use smolder_model::{CounterPoint, Nanos};

/// How many entries of one level an entry of the next stands for.
const FAN: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extent {
    pub min: f64,
    pub max: f64,
}

impl Extent {
    pub(super) fn of(value: f64) -> Self {
        Self { min: value, max: value }
    }

    pub fn join(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }
}

/// Summarises one counter's points, which every method must be given again.
pub struct Envelope {
    levels: Vec<Vec<Extent>>,
}

impl Envelope {
    pub fn new(points: &[CounterPoint]) -> Self {
        let mut level: Vec<_> = points.chunks(FAN).filter_map(extent_of).collect();
        let mut levels = Vec::new();
        while level.len() > 1 {
            let above = level.chunks(FAN).filter_map(joined).collect();
            levels.push(std::mem::replace(&mut level, above));
        }
        levels.push(level);
        Self { levels }
    }

    pub fn whole(&self) -> Option<Extent> {
        self.levels.last()?.first().copied()
    }

    /// For each of `width` columns, what the line through the points covers there, if anything.
    pub fn columns(
        &self,
        points: &[CounterPoint],
        view: Range<Nanos>,
        width: usize,
    ) -> Vec<Option<Extent>> {
        let step = view.end.saturating_sub(view.start) as f64 / width as f64;
        let edge = |column: usize| {
            let time = view.start.saturating_add((step * column as f64) as Nanos);
            let index = points.partition_point(|point| point.time < time);
            (index, value_between(points, index, time).map(Extent::of))
        };
        let edges: Vec<_> = (0..=width).map(edge).collect();
        let column = |&[(first, left), (end, right)]: &[(usize, Option<Extent>); 2]| {
            [left, self.extent(points, first..end), right]
                .into_iter()
                .flatten()
                .reduce(Extent::join)
        };
        edges.array_windows().map(column).collect()
    }

    fn extent(&self, points: &[CounterPoint], range: Range<usize>) -> Option<Extent> {
        let (ragged, mut whole) = split(range);
        let mut parts: Vec<_> =
            ragged.into_iter().filter_map(|part| extent_of(&points[part])).collect();
        for level in &self.levels {
            let ragged;
            (ragged, whole) = split(whole);
            parts.extend(ragged.into_iter().filter_map(|part| joined(&level[part])));
        }
        joined(&parts)
    }
}

/// The two ends that cover no whole entry of the next level, and the entries covered there.
fn split(range: Range<usize>) -> ([Range<usize>; 2], Range<usize>) {
    let first = range.start.div_ceil(FAN);
    let end = range.end / FAN;
    if first >= end {
        return ([range, 0..0], 0..0);
    }
    ([range.start..first * FAN, end * FAN..range.end], first..end)
}

fn extent_of(points: &[CounterPoint]) -> Option<Extent> {
    points.iter().map(|point| Extent::of(point.value)).reduce(Extent::join)
}

fn joined(extents: &[Extent]) -> Option<Extent> {
    extents.iter().copied().reduce(Extent::join)
}

/// The line's height at `time`, which lies before `points[next]` or on it.
fn value_between(points: &[CounterPoint], next: usize, time: Nanos) -> Option<f64> {
    let before = points.get(next.checked_sub(1)?)?;
    let after = points.get(next)?;
    let share =
        time.saturating_sub(before.time) as f64 / after.time.saturating_sub(before.time) as f64;
    Some(before.value * (1.0 - share) + after.value * share)
}

/// The line's height at `time`, if the points reach that far.
pub fn value_at(points: &[CounterPoint], time: Nanos) -> Option<f64> {
    value_between(points, points.partition_point(|point| point.time < time), time)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extents_equal_a_plain_search() {
        let mut random = fastrand::Rng::with_seed(4);
        for count in [0, 1, 16, 17, 256, 5000] {
            let point =
                |time| CounterPoint { counter: Default::default(), time, value: random.f64() };
            let points: Vec<_> = (0..count as Nanos).map(point).collect();
            let envelope = Envelope::new(&points);
            assert_eq!(envelope.whole(), extent_of(&points));
            assert_eq!(envelope.extent(&points, 0..count), extent_of(&points));
            for _ in 0..200 {
                let first = random.usize(..=count);
                let range = first..random.usize(first..=count);
                assert_eq!(envelope.extent(&points, range.clone()), extent_of(&points[range]));
            }
        }
    }

    #[test]
    fn columns_between_points_follow_the_line() {
        let points = [(10, 0.0), (30, 8.0)].map(|(time, value)| CounterPoint {
            counter: Default::default(),
            time,
            value,
        });
        let columns = Envelope::new(&points).columns(&points, 0..50, 5);
        let bounds: Vec<_> = columns.iter().map(|c| c.map(|c| (c.min, c.max))).collect();
        assert_eq!(bounds, [None, Some((0.0, 4.0)), Some((4.0, 8.0)), Some((8.0, 8.0)), None]);
    }
}
