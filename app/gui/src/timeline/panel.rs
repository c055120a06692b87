//! The timeline: a ruler over either one strip or all tracks.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use adw::prelude::*;
use gtk::glib::{self, clone};
use smolder_analysis::{Query, Selection};
use smolder_model::Nanos;
use smolder_session::jobs::Latest;
use smolder_session::{Event, Session};

use super::arrangement::{Arrangement, PREFERENCES, Place};
use super::arranging::Arranged;
use super::axis::Ruler;
use super::rows::{Placed, Titles, TrackList};
use super::surface::Surface;
use super::time_row::TimeRow;
use super::track::{Extent, Rank, Ranked};
use super::{activity, samples, track_menu};
use crate::i18n::gettext;
use crate::widgets::{self, Template};
use crate::{preferences, text};

const STRIP_HEIGHT: i32 = 30;
/// Of frames, calls and marks, under the strip's graph.
const RIBBON_HEIGHT: i32 = 4;
/// The tracks take at most this share of the window's height, until the user drags their edge.
const HEIGHT_SHARE: f64 = 0.3;
const MIN_HEIGHT: i32 = 48;

/// Tracks that are made together, and what they were made for.
struct Group<For> {
    tracks: RefCell<Vec<(Rank, Placed)>>,
    made_for: RefCell<Option<For>>,
    making: Latest,
}

impl<For: Clone + PartialEq> Group<For> {
    fn new() -> Self {
        Self { tracks: RefCell::default(), made_for: RefCell::default(), making: Latest::default() }
    }

    /// Says so only once for each change.
    fn is_outdated_by(&self, wanted: For) -> bool {
        self.made_for.replace(Some(wanted.clone())) != Some(wanted)
    }

    fn set(&self, tracks: Vec<Ranked>) {
        let placed = |it: Ranked| (it.rank, Placed::new(it.key, it.track));
        self.tracks.replace(tracks.into_iter().map(placed).collect());
    }
}

pub struct Timeline {
    ui: Template,
    root: gtk::Box,
    session: Rc<Session>,
    surface: Rc<Surface>,
    ruler: Rc<Ruler>,
    strip: Rc<TrackList>,
    strip_row: TimeRow,
    scroller: gtk::ScrolledWindow,
    arranged: Rc<Arranged>,
    is_folded: Cell<bool>,
    /// The query without its time, which decides how the tracks rank.
    query: RefCell<Query>,
    samples: Group<(Query, Extent)>,
    /// Made for some processes and threads, and a frame budget.
    activity: Group<(Selection, Nanos, Extent)>,
}

impl Timeline {
    pub fn new(session: &Rc<Session>) -> Rc<Self> {
        let ui = Template::new(include_str!("panel.ui"));
        let timeline = Rc::new_cyclic(|timeline: &Weak<Self>| {
            let timeline = timeline.clone();
            let arranged = Arranged::new(session, move || {
                if let Some(timeline) = timeline.upgrade() {
                    timeline.follow_arrangement();
                }
            });
            let strip = TrackList::new(session, Titles::Omitted);
            let lists = vec![strip.clone(), arranged.pinned.clone(), arranged.listed.clone()];
            let content: gtk::Box = ui.get("content");
            Self {
                root: ui.get("root"),
                session: session.clone(),
                surface: Surface::new(session, &gettext("Timeline"), &content, lists),
                strip_row: TimeRow::new(&ui.get::<gtk::Button>("strip_title"), &strip.widget),
                ruler: Ruler::new(session),
                strip,
                scroller: ui.get("scroller"),
                arranged,
                is_folded: Cell::new(preferences::get(PREFERENCES, "folded").unwrap_or(true)),
                query: RefCell::default(),
                samples: Group::new(),
                activity: Group::new(),
                ui,
            }
        });
        timeline.assemble();
        timeline.connect_buttons();
        timeline.connect_edge();
        session.listen(&timeline, |timeline, event| match event {
            Event::Answered => timeline.make_tracks(),
            Event::Replaced => timeline.follow_recording(),
            Event::Highlighted => {
                timeline.samples.made_for.take();
                timeline.make_tracks();
            }
            _ => {}
        });
        timeline.root.connect_map(clone!(
            #[weak]
            timeline,
            move |_| timeline.make_tracks()
        ));
        timeline.follow_recording();
        timeline.show_folding();
        timeline
    }

    pub fn widget(&self) -> &gtk::Box {
        &self.root
    }

    pub fn grab_focus(&self) {
        self.surface.grab_focus();
    }

    pub fn toggle_folded(self: &Rc<Self>) {
        let had_focus = self.root.focus_child().is_some();
        self.is_folded.set(!self.is_folded.get());
        preferences::set(PREFERENCES, "folded", self.is_folded.get());
        if had_focus && !self.ui.get::<gtk::Button>("fold").is_focus() {
            self.grab_focus();
        }
        self.show_folding();
        self.make_tracks();
    }

    fn assemble(&self) {
        let content: gtk::Box = self.ui.get("content");
        let controls: gtk::Box = self.ui.get("controls");
        content.prepend(&self.strip_row);
        content.prepend(&TimeRow::new(&controls, &self.ruler.canvas));
        self.strip.widget.add_css_class("strip");
        self.ui.get::<gtk::Viewport>("pinned").set_child(Some(&self.arranged.pinned.widget));
        self.ui.get::<gtk::Viewport>("listed").set_child(Some(&self.arranged.listed.widget));
        let body: gtk::Box = self.ui.get("body");
        body.prepend(&self.surface.root);
        self.arranged.connect_input(&body);
    }

    fn connect_buttons(self: &Rc<Self>) {
        let connect = |id: &str, run: fn(&Rc<Self>)| {
            self.ui.get::<gtk::Button>(id).connect_clicked(clone!(
                #[weak(rename_to = timeline)]
                self,
                move |_| run(&timeline)
            ));
        };
        connect("fold", Self::toggle_folded);
        connect("strip_title", Self::toggle_folded);
        connect("zoom_out", |timeline| timeline.surface.zoom(0.5));
        connect("zoom_in", |timeline| timeline.surface.zoom(2.0));
        connect("fit", |timeline| timeline.surface.fit());
        connect("reset", |timeline| {
            timeline.ui.get::<gtk::Popover>("menu").popdown();
            timeline.arranged.edit(|arrangement| *arrangement = Arrangement::default());
            timeline.rank_tracks();
        });
        widgets::name_buttons(&self.ui.get::<gtk::Button>("reset"));
        widgets::named(self.ui.get::<gtk::MenuButton>("menu_button"), &gettext("Tracks"));
        self.ui.get::<gtk::Popover>("menu").connect_show(clone!(
            #[weak(rename_to = timeline)]
            self,
            move |_| track_menu::fill(&timeline.ui.get("menu_list"), &timeline.arranged)
        ));
    }

    /// Dragging the lower edge gives the tracks more or less room.
    fn connect_edge(self: &Rc<Self>) {
        let edge: gtk::Box = self.ui.get("edge");
        edge.set_cursor_from_name(Some("row-resize"));
        let drag = gtk::GestureDrag::new();
        drag.connect_drag_update(clone!(
            #[weak(rename_to = timeline)]
            self,
            move |_, _, distance| {
                // The edge moves with the pointer, so the distance is from where it now is.
                let height = timeline.scroller.height() + distance as i32;
                preferences::set(PREFERENCES, "height", height.max(MIN_HEIGHT));
                timeline.fit_height();
            }
        ));
        edge.add_controller(drag);
    }

    fn show_folding(&self) {
        let is_folded = self.is_folded.get();
        let fold: gtk::Button = self.ui.get("fold");
        fold.set_icon_name(if is_folded { "pan-end-symbolic" } else { "pan-down-symbolic" });
        let name = if is_folded { gettext("Unfold Timeline") } else { gettext("Fold Timeline") };
        widgets::named(fold, &name);
        self.strip_row.set_visible(is_folded);
        for id in ["scroller", "edge", "menu_button"] {
            self.ui.get::<gtk::Widget>(id).set_visible(!is_folded);
        }
        self.fit_height();
    }

    fn follow_recording(&self) {
        self.root.set_visible(self.session.profile().duration() > 0);
        self.samples.made_for.take();
        self.activity.made_for.take();
    }

    /// Makes only those that are outdated and would be seen.
    fn make_tracks(self: &Rc<Self>) {
        if !self.root.is_mapped() || self.session.profile().duration() <= 0 {
            return;
        }
        let view = self.session.view();
        let mut query = view.query().clone();
        query.selection = samples::at_all_times(&query);
        let is_strip = self.is_folded.get() && !self.arranged.arrangement.borrow().has_pins();
        let extent = if is_strip { Extent::Strip } else { Extent::All };

        let analysis = self.session.analysis();
        let selection = Selection { marks: None, call: None, ..query.selection.clone() };
        let budget = analysis.activity().frame_budget();
        if self.activity.is_outdated_by((selection.clone(), budget, extent)) {
            let timeline = self.clone();
            self.activity.making.run(
                move || activity::tracks(&analysis, &analysis.scope(&selection), extent),
                move |tracks| {
                    timeline.activity.set(tracks);
                    timeline.rank_tracks();
                },
            );
        }
        if self.samples.is_outdated_by((query.clone(), extent)) {
            let function = self.session.highlighted();
            let timeline = self.clone();
            self.samples.making.run(
                move || samples::tracks(&view, function, extent),
                move |tracks| {
                    if timeline.query.replace(query.clone()) != query {
                        timeline.arranged.arrangement.borrow_mut().forget_ranking();
                    }
                    timeline.samples.set(tracks);
                    timeline.rank_tracks();
                },
            );
        }
    }

    fn ranked(&self) -> Vec<(Rank, Placed)> {
        let mut tracks = self.samples.tracks.borrow().clone();
        tracks.extend(self.activity.tracks.borrow().iter().cloned());
        tracks.sort_by_key(|(rank, _)| *rank);
        tracks
    }

    fn rank_tracks(&self) {
        let height = self.scroller.height();
        self.arranged.set_tracks(self.ranked().into_iter().map(|(_, placed)| placed).collect());
        // It does not shrink by itself, so that the page stays where it is as filters come and go.
        self.arranged.listed.widget.set_height_request(height);
    }

    fn follow_arrangement(&self) {
        let has_pins = !self.arranged.pinned.rows().is_empty();
        self.ui.get::<gtk::Widget>("pinned_scroller").set_visible(has_pins);
        let is_default = self.arranged.arrangement.borrow().is_default();
        self.ui.get::<gtk::Button>("reset").set_sensitive(!is_default);
        // A hidden track must not pass for one that was not recorded.
        let is_hidden = |placed: &Placed| self.arranged.place(&placed.key) == Place::Hidden;
        let button: gtk::MenuButton = self.ui.get("menu_button");
        if self.arranged.tracks().iter().any(is_hidden) {
            button.add_css_class("accent");
        } else {
            button.remove_css_class("accent");
        }
        self.arranged.listed.widget.set_height_request(-1);
        self.fill_strip();
        self.fit_height();
    }

    fn fill_strip(&self) {
        let ranked = self.ranked();
        let Some((Rank::Samples, graph)) = ranked.first() else { return };
        let mut ribbons: Vec<_> = (ranked.iter())
            .filter(|(rank, _)| matches!(rank, Rank::Frames | Rank::Calls | Rank::Marks))
            .filter(|(_, placed)| self.arranged.place(&placed.key) == Place::Listed)
            .collect();
        ribbons.dedup_by_key(|(rank, _)| *rank);

        let titles: Vec<_> = ribbons.iter().map(|(_, placed)| placed.track.title()).collect();
        let legend: gtk::Label = self.ui.get("strip_legend");
        legend.set_text(&text::printable(&titles.join(" · ")));
        legend.set_visible(!titles.is_empty());
        self.ui.get::<gtk::Label>("strip_name").set_text(&text::printable(&graph.track.title()));

        let height = STRIP_HEIGHT - RIBBON_HEIGHT * ribbons.len() as i32;
        let mut tracks = vec![Placed { height, ..graph.clone() }];
        tracks.extend(ribbons.iter().map(|it| Placed { height: RIBBON_HEIGHT, ..it.1.clone() }));
        self.strip.show(tracks);
    }

    fn fit_height(&self) {
        let window = self.root.root().and_downcast::<gtk::Window>();
        let room = window.map_or(600, |window| window.height().max(window.default_height()));
        let usual = (f64::from(room) * HEIGHT_SHARE) as i32;
        let most = preferences::get(PREFERENCES, "height").unwrap_or(usual);
        let most = most.min(2 * usual).max(MIN_HEIGHT);
        self.scroller.set_max_content_height(most);
    }
}
