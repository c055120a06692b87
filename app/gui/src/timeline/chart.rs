//! Tracks on a page, where they have room. The timeline's ruler above them is theirs too.

use std::rc::Rc;

use gtk::prelude::*;
use smolder_session::Session;

use super::rows::{Placed, Titles, TrackList};
use super::surface::Surface;
use super::track::Track;
use crate::i18n::{gettext, ngettext_f};
use crate::widgets::Template;

/// Each is a row of widgets. The others are found by searching or filtering.
const MAX_TRACKS: usize = 200;

pub struct Chart {
    surface: Rc<Surface>,
    list: Rc<TrackList>,
    remark: gtk::Label,
}

impl Chart {
    pub fn new(session: &Rc<Session>) -> Rc<Self> {
        let ui = Template::new(include_str!("chart.ui"));
        let list = TrackList::new(session, Titles::Shown);
        ui.get::<gtk::Box>("content").prepend(&list.widget);
        let scroller: gtk::ScrolledWindow = ui.get("scroller");
        let surface = Surface::new(session, &gettext("Chart"), &scroller, vec![list.clone()]);
        surface.root.set_css_classes(&["tracks", "view"]);
        Rc::new(Self { surface, list, remark: ui.get("remark") })
    }

    pub fn widget(&self) -> &gtk::Widget {
        self.surface.root.upcast_ref()
    }

    pub fn show(&self, tracks: Vec<Box<dyn Track>>) {
        let left_out = tracks.len().saturating_sub(MAX_TRACKS) as u64;
        self.remark.set_visible(tracks.is_empty() || left_out > 0);
        self.remark.set_text(&match left_out {
            0 => gettext("Nothing in this selection"),
            _ => ngettext_f(
                "Search or filter to see {count} more track",
                "Search or filter to see {count} more tracks",
                left_out,
                &[],
            ),
        });
        let tracks = tracks.into_iter().take(MAX_TRACKS);
        self.list.show(tracks.map(|track| Placed::new(track.title(), track)).collect());
    }
}
