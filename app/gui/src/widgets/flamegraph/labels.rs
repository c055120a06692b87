//! The text on a graph's frames, which is shaped once and only as time allows.

use std::collections::HashMap;
use std::hash::Hash;
use std::time::{Duration, Instant};

use gtk::gdk::RGBA;
use gtk::graphene::Rect;
use gtk::pango;
use gtk::prelude::*;

use crate::widgets::{Canvas, Shapes, line};

const FONT_SCALE: f64 = 0.82;
/// Narrower frames get no label.
pub const MIN_LABELLED_WIDTH: f32 = 32.0;
const PADDING: f32 = 3.0;
/// Labels that do not get shaped in this time follow in the next frame.
const BUDGET: Duration = Duration::from_millis(5);
/// Several screens full.
const MAX_KEPT: usize = 8000;

/// The height of a frame and the gap after it, which follows the size of the font.
pub fn row_height(canvas: &Canvas) -> f32 {
    let font = canvas.pango_context().font_description().unwrap_or_default();
    let size = f64::from(font.size()) / f64::from(pango::SCALE);
    let pixels = if font.is_size_absolute() { size } else { size * 96.0 / 72.0 };
    (pixels * FONT_SCALE * 1.35).round().max(16.0) as f32
}

pub struct Labels<Key> {
    /// By what they name and by their width.
    shaped: HashMap<(Key, u32), pango::Layout>,
    time_spent: Duration,
    is_complete: bool,
}

impl<Key> Default for Labels<Key> {
    fn default() -> Self {
        Self { shaped: HashMap::new(), time_spent: Duration::ZERO, is_complete: true }
    }
}

impl<Key: Copy + Eq + Hash> Labels<Key> {
    pub fn start_picture(&mut self) {
        self.time_spent = Duration::ZERO;
        self.is_complete = true;
        if self.shaped.len() > MAX_KEPT {
            self.shaped.clear();
        }
    }

    /// Whether the picture got all of its labels.
    pub fn is_complete(&self) -> bool {
        self.is_complete
    }

    /// The label for a frame of this width, unless the time for shaping is used up.
    pub fn get(
        &mut self,
        canvas: &Canvas,
        key: Key,
        width: f32,
        text: impl FnOnce() -> String,
    ) -> Option<FrameLabel> {
        let room = (width - 2.0 * PADDING) as u32;
        if let Some(layout) = self.shaped.get(&(key, room)) {
            return Some(FrameLabel(layout.clone()));
        }
        if self.time_spent > BUDGET {
            self.is_complete = false;
            return None;
        }
        let start = Instant::now();
        let layout = line(canvas, &text(), FONT_SCALE, room as f32);
        // Pango shapes text when it is first measured.
        layout.size();
        self.time_spent += start.elapsed();
        self.shaped.insert((key, room), layout.clone());
        Some(FrameLabel(layout))
    }
}

pub struct FrameLabel(pango::Layout);

impl FrameLabel {
    pub fn draw(&self, snapshot: &gtk::Snapshot, frame: Rect, ink: RGBA) {
        snapshot.text(&self.0, frame.x() + PADDING, frame.center().y(), ink);
    }
}
