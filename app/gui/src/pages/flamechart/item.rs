//! One box of a flame chart: its name, its time and its description.

use std::ops::Range;

use smolder_analysis::activity::Block;
use smolder_analysis::{ChartBox, ChartExtent, ChartThread, Label, Reason, State, View};
use smolder_model::StringId;

use crate::i18n::{N_, gettext, gettext_f, ngettext_f};
use crate::pages::code;
use crate::text;

#[derive(Clone)]
pub struct Item {
    pub columns: Range<usize>,
    pub subject: Subject,
}

#[derive(Clone)]
pub enum Subject {
    Marks(Block),
    Wait(ChartBox<State>),
    Frame { frame: ChartBox<Label>, depth: usize },
}

/// What is written on an item.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Name {
    Mark(StringId),
    Wait(Reason),
    Frame(Label),
}

impl Name {
    pub fn text(self, view: &View) -> String {
        match self {
            Self::Mark(name) => view.profile().strings[name].into(),
            Self::Wait(Reason::Cpu) => gettext("Waiting for a CPU"),
            Self::Wait(Reason::Other) => gettext("Blocked"),
            Self::Wait(reason) => {
                gettext_f("Blocked: {reason}", &[("reason", &gettext(reason.name()))])
            }
            Self::Frame(label) => code::label_name(view, label),
        }
    }
}

impl Item {
    pub fn label(&self) -> Option<Label> {
        match &self.subject {
            Subject::Frame { frame, .. } => Some(frame.content),
            _ => None,
        }
    }

    pub fn name(&self, view: &View, thread: &ChartThread) -> Name {
        match &self.subject {
            Subject::Marks(marks) => {
                Name::Mark(view.profile().tables.marks[marks.item as usize].name)
            }
            Subject::Frame { frame, .. } => Name::Frame(frame.content),
            Subject::Wait(wait) if wait.content == State::Runnable => Name::Wait(Reason::Cpu),
            Subject::Wait(wait) => {
                let waits = view.analysis().waits();
                let wait = waits.at(thread.thread, thread.wait_extent(wait).time.start);
                let reason = wait.map(|wait| waits.reason(&wait));
                Name::Wait(reason.filter(|&it| it != Reason::Cpu).unwrap_or(Reason::Other))
            }
        }
    }

    pub fn extent(&self, thread: &ChartThread) -> ChartExtent {
        match &self.subject {
            Subject::Marks(marks) => {
                ChartExtent { time: marks.start..marks.end, is_interrupted: marks.count > 1 }
            }
            Subject::Wait(wait) => thread.wait_extent(wait),
            Subject::Frame { frame, depth } => thread.frame_extent(frame, *depth),
        }
    }

    /// One line of figures, to follow its name.
    pub fn describe(&self, view: &View, thread: &ChartThread) -> String {
        let profile = view.profile();
        let ChartExtent { time, is_interrupted } = self.extent(thread);
        let template = match self.subject {
            _ if is_interrupted => N_("on and off for {duration} from {start}"),
            Subject::Frame { .. } => N_("about {duration} from {start}"),
            _ => N_("{duration} from {start}"),
        };
        let duration = text::duration(time.end.saturating_sub(time.start));
        let start = text::moment(profile, time.start);
        let mut parts = vec![gettext_f(template, &[("duration", &duration), ("start", &start)])];
        match &self.subject {
            Subject::Marks(marks) if marks.count > 1 => {
                parts.push(ngettext_f("{count} mark", "{count} marks", marks.count as u64, &[]));
            }
            Subject::Marks(marks) => {
                parts.extend(marks.flagged.then(|| gettext("over the frame budget")));
                let message = profile.tables.marks[marks.item as usize].message;
                parts.push(text::abridged(&profile.strings[message]));
            }
            Subject::Wait(wait) if wait.content == State::Blocked && !is_interrupted => {
                let waits = view.analysis().waits();
                let waker =
                    waits.at(thread.thread, time.start).map(|it| waits.actor_name(it.waker));
                let waker = waker.filter(|name| !name.is_empty());
                parts.extend(waker.map(|it| gettext_f("woken by {waker}", &[("waker", &it)])));
            }
            Subject::Wait(_) => {}
            Subject::Frame { frame, .. } => {
                parts.extend(frame.content.function().map(|it| view.library_name(it).to_owned()));
                parts.extend(frame.content.fold().map(|_| gettext("click to unfold")));
            }
        }
        parts.retain(|part| !part.is_empty());
        parts.join("  ·  ")
    }
}
