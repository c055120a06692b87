//! Adds up one thread's time by function.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use smolder_model::*;

use crate::Reason;

/// A time under one stack: what a sample stands for, or a part of a wait.
#[derive(Clone, Copy)]
pub(super) struct Work {
    pub time: Nanos,
    pub duration: Nanos,
    pub stack: StackId,
    pub reason: Reason,
}

#[derive(Default)]
pub(super) struct Tally {
    /// Each one's time with what it calls, and how deep in a stack it was found.
    pub functions: FxHashMap<FunctionId, (Nanos, usize)>,
    pub total: Nanos,
}

/// Where a thread was when it lost its CPU is no cause, so that time is left out.
pub(super) fn tally(profile: &Snapshot, work: impl Iterator<Item = Work>) -> Tally {
    let mut stacks: FxHashMap<StackId, Nanos> = FxHashMap::default();
    for work in work.filter(|work| work.reason != Reason::Cpu) {
        add(stacks.entry(work.stack).or_default(), work.duration);
    }
    let mut tally = Tally::default();
    let mut functions = Vec::new();
    for (stack, time) in stacks {
        let frames = profile.walk(stack).flat_map(|location| profile.frames(location).iter().rev());
        let is_user =
            |&id: &FunctionId| matches!(profile.functions[id].kind, CodeKind::User | CodeKind::Jit);
        functions.clear();
        functions.extend(frames.map(|frame| frame.function).filter(is_user).zip(0..));
        let length = functions.len();
        // A recursive function counts once, at its outermost call.
        functions.sort_unstable_by_key(|&(function, from_leaf): &(_, usize)| {
            (function, Reverse(from_leaf))
        });
        functions.dedup_by_key(|&mut (function, _)| function);
        for &(function, from_leaf) in &functions {
            tally.add(function, time, length - from_leaf);
        }
        add(&mut tally.total, time);
    }
    tally
}

pub(super) fn add(sum: &mut Nanos, time: Nanos) {
    *sum = clamp_time(sum.saturating_add(time));
}

impl Tally {
    pub fn add(&mut self, function: FunctionId, time: Nanos, depth: usize) {
        let (sum, deepest) = self.functions.entry(function).or_default();
        add(sum, time);
        *deepest = depth.max(*deepest);
    }

    pub fn time(&self, function: FunctionId) -> Nanos {
        self.functions.get(&function).map_or(0, |&(time, _)| time)
    }

    pub fn share(&self, function: FunctionId) -> f64 {
        self.time(function) as f64 / self.total.max(1) as f64
    }
}
