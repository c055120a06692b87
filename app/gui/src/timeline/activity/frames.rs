//! The track of frames, and of the stalls between them.

use std::sync::Arc;

use gtk::gdk::RGBA;
use smolder_analysis::{Analysis, FrameKind, FrameTime, FrameTimes, Scope, Selection};
use smolder_session::Session;

use super::bands::{Bands, Items};
use crate::i18n::{gettext, gettext_f, ngettext_f};
use crate::text;
use crate::timeline::track::{Action, Rank, Ranked};
use crate::widgets::colors;

struct Frames {
    times: Arc<FrameTimes>,
    stall_label: String,
}

pub fn track(analysis: &Analysis, scope: &Scope) -> Option<Ranked> {
    let times = analysis.frame_times();
    times.within(scope).next()?;
    let count =
        |kind| times.within(scope).filter(|row| row.is_late && row.kind == kind).count() as u64;
    let note = note(count(FrameKind::Frame), count(FrameKind::Stall));
    let lanes = vec![times.lane(scope)];
    let items = Frames { times, stall_label: gettext(FrameKind::Stall.name()) };
    let bands = Bands::new(analysis, gettext("Frames"), lanes, items);
    Some(Rank::Frames.of("frames", Bands { note, ribbon: colors::GREEN, ..bands }))
}

fn note(late: u64, stalls: u64) -> String {
    let mut parts = Vec::new();
    if late > 0 {
        parts.push(ngettext_f("{count} late", "{count} late", late, &[]));
    }
    if stalls > 0 {
        parts.push(ngettext_f("{count} stall", "{count} stalls", stalls, &[]));
    }
    parts.join(" · ")
}

pub fn select(session: &Session, row: &FrameTime) {
    session.change(|query| row.select(&mut query.selection));
    session.zoom_to(row.span.clone());
}

pub fn describe(row: &FrameTime) -> String {
    let length = text::duration(row.length());
    match (row.kind, row.is_late) {
        (FrameKind::Stall, _) => gettext_f("Stall of {length}", &[("length", &length)]),
        (_, true) => gettext_f("Late frame of {length}", &[("length", &length)]),
        (_, false) => gettext_f("Frame of {length}", &[("length", &length)]),
    }
}

impl Items for Frames {
    fn look<'a>(&'a self, _: &'a Analysis, _: usize, item: u32) -> (&'a str, RGBA) {
        let is_stall = self.times.rows[item as usize].kind == FrameKind::Stall;
        (if is_stall { &self.stall_label } else { "" }, colors::GREEN)
    }

    fn describe(&self, analysis: &Analysis, _: usize, item: u32) -> String {
        let row = &self.times.rows[item as usize];
        let process = analysis.activity().describe_pid(row.pid, row.span.end);
        format!("{}\n{process}", describe(row)).trim_end().into()
    }

    /// A second click on a frame undoes the first.
    fn select(&self, session: &Session, item: u32) {
        let row = &self.times.rows[item as usize];
        let selection = session.query().selection;
        if !row.is_selected_by(&selection) {
            return select(session, row);
        }
        let processes = selection.processes;
        session.change(|query| query.selection = Selection { processes, ..Selection::default() });
    }

    fn action(&self) -> Option<Action> {
        Some(Box::new(|session| session.show_page("frames")))
    }
}
