//! The timeline's tracks in their places, and the pointer and keys that pin, hide and move them.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use gtk::gdk::{self, Key, ModifierType};
use gtk::glib::{self, Propagation, clone};
use gtk::prelude::*;
use smolder_session::Session;

use super::arrangement::{Arrangement, Place};
use super::navigation;
use super::rows::{Placed, Row, Titles, TrackList, row_at};
use crate::i18n::gettext;
use crate::widgets::{self, menu_item};

/// A title that is dragged fewer pixels than this is clicked.
const DRAG_THRESHOLD: f64 = 6.0;

pub struct Arranged {
    pub pinned: Rc<TrackList>,
    pub listed: Rc<TrackList>,
    pub arrangement: RefCell<Arrangement>,
    /// All of them, the hidden ones too, in order.
    tracks: RefCell<Vec<Placed>>,
    changed: Box<dyn Fn()>,
    dragged: RefCell<Option<Rc<Row>>>,
    is_dragging: Cell<bool>,
}

impl Arranged {
    /// `changed` runs whenever the lists have been filled.
    pub fn new(session: &Rc<Session>, changed: impl Fn() + 'static) -> Rc<Self> {
        Rc::new(Self {
            pinned: TrackList::new(session, Titles::Shown),
            listed: TrackList::new(session, Titles::Shown),
            arrangement: RefCell::new(Arrangement::load()),
            tracks: RefCell::default(),
            changed: Box::new(changed),
            dragged: RefCell::default(),
            is_dragging: Cell::new(false),
        })
    }

    pub fn tracks(&self) -> Vec<Placed> {
        self.tracks.borrow().clone()
    }

    pub fn place(&self, key: &str) -> Place {
        self.arrangement.borrow().place(key)
    }

    /// The tracks that explain the most come first.
    pub fn set_tracks(&self, ranked: Vec<Placed>) {
        let keys: Vec<&str> = ranked.iter().map(|placed| placed.key.as_str()).collect();
        self.arrangement.borrow_mut().admit(&keys);
        self.tracks.replace(ranked);
        self.fill();
    }

    pub fn edit(&self, edit: impl FnOnce(&mut Arrangement)) {
        edit(&mut self.arrangement.borrow_mut());
        self.arrangement.borrow().save();
        self.fill();
    }

    fn fill(&self) {
        let focused = self.focused_row();
        let position = focused.as_ref().and_then(|row| self.position_of(row));
        let mut tracks = self.tracks();
        tracks.sort_by_cached_key(|placed| self.arrangement.borrow().position(&placed.key));
        for (list, place) in [(&self.pinned, Place::Pinned), (&self.listed, Place::Listed)] {
            list.show(tracks.iter().filter(|it| self.place(&it.key) == place).cloned().collect());
            for title in list.rows().iter().filter_map(|row| row.title.as_ref()) {
                title.widget.set_focusable(true);
                title.pin.set_visible(place == Place::Pinned);
            }
        }
        self.tracks.replace(tracks);
        (self.changed)();

        // The focus follows a track to its new place, or goes to the one that took its old place.
        let Some((focused, position)) = focused.zip(position) else { return };
        let rows = self.rows();
        let same = rows.iter().find(|row| row.key == focused.key);
        let next = same.or(rows.get(position)).or(rows.last());
        if let Some(title) = next.and_then(|row| row.title.as_ref()) {
            title.widget.grab_focus();
        }
    }

    fn lists(&self) -> [Rc<TrackList>; 2] {
        [self.pinned.clone(), self.listed.clone()]
    }

    /// Those on the screen, from top to bottom.
    fn rows(&self) -> Vec<Rc<Row>> {
        let lists = self.lists().into_iter().filter(|list| list.widget.is_visible());
        lists.flat_map(|list| list.rows()).collect()
    }

    fn position_of(&self, row: &Rc<Row>) -> Option<usize> {
        self.rows().iter().position(|it| Rc::ptr_eq(it, row))
    }

    fn focused_row(&self) -> Option<Rc<Row>> {
        self.rows()
            .into_iter()
            .find(|row| row.title.as_ref().is_some_and(|it| it.widget.is_focus()))
    }

    fn neighbour(&self, row: &Rc<Row>, step: isize) -> Option<Rc<Row>> {
        self.rows().get(self.position_of(row)?.checked_add_signed(step)?).cloned()
    }

    pub fn toggle(&self, key: &str, place: Place) {
        let place = if self.place(key) == place { Place::Listed } else { place };
        self.edit(|arrangement| arrangement.set_place(key, place));
    }

    fn move_onto(&self, row: &Row, other: &Row) {
        self.edit(|arrangement| arrangement.move_onto(&row.key, &other.key));
    }

    /// `root` holds the lists, and is as wide as they are.
    pub fn connect_input(self: &Rc<Self>, root: &gtk::Box) {
        let keys = gtk::EventControllerKey::new();
        keys.set_propagation_phase(gtk::PropagationPhase::Capture);
        let arranged = Rc::downgrade(self);
        keys.connect_key_pressed(move |keys, key, _, modifiers| {
            let is_used = (arranged.upgrade().zip(keys.widget()))
                .is_some_and(|(arranged, root)| arranged.key_pressed(&root, key, modifiers));
            if is_used { Propagation::Stop } else { Propagation::Proceed }
        });
        root.add_controller(keys);

        let click = gtk::GestureClick::builder().button(gdk::BUTTON_SECONDARY).build();
        click.connect_pressed(clone!(
            #[weak(rename_to = arranged)]
            self,
            #[weak]
            root,
            move |_, _, x, y| {
                if let Some(row) = row_at(&arranged.lists(), root.upcast_ref(), x, y) {
                    widgets::show_menu(&root, (x, y), arranged.menu(&row));
                }
            }
        ));
        root.add_controller(click);
        self.connect_dragging(root);
    }

    fn key_pressed(self: &Rc<Self>, root: &gtk::Widget, key: Key, modifiers: ModifierType) -> bool {
        let Some(row) = self.focused_row() else { return false };
        let modifiers = modifiers & gtk::accelerator_get_default_mod_mask();
        match key {
            Key::Up | Key::Down => {
                let step = if key == Key::Up { -1 } else { 1 };
                let Some(other) = self.neighbour(&row, step) else { return false };
                if modifiers == ModifierType::ALT_MASK {
                    self.move_onto(&row, &other);
                } else if let Some(title) = &other.title {
                    title.widget.grab_focus();
                }
            }
            Key::p | Key::P if modifiers.is_empty() => self.toggle(&row.key, Place::Pinned),
            Key::Delete | Key::KP_Delete => self.toggle(&row.key, Place::Hidden),
            Key::F10 if modifiers != ModifierType::SHIFT_MASK => return false,
            Key::F10 | Key::Menu => {
                let below = f64::from(row.widget.height());
                let point = row.widget.translate_coordinates(root, 0.0, below);
                widgets::show_menu(root, point.unwrap_or_default(), self.menu(&row));
            }
            _ => return false,
        }
        true
    }

    fn menu(self: &Rc<Self>, row: &Rc<Row>) -> widgets::Menu {
        let toggle = |label: String, place: Place| {
            let arranged = self.clone();
            let row = row.clone();
            menu_item(label, move || arranged.toggle(&row.key, place))
        };
        let shift = |label: String, step: isize| {
            let other = self.neighbour(row, step)?;
            let arranged = self.clone();
            let row = row.clone();
            Some(menu_item(label, move || arranged.move_onto(&row, &other)))
        };
        let is_pinned = self.place(&row.key) == Place::Pinned;
        let pin = if is_pinned { gettext("Un_pin Track") } else { gettext("_Pin Track") };
        let moves = [shift(gettext("Move _Up"), -1), shift(gettext("Move _Down"), 1)];
        vec![
            vec![toggle(pin, Place::Pinned), toggle(gettext("_Hide Track"), Place::Hidden)],
            moves.into_iter().flatten().collect(),
        ]
    }

    /// A title is dragged up or down to move its track.
    fn connect_dragging(self: &Rc<Self>, root: &gtk::Box) {
        let drag = gtk::GestureDrag::new();
        drag.set_propagation_phase(gtk::PropagationPhase::Capture);
        drag.connect_drag_begin(clone!(
            #[weak(rename_to = arranged)]
            self,
            #[weak]
            root,
            move |drag, x, y| {
                let row = row_at(&arranged.lists(), root.upcast_ref(), x, y);
                let row = row.filter(|_| navigation::fraction(&root, x) < 0.0);
                // A finger that is drawn across the titles scrolls them.
                let is_touch = drag.current_sequence().is_some();
                arranged.dragged.replace(row.filter(|_| !is_touch));
            }
        ));
        drag.connect_drag_update(clone!(
            #[weak(rename_to = arranged)]
            self,
            #[weak]
            root,
            move |drag, _, distance| {
                let Some(row) = arranged.dragged.borrow().clone() else { return };
                let Some((x, y)) = drag.start_point() else { return };
                if distance.abs() >= DRAG_THRESHOLD && !arranged.is_dragging.replace(true) {
                    drag.set_state(gtk::EventSequenceState::Claimed);
                    root.set_cursor_from_name(Some("grabbing"));
                }
                if arranged.is_dragging.get() {
                    let target = row_at(&arranged.lists(), root.upcast_ref(), x, y + distance);
                    arranged.mark_drop(Some(&row), target.as_ref());
                }
            }
        ));
        drag.connect_drag_end(clone!(
            #[weak(rename_to = arranged)]
            self,
            #[weak]
            root,
            move |drag, _, distance| {
                let row = arranged.dragged.take().filter(|_| arranged.is_dragging.take());
                let Some((row, (x, y))) = row.zip(drag.start_point()) else { return };
                root.set_cursor(None);
                arranged.mark_drop(None, None);
                let target = row_at(&arranged.lists(), root.upcast_ref(), x, y + distance);
                if let Some(target) = target.filter(|target| target.key != row.key) {
                    arranged.move_onto(&row, &target);
                }
            }
        ));
        root.add_controller(drag);
    }

    /// Shows which track is being dragged, and where it would land.
    fn mark_drop(&self, dragged: Option<&Rc<Row>>, target: Option<&Rc<Row>>) {
        let from = dragged.and_then(|row| self.position_of(row));
        let to = target.and_then(|row| self.position_of(row));
        for (index, row) in self.rows().iter().enumerate() {
            let classes: &[&str] = match Some(index) {
                here if here == from => &["track", "dragged"],
                here if here == to && to < from => &["track", "drop-above"],
                here if here == to => &["track", "drop-below"],
                _ => &["track"],
            };
            row.widget.set_css_classes(classes);
        }
    }
}
