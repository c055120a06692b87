//! Paints the rows in sight once, and only the cursor on every frame after that.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use gtk::gdk::RGBA;
use gtk::graphene::Rect;
use gtk::pango;
use gtk::prelude::*;

use super::{Flamegraph, Flames, Node, PlacedNode};
use crate::widgets::{Shapes, colors, line};

/// Narrower frames get no label.
const MIN_LABELLED_WIDTH: f64 = 28.0;
/// Labels that do not get shaped in this time follow in the next frame.
const LABEL_BUDGET: Duration = Duration::from_millis(5);

impl Flamegraph {
    pub(super) fn draw(self: &Rc<Self>, snapshot: &gtk::Snapshot) {
        let Some(flames) = self.flames() else { return };
        let start = crate::timings::Start::now();
        let mut picture = self.picture.borrow_mut();
        let wanted = Some((self.scrolled(), colors::is_dark()));
        if picture.painted_for != wanted {
            let fresh = gtk::Snapshot::new();
            let is_complete = self.paint(&*flames, &fresh, &mut picture.labels);
            (picture.node, picture.painted_for) = (fresh.to_node(), wanted.filter(|_| is_complete));
        }
        if picture.painted_for.is_none() || self.layout.borrow().growing_row().is_some() {
            self.in_next_frame(|graph| {
                graph.grow();
                graph.fit_scrollbar();
            });
        }
        if let Some(node) = &picture.node {
            snapshot.append_node(node);
        }
        if let Some((row, frame)) = self.cursor.get() {
            let color = colors::foreground(&self.canvas, 1.0);
            snapshot.outline(self.bounds(self.top_of(row), frame), 1.5, color);
        }
        start.note("flamegraph-frame");
    }

    /// Returns whether every label was painted.
    fn paint(
        &self,
        flames: &dyn Flames,
        snapshot: &gtk::Snapshot,
        labels: &mut HashMap<Node, pango::Layout>,
    ) -> bool {
        let layout = self.layout.borrow();
        let dark = colors::is_dark();
        let deadline = Instant::now() + LABEL_BUDGET;
        let first = (self.scrolled() / self.row_height) as usize;
        let count = (self.canvas.height() as f32 / self.row_height) as usize + 2;
        let mut complete = true;
        let mut shaped_any = false;
        for (row, frames) in layout.rows.iter().enumerate().skip(first).take(count) {
            let top = self.top_of(row);
            let opacity = if row < layout.zoom_row { 0.45 } else { 1.0 };
            let row_snapshot = gtk::Snapshot::new();
            for &frame in frames {
                let bounds = self.bounds(top, frame);
                let fill = flames.color(frame.node, dark);
                row_snapshot.append_color(&fill.with_alpha(fill.alpha() * opacity), &bounds);
                if frame.width < MIN_LABELLED_WIDTH {
                    continue;
                }
                if !labels.contains_key(&frame.node) && shaped_any && Instant::now() > deadline {
                    complete = false;
                    continue;
                }
                let label = labels.entry(frame.node).or_insert_with(|| {
                    shaped_any = true;
                    line(&self.canvas, &flames.label(frame.node), 0.88, frame.width as f32 - 8.0)
                });
                let ink = ink_on(fill, dark, opacity);
                row_snapshot.text(label, bounds.x() + 4.0, bounds.center().y(), ink);
            }
            // A node for each row lets the renderer skip the rows that the cursor did not touch.
            if let Some(node) = row_snapshot.to_node() {
                snapshot.append_node(node);
            }
        }
        complete
    }

    fn bounds(&self, top: f32, frame: PlacedNode) -> Rect {
        let left = frame.left.round() as f32;
        let right = (frame.left + frame.width).round() as f32;
        let gap = if right - left > 2.0 { 1.0 } else { 0.0 };
        Rect::new(left, top, right - left - gap, self.row_height - 1.0)
    }
}

fn ink_on(fill: RGBA, dark: bool, opacity: f32) -> RGBA {
    let brightness = 0.3 * fill.red() + 0.59 * fill.green() + 0.11 * fill.blue();
    let opacity = opacity * fill.alpha();
    let background = if dark { 0.12 } else { 1.0 };
    let is_light = brightness * opacity + background * (1.0 - opacity) > 0.55;
    (if is_light { RGBA::BLACK } else { RGBA::WHITE }).with_alpha(0.5 + 0.4 * opacity)
}
