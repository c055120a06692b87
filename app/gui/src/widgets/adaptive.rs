//! Layouts that change with the room that they get. libadwaita 1.2 has no breakpoints.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use gtk::prelude::*;
use gtk::subclass::prelude::*;
use gtk::{Orientation, glib};

/// Two panes stand side by side down to this width.
const NARROWEST_PAIR: i32 = 700;
/// The most that the first of two panes gets of the height, when they are stacked for lack of width.
const STACKED_SHARE: f64 = 0.55;

mod imp {
    use super::*;

    #[derive(Default)]
    pub struct Adaptive {
        pub adapt: OnceCell<Box<dyn Fn(i32, i32)>>,
    }

    #[glib::object_subclass]
    impl ObjectSubclass for Adaptive {
        const NAME: &'static str = "SmolderAdaptive";
        type Type = super::Adaptive;
        type ParentType = gtk::Widget;

        fn class_init(class: &mut Self::Class) {
            class.set_accessible_role(gtk::AccessibleRole::Group);
        }
    }

    impl ObjectImpl for Adaptive {
        fn dispose(&self) {
            if let Some(child) = self.obj().first_child() {
                child.unparent();
            }
        }
    }

    impl WidgetImpl for Adaptive {
        fn compute_expand(&self, horizontally: &mut bool, vertically: &mut bool) {
            let Some(child) = self.obj().first_child() else { return };
            *horizontally = child.compute_expand(Orientation::Horizontal);
            *vertically = child.compute_expand(Orientation::Vertical);
        }

        fn request_mode(&self) -> gtk::SizeRequestMode {
            gtk::SizeRequestMode::HeightForWidth
        }

        fn measure(&self, orientation: Orientation, width: i32) -> (i32, i32, i32, i32) {
            let Some(child) = self.obj().first_child() else { return (0, 0, -1, -1) };
            let (least_width, natural_width, ..) = child.measure(Orientation::Horizontal, -1);
            if orientation == Orientation::Horizontal {
                // The child's present layout must not keep it from getting narrow.
                return (0, natural_width, -1, -1);
            }
            let width = if width < 0 { width } else { width.max(least_width) };
            let (least, natural, ..) = child.measure(orientation, width);
            (least, natural, -1, -1)
        }

        fn size_allocate(&self, width: i32, height: i32, _baseline: i32) {
            let Some(child) = self.obj().first_child() else { return };
            if let Some(adapt) = self.adapt.get() {
                adapt(width, height);
            }
            let width = width.max(child.measure(Orientation::Horizontal, -1).0);
            let height = height.max(child.measure(Orientation::Vertical, width).0);
            child.allocate(width, height, -1, None);
        }
    }
}

glib::wrapper! {
    /// Holds one child, and never asks for any width.
    pub struct Adaptive(ObjectSubclass<imp::Adaptive>) @extends gtk::Widget,
        @implements gtk::Accessible, gtk::Buildable, gtk::ConstraintTarget;
}

impl Adaptive {
    /// Calls `set_narrow` whenever the width crosses `threshold`, or what the child needs while it
    /// is wide. It runs during layout, so it may change only widgets inside `child`.
    pub fn new(
        child: &impl IsA<gtk::Widget>,
        threshold: i32,
        set_narrow: impl Fn(bool) + 'static,
    ) -> Self {
        let measured = child.as_ref().clone();
        let was_narrow = Cell::new(None);
        let needed = Cell::new(threshold);
        Self::with_size(child, move |width, _| {
            if was_narrow.get() != Some(true) {
                needed.set(threshold.max(measured.measure(Orientation::Horizontal, -1).0));
            }
            let is_narrow = width < needed.get();
            if was_narrow.replace(Some(is_narrow)) != Some(is_narrow) {
                set_narrow(is_narrow);
            }
        })
    }

    fn with_size(child: &impl IsA<gtk::Widget>, adapt: impl Fn(i32, i32) + 'static) -> Self {
        let adaptive: Self = glib::Object::new();
        adaptive.set_overflow(gtk::Overflow::Hidden);
        adaptive.imp().adapt.get_or_init(|| Box::new(adapt));
        child.set_parent(&adaptive);
        adaptive
    }
}

/// Two panes with a handle between them, of which `start` gets `share` of the room at first.
/// Panes that stand side by side are stacked when there is too little width.
pub fn split(
    way: Orientation,
    start: &impl IsA<gtk::Widget>,
    end: &impl IsA<gtk::Widget>,
    share: f64,
) -> Adaptive {
    let paned = gtk::Paned::builder()
        .orientation(way)
        .start_child(start)
        .end_child(end)
        .shrink_start_child(false)
        .shrink_end_child(false)
        .resize_start_child(false)
        .hexpand(true)
        .vexpand(true)
        .build();
    let stacked_share = Cell::new(share.min(STACKED_SHARE));
    let share = Cell::new(share);
    // The share that the user dragged the handle to, since the last layout.
    let dragged = Rc::new(Cell::new(None));
    let noted = dragged.clone();
    paned.connect_position_notify(move |paned| {
        if is_being_moved(paned) {
            noted.set(Some(
                f64::from(paned.position()) / f64::from(paned.size(paned.orientation())),
            ));
        }
    });
    Adaptive::with_size(&paned.clone(), move |width, height| {
        let is_stacked = way == Orientation::Horizontal && width < NARROWEST_PAIR;
        let share = if is_stacked { &stacked_share } else { &share };
        share.set(dragged.take().unwrap_or(share.get()));
        let way = if is_stacked { Orientation::Vertical } else { way };
        let room = if way == Orientation::Horizontal { width } else { height };
        paned.set_orientation(way);
        paned.set_position((share.get() * f64::from(room)).round() as i32);
        dragged.take();
    })
}

/// Whether the user holds the handle, with the pointer or the keyboard.
fn is_being_moved(paned: &gtk::Paned) -> bool {
    let controllers = paned.observe_controllers();
    let mut drags = controllers.into_iter().flatten().filter_map(|it| it.downcast().ok());
    paned.is_focus() || drags.any(|drag: gtk::GestureDrag| drag.is_active())
}
