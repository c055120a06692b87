//! Findings about late frames and stalls.

use super::{Finding, FindingKind, Page};
use crate::frames::{FrameKind, FrameTime, FrameTimes};
use crate::{N_, Query, Reason, Selection, Sentence, Share, View, text};

pub(super) fn findings(view: &View) -> Vec<Finding> {
    let times = view.analysis().frame_times();
    let (frames, stalls): (Vec<_>, Vec<_>) =
        times.within(view.scope()).partition(|row| row.kind == FrameKind::Frame);
    [late_frames(view, &times, &frames), stalled(view, &times, &stalls)]
        .into_iter()
        .flatten()
        .collect()
}

fn late_frames(view: &View, times: &FrameTimes, frames: &[&FrameTime]) -> Option<Finding> {
    let late = frames.iter().filter(|frame| frame.is_late);
    let count = late.clone().count();
    let worst = late.max_by_key(|frame| frame.length())?;
    let statement = N_("{late} of {count} frames, or {share}, took longer than {budget}.");
    let statement = Sentence::new(statement)
        .with("late", text::count(count as f64))
        .with("count", text::count(frames.len() as f64))
        .with("budget", text::duration(times.budget));
    let share = Share::new(count as f64 / frames.len() as f64, frames.len() as f64);
    let detail = N_("The slowest took {duration}, {time} into the recording.");
    let finding = Finding::of_share(FindingKind::LateFrames, statement, share);
    Some(with_worst(finding, detail, view, times, worst))
}

fn stalled(view: &View, times: &FrameTimes, stalls: &[&FrameTime]) -> Option<Finding> {
    let worst = stalls.iter().max_by_key(|stall| stall.length())?;
    let count = stalls.iter().filter(|stall| stall.pid == worst.pid).count();
    let (statement, detail) = if count == 1 {
        (
            N_("The main loop of `{process}` stalled between two frames."),
            N_("That took {duration}, {time} into the recording."),
        )
    } else {
        (
            N_("The main loop of `{process}` stalled {count} times between frames."),
            N_("The longest stall took {duration}, {time} into the recording."),
        )
    };
    let process = view.analysis().activity().process_at(worst.pid, worst.span.start);
    let statement = Sentence::new(statement)
        .with("process", process.map_or("", |it| view.analysis().process_name(it)))
        .with("count", text::count(count as f64));
    Some(with_worst(Finding::new(FindingKind::Stalls, statement), detail, view, times, worst))
}

fn with_worst(
    finding: Finding,
    detail: &'static str,
    view: &View,
    times: &FrameTimes,
    worst: &FrameTime,
) -> Finding {
    let profile = view.profile();
    let detail = Sentence::new(detail)
        .with("duration", text::duration(worst.length()))
        .with("time", text::duration(worst.span.start.saturating_sub(profile.start).max(0)));
    let cause = times.cause(view.analysis(), worst);
    let explanation = match (cause.function, cause.reason) {
        (None, Some(Reason::Cpu)) => Some(Sentence::new(N_("It mostly waited for a CPU."))),
        (Some(function), reason) => {
            let template = match reason {
                Some(Reason::Cpu) => {
                    N_("The extra time went to `{function}`, and to waiting for a CPU.")
                }
                None | Some(Reason::Running) => N_("The extra time went to `{function}`."),
                Some(_) => N_("The extra time went to waiting in `{function}`."),
            };
            Some(Sentence::new(template).with_function("function", profile.function_name(function)))
        }
        (None, _) => None,
    };
    let process = view.analysis().activity().process_at(worst.pid, worst.span.end);
    let mut selection = Selection { processes: process.map(|it| vec![it]), ..Selection::default() };
    worst.select(&mut selection);
    let query = Query { selection, ..view.query().clone() };
    finding.and(detail).and(explanation).see(Page::Frames, query)
}
