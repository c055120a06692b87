//! The ruler above the tracks, and the selection drawn over them.

use std::ops::Range;

use smolder_model::{NANOS_PER_SECOND, Nanos};

use super::track::Painter;
use crate::i18n::gettext_f;
use crate::widgets::colors;

pub const RULER_HEIGHT: i32 = 26;
const MIN_TICK_DISTANCE: f32 = 84.0;

pub fn draw_ruler(painter: &Painter) {
    let viewport = painter.viewport;
    let height = painter.height;
    let origin = viewport.limits().start;
    let step = round_step(viewport.span() as f64 * f64::from(MIN_TICK_DISTANCE / painter.width));
    let decimals = 9usize.saturating_sub(step.ilog10() as usize);
    let ticks =
        viewport.start.saturating_sub(origin) / step..=viewport.end.saturating_sub(origin) / step;
    for since_start in ticks.map(|tick| tick * step) {
        let time = origin + since_start;
        painter.span(time..time, height - 16.0..height, painter.foreground(0.25));
        let seconds = crate::text::fixed(since_start as f64 / NANOS_PER_SECOND as f64, decimals);
        let label = gettext_f("{seconds} s", &[("seconds", &seconds)]);
        let x = viewport.fraction(time) as f32 * painter.width + 5.0;
        if x < painter.width - 30.0 {
            painter.text(&label, x..x + MIN_TICK_DISTANCE, height - 10.0, painter.foreground(0.7));
        }
    }
}

/// The first of 1, 2, 5, 10, 20, … that is at least `least`.
fn round_step(least: f64) -> Nanos {
    let steps = (0..18).flat_map(|power| [1, 2, 5].map(|digit| digit * Nanos::pow(10, power)));
    steps.into_iter().find(|&step| step as f64 >= least).unwrap_or(Nanos::MAX)
}

/// Veils what lies outside the selected ranges, which are sorted and apart.
pub fn draw_selection(painter: &Painter, selected: &[Range<Nanos>]) {
    let accent = colors::accent(painter.canvas);
    let all = 0.0..painter.height;
    let veil = colors::background();
    let Range { start: mut time, end } = painter.range();
    let pixel = (painter.viewport.span() / painter.width.max(1.0) as Nanos).max(1);
    // Each turn moves on by a pixel at least, however many marks are selected.
    while time < end {
        let next = selected[selected.partition_point(|range| range.end <= time)..].first();
        let next = next.cloned().unwrap_or(Nanos::MAX..Nanos::MAX);
        if next.start.saturating_sub(time) >= pixel {
            painter.span(time..next.start, all.clone(), veil.with_alpha(0.62));
        }
        time = next.end.max(time.saturating_add(pixel));
    }
    if let [only] = selected {
        for edge in [only.start, only.end] {
            painter.span(edge..edge, all.clone(), accent);
        }
    }
}
