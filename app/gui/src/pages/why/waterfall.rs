//! A row for each thread on a path, with arrows where the path hands over.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use gtk::gdk::{Key, ModifierType, RGBA};
use gtk::glib::{self, Propagation, clone};
use gtk::graphene::Rect;
use gtk::prelude::*;
use smolder_model::Nanos;
use smolder_session::{Event, Session, Viewport};

use super::blocks::{Block, Handover, Layout, Row, Rows};
use super::causes;
use crate::i18n::gettext;
use crate::text;
use crate::timeline::navigation;
use crate::timeline::time_row::TimeRow;
use crate::timeline::track::Painter;
use crate::widgets::{self, Canvas, Shapes, colors};

/// Between a block and the edges of its row.
const MARGIN: f32 = 3.0;
/// Of the strip that shows each stretch within a block.
const STRIP_HEIGHT: f32 = 3.0;
/// More arrows than this would hide the blocks.
const MOST_ARROWS: usize = 60;
/// How far from a block, in pixels, a click still counts.
const REACH: f64 = 4.0;

pub struct Waterfall {
    pub root: TimeRow,
    session: Rc<Session>,
    titles: gtk::Box,
    canvas: Canvas,
    rows: RefCell<Option<Rc<Rows>>>,
    layout: RefCell<Rc<Layout>>,
    /// The viewport and the width that the layout is for.
    laid_out_for: Cell<Option<(Viewport, i32)>>,
    /// Indices of stretches, in order.
    chosen: RefCell<Vec<usize>>,
    on_chosen: OnceCell<Box<dyn Fn(Vec<usize>)>>,
}

impl Waterfall {
    pub fn new(session: &Rc<Session>) -> Rc<Self> {
        let titles = widgets::column(0, &[]);
        titles.set_homogeneous(true);
        let canvas = Canvas::new(&gettext("Waterfall of the threads on the path"));
        canvas.set_focusable(true);
        let waterfall = Rc::new(Self {
            root: TimeRow::new(&titles, &canvas),
            session: session.clone(),
            titles,
            canvas,
            rows: RefCell::default(),
            layout: RefCell::default(),
            laid_out_for: Cell::default(),
            chosen: RefCell::default(),
            on_chosen: OnceCell::new(),
        });
        waterfall.connect();
        waterfall
    }

    pub fn show(&self, rows: Rows) {
        while let Some(child) = self.titles.first_child() {
            self.titles.remove(&child);
        }
        let whole = rows.path.length();
        rows.rows.iter().for_each(|row| self.titles.append(&title(row, whole)));
        self.rows.replace(Some(Rc::new(rows)));
        self.laid_out_for.take();
        self.canvas.queue_draw();
    }

    pub fn chosen(&self) -> Vec<usize> {
        self.chosen.borrow().clone()
    }

    pub fn set_chosen(&self, stretches: Vec<usize>) {
        self.chosen.replace(stretches);
        self.canvas.queue_draw();
    }

    /// The user picked a block, which has these stretches.
    pub fn connect_chosen(&self, handler: impl Fn(Vec<usize>) + 'static) {
        self.on_chosen.get_or_init(|| Box::new(handler));
    }

    fn connect(self: &Rc<Self>) {
        self.session.listen(self, |waterfall, event| {
            if matches!(event, Event::Moved | Event::Replaced) {
                waterfall.canvas.queue_draw();
            }
        });
        self.canvas.set_draw(clone!(
            #[weak(rename_to = waterfall)]
            self,
            move |canvas, snapshot| {
                waterfall.draw(&Painter::new(canvas, snapshot, waterfall.session.viewport()));
            }
        ));
        let weak = Rc::downgrade(self);
        self.canvas.set_tooltips(move |x, y| weak.upgrade()?.describe(x.into(), y.into()));

        let click = gtk::GestureClick::new();
        click.connect_pressed(clone!(
            #[weak(rename_to = waterfall)]
            self,
            move |_, presses, x, y| waterfall.pressed(presses, x, y)
        ));
        self.canvas.add_controller(click);
        let keys = gtk::EventControllerKey::new();
        let weak = Rc::downgrade(self);
        keys.connect_key_pressed(move |_, key, _, modifiers| {
            let is_handled = weak.upgrade().is_some_and(|it| it.key_pressed(key, modifiers));
            if is_handled { Propagation::Stop } else { Propagation::Proceed }
        });
        self.canvas.add_controller(keys);
    }

    fn layout(&self) -> Rc<Layout> {
        let viewport = self.session.viewport();
        let wanted = Some((viewport, self.canvas.width()));
        if let Some(rows) = &*self.rows.borrow()
            && self.laid_out_for.replace(wanted) != wanted
        {
            self.layout.replace(Rc::new(rows.layout(viewport, self.canvas.width())));
        }
        self.layout.borrow().clone()
    }

    fn row_height(&self) -> f32 {
        let count = self.rows.borrow().as_ref().map_or(1, |rows| rows.rows.len());
        self.canvas.height() as f32 / count as f32
    }

    fn block_at<'a>(&self, layout: &'a Layout, x: f64, y: f64) -> Option<&'a Block> {
        let viewport = self.session.viewport();
        let x_of = |time: Nanos| viewport.fraction(time) * f64::from(self.canvas.width());
        let distance =
            |block: &&Block| (x_of(block.span.start) - x).max(x - x_of(block.span.end)).max(0.0);
        let row = (y as f32 / self.row_height()) as usize;
        let near = layout.blocks.iter().filter(|it| it.row == row && distance(it) <= REACH);
        near.min_by(|a, b| distance(a).total_cmp(&distance(b)))
    }

    fn is_chosen(&self, block: &Block) -> bool {
        let chosen = self.chosen.borrow();
        block.stretches.iter().any(|index| chosen.binary_search(index).is_ok())
    }

    fn describe(&self, x: f64, y: f64) -> Option<String> {
        let rows = self.rows.borrow().clone()?;
        let profile = rows.analysis.profile();
        let layout = self.layout();
        let block = self.block_at(&layout, x, y)?;
        let found = rows.path.causes(profile, block.stretches.iter().copied());
        let mut lines = vec![causes::describe(&rows.analysis, &found)];
        lines.extend(causes::function(profile, found.first()?).map(text::abridged));
        if found[0].is_estimate {
            lines.push(gettext(
                "This is an estimate: switches were thinned or lost, or the waker is not known.",
            ));
        }
        Some(lines.join("\n"))
    }

    fn choose(&self, block: &Block) {
        if let Some(handler) = self.on_chosen.get() {
            handler(block.stretches.clone());
        }
    }

    fn pressed(&self, presses: i32, x: f64, y: f64) {
        self.canvas.grab_focus();
        let layout = self.layout();
        let Some(block) = self.block_at(&layout, x, y) else { return };
        if presses == 1 {
            self.choose(block);
        } else {
            self.session.zoom_to(block.span.clone());
        }
    }

    fn key_pressed(&self, key: Key, modifiers: ModifierType) -> bool {
        if navigation::key_pressed(&self.session, key, modifiers, 0.5) {
            return true;
        }
        if modifiers.intersects(ModifierType::ALT_MASK | ModifierType::CONTROL_MASK) {
            return false;
        }
        let layout = self.layout();
        let blocks = &layout.blocks;
        let current = blocks.iter().position(|block| self.is_chosen(block));
        let target = match key {
            Key::Left => current.map_or(0, |index| index.saturating_sub(1)),
            Key::Right => current.map_or(0, |index| index + 1),
            Key::Home => 0,
            Key::End => blocks.len().saturating_sub(1),
            Key::Return | Key::KP_Enter => {
                if let Some(index) = current {
                    self.session.zoom_to(blocks[index].span.clone());
                }
                return true;
            }
            _ => return false,
        };
        if let Some(block) = blocks.get(target) {
            self.choose(block);
            self.scroll_to(block.row);
        }
        true
    }

    fn scroll_to(&self, row: usize) {
        let scroller = self.root.ancestor(gtk::ScrolledWindow::static_type());
        let Some(scroller) = scroller.and_downcast::<gtk::ScrolledWindow>() else { return };
        let Some(bounds) = self.root.parent().and_then(|it| self.root.compute_bounds(&it)) else {
            return;
        };
        let top = f64::from(bounds.y() + row as f32 * self.row_height());
        scroller.vadjustment().clamp_page(top, top + f64::from(self.row_height()));
    }

    fn draw(&self, painter: &Painter) {
        let Some(rows) = self.rows.borrow().clone() else { return };
        let layout = self.layout();
        let height = self.row_height();
        for row in 1..=rows.rows.len() {
            let line = Rect::new(0.0, (row as f32 * height).round() - 1.0, painter.width, 1.0);
            painter.snapshot.append_color(&painter.foreground(0.05), &line);
        }
        for block in &layout.blocks {
            let left = painter.x(block.span.start).round();
            let width = (painter.x(block.span.end).round() - left).max(2.0);
            let top = (block.row as f32 * height).round() + MARGIN;
            let bounds = Rect::new(left, top, width, height.round() - 2.0 * MARGIN - 1.0);
            draw_block(painter, &rows, block, bounds, self.is_chosen(block));
        }
        if layout.handovers.len() <= MOST_ARROWS {
            layout.handovers.iter().for_each(|handover| draw_arrow(painter, handover, height));
        }
    }
}

fn title(row: &Row, whole: Nanos) -> gtk::Box {
    let name = widgets::label(&row.title, &[]);
    name.set_hexpand(true);
    name.set_tooltip_text(Some(&text::abridged(&row.title)));
    let share = row.time as f64 / whole as f64;
    let percent = widgets::label(&text::percent(share), &["dim-label", "numeric", "caption"]);
    percent.set_ellipsize(gtk::pango::EllipsizeMode::None);
    let title = widgets::row(6, &[&name, &percent]);
    title.add_css_class("row-title");
    title
}

fn draw_block(painter: &Painter, rows: &Rows, block: &Block, bounds: Rect, is_chosen: bool) {
    let color = causes::color(block.state());
    if block.label.is_empty() {
        painter.snapshot.rounded(bounds, 1.0, color);
        if is_chosen {
            painter.snapshot.outline(bounds.inset_r(-1.0, -1.0), 1.0, painter.foreground(0.8));
        }
        return;
    }
    let strength = if block.is_estimate { 0.15 } else { 0.32 };
    painter.snapshot.rounded(bounds, 3.0, color.with_alpha(strength));
    let bottom = bounds.y() + bounds.height();
    let mut painted_to = f32::MIN;
    for stretch in block.stretches.iter().map(|&index| &rows.path.stretches[index]) {
        let right = painter.x(stretch.span.end).round();
        if right > painted_to.max(painter.x(stretch.span.start).round()) {
            let strip = bottom - STRIP_HEIGHT..bottom;
            painter.span(stretch.span.clone(), strip, causes::color(stretch.state()));
            painted_to = right;
        }
    }
    if is_chosen {
        painter.snapshot.outline(bounds, 1.0, painter.foreground(0.8));
    }
    let room = bounds.x().max(0.0) + 7.0..bounds.x() + bounds.width() - 3.0;
    let middle = bounds.y() + (bounds.height() - STRIP_HEIGHT) / 2.0 + 1.0;
    painter.text(&block.label, room, middle, painter.foreground(1.0));
}

fn draw_arrow(painter: &Painter, handover: &Handover, row_height: f32) {
    const HEAD: usize = 4;
    let x = painter.x(handover.time).round();
    let color: RGBA = colors::mix(colors::background(), painter.foreground(1.0), 0.7);
    let middle = |row: usize| ((row as f32 + 0.5) * row_height).round();
    let top = middle(handover.rows.start);
    let line = Rect::new(x, top, 1.0, middle(handover.rows.end - 1) - top);
    painter.snapshot.append_color(&color, &line);
    if handover.to == handover.from {
        return;
    }
    // GTK 4.8 has no paths, so the head is a stack of lines.
    let back = if handover.to > handover.from { -1.0 } else { 1.0 };
    for step in 0..2 * HEAD {
        let half = (step / 2) as f32;
        let y = middle(handover.to) + back * step as f32;
        painter.snapshot.append_color(&color, &Rect::new(x - half, y, 2.0 * half + 1.0, 1.0));
    }
}
