//! Finds the times between frames in which a main loop did not come back to rest.

use std::ops::Range;

use smolder_model::{Nanos, Sampler};

use super::main_loop::MainLoop;
use super::tally::Work;
use crate::Analysis;

/// In order of time. `main_loop` holds only frames so far.
pub(super) fn find(
    analysis: &Analysis,
    pid: i32,
    main_loop: &MainLoop,
    shortest: Nanos,
) -> Vec<Range<Nanos>> {
    let profile = analysis.profile();
    let (Some(first), Some(last)) = (main_loop.rows.first(), main_loop.rows.last()) else {
        return Vec::new();
    };
    // Starting up and shutting down are no stalls.
    let process = analysis.activity().process_at(pid, first.span.end);
    let process = process.map(|id| &profile.processes[id]);
    // Sysprof does not say when a process began.
    let was_running = profile.sampler != Sampler::Sysprof
        && process.is_some_and(|it| it.start.is_none_or(|start| start < profile.start));
    let kept_running = process.is_some_and(|it| it.end.is_none());
    let start = if was_running { profile.start } else { first.span.end };
    let rests =
        main_loop.waits.iter().filter(|it| it.is_idle).map(|it| it.wait.time..it.wait.end());
    let last_rest = rests.clone().next_back().map_or(Nanos::MIN, |rest| rest.start);
    let end = if kept_running { profile.end } else { last.span.start.max(last_rest) };

    let frames = main_loop.rows.iter().map(|frame| frame.span.clone());
    let unseen = profile.tables.wait_gaps.iter();
    let unseen = unseen.map(|gap| gap.time..gap.time.saturating_add(gap.duration));
    let mut stalls = uncovered(start..end, frames.chain(rests).chain(unseen).collect());
    stalls.retain(|span| span.end.saturating_sub(span.start) >= shortest);

    // Samples and waits have to account for a stall, so that a hole in the recording is none.
    let busy = |span: Range<Nanos>| {
        let mut work = Vec::from_iter(main_loop.work(span.clone(), false));
        work.sort_by_key(|work| work.time);
        busy_runs(&work, span.end, shortest)
    };
    stalls.into_iter().flat_map(busy).collect()
}

/// The parts of `whole` that none of `spans` covers.
fn uncovered(whole: Range<Nanos>, mut spans: Vec<Range<Nanos>>) -> Vec<Range<Nanos>> {
    spans.sort_by_key(|span| span.start);
    let mut parts = Vec::new();
    let mut from = whole.start;
    for span in spans {
        parts.push(from..span.start.min(whole.end));
        from = from.max(span.end);
    }
    parts.push(from..whole.end);
    parts.retain(|part| !part.is_empty());
    parts
}

/// The runs that hold at least `shortest` of work. A thread that loses its CPU leaves holes, so a
/// run goes on while its work outweighs half of them, and ends where it did so by most.
fn busy_runs(work: &[Work], end: Nanos, shortest: Nanos) -> Vec<Range<Nanos>> {
    let mut runs = Vec::new();
    let mut work = work.iter().peekable();
    while let Some(first) = work.next() {
        let mut worked = first.duration;
        let mut best_lead = worked;
        let mut best_worked = worked;
        let mut best_end = first.time.saturating_add(worked);
        while let Some(next) = work.peek() {
            let holes = next.time.saturating_sub(first.time).saturating_sub(worked).max(0);
            let lead = worked.saturating_sub(holes / 2);
            if lead <= 0 || lead < best_lead - shortest / 2 {
                break;
            }
            worked = worked.saturating_add(next.duration);
            if lead.saturating_add(next.duration) >= best_lead {
                best_lead = lead.saturating_add(next.duration);
                best_worked = worked;
                best_end = next.time.saturating_add(next.duration);
            }
            work.next();
        }
        if best_worked >= shortest {
            runs.push(first.time..best_end.min(end));
        }
    }
    runs
}
