//! A track of things that start and end, in lanes.

use gtk::gdk::RGBA;
use smolder_analysis::Analysis;
use smolder_analysis::activity::{Block, Lane};
use smolder_model::StringId;
use smolder_session::Session;

use crate::timeline::track::{Action, Painter, Track, TrackPoint};
use crate::widgets::colors;

const LANE_HEIGHT: i32 = 15;
const BLOCK_HEIGHT: f32 = 14.0;
const MARGIN: i32 = 2;
/// Items that start within this many pixels are drawn as one.
const COLUMN_WIDTH: usize = 2;
const MIN_WIDE: f32 = 9.0;
const MIN_LABEL_WIDTH: f32 = 36.0;
const LEAST_LOAD: f32 = 0.2;
/// How many pixels the pointer may miss by.
const REACH: i64 = 3;

/// What the items of a track are. Each is an index into one of the profile's tables.
pub trait Items: Send + 'static {
    /// Items too small to tell apart are drawn only as high as they are busy.
    const SHOWS_LOAD: bool = false;

    /// What is written on an item, and its colour.
    fn look<'a>(&'a self, analysis: &'a Analysis, lane: usize, item: u32) -> (&'a str, RGBA);
    fn describe(&self, analysis: &Analysis, lane: usize, item: u32) -> String;
    fn select(&self, session: &Session, item: u32);

    fn action(&self) -> Option<Action> {
        None
    }
}

pub struct Bands<I> {
    pub analysis: Analysis,
    pub title: String,
    pub note: String,
    pub lanes: Vec<Lane>,
    /// All lanes share one row, and the later ones lie on top.
    pub overlaid: bool,
    /// The one colour of all items where the track is only a thin line.
    pub ribbon: RGBA,
    pub items: I,
}

impl<I: Items> Bands<I> {
    pub fn new(analysis: &Analysis, title: String, lanes: Vec<Lane>, items: I) -> Self {
        Self {
            analysis: analysis.clone(),
            title,
            note: String::new(),
            lanes,
            overlaid: false,
            ribbon: colors::GREY,
            items,
        }
    }

    pub fn boxed(self) -> Box<dyn Track> {
        Box::new(self)
    }

    fn rows(&self) -> usize {
        if self.overlaid { 1 } else { self.lanes.len().max(1) }
    }

    fn item_at(&self, point: TrackPoint) -> Option<(usize, u32)> {
        let row = ((point.y * self.rows() as f32) as usize).min(self.rows() - 1);
        let is_one_row = self.overlaid || point.height < BLOCK_HEIGHT;
        let lanes =
            self.lanes.iter().enumerate().rev().filter(|&(index, _)| is_one_row || index == row);
        let find = |reach| {
            lanes
                .clone()
                .find_map(|(index, lane)| Some((index, lane.item_near(point.time, reach)?)))
        };
        find(0).or_else(|| find(point.pixel.saturating_mul(REACH)))
    }

    /// Where there is no room for lanes and labels, as on the folded timeline.
    fn draw_ribbon(&self, painter: &Painter) {
        let columns = painter.width as usize / COLUMN_WIDTH;
        let mut blocks = Vec::from_iter(
            self.lanes.iter().flat_map(|lane| lane.blocks(painter.range(), columns)),
        );
        blocks.sort_by_key(|block| block.flagged);
        let usual = colors::mix(self.ribbon, colors::background(), 0.25);
        for block in blocks {
            let color = if block.flagged { colors::RED } else { usual };
            painter.span(block.start..block.end, 1.0..painter.height, color);
        }
    }

    fn draw_block(&self, painter: &Painter, lane: usize, block: Block, background: RGBA) {
        let top = (MARGIN + if self.overlaid { 0 } else { lane as i32 * LANE_HEIGHT }) as f32;
        let time = block.start..block.end;
        let bottom = top + BLOCK_HEIGHT;
        let left = painter.x(time.start).max(0.0);
        let right = painter.x(time.end).min(painter.width);
        let (label, color) = self.items.look(&self.analysis, lane, block.item);
        let (color, ink) =
            if block.flagged { (colors::RED, Some(RGBA::WHITE)) } else { (color, None) };
        if block.count > 1 || right - left < MIN_WIDE {
            let load = if I::SHOWS_LOAD { load(painter, block) } else { 1.0 };
            return painter.span(time, bottom - (load * BLOCK_HEIGHT).ceil()..bottom, color);
        }
        // Pale enough to write on, with an edge that tells it from the one before.
        let paleness = if block.flagged { 0.0 } else { 0.5 };
        painter.span(time, top..bottom, colors::mix(color, background, paleness));
        painter.span(block.start..block.start, top..bottom, color);
        if right - left >= MIN_LABEL_WIDTH {
            let ink = ink.unwrap_or_else(|| painter.foreground(1.0));
            painter.text(label, left + 4.0..right - 2.0, (top + bottom) / 2.0, ink);
        }
    }
}

/// How much of the time that a block covers on the screen its items fill.
fn load(painter: &Painter, block: Block) -> f32 {
    let pixel = painter.range().end.saturating_sub(painter.range().start) as f32 / painter.width;
    let covered = pixel.max(block.end.saturating_sub(block.start) as f32);
    (block.busy as f32 / covered).clamp(LEAST_LOAD, 1.0)
}

impl<I: Items> Track for Bands<I> {
    fn title(&self) -> String {
        self.title.clone()
    }

    fn note(&self) -> String {
        self.note.clone()
    }

    fn height(&self) -> i32 {
        self.rows() as i32 * LANE_HEIGHT + 2 * MARGIN
    }

    fn draw(&self, painter: &Painter, _: &Session) {
        if painter.height < BLOCK_HEIGHT {
            return self.draw_ribbon(painter);
        }
        let background = colors::background();
        for (index, lane) in self.lanes.iter().enumerate() {
            let mut blocks = lane.blocks(painter.range(), painter.width as usize / COLUMN_WIDTH);
            blocks.sort_by_key(|block| block.flagged);
            blocks.into_iter().for_each(|block| self.draw_block(painter, index, block, background));
        }
    }

    fn tooltip(&self, point: TrackPoint) -> Option<String> {
        self.item_at(point).map(|(lane, item)| self.items.describe(&self.analysis, lane, item))
    }

    fn click(&self, point: TrackPoint, session: &Session) -> bool {
        let Some((_, item)) = self.item_at(point) else { return false };
        self.items.select(session, item);
        true
    }

    fn action(&self) -> Option<Action> {
        self.items.action()
    }
}

pub fn color_of(name: StringId) -> RGBA {
    colors::series(name.0 as usize)
}
