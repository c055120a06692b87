//! The ruler above the tracks, and the selection drawn over them.

use std::ops::Range;
use std::rc::Rc;

use gtk::graphene::Rect;
use gtk::prelude::*;
use smolder_model::{NANOS_PER_SECOND, Nanos};
use smolder_session::{Event, Session, Viewport};

use super::track::Painter;
use crate::i18n::gettext_f;
use crate::text;
use crate::widgets::{self, Canvas, Shapes, colors};

const RULER_HEIGHT: i32 = 22;
const MIN_TICK_DISTANCE: f32 = 84.0;
const MIN_THUMB_WIDTH: f32 = 8.0;

pub struct Ruler {
    pub canvas: Canvas,
    session: Rc<Session>,
}

impl Ruler {
    pub fn new(session: &Rc<Session>) -> Rc<Self> {
        let ruler = Rc::new(Self { canvas: Canvas::new(""), session: session.clone() });
        ruler.canvas.set_height_request(RULER_HEIGHT);
        let shown = session.clone();
        ruler.canvas.set_draw(move |canvas, snapshot| {
            let painter = Painter::new(canvas, snapshot, shown.viewport());
            draw_ticks(&painter);
            draw_thumb(&painter);
        });
        session.listen(&ruler, |ruler, event| {
            if matches!(event, Event::Moved | Event::Replaced) {
                ruler.follow_viewport();
            }
        });
        ruler.follow_viewport();
        ruler
    }

    fn follow_viewport(&self) {
        let viewport = self.session.viewport();
        let decimals = decimals(viewport.span() / 100).max(3);
        let [start, end] = [viewport.start, viewport.end].map(|it| seconds(viewport, it, decimals));
        let name =
            gettext_f("Time axis from {start} to {end}", &[("start", &start), ("end", &end)]);
        widgets::set_name(&self.canvas, &name);
        self.canvas.queue_draw();
    }
}

fn draw_ticks(painter: &Painter) {
    let viewport = painter.viewport;
    let height = painter.height;
    let origin = viewport.limits().start;
    let step = round_step(viewport.span() as f64 * f64::from(MIN_TICK_DISTANCE / painter.width));
    let ticks =
        viewport.start.saturating_sub(origin) / step..=viewport.end.saturating_sub(origin) / step;
    for time in ticks.map(|tick| origin + tick * step) {
        painter.span(time..time, height - 15.0..height, painter.foreground(0.2));
        let label = seconds(viewport, time, decimals(step));
        let x = viewport.fraction(time) as f32 * painter.width + 5.0;
        if (0.0..painter.width - 7.0 * label.len() as f32).contains(&x) {
            painter.text(&label, x..x + MIN_TICK_DISTANCE, height - 9.0, painter.foreground(0.65));
        }
    }
}

/// Where in the whole recording the time in sight lies.
fn draw_thumb(painter: &Painter) {
    let whole = painter.viewport.whole();
    if painter.viewport == whole {
        return;
    }
    let [left, right] = [painter.viewport.start, painter.viewport.end]
        .map(|time| whole.fraction(time) as f32 * painter.width);
    let width = (right - left).max(MIN_THUMB_WIDTH);
    let thumb = Rect::new(left.min(painter.width - width), 0.0, width, 3.0);
    painter.span(painter.range(), 0.0..3.0, painter.foreground(0.08));
    painter.snapshot.rounded(thumb, 1.5, colors::accent(painter.canvas));
}

/// How many it takes to tell times apart that differ by `step`.
fn decimals(step: Nanos) -> usize {
    9usize.saturating_sub(step.max(1).ilog10() as usize)
}

fn seconds(viewport: Viewport, time: Nanos, decimals: usize) -> String {
    let seconds = time.saturating_sub(viewport.limits().start) as f64 / NANOS_PER_SECOND as f64;
    gettext_f("{seconds} s", &[("seconds", &text::fixed(seconds, decimals))])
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
