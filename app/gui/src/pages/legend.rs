//! Says what the colours of a graph stand for, as far as there is room.

use std::cell::RefCell;
use std::rc::Rc;

use gtk::gdk::RGBA;
use gtk::glib::{self, clone};
use gtk::graphene::Rect;
use gtk::prelude::*;

use crate::i18n::gettext;
use crate::widgets::{Canvas, Shapes, colors, line};

const SWATCH: f32 = 10.0;
const MAX_NAME_WIDTH: f32 = 130.0;
const SPACING: f32 = 12.0;

pub struct Legend {
    pub root: Canvas,
    /// For the light style and for the dark.
    entries: RefCell<[Vec<(String, RGBA)>; 2]>,
}

impl Legend {
    pub fn new() -> Rc<Self> {
        let root = Canvas::new(&gettext("Legend"));
        let legend = Rc::new(Self { root, entries: RefCell::default() });
        legend.root.set_draw(clone!(
            #[weak]
            legend,
            move |_, snapshot| legend.draw(snapshot)
        ));
        legend
    }

    /// `entries` is told whether the style is dark.
    pub fn show(&self, entries: impl Fn(bool) -> Vec<(String, RGBA)>) {
        let entries = [false, true].map(entries);
        let names = Vec::from_iter(entries[0].iter().map(|it| crate::text::printable(&it.0)));
        self.root.update_property(&[gtk::accessible::Property::Description(&names.join(", "))]);
        self.entries.replace(entries);
        self.root.queue_draw();
    }

    fn draw(&self, snapshot: &gtk::Snapshot) {
        let middle = (self.root.height() as f32 / 2.0).round();
        let mut left = 0.0;
        for (name, color) in &self.entries.borrow()[usize::from(colors::is_dark())] {
            let layout = line(&self.root, name, 0.82, MAX_NAME_WIDTH);
            let name_left = left + SWATCH + 4.0;
            let right = name_left + layout.pixel_size().0 as f32;
            if right > self.root.width() as f32 {
                break;
            }
            snapshot.rounded(Rect::new(left, middle - SWATCH / 2.0, SWATCH, SWATCH), 3.0, *color);
            snapshot.text(&layout, name_left, middle, colors::foreground(&self.root, 0.8));
            left = right + SPACING;
        }
    }
}
