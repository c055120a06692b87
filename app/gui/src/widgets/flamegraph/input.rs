//! A flamegraph's pointer and keyboard handling.

use std::rc::Rc;

use gtk::gdk::{self, Key};
use gtk::glib::{self, Propagation, clone};
use gtk::prelude::*;

use super::{Flamegraph, Node, PlacedNode, ROOT};
use crate::i18n::gettext;
use crate::widgets::{add_shortcut, copy, menu_item, show_menu};

impl Flamegraph {
    pub(super) fn connect_input(self: &Rc<Self>) {
        self.connect_pointer();
        let graph = Rc::downgrade(self);
        self.canvas.set_tooltips(move |x, y| {
            let graph = graph.upgrade()?;
            let flames = graph.flames()?;
            let node = graph.node_at(x, y)?;
            graph.status.tooltip(&flames.whole_name(node), &flames.describe(node))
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
                if let Some((row, frame)) = graph.cursor_box() {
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
        self.zoom_out.connect_clicked(clone!(
            #[weak(rename_to = graph)]
            self,
            move |_| {
                graph.canvas.grab_focus();
                graph.zoom_to(ROOT);
            }
        ));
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
                    graph.pointer.set(Some((x as f32, y as f32)));
                    graph.show_cursor();
                }
            }
        ));
        motion.connect_leave(clone!(
            #[weak(rename_to = graph)]
            self,
            move |_| {
                if graph.pointer.get().is_some() {
                    graph.move_cursor(None);
                }
            }
        ));
        self.canvas.add_controller(motion);

        let click = gtk::GestureClick::builder().button(0).build();
        click.connect_pressed(clone!(
            #[weak(rename_to = graph)]
            self,
            move |click, _, x, y| {
                graph.canvas.grab_focus();
                match (click.current_button(), graph.node_at(x as f32, y as f32)) {
                    (gdk::BUTTON_PRIMARY, Some(node)) => graph.activate(node),
                    (gdk::BUTTON_PRIMARY, None) if graph.zoom() != ROOT => graph.zoom_to(ROOT),
                    (gdk::BUTTON_SECONDARY, Some(node)) => graph.show_menu(node, (x, y)),
                    _ => {}
                }
            }
        ));
        self.canvas.add_controller(click);

        let scroll = gtk::EventControllerScroll::new(gtk::EventControllerScrollFlags::VERTICAL);
        let graph = Rc::downgrade(self);
        scroll.connect_scroll(move |scroll, _, steps| {
            // A graph that fits leaves the wheel to the page around it.
            let Some(graph) = graph.upgrade().filter(|graph| graph.overflow() > 0.0) else {
                return Propagation::Proceed;
            };
            let is_wheel = scroll.unit() == gdk::ScrollUnit::Wheel;
            graph.scroll_down(steps as f32 * if is_wheel { graph.row_height * 3.0 } else { 2.0 });
            Propagation::Stop
        });
        self.root.add_controller(scroll);
    }

    fn key_pressed(&self, key: Key) -> bool {
        let page = self.canvas.height() as f32 * 0.9;
        match key {
            Key::Up | Key::Down | Key::Left | Key::Right => self.step(key),
            Key::Page_Up => self.scroll_down(-page),
            Key::Page_Down => self.scroll_down(page),
            Key::Home => self.scroll_to(0.0),
            Key::Return | Key::KP_Enter | Key::space => {
                if let Some(node) = self.cursor.get() {
                    self.activate(node);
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

    fn activate(&self, node: Node) {
        let open = self.opener.borrow().clone();
        if !open.is_some_and(|open| open(node)) {
            self.zoom_to(node);
        }
    }

    fn step(&self, key: Key) {
        let Some((row, frame)) = self.step_target(key) else { return };
        let near = row as f32 * self.row_height;
        let far = near + self.row_height - self.canvas.height() as f32;
        self.move_cursor(Some(frame.node));
        self.scroll_to(self.scrolled().min(near).max(far));
    }

    fn step_target(&self, key: Key) -> Option<(usize, PlacedNode)> {
        let layout = self.layout.borrow();
        let Some((row, frame)) = self.cursor_box() else {
            let row = layout.zoom_row.max((self.scrolled() / self.row_height).ceil() as usize);
            return Some((row, *layout.rows.get(row)?.first()?));
        };
        let beside = |offset: isize| {
            let index = layout.rows[row].iter().position(|other| *other == frame)?;
            Some((row, *layout.rows[row].get(index.checked_add_signed(offset)?)?))
        };
        // A frame's heaviest callee starts where it does.
        let in_row = |row: usize| Some((row, layout.at(row, frame.left + 0.5)?));
        let outwards = if self.hanging.get() { Key::Down } else { Key::Up };
        match key {
            Key::Left => beside(-1),
            Key::Right => beside(1),
            _ if key == outwards => in_row(row + 1),
            _ => in_row(row.checked_sub(1)?),
        }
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
    path.iter().skip(1).rev().map(|&node| flames.whole_name(node) + "\n").collect()
}
