//! The list of all tracks, where hidden ones are brought back.

use std::rc::Rc;

use gtk::prelude::*;

use super::arrangement::Place;
use super::arranging::Arranged;
use super::rows::Placed;
use crate::i18n::gettext_f;
use crate::text;
use crate::widgets::{self, Template};

/// Replaces what `list` holds with a row for each track.
pub fn fill(list: &gtk::Box, arranged: &Rc<Arranged>) {
    while let Some(child) = list.first_child() {
        list.remove(&child);
    }
    for placed in arranged.tracks() {
        list.append(&row(&placed, arranged));
    }
}

fn row(placed: &Placed, arranged: &Rc<Arranged>) -> gtk::Box {
    let ui = Template::new(include_str!("track_menu.ui"));
    let title = text::abridged(&placed.track.title());
    ui.get::<gtk::Label>("name").set_text(&title);
    ui.get::<gtk::Label>("note").set_text(&text::abridged(&placed.track.note()));
    let pin = widgets::named(ui.get("pin"), &gettext_f("Pin {track}", &[("track", &title)]));
    let hide = widgets::named(ui.get("hide"), &gettext_f("Hide {track}", &[("track", &title)]));
    let buttons: [(gtk::ToggleButton, Place); 2] = [(pin, Place::Pinned), (hide, Place::Hidden)];
    for (index, (button, place)) in buttons.iter().enumerate() {
        button.set_active(arranged.place(&placed.key) == *place);
        let other = buttons[1 - index].0.downgrade();
        let arranged = Rc::downgrade(arranged);
        let key = placed.key.clone();
        let place = *place;
        button.connect_clicked(move |_| {
            let Some((arranged, other)) = arranged.upgrade().zip(other.upgrade()) else { return };
            other.set_active(false);
            arranged.toggle(&key, place);
        });
    }
    ui.get("row")
}
