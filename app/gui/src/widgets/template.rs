//! Static layout, declared in a `.ui` file beside the code that fills it.

use gtk::glib;
use gtk::prelude::*;

use super::names::{name_buttons, named};
use super::wrap::WrapLayout;

/// One set of the widgets that a `.ui` file declares.
pub struct Template(gtk::Builder);

impl Template {
    /// Takes `include_str!("NAME.ui")`. A box of the class `page-toolbar` wraps its children, and a
    /// button without a label is named after its tooltip.
    pub fn new(markup: &str) -> Self {
        let builder = gtk::Builder::from_string(markup);
        for widget in builder.objects().iter().filter_map(|it| it.downcast_ref::<gtk::Widget>()) {
            if widget.has_css_class("page-toolbar") {
                widget.set_layout_manager(Some(glib::Object::new::<WrapLayout>()));
            }
            if widget.is::<gtk::Button>() || widget.is::<gtk::MenuButton>() {
                if let Some(tooltip) = widget.tooltip_text() {
                    named(widget.clone(), &tooltip);
                }
                name_buttons(widget);
            }
        }
        Self(builder)
    }

    #[track_caller]
    pub fn get<T: IsA<glib::Object>>(&self, id: &str) -> T {
        match self.0.object(id) {
            Some(object) => object,
            None => panic!("the template has no {} called {id}", T::static_type()),
        }
    }

    /// Appends a widget that the code made to the box `id`.
    #[track_caller]
    pub fn fill(&self, id: &str, child: &impl IsA<gtk::Widget>) {
        self.get::<gtk::Box>(id).append(child);
    }
}
