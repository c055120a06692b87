//! What one cell of a table shows, and the widget that draws it.
//!
//! GTK keeps some 200 rows of widgets for each table. One widget per cell, which lays out its
//! text only when drawn, is what lets all of them change within a frame.

use std::cell::RefCell;

use gtk::gdk::RGBA;
use gtk::graphene::{Point, Rect};
use gtk::prelude::*;
use gtk::subclass::prelude::*;
use gtk::{glib, pango};

use crate::widgets::{Shapes, colors, line, set_name};

const PADDING: f32 = 8.0;
const INDENT: f32 = 16.0;
/// Deep trees are squeezed into this share of the cell, so that names stay in sight.
const MAX_INDENT_SHARE: f32 = 0.36;

/// Text is always plain, never markup.
#[derive(Clone, Default, PartialEq)]
pub struct Cell {
    pub text: String,
    /// What the text is short for. It is shown on hover, and copied.
    pub whole_text: Option<String>,
    /// One click on the text activates the row.
    pub is_link: bool,
    /// Aligned to the right.
    pub numeric: bool,
    /// It is cut short at its start, as suits a path.
    pub keeps_end: bool,
    pub dim: bool,
    pub monospace: bool,
    pub color: Option<RGBA>,
    /// How much of the cell a bar behind the text fills, from 0 to 1.
    pub bar: Option<f64>,
    /// The accent colour unless given.
    pub bar_color: Option<RGBA>,
    /// Bars over parts of the cell's width, from 0 to 1.
    pub spans: Vec<(std::ops::Range<f64>, RGBA)>,
    /// A dot before the text.
    pub swatch: Option<RGBA>,
    /// Small labels after the text.
    pub tags: Vec<String>,
    pub branch: Option<Branch>,
}

/// A row's place in a tree.
#[derive(Clone, Copy, PartialEq)]
pub struct Branch {
    /// In steps of indentation.
    pub depth: f32,
    /// The greatest depth among the rows.
    pub deepest: f32,
    /// `None` for a leaf.
    pub expanded: Option<bool>,
}

impl Cell {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn number(text: impl Into<String>) -> Self {
        Self { numeric: true, ..Self::text(text) }
    }

    /// A percentage over a bar.
    pub fn share(share: f64) -> Self {
        Self { bar: Some(share), dim: share == 0.0, ..Self::number(crate::text::percent(share)) }
    }

    pub fn dim(self) -> Self {
        Self { dim: true, ..self }
    }

    /// As it is read aloud.
    pub fn plain(&self) -> String {
        self.with_tags(&self.text)
    }

    /// As it is copied, and shown on hover.
    pub fn whole(&self) -> String {
        self.with_tags(self.whole_text.as_ref().unwrap_or(&self.text))
    }

    fn with_tags(&self, text: &str) -> String {
        self.tags.iter().fold(text.to_owned(), |text, tag| format!("{text} ({tag})"))
    }
}

mod imp {
    use super::*;

    #[derive(Default)]
    pub struct CellView {
        pub cell: RefCell<Cell>,
        pub is_cut_short: std::cell::Cell<bool>,
        /// The left and right ends of the text, as it was last drawn.
        pub text_ends: std::cell::Cell<[f32; 2]>,
    }

    #[glib::object_subclass]
    impl ObjectSubclass for CellView {
        const NAME: &'static str = "SmolderCellView";
        type Type = super::CellView;
        type ParentType = gtk::Widget;

        fn class_init(class: &mut Self::Class) {
            class.set_accessible_role(gtk::AccessibleRole::Label);
        }
    }

    impl ObjectImpl for CellView {}

    impl WidgetImpl for CellView {
        fn snapshot(&self, snapshot: &gtk::Snapshot) {
            self.obj().draw(&self.cell.borrow(), snapshot);
        }

        fn query_tooltip(&self, _x: i32, _y: i32, _keyboard: bool, tooltip: &gtk::Tooltip) -> bool {
            let cell = self.cell.borrow();
            tooltip.set_text(Some(&crate::text::abridged(&cell.whole())));
            self.is_cut_short.get() || cell.whole_text.is_some()
        }
    }
}

glib::wrapper! {
    pub struct CellView(ObjectSubclass<imp::CellView>) @extends gtk::Widget,
        @implements gtk::Accessible, gtk::Buildable, gtk::ConstraintTarget;
}

impl CellView {
    pub fn new(height: i32) -> Self {
        let view: Self = glib::Object::new();
        view.set_height_request(height);
        view.set_has_tooltip(true);
        view
    }

    pub fn show(&self, cell: Cell) {
        if *self.imp().cell.borrow() == cell {
            return;
        }
        set_name(self, &cell.plain());
        if let Some(branch) = cell.branch {
            self.update_state(&[gtk::accessible::State::Expanded(branch.expanded)]);
        }
        self.imp().cell.replace(cell);
        self.queue_draw();
    }

    pub fn is_on_expander(&self, x: f32) -> bool {
        self.imp().cell.borrow().branch.is_some_and(|branch| {
            branch.expanded.is_some() && (x - self.indent(branch) - INDENT / 2.0).abs() < 12.0
        })
    }

    pub fn is_on_link(&self, x: f32) -> bool {
        let [left, right] = self.imp().text_ends.get();
        self.imp().cell.borrow().is_link && (left..right).contains(&x)
    }

    fn indent(&self, branch: Branch) -> f32 {
        let step = INDENT.min(self.width() as f32 * MAX_INDENT_SHARE / branch.deepest.max(1.0));
        (PADDING / 2.0 + branch.depth * step).round()
    }

    fn draw(&self, cell: &Cell, snapshot: &gtk::Snapshot) {
        let width = self.width() as f32;
        let height = self.height() as f32;
        let mut left = PADDING;
        let mut right = width - PADDING;
        let middle = height / 2.0;
        if let Some(share) = cell.bar.filter(|share| *share > 0.0) {
            let color = cell.bar_color.unwrap_or_else(|| colors::accent(self));
            let length = ((width - PADDING) * share.min(1.0) as f32).max(1.0);
            let bounds = Rect::new(PADDING / 2.0, 3.0, length, height - 6.0);
            snapshot.rounded(
                bounds,
                3.0,
                color.with_alpha(if colors::is_dark() { 0.5 } else { 0.32 }),
            );
        }
        for (span, color) in &cell.spans {
            let [start, end] =
                [span.start, span.end].map(|at| (left + at as f32 * (right - left)).round());
            let bounds = Rect::new(start, middle - 6.0, (end - start).max(2.0), 12.0);
            snapshot.rounded(bounds, 2.0, *color);
        }
        if let Some(branch) = cell.branch {
            left = self.indent(branch);
            if let Some(expanded) = branch.expanded {
                self.draw_expander(snapshot, Point::new(left + INDENT / 2.0, middle), expanded);
            }
            left += INDENT + 2.0;
        }
        if let Some(color) = cell.swatch {
            snapshot.rounded(Rect::new(left, middle - 4.0, 8.0, 8.0), 4.0, color);
            left += 14.0;
        }
        let layout = line(self, &cell.text, 1.0, right - left);
        if cell.keeps_end {
            layout.set_text(&crate::text::printable(&cell.text));
            layout.set_ellipsize(pango::EllipsizeMode::Start);
        }
        style(&layout, cell);
        let text_width = layout.pixel_size().0 as f32;
        let color = colors::foreground(self, if cell.dim { 0.6 } else { 1.0 });
        let x = if cell.numeric { right - text_width } else { left };
        snapshot.text(&layout, x, middle, cell.color.unwrap_or(color));
        self.imp().text_ends.set([x, x + text_width]);

        self.imp().is_cut_short.set(layout.is_ellipsized());
        for tag in cell.tags.iter().rev() {
            let layout = line(self, tag, 0.8, 160.0);
            let tag_width = layout.pixel_size().0 as f32 + 12.0;
            if right - tag_width < left + text_width + 4.0 {
                self.imp().is_cut_short.set(true);
                break;
            }
            right -= tag_width;
            let bounds = Rect::new(right, 4.0, tag_width, height - 8.0);
            snapshot.rounded(bounds, height / 2.0 - 4.0, colors::foreground(self, 0.08));
            snapshot.text(&layout, right + 6.0, middle, colors::foreground(self, 0.75));
            right -= 4.0;
        }
    }

    /// A chevron: two strokes that meet at its tip.
    fn draw_expander(&self, snapshot: &gtk::Snapshot, centre: Point, expanded: bool) {
        let color = colors::foreground(self, 0.7);
        snapshot.save();
        snapshot.translate(&centre);
        snapshot.rotate(if expanded { 45.0 } else { -45.0 });
        snapshot.append_color(&color, &Rect::new(-4.0, 0.5, 6.0, 1.5));
        snapshot.append_color(&color, &Rect::new(0.5, -4.0, 1.5, 4.5));
        snapshot.restore();
    }
}

fn style(layout: &pango::Layout, cell: &Cell) {
    let attributes = pango::AttrList::new();
    if cell.numeric {
        attributes.insert(pango::AttrFontFeatures::new("tnum"));
    }
    if cell.is_link {
        attributes.insert(pango::AttrInt::new_style(pango::Style::Italic));
    }
    if cell.monospace {
        attributes.insert(pango::AttrString::new_family("monospace"));
        attributes.insert(pango::AttrFloat::new_scale(0.9));
    }
    layout.set_attributes(Some(&attributes));
}
