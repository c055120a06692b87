//! A flame chart's pointer and keyboard handling.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use gtk::gdk::{self, Key, ModifierType};
use gtk::glib::{self, Propagation, clone};
use gtk::prelude::*;
use smolder_analysis::{Marks, Weight};
use smolder_model::Nanos;

use super::chart::{Chart, Cursor, Target};
use super::item::Subject;
use crate::pages::code;
use crate::timeline::navigation;
use crate::widgets::{add_shortcut, show_menu};

/// A press that moves fewer pixels than this is a click.
const DRAG_THRESHOLD: f64 = 4.0;
/// On either side of an item that is zoomed to, as a part of its length.
const ZOOM_MARGIN: f64 = 0.05;

impl Chart {
    pub(super) fn connect_input(self: &Rc<Self>) {
        navigation::connect_pointer(&self.root, &self.session);
        self.connect_hover();
        self.connect_buttons();
        self.connect_dragging();
        let scroll = gtk::EventControllerScroll::new(gtk::EventControllerScrollFlags::VERTICAL);
        let adjustment = self.scrollbar.adjustment();
        scroll.connect_scroll(move |scroll, _, steps| {
            let is_wheel = scroll.unit() == gdk::ScrollUnit::Wheel;
            let step = if is_wheel { adjustment.step_increment() * 3.0 } else { 2.0 };
            adjustment.set_value(adjustment.value() + steps * step);
            Propagation::Stop
        });
        self.root.add_controller(scroll);

        let keys = gtk::EventControllerKey::new();
        let chart = Rc::downgrade(self);
        keys.connect_key_pressed(move |_, key, _, modifiers| {
            let used = chart.upgrade().is_some_and(|chart| chart.key_pressed(key, modifiers));
            if used { Propagation::Stop } else { Propagation::Proceed }
        });
        self.canvas.add_controller(keys);
        let chart = Rc::downgrade(self);
        add_shortcut(&self.canvas, "Menu|<Shift>F10", move || {
            let Some(chart) = chart.upgrade() else { return };
            if let Some(target) = chart.target() {
                chart.show_menu(&target, target.item.columns.start as f64);
            }
        });
    }

    fn connect_hover(self: &Rc<Self>) {
        let motion = gtk::EventControllerMotion::new();
        let last = Cell::new((-1.0, -1.0));
        motion.connect_motion(clone!(
            #[weak(rename_to = chart)]
            self,
            move |_, x, y| {
                // GTK repeats the last motion after a layout, which would undo the arrow keys.
                if last.replace((x, y)) != (x, y) {
                    chart.cursor.set(None);
                    chart.pointer.set(Some((x as f32, y as f32)));
                    chart.redraw();
                }
            }
        ));
        motion.connect_leave(clone!(
            #[weak(rename_to = chart)]
            self,
            move |_| {
                chart.pointer.set(None);
                chart.redraw();
            }
        ));
        self.canvas.add_controller(motion);

        let chart = Rc::downgrade(self);
        self.canvas.set_tooltips(move |x, y| {
            let chart = chart.upgrade()?;
            let Target { thread, item, .. } = chart.target_at(x, y)?;
            let sections = chart.sections.borrow();
            let threads = &sections.as_ref()?.threads;
            let view = &threads.view;
            let thread = &threads.chart.threads[thread];
            let whole_name = item.label().map(|label| code::whole_name(view, label));
            let name = whole_name.unwrap_or_else(|| item.name(view, thread).text(view));
            chart.status.tooltip(&name, &item.describe(view, thread))
        });
    }

    fn connect_buttons(self: &Rc<Self>) {
        let menu = gtk::GestureClick::builder().button(gdk::BUTTON_SECONDARY).build();
        menu.connect_pressed(clone!(
            #[weak(rename_to = chart)]
            self,
            move |_, _, x, y| {
                if let Some(target) = chart.target_at(x as f32, y as f32) {
                    chart.show_menu(&target, x);
                }
            }
        ));
        self.canvas.add_controller(menu);

        let title = gtk::GestureClick::new();
        title.connect_pressed(clone!(
            #[weak(rename_to = chart)]
            self,
            move |_, _, _, y| {
                let height = chart.scrolled() + y;
                let id =
                    chart.sections.borrow().as_ref().and_then(|it| Some(it.id(it.at(height)?)));
                if let Some(id) = id {
                    chart.toggle_collapsed(id);
                }
            }
        ));
        self.titles.add_controller(title);
        self.titles.set_cursor_from_name(Some("pointer"));
    }

    /// A drag moves the chart in both directions. One that goes nowhere is a click.
    fn connect_dragging(self: &Rc<Self>) {
        let drag = gtk::GestureDrag::new();
        let moved = Rc::new(Cell::new(None));
        drag.connect_drag_update(clone!(
            #[weak(rename_to = chart)]
            self,
            #[strong]
            moved,
            move |_, across, down| {
                if moved.get().is_none() && across.hypot(down) < DRAG_THRESHOLD {
                    return;
                }
                let (across_before, down_before) =
                    moved.replace(Some((across, down))).unwrap_or_default();
                let fraction = (across_before - across) / f64::from(chart.canvas.width().max(1));
                chart.session.set_viewport(chart.session.viewport().panned(fraction));
                let adjustment = chart.scrollbar.adjustment();
                adjustment.set_value(adjustment.value() + down_before - down);
            }
        ));
        drag.connect_drag_end(clone!(
            #[weak(rename_to = chart)]
            self,
            move |drag, _, _| {
                chart.canvas.grab_focus();
                if let (None, Some((x, y))) = (moved.take(), drag.start_point()) {
                    chart.select(chart.target_at(x as f32, y as f32));
                }
            }
        ));
        self.canvas.add_controller(drag);
    }

    fn key_pressed(self: &Rc<Self>, key: Key, modifiers: ModifierType) -> bool {
        let column = self.cursor_column();
        let anchor = column.map_or(0.5, |it| (it as f64 + 0.5) / f64::from(self.canvas.width()));
        if navigation::key_pressed(&self.session, key, modifiers, anchor) {
            return true;
        }
        if !(modifiers & gtk::accelerator_get_default_mod_mask()).is_empty() {
            return false;
        }
        let page = self.scrollbar.adjustment().page_increment();
        match key {
            Key::Left | Key::Right => self.step_sideways(key == Key::Right),
            Key::Up | Key::Down => self.step_vertically(key == Key::Down),
            Key::Page_Up => self.scroll_to(self.scrolled() - page),
            Key::Page_Down => self.scroll_to(self.scrolled() + page),
            Key::Home => self.scroll_to(0.0),
            Key::Return | Key::KP_Enter => self.select(self.target()),
            Key::Escape => self.select(None),
            Key::space => {
                if let Some(cursor) = self.take_over_cursor() {
                    self.cursor.set(Some(Cursor { row: 0, ..cursor }));
                    self.toggle_collapsed(cursor.thread);
                }
            }
            _ => return false,
        }
        true
    }

    /// Selects an item's time, or zooms to it if that is selected already. Without an item, it
    /// selects all time. A fold opens instead.
    fn select(&self, target: Option<Target>) {
        if let Some(fold) = target.as_ref().and_then(|target| target.item.label()?.fold()) {
            self.session.change(|query| query.shape.open(fold));
            return;
        }
        let mut selection = self.session.query().selection;
        selection.time = None;
        // On a critical path, these say whose path it is.
        let keeps_subject = self.session.query().weight == Weight::Critical;
        if !keeps_subject {
            selection.marks = None;
            selection.call = None;
        }
        let time = target.as_ref().and_then(|target| self.time_spanned(target));
        let Some((Target { item, .. }, time)) = target.zip(time) else {
            self.session.change(|query| query.selection = selection);
            return;
        };
        match item.subject {
            Subject::Marks(marks) if marks.count == 1 => {
                selection.marks = Some(Marks::One(marks.item as usize));
            }
            _ => selection.time = Some(vec![time.clone()]),
        }
        if selection == self.session.query().selection {
            self.session.set_viewport(self.session.viewport().around(time, ZOOM_MARGIN));
        }
        self.session.change(|query| query.selection = selection);
        self.session.highlight(item.label().and_then(|label| label.function()));
    }

    fn time_spanned(&self, target: &Target) -> Option<Range<Nanos>> {
        let sections = self.sections.borrow();
        Some(target.item.extent(&sections.as_ref()?.threads.chart.threads[target.thread]).time)
    }

    fn show_menu(&self, target: &Target, x: f64) {
        let Some(label) = target.item.label() else { return };
        let Some(page) = self.root.parent() else { return };
        let point = self.canvas.translate_coordinates(&page, x, target.top.into());
        show_menu(&page, point.unwrap_or_default(), code::menu(&self.session, label));
    }
}
