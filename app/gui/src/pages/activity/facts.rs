//! Names and values, in which long values wrap and can be selected.

use gtk::prelude::*;

use crate::{text, widgets};

pub type Fact = (String, String);

/// Leaves out the facts whose values are empty.
pub fn grid(facts: &[Fact]) -> gtk::Grid {
    let grid =
        gtk::Grid::builder().row_spacing(5).column_spacing(18).css_classes(["facts"]).build();
    for (row, (name, value)) in (0..).zip(facts.iter().filter(|(_, value)| !value.is_empty())) {
        let name = gtk::Label::builder().label(text::printable(name)).css_classes(["dim-label"]);
        grid.attach(&name.xalign(0.0).yalign(0.0).build(), 0, row, 1, 1);
        grid.attach(&paragraph(value), 1, row, 1, 1);
    }
    grid
}

pub fn paragraph(text: &str) -> gtk::Label {
    let lines: Vec<_> = text.lines().map(text::printable).collect();
    let label = gtk::Label::builder().label(lines.join("\n")).xalign(0.0).hexpand(true);
    let label = label.wrap(true).wrap_mode(gtk::pango::WrapMode::WordChar).selectable(true).build();
    let no_hyphens = gtk::pango::AttrList::new();
    no_hyphens.insert(gtk::pango::AttrInt::new_insert_hyphens(false));
    label.set_attributes(Some(&no_hyphens));
    label
}

/// The pane that tells all about the selected row.
pub struct Pane(pub gtk::ScrolledWindow);

impl Pane {
    pub fn new(name: &str, placeholder: &str) -> Self {
        let label = paragraph(placeholder);
        label.set_selectable(false);
        label.set_xalign(0.5);
        label.set_justify(gtk::Justification::Center);
        label.set_css_classes(&["dim-label", "facts"]);
        let pane = gtk::ScrolledWindow::builder().hscrollbar_policy(gtk::PolicyType::Never);
        let pane = pane.child(&label).css_classes(["view"]).vexpand(true).build();
        widgets::set_name(&pane, name);
        Self(pane)
    }

    /// Puts it under rows that need their width. It stays away until it has something to show.
    pub fn below(&self, rows: &gtk::Widget) -> gtk::Paned {
        self.0.set_visible(false);
        self.0.set_min_content_height(150);
        let panes = gtk::Paned::builder().orientation(gtk::Orientation::Vertical);
        panes
            .start_child(rows)
            .end_child(&self.0)
            .resize_end_child(false)
            .shrink_end_child(false)
            .build()
    }

    pub fn show(&self, facts: &[Fact]) {
        if !self.0.get_visible() {
            // Appearing moves the rows, which would spoil a double click on one.
            let milliseconds = self.0.settings().gtk_double_click_time().unsigned_abs();
            let pane = self.0.clone();
            let delay = std::time::Duration::from_millis(milliseconds.into());
            gtk::glib::timeout_add_local_once(delay, move || pane.set_visible(true));
        }
        self.0.set_child(Some(&grid(facts)));
    }
}
