//! What a row of the timeline must provide, and what it paints with.

use std::ops::Range;

use gtk::gdk::RGBA;
use gtk::graphene::Rect;
use gtk::prelude::*;
use smolder_model::Nanos;
use smolder_session::{Session, Viewport};

use crate::widgets::{Canvas, Shapes, colors, line};

/// The strip at the top of a large track that holds its figures.
const CAPTION_HEIGHT: f32 = 24.0;
const SCALE_WIDTH: f32 = 72.0;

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

/// How much a track of the timeline is likely to explain, the most first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Samples,
    Frames,
    Calls,
    Marks,
    Errors,
    Heap,
    Tasks,
    ThreadStates,
    /// What went on around the rest.
    Context,
}

/// The keys of the tracks of processes and threads start with this.
pub const TASK_KEY: &str = "task:";

/// A track of the timeline.
pub struct Ranked {
    pub rank: Rank,
    /// The same for the same subject, whatever the filters and the language.
    pub key: String,
    pub track: Box<dyn Track>,
}

impl Rank {
    pub fn of(self, key: impl Into<String>, track: impl Track + 'static) -> Ranked {
        Ranked { rank: self, key: key.into(), track: Box::new(track) }
    }
}

/// Which of the timeline's tracks are wanted.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// Those that it shows when it is folded.
    Strip,
    All,
}

/// A point of a track.
#[derive(Clone, Copy)]
pub struct TrackPoint {
    pub time: Nanos,
    /// How much time one pixel spans.
    pub pixel: Nanos,
    /// From 0 at the track's top to 1 at its bottom.
    pub y: f32,
    /// The track's, in pixels.
    pub height: f32,
}

impl TrackPoint {
    pub fn on(canvas: &Canvas, viewport: Viewport, x: f64, y: f64) -> Self {
        let width = f64::from(canvas.width().max(1));
        let pixel = ((viewport.span() as f64 / width) as Nanos).max(1);
        let height = canvas.height().max(1) as f32;
        Self { time: viewport.time(x / width), pixel, y: y as f32 / height, height }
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

    /// A filled line with a column for each pixel: the least and the greatest level there, if any.
    /// Level 1 is at the height `top`, and the filling reaches to the level `base`.
    pub fn area(
        &self,
        columns: impl Iterator<Item = Option<[f64; 2]>>,
        top: f32,
        base: f64,
        color: RGBA,
    ) {
        let bottom = f64::from(self.height) - 1.0;
        let y = |level: f64| bottom - level * (bottom - f64::from(top));
        let place =
            |(x, levels): (i32, Option<[f64; 2]>)| Some((f64::from(x) + 0.5, levels?.map(y)));
        let columns: Vec<_> = (0..).zip(columns).filter_map(place).collect();
        let Some((first, last)) = columns.first().zip(columns.last()) else { return };
        let cairo = self.snapshot.append_cairo(&Rect::new(0.0, 0.0, self.width, self.height));
        let trace = || columns.iter().for_each(|&(x, [_, high])| cairo.line_to(x, high));
        cairo.move_to(first.0, y(base));
        trace();
        cairo.line_to(last.0, y(base));
        cairo.set_source_color(&color.with_alpha(0.22));
        let _ = cairo.fill();
        // The line follows the peaks, and a bar shows where a pixel also holds a dip.
        trace();
        for &(x, [low, high]) in &columns {
            if low - high > 2.0 || columns.len() == 1 {
                cairo.move_to(x, high - 0.5);
                cairo.line_to(x, low + 0.5);
            }
        }
        cairo.set_source_color(&color);
        cairo.set_line_width(1.25);
        cairo.set_line_join(gtk::cairo::LineJoin::Bevel);
        let _ = cairo.stroke();
    }

    /// Writes a large track's figures above it, after the value at its top. Returns that height.
    pub fn caption(&self, figures: &str, scale: &str) -> f32 {
        let middle = CAPTION_HEIGHT / 2.0;
        self.span(self.range(), CAPTION_HEIGHT - 1.0..CAPTION_HEIGHT, self.foreground(0.06));
        self.text(scale, 4.0..SCALE_WIDTH, middle, self.foreground(0.55));
        self.text(figures, SCALE_WIDTH + 4.0..self.width, middle, self.foreground(0.9));
        CAPTION_HEIGHT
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
