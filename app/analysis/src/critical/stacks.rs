//! Divides the stretches of a path among stacks.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smolder_model::*;

use super::Stretch;
use crate::{FileAccess, Reason, Waits, own_function};

/// Some of a stretch's time, under one stack.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Part {
    pub stretch: usize,
    pub span: Range<Nanos>,
    pub thread: ThreadId,
    pub stack: StackId,
    pub function: Option<FunctionId>,
    pub access: Option<FileAccess>,
}

impl Part {
    pub fn length(&self) -> Nanos {
        self.span.end.saturating_sub(self.span.start)
    }
}

/// The samples of a run share it equally. A run that is too short to have any is charged to the
/// program's function in the stack that it ended with.
pub(super) fn divide(profile: &Snapshot, waits: &Waits, stretches: &mut [Stretch]) -> Vec<Part> {
    let samples = cpu_samples(profile, stretches);
    let mut later = &samples[..];
    let mut functions = FxHashMap::default();
    let mut function =
        |stack| *functions.entry(stack).or_insert_with(|| own_function(profile, stack));
    let mut parts = Vec::with_capacity(stretches.len() + samples.len());
    for (index, stretch) in stretches.iter_mut().enumerate() {
        let count = later.iter().take_while(|sample| sample.time < stretch.span.end).count();
        let own = later.split_off(..count).unwrap_or_default();
        if stretch.reason == Reason::Running && own.is_empty() {
            stretch.stack = cut_at(profile, stretch.stack, function(stretch.stack));
        }
        let Stretch { thread, stack, .. } = *stretch;
        if own.is_empty() {
            let span = stretch.span.clone();
            let access = waits.file_at(thread, span.start.midpoint(span.end));
            let function = function(stack);
            parts.push(Part { stretch: index, span, thread, stack, function, access });
            continue;
        }
        let edge = |nth: usize| {
            stretch.span.start + (stretch.length() as i128 * nth as i128 / count as i128) as Nanos
        };
        let mut tallies: FxHashMap<_, (usize, StackId)> = FxHashMap::default();
        for (nth, &Sample { time, thread, stack, .. }) in own.iter().enumerate() {
            let function = function(stack);
            tallies.entry(function).or_insert((0, stack)).0 += 1;
            parts.push(Part {
                stretch: index,
                span: edge(nth)..edge(nth + 1),
                thread,
                stack,
                function,
                access: waits.file_at(thread, time),
            });
        }
        stretch.stack = tallies.into_values().max().map_or(stack, |(_, stack)| stack);
    }
    parts
}

/// Without what `function` called.
fn cut_at(profile: &Snapshot, mut stack: StackId, function: Option<FunctionId>) -> StackId {
    let stacks = profile.stacks.pages();
    while stack != StackId::EMPTY {
        let Stack { parent, location } = stacks[stack];
        if profile.frames(location).iter().any(|frame| Some(frame.function) == function) {
            break;
        }
        stack = parent;
    }
    stack
}

/// Those that were taken of the thread on the path while it ran, in order of time.
fn cpu_samples(profile: &Snapshot, stretches: &[Stretch]) -> Vec<Sample> {
    let (Some(first), Some(last)) = (stretches.first(), stretches.last()) else {
        return Vec::new();
    };
    let is_on_path = |sample: &Sample| {
        let found = stretches.get(stretches.partition_point(|it| it.span.end <= sample.time));
        found.is_some_and(|stretch| {
            stretch.reason == Reason::Running
                && stretch.span.start <= sample.time
                && profile.threads[stretch.thread].tid == profile.threads[sample.thread].tid
        })
    };
    let mut found = Vec::new();
    for (event, _) in profile.events.entries().filter(|(_, event)| event.kind == EventKind::Cpu) {
        for samples in profile.samples[event].blocks().iter().map(|block| block.samples()) {
            let row_at = |time: Nanos| samples.times().partition_point(|&other| other < time);
            let rows = row_at(first.span.start)..row_at(last.span.end);
            found.extend(rows.map(|row| samples.get(row)).filter(is_on_path));
        }
    }
    found.sort_by_key(|sample| sample.time);
    found
}

/// The ends are rounded to microseconds, not the lengths, so that short parts add up. They are
/// counted from the path's start, so that none reaches out of the subject.
pub(super) fn samples<'a>(origin: Nanos, parts: impl Iterator<Item = &'a Part>) -> Vec<Sample> {
    let micros = |time: Nanos| time.saturating_sub(origin) / 1000;
    let sample = |part: &Part| Sample {
        time: origin + micros(part.span.start) * 1000,
        thread: part.thread,
        stack: part.stack,
        cpu: UNKNOWN_CPU,
        weight: (micros(part.span.end) - micros(part.span.start)) as f64,
    };
    parts.map(sample).filter(|sample| sample.weight > 0.0).collect()
}
