//! A title beside something that spans the time axis.
//!
//! Rows of one width give their titles the same room, so the timeline and the pages below it put
//! a moment at the same place.

use gtk::glib;
use gtk::prelude::*;
use gtk::subclass::prelude::*;

const TITLE_SHARE: f32 = 0.27;
const MIN_TITLE_WIDTH: i32 = 112;
const MAX_TITLE_WIDTH: i32 = 190;

/// Where the time axis begins in a row of this width.
pub fn title_width(row_width: i32) -> i32 {
    ((row_width as f32 * TITLE_SHARE) as i32).clamp(MIN_TITLE_WIDTH, MAX_TITLE_WIDTH)
}

mod imp {
    use std::cell::OnceCell;

    use super::*;

    #[derive(Default)]
    pub struct TimeRow {
        /// The title and the content.
        pub parts: OnceCell<[gtk::Widget; 2]>,
    }

    #[glib::object_subclass]
    impl ObjectSubclass for TimeRow {
        const NAME: &'static str = "SmolderTimeRow";
        type Type = super::TimeRow;
        type ParentType = gtk::Widget;

        fn class_init(class: &mut Self::Class) {
            class.set_css_name("timerow");
            class.set_accessible_role(gtk::AccessibleRole::Group);
        }
    }

    impl ObjectImpl for TimeRow {
        fn dispose(&self) {
            while let Some(child) = self.obj().first_child() {
                child.unparent();
            }
        }
    }

    impl WidgetImpl for TimeRow {
        fn measure(&self, orientation: gtk::Orientation, _: i32) -> (i32, i32, i32, i32) {
            if orientation == gtk::Orientation::Horizontal {
                return (2 * MIN_TITLE_WIDTH, 2 * MAX_TITLE_WIDTH, -1, -1);
            }
            let mut least = 0;
            let mut natural = 0;
            for part in self.parts.get().into_iter().flatten() {
                let size = part.measure(orientation, -1);
                least = least.max(size.0);
                natural = natural.max(size.1);
            }
            (least, natural, -1, -1)
        }

        fn size_allocate(&self, width: i32, height: i32, _baseline: i32) {
            let Some(parts) = self.parts.get() else { return };
            let split = title_width(width);
            // Time runs from left to right in every language.
            for (part, span) in parts.iter().zip([0..split, split..width]) {
                let least = part.measure(gtk::Orientation::Horizontal, -1).0;
                let width = least.max(span.end - span.start);
                part.size_allocate(&gtk::Allocation::new(span.start, 0, width, height), -1);
            }
        }
    }
}

glib::wrapper! {
    pub struct TimeRow(ObjectSubclass<imp::TimeRow>) @extends gtk::Widget,
        @implements gtk::Accessible, gtk::Buildable, gtk::ConstraintTarget;
}

impl TimeRow {
    pub fn new(title: &impl IsA<gtk::Widget>, content: &impl IsA<gtk::Widget>) -> Self {
        let row: Self = glib::Object::new();
        row.set_hexpand(true);
        // GTK 4.8 would read out the name of the type.
        crate::widgets::set_name(&row, "");
        title.set_parent(&row);
        content.set_parent(&row);
        row.imp().parts.get_or_init(|| [title.clone().upcast(), content.clone().upcast()]);
        row
    }
}
