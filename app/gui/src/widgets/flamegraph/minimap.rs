//! The whole graph in small, beside one that is too high to show at once. It is its scrollbar.
//!
//! Its scale shrinks away from the root, so that one deep recursion leaves room for the rest.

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
        // How far into the rows in sight the pointer holds the graph.
        let grip = Rc::new(Cell::new(0.0));
        drag.connect_drag_begin(clone!(
            #[weak(rename_to = graph)]
            self,
            #[strong]
            grip,
            move |drag, _, y| {
                drag.set_state(gtk::EventSequenceState::Claimed);
                graph.canvas.grab_focus();
                let page = graph.canvas.height() as f32;
                let pointed = graph.distance_at(y as f32);
                if !(0.0..page).contains(&(pointed - graph.scrolled())) {
                    graph.scroll_to(pointed - page / 2.0);
                }
                grip.set(pointed - graph.scrolled());
            }
        ));
        drag.connect_drag_update(clone!(
            #[weak(rename_to = graph)]
            self,
            move |drag, _, down| {
                if let Some((_, y)) = drag.start_point() {
                    graph.scroll_to(graph.distance_at((y + down) as f32) - grip.get());
                }
            }
        ));
        self.minimap.add_controller(drag);
    }

    /// A distance from the root on the minimap's scale, in no particular unit.
    fn shrunk(&self, distance: f32) -> f32 {
        (distance / self.canvas.height().max(1) as f32).ln_1p()
    }

    fn shrunk_height(&self) -> f32 {
        self.shrunk(self.canvas.height().max(1) as f32 + self.overflow())
    }

    /// Converts between a height in the minimap and its distance from the root's edge, either way.
    fn mirrored(&self, y: f32) -> f32 {
        if self.hanging.get() { y } else { self.minimap.height() as f32 - y }
    }

    fn height_of(&self, distance: f32) -> f32 {
        self.mirrored(self.shrunk(distance) / self.shrunk_height() * self.minimap.height() as f32)
    }

    fn distance_at(&self, y: f32) -> f32 {
        let shrunk = self.mirrored(y) / self.minimap.height().max(1) as f32 * self.shrunk_height();
        shrunk.exp_m1() * self.canvas.height() as f32
    }

    /// The heights between which it shows the rows in sight.
    fn minimap_window(&self) -> Range<f32> {
        let near = self.height_of(self.scrolled());
        let far = self.height_of(self.scrolled() + self.canvas.height() as f32);
        let height = (near - far).abs().max(MIN_WINDOW_HEIGHT);
        let top = near.min(far).min(self.minimap.height() as f32 - height);
        top.round()..(top + height).round()
    }

    fn draw_minimap(&self, snapshot: &gtk::Snapshot) {
        let Some(flames) = self.flames() else { return };
        let mut picture = self.minimap_picture.borrow_mut();
        let wanted = Some((self.overflow(), colors::is_dark()));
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
        let columns = (self.minimap.width() as f32 / GRAIN) as usize;
        let column_width = f64::from(self.canvas.width()) / columns as f64;
        let bands = (self.minimap.height() as f32 / GRAIN).ceil() as usize;
        let row_of =
            |band| (self.distance_at((band as f32 + 0.5) * GRAIN) / self.row_height) as usize;
        let mut bottom = 0.0;
        for same_row in Vec::from_iter((0..bands).map(row_of)).chunk_by(|a, b| a == b) {
            let row = same_row[0];
            let top = bottom;
            bottom += same_row.len() as f32 * GRAIN;
            let Some(frames) = layout.rows.get(row) else { continue };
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
                    let bounds = Rect::new(left, top, width, bottom - top);
                    snapshot.append_color(&flames.color(node, dark), &bounds);
                }
                left += width;
            }
        }
    }
}
