//! One process's frame times as bars against the budget.

use gtk::graphene::Rect;
use gtk::prelude::*;
use smolder_analysis::{FrameKind, FrameTime};
use smolder_model::Nanos;
use smolder_session::Session;

use crate::text;
use crate::timeline::Track;
use crate::timeline::activity::frames::{describe, select};
use crate::timeline::track::{Painter, TrackPoint};
use crate::widgets::colors;

/// Longer bars are cut at this many budgets, so that the normal ones stay visible.
const TALLEST: Nanos = 5;
const NARROWEST: f32 = 2.0;
const TOP_MARGIN: f32 = 6.0;

pub struct Bars {
    pub title: String,
    pub height: i32,
    pub budget: Nanos,
    /// In order of time.
    pub rows: Vec<FrameTime>,
}

impl Bars {
    /// The longest of those within a few pixels.
    fn near(&self, spot: TrackPoint) -> Option<&FrameTime> {
        let slack = spot.pixel.saturating_mul(3);
        let begun = self.rows.partition_point(|row| row.span.start <= spot.time + slack);
        let rows = self.rows[..begun].iter().rev();
        rows.take_while(|row| row.span.end >= spot.time - slack).max_by_key(|row| row.length())
    }
}

impl Track for Bars {
    fn title(&self) -> String {
        self.title.clone()
    }

    fn height(&self) -> i32 {
        self.height
    }

    fn draw(&self, painter: &Painter, _: &Session) {
        let longest = self.rows.iter().map(FrameTime::length).max().unwrap_or(0);
        let top = longest.clamp(self.budget * 3 / 2, self.budget.saturating_mul(TALLEST));
        let y = |time: Nanos| {
            let share = (time as f32 / top.max(1) as f32).min(1.0);
            (painter.height - 1.0 - share * (painter.height - TOP_MARGIN)).round()
        };
        let range = painter.range();
        let first = self.rows.partition_point(|row| row.span.end < range.start);
        let end = self.rows.partition_point(|row| row.span.start <= range.end).max(first);
        let column = |row: &FrameTime| (painter.x(row.span.start) / NARROWEST) as i32;
        for rows in self.rows[first..end].chunk_by(|a, b| column(a) == column(b)) {
            let Some(row) = rows.iter().max_by_key(|row| row.length()) else { continue };
            let left = painter.x(row.span.start).round();
            let width = (painter.x(row.span.end).round() - left).max(NARROWEST);
            let top = y(row.length());
            let bar = |height: f32| Rect::new(left, top, width, height);
            let color = if row.is_late { colors::RED } else { colors::accent(painter.canvas) };
            // A stall draws nothing, so its bar is only tinted.
            let opacity = if row.kind == FrameKind::Stall { 0.3 } else { 0.9 };
            painter.snapshot.append_color(&color.with_alpha(opacity), &bar(painter.height - top));
            painter.snapshot.append_color(&color, &bar(2.0));
        }

        let line = y(self.budget);
        painter.span(range, line..line + 1.0, painter.foreground(0.45));
        let budget = text::duration(self.budget);
        painter.text(&budget, 4.0..100.0, line - 8.0, painter.foreground(0.7));
    }

    fn tooltip(&self, spot: TrackPoint) -> Option<String> {
        self.near(spot).map(describe)
    }

    fn click(&self, spot: TrackPoint, session: &Session) -> bool {
        let Some(row) = self.near(spot) else { return false };
        select(session, row);
        true
    }
}
