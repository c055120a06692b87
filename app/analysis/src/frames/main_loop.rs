//! The thread that draws a process's frames, and what it was found doing.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use smolder_model::*;

use super::rows::FrameTime;
use super::tally::{Tally, Work};
use crate::{Analysis, Reason};

/// Where a file states no period, one that is longer than this is rather a thread at rest.
const LONGEST_INFERRED_PERIOD: Nanos = 4_000_000;

pub(super) struct LoopWait {
    pub wait: Wait,
    pub reason: Reason,
    /// The loop had nothing to do.
    pub is_idle: bool,
}

/// The sum of the frames that were on time.
pub(super) struct NormalFrames {
    pub tally: Tally,
    pub count: usize,
    pub length: Nanos,
}

impl NormalFrames {
    pub fn mean(&self, total: Nanos) -> Nanos {
        total / self.count.max(1) as Nanos
    }
}

pub(super) struct MainLoop {
    /// Its frames and stalls, in order of time.
    pub rows: Vec<FrameTime>,
    /// In order of time, as are the waits.
    samples: Vec<Work>,
    pub waits: Vec<LoopWait>,
    /// A thread has a row for each of its names.
    threads: Vec<ThreadId>,
    pub normal_frames: OnceLock<NormalFrames>,
    /// All that it did outside late frames and stalls.
    pub usual_work: OnceLock<Tally>,
}

impl MainLoop {
    /// Takes and gives maps by pid.
    pub fn of_each(
        analysis: &Analysis,
        frames: BTreeMap<i32, Vec<FrameTime>>,
    ) -> BTreeMap<i32, Self> {
        let profile = analysis.profile();
        let mut threads: FxHashMap<i32, Vec<ThreadId>> = FxHashMap::default();
        for id in
            profile.threads.ids().filter(|&id| frames.contains_key(&profile.process_of(id).pid))
        {
            threads.entry(profile.process_of(id).pid).or_default().push(id);
        }
        let mut samples = samples_by_tid(profile, threads.values().flatten().copied());
        let of_one = |(pid, rows): (i32, Vec<FrameTime>)| {
            let mut threads = threads.remove(&pid).unwrap_or_default();
            let tids = threads.iter().map(|&id| profile.threads[id].tid);
            let tid = drawing_tid(pid, tids, &rows, &samples);
            threads.retain(|&id| profile.threads[id].tid == tid);
            let main_loop = Self {
                samples: samples.remove(&tid).unwrap_or_default(),
                waits: threads.first().map(|&id| waits(analysis, id, &rows)).unwrap_or_default(),
                rows,
                threads,
                normal_frames: OnceLock::new(),
                usual_work: OnceLock::new(),
            };
            (pid, main_loop)
        };
        frames.into_iter().map(of_one).collect()
    }

    pub fn thread_at(&self, profile: &Snapshot, time: Nanos) -> Option<ThreadId> {
        let has_begun =
            |&id: &ThreadId| profile.threads[id].start.is_none_or(|start| start <= time);
        self.threads.iter().copied().rfind(has_begun)
    }

    /// What it did within `span`. Idle waits count only `with_idle`.
    pub fn work(&self, span: Range<Nanos>, with_idle: bool) -> impl Iterator<Item = Work> + '_ {
        let Range { start, end } = span;
        let waits = &self.waits[self.waits.partition_point(|it| it.wait.end() <= start)..];
        let waits = waits.iter().take_while(move |it| it.wait.time < end);
        let parts = waits.filter(move |it| with_idle || !it.is_idle).flat_map(move |it| {
            let woken = it.wait.time.saturating_add(it.wait.blocked());
            [(it.wait.time..woken, it.reason), (woken..it.wait.end(), Reason::Cpu)].map(
                |(part, reason)| {
                    let time = part.start.max(start);
                    let duration = part.end.min(end).saturating_sub(time);
                    Work { time, duration, stack: it.wait.stack, reason }
                },
            )
        });
        let samples = between(&self.samples, &(start..end)).iter().copied();
        samples.chain(parts.filter(|part| part.duration > 0))
    }
}

fn between<'a>(samples: &'a [Work], span: &Range<Nanos>) -> &'a [Work] {
    let later = &samples[samples.partition_point(|it| it.time < span.start)..];
    &later[..later.partition_point(|it| it.time < span.end)]
}

/// The CPU samples of these threads, in order of time.
fn samples_by_tid(
    profile: &Snapshot,
    threads: impl Iterator<Item = ThreadId>,
) -> FxHashMap<i32, Vec<Work>> {
    let mut is_wanted: Table<ThreadId, bool> = vec![false; profile.threads.len()].into();
    let mut found: FxHashMap<i32, Vec<Work>> = FxHashMap::default();
    for thread in threads {
        is_wanted[thread] = true;
        found.entry(profile.threads[thread].tid).or_default();
    }
    if found.is_empty() {
        return found;
    }
    for (id, event) in profile.events.entries().filter(|(_, event)| event.kind == EventKind::Cpu) {
        for sample in profile.samples[id].iter().filter(|sample| is_wanted[sample.thread]) {
            let duration = event.period.unwrap_or(0) as f64 * event.cpu_samples(sample.weight);
            found.entry(profile.threads[sample.thread].tid).or_default().push(Work {
                time: sample.time,
                duration: clamp_time(duration as Nanos).max(0),
                stack: sample.stack,
                reason: Reason::Running,
            });
        }
    }
    for samples in found.values_mut() {
        samples.sort_by_key(|sample| sample.time);
        infer_durations(samples);
    }
    found
}

/// Sysprof states no period. A thread runs in bursts, so the shorter gaps between its samples are it.
fn infer_durations(samples: &mut [Work]) {
    if samples.len() < 2 || samples.iter().all(|sample| sample.duration > 0) {
        return;
    }
    let gaps = samples.windows(2).map(|pair| pair[1].time.saturating_sub(pair[0].time));
    let mut gaps = Vec::from_iter(gaps);
    let quarter = gaps.len() / 4;
    let period = LONGEST_INFERRED_PERIOD.min(*gaps.select_nth_unstable(quarter).1);
    for sample in samples.iter_mut().filter(|sample| sample.duration == 0) {
        sample.duration = period;
    }
}

/// A mark has only a pid. Toolkits draw on the first thread, so another is taken only where that
/// never ran during a frame.
fn drawing_tid(
    pid: i32,
    tids: impl Iterator<Item = i32>,
    frames: &[FrameTime],
    samples: &FxHashMap<i32, Vec<Work>>,
) -> i32 {
    let in_frames = |tid: i32| -> usize {
        let in_a_frame = |sample: &&Work| {
            let begun = frames.partition_point(|frame| frame.span.start <= sample.time);
            frames[..begun].last().is_some_and(|frame| sample.time < frame.span.end)
        };
        samples.get(&tid).map_or(0, |samples| samples.iter().filter(in_a_frame).count())
    };
    if in_frames(pid) > 0 {
        return pid;
    }
    let busiest = tids.map(|tid| (in_frames(tid), tid)).max();
    busiest.filter(|&(count, _)| count > 0).map_or(pid, |(_, tid)| tid)
}

/// A loop rests in `poll`, or else in whatever it waits in after most of its frames, such as a sleep.
fn waits(analysis: &Analysis, thread: ThreadId, frames: &[FrameTime]) -> Vec<LoopWait> {
    let describe = |wait: Wait| LoopWait {
        reason: analysis.waits().reason(&wait),
        is_idle: analysis.is_idle(&wait),
        wait,
    };
    let mut waits = Vec::from_iter(analysis.waits().of_thread(thread).map(describe));

    // How many frames each stack followed, whether it is known as idle, and the last such frame.
    let mut habits: FxHashMap<StackId, (usize, bool, usize)> = FxHashMap::default();
    for LoopWait { wait, is_idle, .. } in waits.iter().filter(|it| it.wait.blocked() > 0) {
        let begun = frames.partition_point(|frame| frame.span.start <= wait.time);
        if frames[..begun].last().is_some_and(|frame| frame.span.end <= wait.time) {
            let (count, _, last) = habits.entry(wait.stack).or_insert((0, *is_idle, 0));
            *count += usize::from(*last != begun);
            *last = begun;
        }
    }
    let commonest = habits.into_iter().max_by_key(|&(stack, habit)| (habit.0, habit.1, stack));
    if let Some((stack, _)) = commonest.filter(|(_, habit)| habit.0 * 2 > frames.len()) {
        for it in waits.iter_mut().filter(|it| it.wait.stack == stack) {
            it.is_idle = true;
        }
    }
    waits
}
