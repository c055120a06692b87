//! Static layout, declared in a `.ui` file beside the code that fills it.

use gtk::glib;
use gtk::prelude::*;

/// One set of the widgets that a `.ui` file declares.
pub struct Template(gtk::Builder);

impl Template {
    /// Takes `include_str!("NAME.ui")`.
    pub fn new(markup: &str) -> Self {
        Self(gtk::Builder::from_string(markup))
    }

    #[track_caller]
    pub fn get<T: IsA<glib::Object>>(&self, id: &str) -> T {
        match self.0.object(id) {
            Some(object) => object,
            None => panic!("the template has no {} called {id}", T::static_type()),
        }
    }
}
