//! What a row of the timeline must provide, and what it paints with.

use std::ops::Range;

use gtk::gdk::RGBA;
use gtk::graphene::Rect;
use gtk::prelude::*;
use smolder_model::Nanos;
use smolder_session::{Session, Viewport};

use crate::widgets::{Canvas, Shapes, colors, line};

pub type Action = Box<dyn Fn(&Session)>;

/// Tracks are made on another thread, so that they may take their time to build an index.
pub trait Track: Send {
    /// Plain text for the left margin.
    fn title(&self) -> String;

    /// A dimmer note after the title, such as a pid or a unit.
    fn note(&self) -> String {
        String::new()
    }

    /// A dot before the title.
    fn color(&self) -> Option<RGBA> {
        None
    }

    fn height(&self) -> i32 {
        24
    }

    /// Runs on the main thread for every frame of a pan, so it must cost about the same for a
    /// million events as for a thousand.
    fn draw(&self, painter: &Painter, session: &Session);

    fn tooltip(&self, _spot: TrackPoint) -> Option<String> {
        None
    }

    /// A click that was not a drag. Unless it returns true, the click clears the selected time.
    fn click(&self, _spot: TrackPoint, _session: &Session) -> bool {
        false
    }

    /// What pressing the title does. Without it, the title is no button.
    fn action(&self) -> Option<Action> {
        None
    }
}

/// A point of a track.
#[derive(Clone, Copy)]
pub struct TrackPoint {
    pub time: Nanos,
    /// How much time one pixel spans.
    pub pixel: Nanos,
    /// From 0 at the track's top to 1 at its bottom.
    pub y: f32,
}

impl TrackPoint {
    pub fn on(canvas: &Canvas, viewport: Viewport, x: f64, y: f64) -> Self {
        let width = f64::from(canvas.width().max(1));
        let pixel = ((viewport.span() as f64 / width) as Nanos).max(1);
        Self { time: viewport.time(x / width), pixel, y: y as f32 / canvas.height().max(1) as f32 }
    }
}

pub struct Painter<'a> {
    pub snapshot: &'a gtk::Snapshot,
    pub canvas: &'a Canvas,
    pub width: f32,
    pub height: f32,
    pub viewport: Viewport,
}

impl<'a> Painter<'a> {
    pub fn new(canvas: &'a Canvas, snapshot: &'a gtk::Snapshot, viewport: Viewport) -> Self {
        let width = canvas.width() as f32;
        let height = canvas.height() as f32;
        Self { snapshot, canvas, width, height, viewport }
    }

    /// The time in sight.
    pub fn range(&self) -> Range<Nanos> {
        self.viewport.start..self.viewport.end
    }

    /// Times out of sight give a position just beyond the edge.
    pub fn x(&self, time: Nanos) -> f32 {
        (self.viewport.fraction(time) as f32 * self.width).clamp(-4.0, self.width + 4.0)
    }

    /// Paints a stretch of time between two heights, at least a pixel wide.
    pub fn span(&self, time: Range<Nanos>, y: Range<f32>, color: RGBA) {
        let left = self.x(time.start).round();
        let right = self.x(time.end).round();
        let bounds = Rect::new(left, y.start, (right - left).max(1.0), y.end - y.start);
        self.snapshot.append_color(&color, &bounds);
    }

    /// Spreads `levels` evenly across the width, as bars that fill the track at 1.
    pub fn bars(&self, levels: impl ExactSizeIterator<Item = f64>, color: RGBA) {
        self.bars_over(self.range(), levels, color);
    }

    pub fn bars_over(
        &self,
        time: Range<Nanos>,
        levels: impl ExactSizeIterator<Item = f64>,
        color: RGBA,
    ) {
        let [start, end] = [time.start, time.end].map(|time| self.viewport.fraction(time) as f32);
        let step = (end - start) / levels.len() as f32;
        let edge = |column: usize| ((start + column as f32 * step) * self.width).round();
        let pixels = |level: f64| (level.clamp(0.0, 1.0) as f32 * (self.height - 2.0)).ceil();
        let heights: Vec<f32> = levels.map(pixels).collect();
        let mut column = 0;
        for run in heights.chunk_by(|a, b| a == b) {
            let left = edge(column);
            let right = edge(column + run.len());
            column += run.len();
            if run[0] > 0.0 {
                let bounds = Rect::new(left, self.height - run[0], right - left, run[0]);
                self.snapshot.append_color(&color, &bounds);
            }
        }
    }

    /// Small plain text between two positions, centred on the height `middle`.
    pub fn text(&self, text: &str, x: Range<f32>, middle: f32, color: RGBA) {
        let layout = line(self.canvas, text, 0.8, x.end - x.start);
        self.snapshot.text(&layout, x.start, middle, color);
    }

    pub fn foreground(&self, opacity: f32) -> RGBA {
        colors::foreground(self.canvas, opacity)
    }
}
