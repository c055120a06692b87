//! The margin that names a track.

use std::cell::RefCell;
use std::rc::Rc;

use gtk::prelude::*;
use smolder_session::Session;

use super::track::{Action, Track};
use crate::widgets::{self, SIDEBAR_WIDTH};

pub struct Title {
    pub widget: gtk::Widget,
    note: gtk::Label,
    action: Rc<RefCell<Option<Action>>>,
}

impl Title {
    pub fn new(track: &dyn Track, session: &Rc<Session>) -> Self {
        let title = widgets::label(&track.title(), &[]);
        title.set_hexpand(true);
        title.set_max_width_chars(1);
        let note = widgets::label(&track.note(), &["dim-label", "numeric"]);
        note.set_max_width_chars(12);
        let content = widgets::row(6, &[&title, &note]);
        if let Some(color) = track.color() {
            content.prepend(&widgets::swatch(color));
        }
        let action = Rc::new(RefCell::new(track.action()));
        let widget: gtk::Widget = match track.action() {
            None => content.upcast(),
            Some(_) => {
                let button = gtk::Button::builder().child(&content).has_frame(false).build();
                widgets::set_name(&button, &track.title());
                let session = session.clone();
                let action = action.clone();
                button.connect_clicked(move |_| {
                    if let Some(action) = &*action.borrow() {
                        action(&session);
                    }
                });
                button.upcast()
            }
        };
        widget.add_css_class("track-title");
        widget.set_tooltip_text(Some(&crate::text::abridged(&track.title())));
        widget.set_width_request(SIDEBAR_WIDTH + 1);
        widget.set_hexpand(false);
        Self { widget, note, action }
    }

    /// Stands for `track` from now on, which has the same title.
    pub fn update(&self, track: &dyn Track) {
        self.note.set_text(&crate::text::printable(&track.note()));
        self.action.replace(track.action());
    }
}
