//! Tracks of marks: those of the frames and of each group on the timeline, and one for each name
//! in the chart.

use gtk::gdk::RGBA;
use smolder_analysis::{Analysis, Marks, Scope};
use smolder_model::StringId;
use smolder_session::Session;

use super::bands::{Bands, Items, color_of};
use crate::i18n::{gettext, gettext_f, ngettext_f};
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
    let is_frame = |&index: &u32| activity.is_frame(profile.tables.marks[index as usize].name);
    let (frames, marks): (Vec<_>, Vec<_>) =
        activity.marks(scope, "").into_iter().partition(is_frame);
    let mut tracks = Vec::from_iter(frame_track(analysis, &frames));
    let groups = activity.mark_lanes(&marks, |mark| mark.group, GROUP_LANES);
    for (index, (group, lanes)) in groups.into_iter().take(MAX_GROUPS).enumerate() {
        let group = &profile.strings[group];
        let rank = if index < LEADING_GROUPS { Rank::Marks } else { Rank::Context };
        let bands = Bands::new(analysis, gettext("Marks"), lanes, MarkItems(None));
        tracks.push(rank.of(format!("marks:{group}"), Bands { note: group.into(), ..bands }));
    }
    tracks
}

fn frame_track(analysis: &Analysis, frames: &[u32]) -> Option<Ranked> {
    let activity = analysis.activity();
    let (_, lanes) = activity.mark_lanes(frames, |_| StringId::EMPTY, 1).pop()?;
    let note = match activity.frames(frames).late.len() {
        0 => String::new(),
        late => ngettext_f("{count} late", "{count} late", late as u64, &[]),
    };
    let bands = Bands::new(analysis, gettext("Frames"), lanes, MarkItems(None));
    Some(Rank::Frames.of("frames", Bands { note, ribbon: colors::GREEN, ..bands }))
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
    fn look<'a>(&self, analysis: &'a Analysis, _: usize, item: u32) -> (&'a str, RGBA) {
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
