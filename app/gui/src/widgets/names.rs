//! What screen readers call widgets.

use gtk::prelude::*;

pub fn set_name(widget: &impl IsA<gtk::Accessible>, name: &str) {
    // GTK 4.8 would join this name to that of any label which points at the widget.
    widget.reset_relation(gtk::AccessibleRelation::LabelledBy);
    widget.update_property(&[gtk::accessible::Property::Label(&crate::text::printable(name))]);
}

/// Names a control that shows only an icon, for screen readers and in a tooltip.
pub fn named<W: IsA<gtk::Widget> + IsA<gtk::Accessible>>(widget: W, name: &str) -> W {
    widget.set_tooltip_text(Some(name));
    set_name(&widget, name);
    // The part of a menu button or a drop-down that takes the focus is a button inside it.
    if let Some(inner) = widget.first_child().and_downcast::<gtk::ToggleButton>() {
        set_name(&inner, name);
    }
    widget
}

/// Calls each labelled button in `widget` by its label. GTK 4.8 would say "_Open… Open…".
pub fn name_buttons(widget: &impl IsA<gtk::Widget>) {
    let button = widget.as_ref().downcast_ref::<gtk::Button>().filter(|it| it.label().is_some());
    if let Some(label) = button.and_then(|it| it.child()).and_downcast::<gtk::Label>() {
        set_name(widget.as_ref(), &label.text());
    }
    std::iter::successors(widget.first_child(), WidgetExt::next_sibling)
        .for_each(|it| name_buttons(&it));
}
