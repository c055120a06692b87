//! A line that floats over a graph and describes the frame under the cursor.

use gtk::prelude::*;

use crate::text::{abridged, printable};
use crate::widgets::{Canvas, label};

/// The line moves to the other edge when the cursor is within this many pixels of its own.
const CLEARANCE: f32 = 64.0;
const SEPARATOR: &str = "  ·  ";

pub struct Status {
    label: gtk::Label,
    canvas: Canvas,
}

impl Status {
    /// Puts `canvas` into `layers`, under the line.
    pub fn new(layers: &gtk::Overlay, canvas: &Canvas) -> Self {
        let label = label("", &["floating-status", "numeric"]);
        label.set_ellipsize(gtk::pango::EllipsizeMode::Middle);
        label.set_halign(gtk::Align::Start);
        label.set_can_target(false);
        label.set_opacity(0.0);
        layers.set_child(Some(canvas));
        layers.add_overlay(&label);
        Self { label, canvas: canvas.clone() }
    }

    /// Shows plain text at the graph's bottom, away from a cursor at height `y`.
    pub fn show(&self, name: &str, figures: &str, y: f32) {
        let is_in_the_way = y > self.canvas.height() as f32 - CLEARANCE;
        self.label.set_valign(if is_in_the_way { gtk::Align::Start } else { gtk::Align::End });
        self.set_text(&format!("{}{SEPARATOR}{}", abridged(name), printable(figures)));
    }

    /// A tooltip is for a name that the line does not show whole.
    pub fn tooltip(&self, whole_name: &str, figures: &str) -> Option<String> {
        let name = abridged(whole_name);
        let is_shown = self.label.text().starts_with(&format!("{name}{SEPARATOR}"));
        let is_needed = !is_shown || self.label.layout().is_ellipsized();
        is_needed.then(|| format!("{name}\n{}", printable(figures)))
    }

    pub fn hide(&self) {
        self.set_text("");
    }

    fn set_text(&self, text: &str) {
        if self.label.text() != text {
            self.label.set_text(text);
            // Hiding it would have the whole window measured again.
            self.label.set_opacity(if text.is_empty() { 0.0 } else { 1.0 });
            self.canvas.update_property(&[gtk::accessible::Property::Description(text)]);
        }
    }
}
