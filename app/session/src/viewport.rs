//! The part of the recording that is in sight, on the timeline and on every page with a time axis.

use std::ops::Range;

use smolder_model::Nanos;

/// Zooming stops when the whole width spans this.
const MIN_SPAN: Nanos = 10_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Viewport {
    /// The recording's start and end.
    limits: (Nanos, Nanos),
    pub start: Nanos,
    pub end: Nanos,
}

impl Viewport {
    pub fn new(start: Nanos, end: Nanos) -> Self {
        let end = end.max(start.saturating_add(1));
        Self { limits: (start, end), start, end }
    }

    pub fn limits(self) -> Range<Nanos> {
        self.limits.0..self.limits.1
    }

    pub fn span(self) -> Nanos {
        self.end.saturating_sub(self.start)
    }

    pub fn whole(self) -> Self {
        Self::new(self.limits.0, self.limits.1)
    }

    pub fn range(self) -> Range<Nanos> {
        self.start..self.end
    }

    /// For a recording whose span has changed. The whole stays whole, a zoom on the end follows
    /// the end, and any other zoom stays where it is.
    pub(crate) fn within(self, limits: Range<Nanos>) -> Self {
        let whole = Self::new(limits.start, limits.end);
        if self == self.whole() {
            return whole;
        }
        let start = if self.end == self.limits.1 { whole.end } else { self.start };
        whole.showing(start, self.span())
    }

    /// Shows `range` in the middle, with `margin` times its length on either side.
    pub fn around(self, range: Range<Nanos>, margin: f64) -> Self {
        let start = range.start.clamp(self.limits.0, self.limits.1);
        let end = range.end.clamp(start, self.limits.1);
        let span = (end.saturating_sub(start) as f64 * (1.0 + 2.0 * margin)) as Nanos;
        let span = span.max(MIN_SPAN);
        self.showing(start.midpoint(end).saturating_sub(span / 2), span)
    }

    /// How far across the width `time` is: 0 at the left edge, 1 at the right.
    pub fn fraction(self, time: Nanos) -> f64 {
        time.saturating_sub(self.start) as f64 / self.span() as f64
    }

    pub fn time(self, fraction: f64) -> Nanos {
        let time = self.start.saturating_add((fraction * self.span() as f64) as Nanos);
        time.clamp(self.limits.0, self.limits.1)
    }

    /// Shows `span` nanoseconds from `start`, moved and cut to stay inside the recording.
    pub fn showing(self, start: Nanos, span: Nanos) -> Self {
        let span = span.max(MIN_SPAN).min(self.whole().span());
        let start = start.min(self.limits.1 - span).max(self.limits.0);
        Self { start, end: start + span, ..self }
    }

    /// Magnifies by `factor`, keeping the moment at `anchor` (a fraction of the width) in place.
    pub fn zoomed(self, factor: f64, anchor: f64) -> Self {
        let span = ((self.span() as f64 / factor) as Nanos).max(MIN_SPAN);
        self.showing(self.time(anchor).saturating_sub((span as f64 * anchor) as Nanos), span)
    }

    /// Moves later by a fraction of the width.
    pub fn panned(self, fraction: f64) -> Self {
        let distance = (fraction * self.span() as f64) as Nanos;
        self.showing(self.start.saturating_add(distance), self.span())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zooming_keeps_the_anchor_and_panning_stops_at_the_ends() {
        let whole = Viewport::new(1_000_000, 9_000_000);
        let zoomed = whole.zoomed(4.0, 0.25);
        assert_eq!((zoomed.span(), zoomed.time(0.25)), (2_000_000, whole.time(0.25)));
        assert_eq!(zoomed.panned(100.0).end, whole.end);
        assert_eq!(zoomed.panned(-100.0).start, whole.start);
        assert_eq!(zoomed.zoomed(0.01, 0.9), whole);
        assert_eq!(whole.zoomed(1e12, 0.5).span(), MIN_SPAN);
    }

    #[test]
    fn a_growing_recording_stays_whole_or_keeps_its_zoom() {
        let whole = Viewport::new(0, 8_000_000);
        assert_eq!(whole.within(0..9_000_000), Viewport::new(0, 9_000_000));
        let grown = whole.showing(1_000_000, 2_000_000).within(0..9_000_000);
        assert_eq!(grown.start..grown.end, 1_000_000..3_000_000);
        assert_eq!(grown.limits(), 0..9_000_000);
        let at_the_end = whole.showing(6_000_000, 2_000_000).within(0..9_000_000);
        assert_eq!(at_the_end.range(), 7_000_000..9_000_000);
    }

    #[test]
    fn a_recording_shorter_than_the_closest_zoom_stays_whole() {
        let instant = Viewport::new(5, 5);
        assert_eq!(instant.zoomed(2.0, 0.5).panned(1.0), instant);
    }
}
