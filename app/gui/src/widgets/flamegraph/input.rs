//! A flamegraph's pointer and keyboard handling.

use std::rc::Rc;

use gtk::gdk::{self, Key};
use gtk::glib::{self, Propagation, clone};
use gtk::prelude::*;

use super::{Flamegraph, Node, PlacedNode, ROOT};
use crate::i18n::gettext;
use crate::text::{abridged, printable};
use crate::widgets::{add_shortcut, copy, menu_item, show_menu};

impl Flamegraph {
    pub(super) fn connect_input(self: &Rc<Self>) {
        self.connect_pointer();
        let canvas = self.canvas.downgrade();
        self.scrollbar.adjustment().connect_value_changed(move |_| {
            if let Some(canvas) = canvas.upgrade() {
                canvas.queue_draw();
            }
        });
        let graph = Rc::downgrade(self);
        self.canvas.set_tooltips(move |x, y| {
            let graph = graph.upgrade()?;
            let flames = graph.flames()?;
            let node = graph.frame_at(x, y)?.1.node;
            let label = abridged(&flames.label(node));
            let figures = flames.describe(node);
            Some(format!("{label}\n{}", printable(&figures)))
        });

        let keys = gtk::EventControllerKey::new();
        let graph = Rc::downgrade(self);
        keys.connect_key_pressed(move |_, key, _, modifiers| {
            let is_plain = (modifiers & gtk::accelerator_get_default_mod_mask()).is_empty();
            let used = is_plain && graph.upgrade().is_some_and(|graph| graph.key_pressed(key));
            if used { Propagation::Stop } else { Propagation::Proceed }
        });
        self.canvas.add_controller(keys);
        let at_cursor = |run: fn(&Rc<Self>, usize, PlacedNode)| {
            let graph = Rc::downgrade(self);
            move || {
                let Some(graph) = graph.upgrade() else { return };
                if let Some((row, frame)) = graph.cursor.get() {
                    run(&graph, row, frame);
                }
            }
        };
        let copy_stack = at_cursor(|graph, _, frame| graph.copy_stack(frame.node));
        add_shortcut(&self.canvas, "<Control>c", copy_stack);
        let menu = at_cursor(|graph, row, frame| {
            graph.show_menu(frame.node, (frame.left, graph.top_of(row).into()));
        });
        add_shortcut(&self.canvas, "Menu|<Shift>F10", menu);
    }

    fn connect_pointer(self: &Rc<Self>) {
        let motion = gtk::EventControllerMotion::new();
        let last = std::cell::Cell::new((-1.0, -1.0));
        motion.connect_motion(clone!(
            #[weak(rename_to = graph)]
            self,
            move |_, x, y| {
                // GTK repeats the last motion after a layout, which would undo the arrow keys.
                if last.replace((x, y)) != (x, y) {
                    graph.move_cursor(graph.frame_at(x as f32, y as f32));
                }
            }
        ));
        motion.connect_leave(clone!(
            #[weak(rename_to = graph)]
            self,
            move |_| graph.move_cursor(None)
        ));
        self.canvas.add_controller(motion);

        let click = gtk::GestureClick::builder().button(0).build();
        click.connect_pressed(clone!(
            #[weak(rename_to = graph)]
            self,
            move |click, _, x, y| {
                graph.canvas.grab_focus();
                let node = graph.frame_at(x as f32, y as f32).map(|(_, frame)| frame.node);
                match (click.current_button(), node) {
                    (gdk::BUTTON_PRIMARY, node) => graph.zoom_to(node.unwrap_or(ROOT)),
                    (gdk::BUTTON_SECONDARY, Some(node)) => graph.show_menu(node, (x, y)),
                    _ => {}
                }
            }
        ));
        self.canvas.add_controller(click);

        let scroll = gtk::EventControllerScroll::new(gtk::EventControllerScrollFlags::VERTICAL);
        let adjustment = self.scrollbar.adjustment();
        let rows = f64::from(self.row_height) * 3.0;
        scroll.connect_scroll(move |scroll, _, steps| {
            let step = if scroll.unit() == gdk::ScrollUnit::Wheel { rows } else { 2.0 };
            adjustment.set_value(adjustment.value() + steps * step);
            Propagation::Stop
        });
        self.canvas.add_controller(scroll);
    }

    fn key_pressed(&self, key: Key) -> bool {
        let outwards = if self.hanging.get() { Key::Down } else { Key::Up };
        match key {
            Key::Up | Key::Down | Key::Left | Key::Right => self.step(key, outwards),
            Key::Return | Key::KP_Enter | Key::space => {
                if let Some((_, frame)) = self.cursor.get() {
                    self.zoom_to(frame.node);
                }
            }
            Key::BackSpace => {
                let parent = self.flames().and_then(|flames| flames.parent(self.zoom.get()));
                self.zoom_to(parent.unwrap_or(ROOT));
            }
            Key::Escape if self.zoom.get() != ROOT => self.zoom_to(ROOT),
            _ => return false,
        }
        true
    }

    fn step(&self, key: Key, outwards: Key) {
        let target = {
            let layout = self.layout.borrow();
            let beside = |row: usize, frame: PlacedNode, offset: isize| {
                let index = layout.rows[row].iter().position(|other| *other == frame)?;
                Some((row, *layout.rows[row].get(index.checked_add_signed(offset)?)?))
            };
            let over = |row: usize, x: f64| Some((row, layout.at(row, x + 0.5)?));
            match (self.cursor.get(), key) {
                (None, _) => over(layout.zoom_row, 0.0),
                (Some((row, frame)), Key::Left) => beside(row, frame, -1),
                (Some((row, frame)), Key::Right) => beside(row, frame, 1),
                (Some((row, frame)), _) if key == outwards => {
                    let frames = layout.rows.get(row + 1).into_iter().flatten();
                    let span = frame.left - 0.01..frame.left + frame.width - 0.5;
                    let callees = frames.filter(|callee| span.contains(&callee.left));
                    callees
                        .max_by(|a, b| a.width.total_cmp(&b.width))
                        .map(|&widest| (row + 1, widest))
                }
                (Some((row, frame)), _) => row.checked_sub(1).and_then(|row| over(row, frame.left)),
            }
        };
        let Some((row, _)) = target else { return };
        let near = row as f32 * self.row_height;
        let far = near + self.row_height - self.canvas.height() as f32;
        self.scroll_to(self.scrolled().min(near).max(far));
        self.move_cursor(target);
    }

    fn show_menu(self: &Rc<Self>, node: Node, point: (f64, f64)) {
        let mut menu = self.menu.borrow().as_ref().map(|menu| menu(node)).unwrap_or_default();
        if let Some(flames) = self.flames() {
            let root = self.root.clone();
            let stack = stack_text(&*flames, node);
            menu.push(vec![menu_item(gettext("Copy _Stack"), move || copy(&root, &stack))]);
        }
        show_menu(&self.root, point, menu);
    }

    fn copy_stack(&self, node: Node) {
        if let Some(flames) = self.flames() {
            copy(&self.root, &stack_text(&*flames, node));
        }
    }
}

/// One frame on each line, from `node` back to the root.
fn stack_text(flames: &dyn super::Flames, node: Node) -> String {
    let path = flames.path_to(node);
    path.iter().skip(1).rev().map(|&node| flames.label(node) + "\n").collect()
}
