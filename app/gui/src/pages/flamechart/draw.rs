//! Paints a flame chart. Each row is one line of pixels that is stretched to the row's height, so
//! a crowded row costs the renderer no more than an empty one.

use std::ops::Range;
use std::rc::Rc;

use gtk::gdk::{self, RGBA};
use gtk::glib::{self, clone};
use gtk::graphene::Rect;
use gtk::prelude::*;
use smolder_analysis::{Label, State};

use super::chart::{Chart, Picture};
use super::item::{Item, Subject};
use super::scene::{PADDING, PlacedRow, PlacedSection, Sections, TITLE_ROWS};
use crate::pages::palette;
use crate::timeline::axis;
use crate::timeline::track::Painter;
use crate::timings::Start;
use crate::widgets::flamegraph::labels::MIN_LABELLED_WIDTH;
use crate::widgets::{Shapes, colors, line};

/// How far the stack of a waiting thread fades.
const WAIT_FADE: f32 = 0.55;
/// Fading under narrower waits would only stripe the picture.
const MIN_FADED_WIDTH: usize = 12;
const TITLE_LEFT: f32 = 24.0;

impl Chart {
    pub(super) fn connect_drawing(self: &Rc<Self>) {
        self.canvas.set_draw(clone!(
            #[weak(rename_to = chart)]
            self,
            move |_, snapshot| chart.draw(snapshot)
        ));
        self.titles.set_draw(clone!(
            #[weak(rename_to = chart)]
            self,
            move |_, snapshot| chart.draw_titles(snapshot)
        ));
    }

    fn draw(self: &Rc<Self>, snapshot: &gtk::Snapshot) {
        let scene = self.scene();
        let target = self.target();
        let Some(sections) = &*self.sections.borrow() else { return };
        let start = Start::now();
        let picture = &mut *self.picture.borrow_mut();
        if picture.is_dark != colors::is_dark() {
            *picture = Picture { is_dark: colors::is_dark(), ..Picture::default() };
        }
        if picture.node.is_none() {
            let fresh = gtk::Snapshot::new();
            picture.labels.start_picture();
            for section in scene.iter() {
                SectionPainter { chart: self, sections, section, snapshot: &fresh, picture }
                    .paint();
            }
            picture.node = fresh.to_node();
        }
        if let Some(node) = &picture.node {
            snapshot.append_node(node);
        }
        if !picture.labels.is_complete() {
            picture.node = None;
            self.in_next_frame(|chart| chart.canvas.queue_draw());
        }
        let view = self.session.view();
        if !view.scope().is_all_time() {
            let painter = Painter::new(&self.canvas, snapshot, self.session.viewport());
            axis::draw_selection(&painter, view.scope().ranges());
        }
        if let Some(target) = target {
            let bounds = bounds(&target.item, target.top, sections.row_height).inset_r(-1.0, -1.0);
            snapshot.outline(bounds, 2.0, colors::foreground(&self.canvas, 1.0));
        }
        start.note("flamechart-frame");
    }

    fn draw_titles(&self, snapshot: &gtk::Snapshot) {
        let scene = self.scene();
        let Some(sections) = &*self.sections.borrow() else { return };
        let view = &sections.threads.view;
        let width = self.titles.width() as f32;
        let ink = |opacity| colors::foreground(&self.titles, opacity);
        for section in scene.iter() {
            let id = sections.id(section.thread);
            let thread = &view.profile().threads[id];
            let write = |text: &str, left: f32, row: f32, scale: f64, opacity: f32| {
                let middle = section.heading_top + PADDING + (row + 0.5) * sections.row_height;
                let layout = line(&self.titles, text, scale, width - left - 6.0);
                snapshot.text(&layout, left, middle, ink(opacity));
            };
            let name = view.name(Label::Thread(id));
            write(&name, TITLE_LEFT, 0.0, 0.9, 1.0);
            let process = view.name(Label::Process(thread.process));
            let tid = (thread.tid != 0).then(|| thread.tid.to_string());
            let note = tid.into_iter().chain((process != name).then(|| process.into()));
            write(&Vec::from_iter(note).join(" · "), TITLE_LEFT, 1.0, 0.8, 0.6);
            if sections.threads.chart.threads[section.thread].depth > TITLE_ROWS {
                let is_collapsed = self.collapsed.borrow().contains(&id);
                let middle = section.heading_top + PADDING + sections.row_height / 2.0;
                draw_expander(snapshot, TITLE_LEFT / 2.0, middle, is_collapsed, ink(0.6));
            }
            snapshot
                .append_color(&ink(0.1), &Rect::new(0.0, section.heights.end - 1.0, width, 1.0));
        }
        let height = self.titles.height() as f32;
        snapshot.append_color(&ink(0.1), &Rect::new(width - 1.0, 0.0, 1.0, height));
    }
}

/// A chevron around a point: two sides of a square that stands on its corner.
fn draw_expander(snapshot: &gtk::Snapshot, x: f32, y: f32, is_collapsed: bool, color: RGBA) {
    snapshot.save();
    snapshot.translate(&gtk::graphene::Point::new(x, y));
    snapshot.rotate(if is_collapsed { -45.0 } else { 45.0 });
    snapshot.append_color(&color, &Rect::new(1.0, -4.0, 1.5, 6.5));
    snapshot.append_color(&color, &Rect::new(-4.0, 1.0, 5.0, 1.5));
    snapshot.restore();
}

struct SectionPainter<'a> {
    chart: &'a Chart,
    sections: &'a Sections,
    section: &'a PlacedSection,
    snapshot: &'a gtk::Snapshot,
    picture: &'a mut Picture,
}

impl SectionPainter<'_> {
    fn paint(&mut self) {
        let PlacedSection { heights, heading_top, heading, frames, .. } = self.section;
        let width = self.chart.canvas.width() as f32;
        let heading_bottom = heading.last().map(|last| last.top + self.sections.row_height);
        let top = heading_bottom.unwrap_or(*heading_top);
        let bottom = heights.end.min(self.chart.canvas.height() as f32).max(top);
        self.snapshot.push_clip(&Rect::new(0.0, top, width, bottom - top));
        frames.iter().for_each(|row| self.fill(row));
        let waits = heading.iter().flat_map(|row| &row.items);
        let waits = waits.filter(|item| matches!(item.subject, Subject::Wait(_)));
        let waits = waits.filter(|wait| wait.columns.len() >= MIN_FADED_WIDTH);
        let veil = colors::background().with_alpha(WAIT_FADE);
        self.stripes(waits.map(|wait| (wait.columns.clone(), veil)).collect(), top..bottom);
        frames.iter().for_each(|row| self.write(row));
        self.snapshot.pop();
        for row in heading {
            self.fill(row);
            self.write(row);
        }
        let rule = colors::foreground(&self.chart.canvas, 0.1);
        self.snapshot.append_color(&rule, &Rect::new(0.0, heights.end - 1.0, width, 1.0));
    }

    fn fill(&mut self, row: &PlacedRow) {
        let stripes =
            row.items.iter().map(|item| (painted_columns(item), self.color(item))).collect();
        self.stripes(stripes, row.top..row.top + self.sections.row_height - 1.0);
    }

    fn stripes(&self, stripes: Vec<(Range<usize>, RGBA)>, heights: Range<f32>) {
        if stripes.is_empty() || heights.is_empty() {
            return;
        }
        let canvas = &self.chart.canvas;
        let scale = canvas.scale_factor() as usize;
        let mut pixels = vec![[0; 4]; canvas.width().max(1) as usize * scale];
        for (columns, color) in stripes {
            let alpha = color.alpha();
            let channels = [color.red(), color.green(), color.blue(), 1.0];
            let pixel = channels.map(|channel| (channel * alpha * 255.0 + 0.5) as u8);
            pixels[columns.start * scale..columns.end * scale].fill(pixel);
        }
        let count = pixels.len();
        let bytes = glib::Bytes::from_owned(pixels.into_flattened());
        let format = gdk::MemoryFormat::R8g8b8a8Premultiplied;
        let texture = gdk::MemoryTexture::new(count as i32, 1, format, &bytes, count * 4);
        let height = heights.end - heights.start;
        let bounds = Rect::new(0.0, heights.start, canvas.width() as f32, height);
        self.snapshot.append_texture(&texture, &bounds);
    }

    fn write(&mut self, row: &PlacedRow) {
        let threads = &self.sections.threads;
        for item in row.items.iter().filter(|item| item.columns.len() as f32 > MIN_LABELLED_WIDTH) {
            let bounds = bounds(item, row.top, self.sections.row_height);
            // Widths come in steps, so that a pan or a zoom finds most labels shaped already.
            let step = (bounds.width() as u32 / 16).next_power_of_two().max(4) as f32;
            let width = (bounds.width() / step).floor() * step;
            let name = item.name(&threads.view, &threads.chart.threads[self.section.thread]);
            let text = || name.text(&threads.view);
            if let Some(label) = self.picture.labels.get(&self.chart.canvas, name, width, text) {
                label.draw(self.snapshot, bounds, colors::ink_on(self.color(item)));
            }
        }
    }

    fn color(&mut self, item: &Item) -> RGBA {
        let threads = &self.sections.threads;
        let dark = self.picture.is_dark;
        match &item.subject {
            Subject::Marks(marks) if marks.flagged => colors::RED,
            Subject::Marks(_) => colors::rgb(if dark { 0x9aa3b8 } else { 0x566078 }),
            Subject::Wait(wait) if wait.content == State::Runnable => {
                palette::shade(colors::YELLOW, -1.0, dark)
            }
            Subject::Wait(_) => palette::neutral(dark),
            Subject::Frame { frame, .. } => {
                let label = frame.content;
                *self.picture.colors.entry(label).or_insert_with(|| {
                    let color = threads.palette.color(label, dark);
                    palette::marked(color, label, self.chart.matches.borrow().as_ref(), dark)
                })
            }
        }
    }
}

/// An item that is wide enough leaves a gap before the next.
fn painted_columns(item: &Item) -> Range<usize> {
    item.columns.start..item.columns.end - usize::from(item.columns.len() > 4)
}

fn bounds(item: &Item, top: f32, row_height: f32) -> Rect {
    let columns = painted_columns(item);
    Rect::new(columns.start as f32, top, columns.len() as f32, row_height - 1.0)
}
