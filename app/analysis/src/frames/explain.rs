//! Compares late frames and stalls with the frames that were on time.

use std::cmp::Reverse;
use std::ops::Range;

use rustc_hash::FxHashMap;
use smolder_model::*;

use super::main_loop::{MainLoop, NormalFrames};
use super::rows::{FrameKind, FrameTime};
use super::tally::{Tally, Work, add, tally};
use crate::Reason;
use crate::waits::own_rank;

/// A function with less than one part in this many of the loop's other work is unusual.
const USUAL_PARTS: Nanos = 50;
/// A function is listed where its share of slow frames passes that of normal ones by this much.
const NOTABLE_RISE: f64 = 0.05;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SlowCause {
    /// It holds most of the extra time. The program's own functions come first, then those that
    /// it hardly runs at other times, then the innermost.
    pub function: Option<FunctionId>,
    /// What the thread did for the longest.
    pub reason: Option<Reason>,
}

/// Times include what the function calls, and are estimates where they come from samples.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ExtraWork {
    pub pid: i32,
    pub function: FunctionId,
    /// How many of the slow frames and stalls it was found in.
    pub count: usize,
    /// Its mean time in those.
    pub slow: Nanos,
    /// Its mean time in a frame that was on time.
    pub normal: Nanos,
}

impl ExtraWork {
    pub fn total_extra(&self) -> Nanos {
        (self.slow - self.normal).saturating_mul(self.count as Nanos)
    }
}

pub(super) fn cause(
    profile: &Snapshot,
    main_loop: &MainLoop,
    row: &FrameTime,
    shortest_stall: Nanos,
) -> SlowCause {
    let mut reasons: FxHashMap<Reason, Nanos> = FxHashMap::default();
    for work in main_loop.work(row.span.clone(), true) {
        add(reasons.entry(work.reason).or_default(), work.duration);
    }
    let longest = reasons.into_iter().max_by_key(|&(reason, time)| (time, reason));
    let reason = longest.filter(|&(_, time)| time >= row.length() / 3).map(|(reason, _)| reason);

    let slow = tally(profile, main_loop.work(row.span.clone(), true));
    let normal = normal_frames(profile, main_loop);
    let expected = |time: Nanos| if row.kind == FrameKind::Frame { normal.mean(time) } else { 0 };
    let extra = slow.total - expected(normal.tally.total);
    // Otherwise the time went to something that was not recorded, or to waiting for a CPU.
    let lateness = row.length() - expected(normal.length);
    if extra <= shortest_stall.min(lateness / 3).max(0) {
        return SlowCause { function: None, reason };
    }
    let holds_most = |&(&function, &(time, _)): &(&FunctionId, &(Nanos, usize))| {
        time - expected(normal.tally.time(function)) > extra / 2
    };
    let candidates = slow.functions.iter().filter(holds_most);
    let best = candidates.min_by_key(|&(&id, &(_, depth))| rank(profile, main_loop, id, depth));
    SlowCause { function: best.map(|(&function, _)| function), reason }
}

pub(super) fn extra_work(
    profile: &Snapshot,
    pid: i32,
    main_loop: &MainLoop,
    spans: &[Range<Nanos>],
) -> Vec<ExtraWork> {
    let mut all = Tally::default();
    let mut counts: FxHashMap<FunctionId, usize> = FxHashMap::default();
    for span in spans {
        let one = tally(profile, main_loop.work(span.clone(), true));
        add(&mut all.total, one.total);
        for (function, (time, depth)) in one.functions {
            all.add(function, time, depth);
            *counts.entry(function).or_default() += 1;
        }
    }
    if all.total == 0 {
        return Vec::new();
    }
    let normal = normal_frames(profile, main_loop);
    let usual = usual_work(profile, main_loop);
    let rise = |function: FunctionId| {
        all.share(function) - normal.tally.share(function).max(usual.share(function))
    };
    let mut listed =
        Vec::from_iter(all.functions.iter().map(|(&id, &(time, depth))| (id, time, depth)));
    let says_something = |&(id, ..): &(FunctionId, Nanos, usize)| !own_rank(profile, id).0;
    if listed.iter().any(says_something) {
        listed.retain(says_something);
    }
    // Slow frames may also do the same as the others, only more of it.
    let is_different = listed.iter().any(|&(id, ..)| rise(id) >= NOTABLE_RISE);
    listed.retain(|&(id, ..)| if is_different { rise(id) } else { all.share(id) } >= NOTABLE_RISE);
    // Functions with the very same time only call one another, so one stands for them all.
    listed.sort_by_cached_key(|&(id, time, depth)| (time, rank(profile, main_loop, id, depth)));
    listed.dedup_by_key(|&mut (_, time, _)| time);
    let describe = |(function, time, _): (FunctionId, Nanos, usize)| ExtraWork {
        pid,
        function,
        count: counts[&function],
        slow: time / counts[&function] as Nanos,
        normal: normal.mean(normal.tally.time(function)),
    };
    listed.into_iter().map(describe).filter(|work| work.slow > work.normal).collect()
}

/// The lowest says most about what was slow.
fn rank(
    profile: &Snapshot,
    main_loop: &MainLoop,
    function: FunctionId,
    depth: usize,
) -> impl Ord + use<> {
    let (is_unnamed, is_plumbing, is_system) = own_rank(profile, function);
    let usual = usual_work(profile, main_loop);
    let is_usual = usual.time(function) >= usual.total / USUAL_PARTS;
    // Among usual functions, `main` would win for being the program's own.
    (is_unnamed, is_plumbing, is_usual, is_system && !is_usual, Reverse(depth), function)
}

fn normal_frames<'a>(profile: &Snapshot, main_loop: &'a MainLoop) -> &'a NormalFrames {
    main_loop.normal_frames.get_or_init(|| {
        let frames = main_loop.rows.iter().filter(|row| !row.is_late);
        let work = frames.clone().flat_map(|row| main_loop.work(row.span.clone(), true));
        NormalFrames {
            tally: tally(profile, work),
            count: frames.clone().count(),
            length: frames.map(FrameTime::length).fold(0, Nanos::saturating_add),
        }
    })
}

fn usual_work<'a>(profile: &Snapshot, main_loop: &'a MainLoop) -> &'a Tally {
    main_loop.usual_work.get_or_init(|| {
        let slow = Vec::from_iter(main_loop.rows.iter().filter(|row| row.is_late));
        let is_outside = |work: &Work| {
            let begun = slow.partition_point(|row| row.span.start < work.time + work.duration);
            slow[..begun].last().is_none_or(|row| row.span.end <= work.time)
        };
        // What comes before the first frame is mostly start-up.
        let start = main_loop.rows.first().map_or(0, |row| row.span.start);
        tally(profile, main_loop.work(start..profile.end, false).filter(is_outside))
    })
}
