//! How many calls took how long, with a range that the user selects by dragging or with the keys.
//!
//! Both scales are logarithmic, so that one slow call shows beside a million quick ones.

use std::cell::{Cell, OnceCell, RefCell};
use std::ops::RangeInclusive;
use std::rc::Rc;

use gtk::glib::{self, Propagation, clone};
use gtk::graphene::Rect;
use gtk::prelude::*;
use gtk::{gdk, pango};
use smolder_analysis::activity::DurationBin;
use smolder_model::Nanos;

use crate::i18n::{gettext, ngettext_f};
use crate::text;
use crate::widgets::{self, Canvas, Shapes, colors};

const HEIGHT: i32 = 116;
const SIDE: f32 = 16.0;
const TOP: f32 = 18.0;
const AXIS: f32 = 22.0;
const LOWEST_BAR: f32 = 3.0;
const LABEL_SCALE: f64 = pango::SCALE_SMALL;

/// The shortest and the longest duration.
pub type Lasting = RangeInclusive<Nanos>;
type Handler = Box<dyn Fn(Option<Lasting>)>;

pub struct Histogram {
    pub canvas: Canvas,
    bins: RefCell<Vec<DurationBin>>,
    /// The bins at which a selection began and ends.
    selected: Cell<Option<(usize, usize)>>,
    on_selected: OnceCell<Handler>,
}

impl Histogram {
    pub fn new() -> Rc<Self> {
        let canvas = Canvas::new(&gettext("Durations of calls"));
        canvas.set_height_request(HEIGHT);
        canvas.set_focusable(true);
        let (bins, selected, on_selected) = Default::default();
        let histogram = Rc::new(Self { canvas, bins, selected, on_selected });
        histogram.canvas.set_draw(clone!(
            #[weak]
            histogram,
            move |_, snapshot| histogram.draw(snapshot)
        ));
        let weak = Rc::downgrade(&histogram);
        histogram.canvas.set_tooltips(move |x, _| weak.upgrade()?.describe(x));
        histogram.follow_pointer();
        histogram.follow_keys();
        histogram
    }

    pub fn connect_selected(&self, handler: impl Fn(Option<Lasting>) + 'static) {
        self.on_selected.get_or_init(|| Box::new(handler));
    }

    pub fn show(&self, bins: Vec<DurationBin>, lasting: Option<Lasting>) {
        let at = |duration: Nanos| bins.iter().position(|bin| bin.durations.contains(&duration));
        let is_shown = self.lasting() == lasting && *self.bins.borrow() == bins;
        if !is_shown {
            self.selected.set(lasting.and_then(|it| at(*it.start()).zip(at(*it.end()))));
        }
        self.bins.replace(bins);
        self.canvas.queue_draw();
    }

    fn selected_bins(&self) -> Option<RangeInclusive<usize>> {
        self.selected.get().map(|(from, to)| from.min(to)..=from.max(to))
    }

    fn lasting(&self) -> Option<Lasting> {
        let bins = self.bins.borrow();
        let bins = bins.get(self.selected_bins()?)?;
        Some(bins.first()?.durations.start..=bins.last()?.durations.end - 1)
    }

    fn announce(&self) {
        self.canvas.queue_draw();
        if let Some(handler) = self.on_selected.get() {
            handler(self.lasting());
        }
    }

    fn bin_width(&self) -> f32 {
        (self.canvas.width() as f32 - 2.0 * SIDE) / self.bins.borrow().len().max(1) as f32
    }

    fn bin_at(&self, x: f32) -> Option<usize> {
        let last = self.bins.borrow().len().checked_sub(1)?;
        Some((((x - SIDE) / self.bin_width()) as usize).min(last))
    }

    fn follow_pointer(self: &Rc<Self>) {
        let drag = gtk::GestureDrag::new();
        let select = |histogram: &Self, drag: &gtk::GestureDrag, distance: f64| {
            let start = drag.start_point().map_or(0.0, |(x, _)| x);
            let [from, to] = [start, start + distance].map(|x| histogram.bin_at(x as f32));
            histogram.selected.set(from.zip(to));
            histogram.canvas.queue_draw();
        };
        drag.connect_drag_update(clone!(
            #[weak(rename_to = histogram)]
            self,
            move |drag, distance, _| select(&histogram, drag, distance)
        ));
        drag.connect_drag_end(clone!(
            #[weak(rename_to = histogram)]
            self,
            move |drag, distance, _| {
                select(&histogram, drag, distance);
                // A click beside the bars clears the selection.
                let selected = histogram.selected_bins();
                if selected.is_some_and(|bins| histogram.bins.borrow()[bins].iter().all(is_empty)) {
                    histogram.selected.set(None);
                }
                histogram.canvas.grab_focus();
                histogram.announce();
            }
        ));
        self.canvas.add_controller(drag);
    }

    fn follow_keys(self: &Rc<Self>) {
        let keys = gtk::EventControllerKey::new();
        let weak = Rc::downgrade(self);
        keys.connect_key_pressed(move |_, key, _, modifiers| {
            let Some(histogram) = weak.upgrade() else { return Propagation::Proceed };
            let extends = modifiers.contains(gdk::ModifierType::SHIFT_MASK);
            match key {
                gdk::Key::Left | gdk::Key::Right => histogram.step(key == gdk::Key::Right, extends),
                gdk::Key::Escape if histogram.selected.take().is_some() => {}
                _ => return Propagation::Proceed,
            }
            histogram.announce();
            Propagation::Stop
        });
        self.canvas.add_controller(keys);
    }

    /// Goes to the next bar. The first step to the left finds the slowest calls.
    fn step(&self, is_forward: bool, extends: bool) {
        let bins = self.bins.borrow();
        let mut bars = (0..bins.len()).filter(|&index| !is_empty(&bins[index]));
        let present = self.selected.get();
        let next = if is_forward {
            bars.find(|&index| present.is_none_or(|(_, end)| index > end))
        } else {
            bars.rfind(|&index| present.is_none_or(|(_, end)| index < end))
        };
        if let Some(next) = next {
            let start = present.filter(|_| extends).map_or(next, |(start, _)| start);
            self.selected.set(Some((start, next)));
        }
    }

    fn describe(&self, x: f32) -> Option<String> {
        let bin = self.bins.borrow().get(self.bin_at(x)?).cloned().filter(|it| !is_empty(it))?;
        let [shortest, longest] = [bin.durations.start, bin.durations.end].map(text::duration);
        Some(ngettext_f(
            "{count} call took {shortest} to {longest}",
            "{count} calls took {shortest} to {longest}",
            bin.count,
            &[("shortest", &shortest), ("longest", &longest)],
        ))
    }

    fn draw(&self, snapshot: &gtk::Snapshot) {
        let canvas = &self.canvas;
        let bins = self.bins.borrow();
        let Some(most) = bins.iter().map(|bin| bin.count).max() else { return };
        let floor = canvas.height() as f32 - AXIS;
        let x = |index: usize| (SIDE + index as f32 * self.bin_width()).round();
        let accent = colors::accent(canvas);
        let selected = self.selected_bins();
        if let Some(range) = &selected {
            let left = x(*range.start());
            let area = Rect::new(left, 0.0, x(range.end() + 1) - left, floor);
            snapshot.append_color(&accent.with_alpha(0.12), &area);
        }
        let tallest = bins.iter().position(|bin| bin.count == most);
        for (index, bin) in bins.iter().enumerate().filter(|(_, bin)| !is_empty(bin)) {
            let share = (bin.count as f32).ln_1p() / (most as f32).ln_1p();
            let height = (share * (floor - TOP)).max(LOWEST_BAR).round();
            let width = (x(index + 1) - x(index) - 1.0).max(1.0);
            let is_selected = selected.as_ref().is_none_or(|range| range.contains(&index));
            let color = if is_selected { accent } else { colors::foreground(canvas, 0.25) };
            snapshot.append_color(&color, &Rect::new(x(index), floor - height, width, height));
            let is_alone = |other: usize| bins.get(other).is_none_or(is_empty);
            if tallest == Some(index) || is_alone(index + 1) && is_alone(index.wrapping_sub(1)) {
                let count = text::count(bin.count as f64);
                self.label(snapshot, &count, x(index) + width / 2.0, floor - height - 8.0);
            }
        }

        let line = colors::foreground(canvas, 0.25);
        snapshot.append_color(&line, &Rect::new(x(0), floor, x(bins.len()) - x(0), 1.0));
        let edges = bins.iter().map(|bin| bin.durations.start);
        for (index, edge) in edges.chain(bins.last().map(|bin| bin.durations.end)).enumerate() {
            if edge > 0 && 10i64.pow(edge.ilog10()) == edge {
                snapshot.append_color(&line, &Rect::new(x(index), floor, 1.0, 4.0));
                self.label(snapshot, &power_of_ten(edge), x(index), floor + AXIS / 2.0 + 1.0);
            }
        }
    }

    fn label(&self, snapshot: &gtk::Snapshot, label: &str, centre: f32, middle: f32) {
        let layout = widgets::line(&self.canvas, label, LABEL_SCALE, 100.0);
        let width = layout.pixel_size().0 as f32;
        let left = (centre - width / 2.0).min(self.canvas.width() as f32 - width - 2.0).max(2.0);
        snapshot.text(&layout, left, middle, colors::foreground(&self.canvas, 0.7));
    }
}

fn is_empty(bin: &DurationBin) -> bool {
    bin.count == 0
}

/// `10 ms`, where other durations have three digits.
fn power_of_ten(duration: Nanos) -> String {
    let thousands = (duration.ilog10() / 3).min(3);
    let unit = ["ns", "µs", "ms", "s"][thousands as usize];
    format!("{} {unit}", duration / 1000i64.pow(thousands))
}
