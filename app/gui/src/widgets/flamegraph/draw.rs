//! Paints the rows in sight once, and only the cursor on every frame after that.

use std::rc::Rc;

use gtk::graphene::Rect;
use gtk::prelude::*;

use super::labels::MIN_LABELLED_WIDTH;
use super::{Flamegraph, Flames, PlacedNode};
use crate::widgets::{Shapes, colors};

/// How far the callers of the frame that is zoomed to fade into the background.
const ANCESTOR_FADE: f32 = 0.55;

impl Flamegraph {
    pub(super) fn draw(self: &Rc<Self>, snapshot: &gtk::Snapshot) {
        let Some(flames) = self.flames() else { return };
        let start = crate::timings::Start::now();
        let mut picture = self.picture.borrow_mut();
        let wanted = Some((self.scrolled(), colors::is_dark()));
        if picture.painted_for != wanted {
            let fresh = gtk::Snapshot::new();
            self.paint(&*flames, &fresh);
            picture.node = fresh.to_node();
            picture.painted_for = wanted.filter(|_| self.labels.borrow().is_complete());
        }
        if self.layout.borrow().growing_row().is_some() {
            self.in_next_frame(|graph| {
                graph.grow();
                graph.settle();
            });
        } else if picture.painted_for.is_none() {
            self.in_next_frame(|graph| graph.canvas.queue_draw());
        }
        if let Some(node) = &picture.node {
            snapshot.append_node(node);
        }
        if let Some((row, frame)) = self.cursor_box() {
            let bounds = self.bounds(self.top_of(row), frame).inset_r(-1.0, -1.0);
            snapshot.outline(bounds, 2.0, colors::foreground(&self.canvas, 1.0));
        }
        start.note("flamegraph-frame");
    }

    fn paint(&self, flames: &dyn Flames, snapshot: &gtk::Snapshot) {
        let layout = self.layout.borrow();
        let mut labels = self.labels.borrow_mut();
        labels.start_picture();
        let dark = colors::is_dark();
        let background = colors::background();
        let first = (self.scrolled() / self.row_height) as usize;
        let count = (self.canvas.height() as f32 / self.row_height) as usize + 2;
        for (row, frames) in layout.rows.iter().enumerate().skip(first).take(count) {
            let top = self.top_of(row);
            let fade = if row < layout.zoom_row { ANCESTOR_FADE } else { 0.0 };
            let row_snapshot = gtk::Snapshot::new();
            for &frame in frames {
                let bounds = self.bounds(top, frame);
                let fill = colors::mix(flames.color(frame.node, dark), background, fade);
                row_snapshot.append_color(&fill, &bounds);
                if bounds.width() < MIN_LABELLED_WIDTH {
                    continue;
                }
                let text = || flames.label(frame.node);
                if let Some(label) = labels.get(&self.canvas, frame.node, bounds.width(), text) {
                    label.draw(&row_snapshot, bounds, colors::ink_on(fill));
                }
            }
            // A node for each row lets the renderer skip the rows that the cursor did not touch.
            if let Some(node) = row_snapshot.to_node() {
                snapshot.append_node(node);
            }
        }
    }

    fn bounds(&self, top: f32, frame: PlacedNode) -> Rect {
        let left = frame.left.round() as f32;
        let right = (frame.left + frame.width).round() as f32;
        let gap = if right - left > 2.0 { 1.0 } else { 0.0 };
        Rect::new(left, top, right - left - gap, self.row_height - 1.0)
    }
}
