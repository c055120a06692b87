//! Tracks of marks: one for each group on the timeline, and one for each name in the chart.

use gtk::gdk::RGBA;
use smolder_analysis::{Analysis, Marks, Scope};
use smolder_model::StringId;
use smolder_session::Session;

use super::bands::{Bands, Items, color_of};
use crate::i18n::{gettext, gettext_f};
use crate::text;
use crate::timeline::track::{Action, Rank, Ranked, Track};
use crate::widgets::colors;

const MAX_GROUPS: usize = 8;
/// Further groups come after the threads.
const LEADING_GROUPS: usize = 2;
/// Marks that are nested deeper share the last lane.
const GROUP_LANES: usize = 3;

/// All have this name, or else share only a group.
struct MarkItems(Option<StringId>);

pub fn tracks(analysis: &Analysis, scope: &Scope) -> Vec<Ranked> {
    let activity = analysis.activity();
    let profile = analysis.profile();
    let mut marks = activity.marks(scope, "");
    // These have a track of their own.
    marks.retain(|&index| !activity.is_frame(profile.tables.marks[index as usize].name));
    let mut tracks = Vec::new();
    let groups = activity.mark_lanes(&marks, |mark| mark.group, GROUP_LANES);
    for (index, (group, lanes)) in groups.into_iter().take(MAX_GROUPS).enumerate() {
        let group = &profile.strings[group];
        let rank = if index < LEADING_GROUPS { Rank::Marks } else { Rank::Context };
        let bands = Bands::new(analysis, gettext("Marks"), lanes, MarkItems(None));
        tracks.push(rank.of(format!("marks:{group}"), Bands { note: group.into(), ..bands }));
    }
    tracks
}

pub fn name_tracks(analysis: &Analysis, marks: &[u32]) -> Vec<Box<dyn Track>> {
    let strings = &analysis.profile().strings;
    let names = analysis.activity().mark_lanes(marks, |mark| mark.name, 1);
    let track = |(name, lanes): (StringId, _)| {
        Bands::new(analysis, strings[name].into(), lanes, MarkItems(Some(name))).boxed()
    };
    names.into_iter().map(track).collect()
}

impl Items for MarkItems {
    fn look<'a>(&'a self, analysis: &'a Analysis, _: usize, item: u32) -> (&'a str, RGBA) {
        let strings = &analysis.profile().strings;
        let mark = analysis.profile().tables.marks[item as usize];
        let label = if self.0.is_some() { mark.message } else { mark.name };
        let is_frame = analysis.activity().is_frame(mark.name);
        (&strings[label], if is_frame { colors::GREEN } else { color_of(mark.name) })
    }

    fn describe(&self, analysis: &Analysis, _: usize, item: u32) -> String {
        let profile = analysis.profile();
        let activity = analysis.activity();
        let mark = &profile.tables.marks[item as usize];
        let duration = text::duration(mark.duration);
        let budget = text::duration(activity.frame_budget());
        let duration = if activity.is_late_frame(mark) {
            gettext_f(
                "{duration}, over the budget of {budget}",
                &[("duration", &duration), ("budget", &budget)],
            )
        } else {
            duration
        };
        let lines = [
            &profile.strings[mark.name],
            &duration,
            &profile.strings[mark.message],
            activity.mark_process_name(mark),
        ];
        lines.into_iter().filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
    }

    /// A second click on a mark undoes the first.
    fn select(&self, session: &Session, item: u32) {
        let one = Some(Marks::One(item as usize));
        session
            .change(|query| query.selection.marks = one.filter(|_| query.selection.marks != one));
    }

    fn action(&self) -> Option<Action> {
        Some(match self.0 {
            Some(name) => Box::new(move |session| {
                session.change(|query| query.selection.marks = Some(Marks::Named(name)));
            }),
            None => Box::new(|session| session.show_page("marks")),
        })
    }
}
