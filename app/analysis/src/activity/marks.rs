//! Marks, their summaries, and frames that took too long.

use std::sync::atomic::Ordering;

use rustc_hash::FxHashMap;
use smolder_model::{Mark, Nanos, ProcessId, StringId};

use super::{Activity, Durations, Search};
use crate::Scope;

/// One frame of a 60 Hz display.
pub const DEFAULT_FRAME_BUDGET: Nanos = 16_666_667;

/// What GTK, Mutter and other programs call the mark that spans all of one frame's work.
const FRAME_NAMES: [&str; 4] =
    ["frameclock cycle", "Frame Clock (dispatch)", "Clutter::FrameClock::dispatch()", "frame"];

pub(crate) fn is_frame_name(name: &str) -> bool {
    FRAME_NAMES.iter().any(|frame| frame.eq_ignore_ascii_case(name))
}

/// The marks of one name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MarkSummary {
    pub group: StringId,
    pub name: StringId,
    pub durations: Durations,
    /// How many are frames over budget.
    pub late: usize,
    /// The index of the longest.
    pub longest: u32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Frames {
    pub count: usize,
    /// Indices of marks, longest first.
    pub late: Vec<u32>,
}

impl Activity {
    /// A frame that takes longer is late.
    pub fn frame_budget(&self) -> Nanos {
        self.frame_budget.load(Ordering::Relaxed)
    }

    /// Recordings do not know their display's rate, so the user may say, for all who ask later.
    pub fn set_frame_budget(&self, budget: Nanos) {
        self.frame_budget.store(budget, Ordering::Relaxed);
    }

    /// Indices of the marks in `scope` that match `query`, in order of time.
    pub fn marks(&self, scope: &Scope, query: &str) -> Vec<u32> {
        let mut search = Search::new(&self.profile.strings, query);
        super::indices(&self.profile.tables.marks, |_, mark| {
            scope.overlaps(mark.time, mark.duration)
                && scope.has_pid(mark.pid)
                && (search.is_empty() || {
                    let process = self.process_name(self.mark_process(mark));
                    search.matches(&[mark.group, mark.name, mark.message, process])
                })
        })
    }

    pub fn mark_process(&self, mark: &Mark) -> Option<ProcessId> {
        self.process_at(mark.pid, mark_end(mark))
    }

    pub fn mark_process_name(&self, mark: &Mark) -> &str {
        self.name_of_pid(mark.pid, mark_end(mark))
    }

    /// Those that took the most time come first.
    pub fn mark_summaries(&self, marks: &[u32]) -> Vec<MarkSummary> {
        let mark = |index: u32| &self.profile.tables.marks[index as usize];
        let mut by_name: FxHashMap<_, Vec<u32>> = FxHashMap::default();
        for &index in marks {
            by_name.entry((mark(index).group, mark(index).name)).or_default().push(index);
        }
        let summarise = |((group, name), marks): ((StringId, StringId), Vec<u32>)| {
            let durations: Vec<_> = marks.iter().map(|&index| self.recorded(mark(index))).collect();
            let over_budget = durations.iter().filter(|&&duration| duration > self.frame_budget());
            let late = if self.is_frame(name) { over_budget.count() } else { 0 };
            let longest = marks.into_iter().max_by_key(|&index| self.recorded(mark(index)))?;
            Some(MarkSummary { group, name, durations: Durations::of(durations), late, longest })
        };
        let mut summaries: Vec<_> = by_name.into_iter().filter_map(summarise).collect();
        summaries.sort_by_key(|row| (std::cmp::Reverse(row.durations.total), row.longest));
        summaries
    }

    pub fn frames(&self, marks: &[u32]) -> Frames {
        let mark = |index: u32| &self.profile.tables.marks[index as usize];
        let mut late: Vec<_> =
            marks.iter().copied().filter(|&index| self.is_frame(mark(index).name)).collect();
        let count = late.len();
        late.retain(|&index| self.recorded(mark(index)) > self.frame_budget());
        late.sort_by_key(|&index| std::cmp::Reverse(mark(index).duration));
        Frames { count, late }
    }

    pub fn is_late_frame(&self, mark: &Mark) -> bool {
        self.recorded(mark) > self.frame_budget() && self.is_frame(mark.name)
    }

    /// Its duration since the recording began. GTK starts some marks many minutes before, by
    /// reading another clock.
    fn recorded(&self, mark: &Mark) -> Nanos {
        let early = self.profile.start.saturating_sub(mark.time).max(0);
        mark.duration.saturating_sub(early).max(0)
    }

    pub fn is_frame(&self, name: StringId) -> bool {
        is_frame_name(&self.profile.strings[name])
    }
}

pub(super) fn mark_end(mark: &Mark) -> Nanos {
    mark.time.saturating_add(mark.duration.max(0))
}
