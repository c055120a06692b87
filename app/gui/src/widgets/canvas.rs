//! A widget that a closure draws.

use std::cell::OnceCell;

use gtk::prelude::*;
use gtk::subclass::prelude::*;
use gtk::{gdk, glib, graphene, gsk};

type Draw = Box<dyn Fn(&Canvas, &gtk::Snapshot)>;

mod imp {
    use super::*;

    #[derive(Default)]
    pub struct Canvas {
        pub draw: OnceCell<Draw>,
        pub resized: OnceCell<Box<dyn Fn()>>,
    }

    #[glib::object_subclass]
    impl ObjectSubclass for Canvas {
        const NAME: &'static str = "SmolderCanvas";
        type Type = super::Canvas;
        type ParentType = gtk::Widget;

        fn class_init(class: &mut Self::Class) {
            class.set_css_name("canvas");
            class.set_accessible_role(gtk::AccessibleRole::Img);
        }
    }

    impl ObjectImpl for Canvas {}

    impl WidgetImpl for Canvas {
        fn snapshot(&self, snapshot: &gtk::Snapshot) {
            if let Some(draw) = self.draw.get() {
                draw(&self.obj(), snapshot);
            }
        }

        fn size_allocate(&self, _width: i32, _height: i32, _baseline: i32) {
            if let Some(resized) = self.resized.get() {
                resized();
            }
        }
    }
}

glib::wrapper! {
    pub struct Canvas(ObjectSubclass<imp::Canvas>) @extends gtk::Widget,
        @implements gtk::Accessible, gtk::Buildable, gtk::ConstraintTarget;
}

impl Canvas {
    /// `name` is what a screen reader calls it.
    pub fn new(name: &str) -> Self {
        let canvas: Self = glib::Object::new();
        canvas.set_overflow(gtk::Overflow::Hidden);
        canvas.set_hexpand(true);
        super::names::set_name(&canvas, name);
        canvas
    }

    pub fn set_draw(&self, draw: impl Fn(&Self, &gtk::Snapshot) + 'static) {
        self.imp().draw.get_or_init(|| Box::new(draw));
    }

    pub fn set_resized(&self, resized: impl Fn() + 'static) {
        self.imp().resized.get_or_init(|| Box::new(resized));
    }

    /// Shows the plain text that `describe` gives for the point under the pointer.
    pub fn set_tooltips(&self, describe: impl Fn(f32, f32) -> Option<String> + 'static) {
        self.set_has_tooltip(true);
        self.connect_query_tooltip(move |_, x, y, from_keyboard, tooltip| {
            let text = describe(x as f32, y as f32).filter(|_| !from_keyboard);
            tooltip.set_text(text.as_deref());
            text.is_some()
        });
    }
}

/// Shapes that `gtk::Snapshot` makes long-winded.
pub trait Shapes {
    fn rounded(&self, bounds: graphene::Rect, radius: f32, color: gdk::RGBA);
    fn outline(&self, bounds: graphene::Rect, thickness: f32, color: gdk::RGBA);
    /// Draws text from `x`, centred on the line `middle`.
    fn text(&self, layout: &gtk::pango::Layout, x: f32, middle: f32, color: gdk::RGBA);
}

impl Shapes for gtk::Snapshot {
    fn rounded(&self, bounds: graphene::Rect, radius: f32, color: gdk::RGBA) {
        let radius = radius.min(bounds.width() / 2.0);
        self.push_rounded_clip(&gsk::RoundedRect::from_rect(bounds, radius));
        self.append_color(&color, &bounds);
        self.pop();
    }

    fn outline(&self, bounds: graphene::Rect, thickness: f32, color: gdk::RGBA) {
        self.append_border(&gsk::RoundedRect::from_rect(bounds, 2.0), &[thickness; 4], &[color; 4]);
    }

    fn text(&self, layout: &gtk::pango::Layout, x: f32, middle: f32, color: gdk::RGBA) {
        let top = middle - layout.pixel_size().1 as f32 / 2.0;
        self.save();
        self.translate(&graphene::Point::new(x.round(), top.round()));
        self.append_layout(layout, &color);
        self.restore();
    }
}

/// One line of plain text in the widget's font times `scale`, ellipsized to `width` pixels.
pub fn line(
    widget: &impl IsA<gtk::Widget>,
    text: &str,
    scale: f64,
    width: f32,
) -> gtk::pango::Layout {
    use gtk::pango;

    // C++ names run to kilobytes, and shaping what cannot fit is the slowest part of a frame.
    let end = text.char_indices().nth(width as usize / 3 + 2).map_or(text.len(), |(at, _)| at);
    let layout = widget.create_pango_layout(Some(&crate::text::printable(&text[..end])));
    if scale != 1.0 {
        let attributes = pango::AttrList::new();
        attributes.insert(pango::AttrFloat::new_scale(scale));
        layout.set_attributes(Some(&attributes));
    }
    layout.set_single_paragraph_mode(true);
    layout.set_auto_dir(false);
    layout.set_ellipsize(pango::EllipsizeMode::End);
    layout.set_width(width.clamp(0.0, 1e5) as i32 * pango::SCALE);
    layout
}
