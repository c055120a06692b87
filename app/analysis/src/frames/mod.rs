//! Frames against their budget, and the stalls of a main loop between them.

mod explain;
mod main_loop;
mod rows;
mod stalls;
mod tally;

use std::collections::BTreeMap;
use std::ops::Range;

use smolder_model::{Nanos, Snapshot};

use crate::activity::{Lane, Span, is_frame_name};
use crate::{Analysis, Scope};
pub use explain::{ExtraWork, SlowCause};
use main_loop::MainLoop;
pub use rows::{FrameKind, FrameTime};

/// A main loop that is away for three frames has stalled.
fn shortest_stall(budget: Nanos) -> Nanos {
    budget.saturating_mul(3)
}

pub fn has_frames(profile: &Snapshot) -> bool {
    profile.tables.marks.iter().any(|mark| is_frame_name(&profile.strings[mark.name]))
}

/// Get it from [`Analysis::frame_times`].
pub struct FrameTimes {
    /// In order of time.
    pub rows: Vec<FrameTime>,
    pub budget: Nanos,
    /// By pid.
    loops: BTreeMap<i32, MainLoop>,
}

impl FrameTimes {
    pub(crate) fn new(analysis: &Analysis, budget: Nanos) -> Self {
        let profile = analysis.profile();
        let mut frames: BTreeMap<i32, Vec<FrameTime>> = BTreeMap::new();
        for (id, mark) in profile.tables.marks.iter().enumerate() {
            if !is_frame_name(&profile.strings[mark.name]) {
                continue;
            }
            // GTK starts some marks long before the recording, by reading another clock.
            let end = mark.time.saturating_add(mark.duration.max(0));
            let span = mark.time.max(profile.start).min(end)..end;
            frames.entry(mark.pid).or_default().push(FrameTime {
                id,
                kind: FrameKind::Frame,
                is_late: span.end.saturating_sub(span.start) > budget,
                span,
                pid: mark.pid,
                thread: None,
            });
        }

        let mut loops = MainLoop::of_each(analysis, frames);
        let mut next_id = profile.tables.marks.len();
        for (&pid, main_loop) in &mut loops {
            for span in stalls::find(analysis, pid, main_loop, shortest_stall(budget)) {
                let thread = main_loop.thread_at(analysis.profile(), span.start);
                let kind = FrameKind::Stall;
                main_loop.rows.push(FrameTime {
                    id: next_id,
                    kind,
                    span,
                    pid,
                    thread,
                    is_late: true,
                });
                next_id += 1;
            }
            main_loop.rows.sort_by_key(|row| row.span.start);
        }
        let mut rows = Vec::from_iter(loops.values().flat_map(|it| it.rows.iter().cloned()));
        rows.sort_by_key(|row| (row.span.start, row.id));
        Self { rows, budget, loops }
    }

    pub fn within<'a>(&'a self, scope: &'a Scope) -> impl Iterator<Item = &'a FrameTime> {
        self.rows
            .iter()
            .filter(|row| scope.overlaps(row.span.start, row.length()) && scope.has_pid(row.pid))
    }

    /// For drawing those of the selected processes. Its items are indices of rows.
    pub fn lane(&self, scope: &Scope) -> Lane {
        let mut lane = Lane::default();
        for (item, row) in (0..).zip(&self.rows).filter(|(_, row)| scope.has_pid(row.pid)) {
            let Range { start, end } = row.span;
            lane.push(Span { start, end, item, flagged: row.is_late });
        }
        lane
    }

    pub fn by_id(&self, id: usize) -> Option<&FrameTime> {
        self.rows.iter().find(|row| row.id == id)
    }

    /// Without recorded waits, a main loop that is stuck looks like one with nothing to do.
    pub fn sees_stuck_loops(&self) -> bool {
        self.loops.values().all(|main_loop| !main_loop.waits.is_empty())
    }

    /// What a late frame or a stall spent its extra time on, as far as the recording shows.
    pub fn cause(&self, analysis: &Analysis, row: &FrameTime) -> SlowCause {
        match self.loops.get(&row.pid) {
            Some(main_loop) if row.is_late => {
                explain::cause(analysis.profile(), main_loop, row, shortest_stall(self.budget))
            }
            _ => SlowCause::default(),
        }
    }

    /// What these late frames and stalls did that their programs' normal frames did not, with the
    /// largest difference first.
    pub fn extra_work(&self, analysis: &Analysis, slow: &[FrameTime]) -> Vec<ExtraWork> {
        let mut found = Vec::new();
        for (&pid, main_loop) in &self.loops {
            let own = slow.iter().filter(|row| row.pid == pid);
            let spans: Vec<Range<Nanos>> = own.map(|row| row.span.clone()).collect();
            found.extend(explain::extra_work(analysis.profile(), pid, main_loop, &spans));
        }
        found.sort_by_key(|work| std::cmp::Reverse(work.total_extra()));
        found
    }
}
