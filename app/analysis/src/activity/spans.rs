//! Things with a start and an end, arranged so that drawing any stretch of them takes time in
//! proportion to its width in pixels, however many there are.

use std::cmp::Reverse;
use std::ops::Range;

use smolder_model::Nanos;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub start: Nanos,
    pub end: Nanos,
    /// Its index in the profile's table.
    pub item: u32,
    /// It must stand out at any zoom, as a late frame or an error does.
    pub flagged: bool,
}

/// One span, or all those that start within one pixel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Block {
    pub start: Nanos,
    pub end: Nanos,
    /// The first span's.
    pub item: u32,
    pub count: usize,
    /// The sum of the spans' durations.
    pub busy: Nanos,
    pub flagged: bool,
}

/// One row of a track.
#[derive(Default)]
pub struct Lane {
    starts: Vec<Nanos>,
    totals: Vec<Totals>,
}

/// Of a span and all before it.
#[derive(Clone, Copy, Default)]
struct Totals {
    item: u32,
    flagged: u32,
    latest_end: Nanos,
    /// Wraps, which leaves differences right.
    busy: Nanos,
}

/// Puts each span in the first lane that has room, so that nested spans hang below their parents.
/// The last of `max_lanes` takes whatever fits nowhere.
pub fn stack_in_lanes(mut spans: Vec<Span>, max_lanes: usize) -> Vec<Lane> {
    spans.sort_by_key(|span| (span.start, Reverse(span.end)));
    let mut lanes: Vec<Lane> = Vec::new();
    for span in spans {
        let has_room = |lane: &Lane| lane.totals.last().is_none_or(|t| t.latest_end <= span.start);
        let index = lanes.iter().position(has_room).unwrap_or(lanes.len().min(max_lanes - 1));
        if index == lanes.len() {
            lanes.push(Lane::default());
        }
        lanes[index].push(span);
    }
    lanes
}

impl Lane {
    /// Spans must come in the order of their starts.
    pub(crate) fn push(&mut self, span: Span) {
        let before = self.totals.last().copied();
        let Totals { flagged, busy, .. } = before.unwrap_or_default();
        self.starts.push(span.start);
        self.totals.push(Totals {
            item: span.item,
            flagged: flagged + u32::from(span.flagged),
            latest_end: before.map_or(span.end, |before| before.latest_end.max(span.end)),
            busy: busy.wrapping_add(span.end.saturating_sub(span.start)),
        });
    }

    /// What to draw of `view` on `width` pixels: at most two blocks a pixel, in order.
    pub fn blocks(&self, view: Range<Nanos>, width: usize) -> Vec<Block> {
        let pixel = (view.end.saturating_sub(view.start) / width.max(1) as Nanos).max(1);
        let mut next = self.totals.partition_point(|totals| totals.latest_end < view.start);
        let mut blocks = Vec::new();
        while let Some(&start) = self.starts.get(next).filter(|&&start| start <= view.end) {
            // Edges that do not move with the view keep blocks from flickering as it pans.
            let from = start.max(view.start.saturating_sub(pixel));
            let edge = (from - from.rem_euclid(pixel)).saturating_add(pixel);
            let count = self.starts[next..].partition_point(|&start| start < edge).max(1);
            let last = next + count - 1;
            // A wide span stays itself, even if small ones start in the same pixel.
            let is_wide = self.block(last..last + 1).busy > pixel;
            if count > 1 && is_wide {
                blocks.extend([self.block(next..last), self.block(last..last + 1)]);
            } else {
                blocks.push(self.block(next..last + 1));
            }
            next = last + 1;
        }
        blocks
    }

    /// The item at `time`, or else the nearest within `slack` of it.
    pub fn item_near(&self, time: Nanos, slack: Nanos) -> Option<u32> {
        let after = self.starts.partition_point(|&start| start <= time);
        let distance = |index: usize| {
            let Block { start, end, item, .. } = self.block(index..index + 1);
            (start.saturating_sub(time).max(time.saturating_sub(end)), item)
        };
        let neighbours = after.saturating_sub(1)..(after + 1).min(self.starts.len());
        let (distance, item) = neighbours.map(distance).min()?;
        (distance <= slack).then_some(item)
    }

    fn block(&self, spans: Range<usize>) -> Block {
        let before = spans.start.checked_sub(1).map(|index| self.totals[index]).unwrap_or_default();
        let start = self.starts[spans.start];
        let last = self.totals[spans.end - 1];
        let busy = last.busy.wrapping_sub(before.busy);
        Block {
            start,
            end: if spans.len() == 1 { start.saturating_add(busy) } else { last.latest_end },
            item: self.totals[spans.start].item,
            count: spans.len(),
            busy,
            flagged: last.flagged > before.flagged,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn span(start: Nanos, end: Nanos, item: u32) -> Span {
        Span { start, end, item, flagged: false }
    }

    #[test]
    fn nested_spans_hang_below_their_parents() {
        let spans = vec![span(0, 40, 1), span(0, 100, 0), span(40, 90, 2), span(100, 120, 3)];
        let items = |lane: &Lane| lane.blocks(0..200, 200).iter().map(|b| b.item).collect();
        let lanes: Vec<Vec<u32>> = stack_in_lanes(spans, 4).iter().map(items).collect();
        assert_eq!(lanes, [[0, 3], [1, 2]]);
    }

    #[test]
    fn a_million_spans_cost_their_pixels_and_hide_no_flag() {
        let mut lane = Lane::default();
        for item in 0..1_000_000 {
            let start = Nanos::from(item) * 100;
            lane.push(Span { flagged: item == 654_321, ..span(start, start + 30, item) });
        }
        let blocks = lane.blocks(0..100_000_000, 1000);
        assert_eq!(blocks.len(), 1000);
        assert!(blocks.iter().all(|block| (block.count, block.busy) == (1000, 30_000)));
        assert_eq!(blocks.iter().position(|block| block.flagged), Some(654));
        assert_eq!(
            lane.blocks(510..720, 1000).iter().map(|b| b.item).collect::<Vec<_>>(),
            [5, 6, 7]
        );
        assert_eq!([40, 60, 95].map(|time| lane.item_near(time, 10)), [Some(0), None, Some(1)]);
    }
}
