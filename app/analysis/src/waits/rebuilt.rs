//! Waits for a recording that has them only as samples, as those of version 0.1.0 do.

use rustc_hash::{FxHashMap, FxHashSet};
use smolder_model::*;

use crate::series::wait_length;

/// Samples are rounded to microseconds at both ends.
const ROUNDING: Nanos = 2000;

/// In order of time. Wakers are known where the scheduler was recorded too.
pub(super) fn from_samples(profile: &Snapshot) -> Vec<Wait> {
    let mut parts = Vec::new();
    for (id, event) in profile.events.entries().filter(|(_, event)| event.is_wait()) {
        parts.extend(profile.samples[id].iter().map(|sample| (sample, event.kind)));
    }
    parts.sort_by_key(|(sample, _)| (sample.thread, sample.time));

    let mut waits: Vec<Wait> = Vec::new();
    for (Sample { time, thread, stack, weight, .. }, event) in parts {
        let duration = wait_length(weight).min(profile.duration());
        let delay = if event == EventKind::Runnable { duration } else { 0 };
        let kind = if delay > 0 { WaitKind::Preempted } else { WaitKind::Slept };
        let mut wait = Wait { time, duration, delay, thread, stack, kind, ..Wait::default() };
        if let Some(last) = waits.last_mut().filter(|last| last.thread == thread) {
            let gap = time.saturating_sub(last.end());
            if gap.abs() <= ROUNDING && last.stack == stack && (last.delay == 0 || delay > 0) {
                last.duration = last.duration.saturating_add(duration);
                last.delay = last.delay.saturating_add(delay);
                continue;
            }
            // Thinned waits were stored as one, at the time of the first.
            if gap < -ROUNDING {
                last.kind = WaitKind::Merged;
                wait.kind = WaitKind::Merged;
            }
        }
        waits.push(wait);
    }
    add_wakers(profile, &mut waits);
    waits.sort_by_key(|wait| wait.time);
    waits
}

fn add_wakers(profile: &Snapshot, waits: &mut [Wait]) {
    let recorded: FxHashSet<i32> =
        waits.iter().map(|it| profile.process_of(it.thread).pid).collect();
    let mut wakeups: FxHashMap<ThreadId, Vec<&Wakeup>> = FxHashMap::default();
    for wakeup in profile.tables.wakeups.iter().filter(|wakeup| wakeup.count == 1) {
        wakeups.entry(wakeup.thread).or_default().push(wakeup);
    }
    for wait in waits.iter_mut().filter(|wait| wait.kind == WaitKind::Slept) {
        let own = wakeups.get(&wait.thread).map_or(&[][..], Vec::as_slice);
        let later =
            &own[own.partition_point(|it| it.time < wait.woken().saturating_sub(ROUNDING))..];
        let Some(wakeup) =
            later.first().filter(|it| it.time <= wait.woken().saturating_add(ROUNDING))
        else {
            continue;
        };
        wait.duration = wakeup.time.saturating_sub(wait.time).max(0).saturating_add(wait.delay);
        wait.waker = match wakeup.waker {
            Waker::Interrupt(name) => Actor::Interrupt(name),
            Waker::Thread(id) if recorded.contains(&profile.process_of(id).pid) => {
                Actor::Thread(id)
            }
            Waker::Thread(id) => Actor::Outside(profile.process_of(id).name),
        };
    }
}
