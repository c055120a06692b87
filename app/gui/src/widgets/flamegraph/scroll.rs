//! Which of a flamegraph's rows are in sight. Distances are in pixels from the root's edge.

use gtk::prelude::*;

use super::{Flamegraph, Node};

/// Rows that stay free beyond the hot code, so that it can be seen to end.
const HEADROOM: usize = 2;

impl Flamegraph {
    /// How much of the graph does not fit.
    pub(super) fn overflow(&self) -> f32 {
        let height = self.layout.borrow().rows.len() as f32 * self.row_height;
        (height - self.canvas.height() as f32).max(0.0)
    }

    /// How much is out of sight at the root's edge.
    pub(super) fn scrolled(&self) -> f32 {
        self.wanted_scroll.get().min(self.overflow()).round()
    }

    /// Scrolls for the user, after which the graph no longer moves by itself.
    pub(super) fn scroll_to(&self, distance: f32) {
        self.follows_hot_code.set(false);
        self.wanted_scroll.set(distance.clamp(0.0, self.overflow()));
        self.settle();
    }

    pub(super) fn scroll_down(&self, distance: f32) {
        let outwards = if self.hanging.get() { distance } else { -distance };
        self.scroll_to(self.wanted_scroll.get().min(self.overflow()) + outwards);
    }

    /// An inverted tree has its hot code at the root.
    pub(super) fn follow_hot_code(&self) {
        let layout = self.layout.borrow();
        let rows = (self.canvas.height() as f32 / self.row_height) as usize;
        let is_ready = rows > HEADROOM && layout.growing_row().is_none();
        if is_ready && self.follows_hot_code.get() && !self.hanging.get() {
            let current = (self.wanted_scroll.get() / self.row_height) as usize;
            let first = layout.first_hot_row(rows - HEADROOM, current);
            self.wanted_scroll.set(first as f32 * self.row_height);
        }
    }

    pub(super) fn top_of(&self, row: usize) -> f32 {
        let distance = row as f32 * self.row_height - self.scrolled();
        let from_bottom = self.canvas.height() as f32 - distance - self.row_height;
        if self.hanging.get() { distance } else { from_bottom }
    }

    pub(super) fn node_at(&self, x: f32, y: f32) -> Option<Node> {
        let distance = if self.hanging.get() { y } else { self.canvas.height() as f32 - y };
        let row = ((distance + self.scrolled()) / self.row_height) as usize;
        Some(self.layout.borrow().at(row, x.into())?.node)
    }
}
