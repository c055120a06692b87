//! The whole graph in small, beside one that is too high to show at once. It is its scrollbar.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use gtk::glib::{self, clone};
use gtk::graphene::Rect;
use gtk::prelude::*;

use super::{Flamegraph, Flames};
use crate::widgets::{Shapes, colors};

const WIDTH: i32 = 56;
/// The picture is made of squares this many pixels wide, so its cost has a bound.
const GRAIN: f32 = 2.0;
const MIN_WINDOW_HEIGHT: f32 = 8.0;

impl Flamegraph {
    pub(super) fn connect_minimap(self: &Rc<Self>) {
        self.minimap.add_css_class("minimap");
        self.minimap.set_hexpand(false);
        self.minimap.set_width_request(WIDTH);
        self.minimap.set_visible(false);
        self.minimap.set_draw(clone!(
            #[weak(rename_to = graph)]
            self,
            move |_, snapshot| graph.draw_minimap(snapshot)
        ));

        let drag = gtk::GestureDrag::new();
        let grabbed_at = Rc::new(Cell::new(0.0));
        drag.connect_drag_begin(clone!(
            #[weak(rename_to = graph)]
            self,
            #[strong]
            grabbed_at,
            move |drag, _, y| {
                drag.set_state(gtk::EventSequenceState::Claimed);
                graph.canvas.grab_focus();
                let window = graph.minimap_window();
                if !window.contains(&(y as f32)) {
                    let distance = y as f32 - window.start.midpoint(window.end);
                    graph.scroll_down(distance / graph.minimap_scale());
                }
                grabbed_at.set(graph.scrolled());
            }
        ));
        drag.connect_drag_update(clone!(
            #[weak(rename_to = graph)]
            self,
            move |_, _, down| {
                let distance = graph.outwards(down as f32) / graph.minimap_scale();
                graph.scroll_to(grabbed_at.get() + distance);
            }
        ));
        self.minimap.add_controller(drag);
    }

    /// Its pixels for each pixel of the graph's height.
    fn minimap_scale(&self) -> f32 {
        let whole = self.canvas.height() as f32 + self.overflow();
        self.minimap.height().max(1) as f32 / whole.max(1.0)
    }

    /// The heights between which it shows the rows in sight.
    fn minimap_window(&self) -> Range<f32> {
        let scale = self.minimap_scale();
        let above =
            if self.hanging.get() { self.scrolled() } else { self.overflow() - self.scrolled() };
        let height = (self.canvas.height() as f32 * scale).max(MIN_WINDOW_HEIGHT);
        let top = (above * scale).min(self.minimap.height() as f32 - height);
        top.round()..(top + height).round()
    }

    fn draw_minimap(&self, snapshot: &gtk::Snapshot) {
        let Some(flames) = self.flames() else { return };
        let mut picture = self.minimap_picture.borrow_mut();
        let wanted = Some((self.minimap_scale(), colors::is_dark()));
        if picture.painted_for != wanted && self.layout.borrow().growing_row().is_none() {
            let fresh = gtk::Snapshot::new();
            self.paint_minimap(&*flames, &fresh);
            picture.node = fresh.to_node();
            picture.painted_for = wanted;
        }
        if let Some(node) = &picture.node {
            snapshot.append_node(node);
        }
        if self.overflow() == 0.0 {
            return;
        }
        let window = self.minimap_window();
        let width = self.minimap.width() as f32;
        let between = |top: f32, bottom: f32| Rect::new(0.0, top, width, bottom - top);
        let veil = colors::background().with_alpha(0.45);
        snapshot.append_color(&veil, &between(0.0, window.start));
        snapshot.append_color(&veil, &between(window.end, self.minimap.height() as f32));
        snapshot.outline(between(window.start, window.end), 2.0, colors::accent(&self.minimap));
    }

    fn paint_minimap(&self, flames: &dyn Flames, snapshot: &gtk::Snapshot) {
        let layout = self.layout.borrow();
        let dark = colors::is_dark();
        let height = self.minimap.height() as f32;
        let row_height = self.row_height * self.minimap_scale();
        let band_height = row_height.max(GRAIN);
        let columns = (self.minimap.width() as f32 / GRAIN) as usize;
        let column_width = f64::from(self.canvas.width()) / columns as f64;
        for band in 0..(height / band_height).ceil() as usize {
            let near = (band as f32 * band_height).round();
            let far = ((band + 1) as f32 * band_height).round();
            let top = if self.hanging.get() { near } else { height - far };
            let row = ((band as f32 + 0.5) * band_height / row_height) as usize;
            let Some(frames) = layout.rows.get(row) else { break };
            // The thinnest tower shows too, since it is why the graph is so high.
            let node_in = |column: usize| {
                let left = column as f64 * column_width;
                let first = frames.get(frames.partition_point(|it| it.left < left));
                let starting_here = first.copied().filter(|it| it.left < left + column_width);
                Some(layout.at(row, left + column_width / 2.0).or(starting_here)?.node)
            };
            let nodes: Vec<_> = (0..columns).map(node_in).collect();
            let mut left = 0.0;
            for run in nodes.chunk_by(|a, b| a == b) {
                let width = run.len() as f32 * GRAIN;
                if let Some(node) = run[0] {
                    let bounds = Rect::new(left, top, width, far - near);
                    snapshot.append_color(&flames.color(node, dark), &bounds);
                }
                left += width;
            }
        }
    }
}
