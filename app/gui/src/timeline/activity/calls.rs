//! The tracks of timed functions and of slow system calls.

use gtk::gdk::RGBA;
use smolder_analysis::{Analysis, Marks, Scope};
use smolder_model::CallKind;
use smolder_session::Session;

use super::bands::{Bands, Items, color_of};
use crate::i18n::gettext;
use crate::text;
use crate::timeline::track::{Action, Rank, Ranked};

/// Calls that are nested deeper, or that overlap more, share the last lane.
const LANES: usize = 3;

struct CallItems;

pub fn tracks(analysis: &Analysis, scope: &Scope) -> Vec<Ranked> {
    let track = |(kind, lanes)| {
        let (key, title) = match kind {
            CallKind::Function => ("functions", gettext("Timed Functions")),
            CallKind::System => ("system-calls", gettext("Slow System Calls")),
        };
        Rank::Calls.of(key, Bands::new(analysis, title, lanes, CallItems))
    };
    analysis.activity().call_lanes(scope, LANES).into_iter().map(track).collect()
}

impl Items for CallItems {
    fn look<'a>(&'a self, analysis: &'a Analysis, _: usize, item: u32) -> (&'a str, RGBA) {
        let name = analysis.activity().call(item).name;
        (&analysis.profile().strings[name], color_of(name))
    }

    fn describe(&self, analysis: &Analysis, _: usize, item: u32) -> String {
        let strings = &analysis.profile().strings;
        let call = analysis.activity().call(item);
        let length =
            if call.is_unfinished { gettext("unfinished") } else { text::duration(call.duration) };
        let name = text::abridged(&strings[call.name]);
        let lines = [&name, &length, &strings[call.file], analysis.thread_name(call.thread)];
        Vec::from_iter(lines.into_iter().filter(|line| !line.is_empty())).join("\n")
    }

    /// A second click on a call undoes the first.
    fn select(&self, session: &Session, item: u32) {
        let one = Some(Marks::Call(item as usize));
        session
            .change(|query| query.selection.marks = one.filter(|_| query.selection.marks != one));
    }

    fn action(&self) -> Option<Action> {
        Some(Box::new(|session| session.show_page("calls")))
    }
}
