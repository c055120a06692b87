//! The margin that names a track.

use std::cell::RefCell;
use std::rc::Rc;

use adw::prelude::*;
use smolder_session::Session;

use super::track::Track;
use crate::text;
use crate::widgets::{self, Template};

pub struct Title {
    pub widget: gtk::Widget,
    pub pin: gtk::Image,
    swatch: adw::Bin,
    name: gtk::Label,
    note: gtk::Label,
    track: Rc<RefCell<Rc<dyn Track>>>,
}

impl Title {
    /// It is blank until [`Self::update`].
    pub fn new(track: &Rc<dyn Track>, session: &Rc<Session>) -> Self {
        let ui = Template::new(include_str!("title.ui"));
        let content: gtk::Box = ui.get("content");
        let shown = Rc::new(RefCell::new(track.clone()));
        let widget: gtk::Widget = if track.action().is_some() {
            let button = gtk::Button::builder().child(&content).has_frame(false).build();
            let session = session.clone();
            let track = shown.clone();
            button.connect_clicked(move |_| {
                // Not borrowed while it runs, since it may lead to an update.
                let action = track.borrow().action();
                if let Some(action) = action {
                    action(&session);
                }
            });
            button.upcast()
        } else {
            content.upcast()
        };
        widget.add_css_class("track-title");
        Self {
            widget,
            pin: ui.get("pin"),
            swatch: ui.get("swatch"),
            name: ui.get("name"),
            note: ui.get("note"),
            track: shown,
        }
    }

    pub fn update(&self, track: &Rc<dyn Track>) {
        let name = text::abridged(&track.title());
        let note = text::abridged(&track.note());
        widgets::set_name(&self.widget, &name);
        self.widget.set_tooltip_text(Some(format!("{name}\n{note}").trim()));
        self.name.set_text(&name);
        self.note.set_text(&note);
        self.note.set_visible(!note.is_empty());
        let swatch = track.color().map(widgets::swatch);
        self.swatch.set_visible(swatch.is_some());
        self.swatch.set_child(swatch.as_ref());
        self.track.replace(track.clone());
    }
}
