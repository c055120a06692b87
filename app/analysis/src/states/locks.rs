//! Who queued for a lock, and who kept them waiting.

use std::cmp::Reverse;
use std::ops::Range;

use rustc_hash::FxHashMap;
use smolder_model::*;

use super::purpose::Purpose;
use crate::activity::Durations;
use crate::{Analysis, Scope, own_function};

/// The time behind a longer queue goes to a waiter within it.
const LONGEST_QUEUE: usize = 64;

/// The waits of one thread for locks in one function.
#[derive(Clone, Debug, PartialEq)]
pub struct LockWaits {
    pub thread: ThreadId,
    pub function: Option<FunctionId>,
    /// Of the selected part of each. Where waits were thinned, several count as one.
    pub waits: Durations,
    pub longest: Range<Nanos>,
    /// Who kept it waiting for most of that one.
    pub longest_holder: Actor,
    /// Their times add up to the total. The largest is first.
    pub releases: Vec<Release>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Release {
    /// Unknown if the lock was never released, or wakeups were not recorded.
    pub actor: Actor,
    pub function: Option<FunctionId>,
    /// How long it kept the waiter waiting.
    pub time: Nanos,
}

#[derive(Default)]
struct Tally {
    waits: Vec<Nanos>,
    /// With its selected time.
    longest: (Nanos, Range<Nanos>),
    longest_holder: Actor,
    releases: FxHashMap<(Actor, Option<FunctionId>), Nanos>,
}

impl Analysis {
    /// The longest total is first.
    pub fn lock_waits(&self, scope: &Scope) -> Vec<LockWaits> {
        let profile = &**self.profile();
        let whole = &self.watched().whole;
        let mut functions = FxHashMap::default();
        let mut function =
            |stack| *functions.entry(stack).or_insert_with(|| own_function(profile, stack));
        let mut tallies: FxHashMap<_, Tally> = FxHashMap::default();
        for wait in self.waits().iter().filter(|wait| scope.has_thread(wait.thread)) {
            let selected = scope.overlap(wait.time, wait.blocked());
            if selected == 0 || !self.is_for_lock(&wait) {
                continue;
            }
            let tally = tallies.entry((whole[wait.thread], function(wait.stack))).or_default();
            tally.waits.push(selected);
            let mut main_holder = (0, Actor::Unknown);
            self.for_each_holder(wait, |span, ended| {
                let actor = match ended.waker {
                    Actor::Thread(id) => Actor::Thread(whole[id]),
                    other => other,
                };
                let time = tally.releases.entry((actor, function(ended.waker_stack))).or_default();
                let held = scope.overlap(span.start, span.end.saturating_sub(span.start));
                *time = time.saturating_add(held);
                if held > main_holder.0 {
                    main_holder = (held, actor);
                }
            });
            if selected > tally.longest.0 {
                tally.longest = (selected, wait.time..wait.woken());
                tally.longest_holder = main_holder.1;
            }
        }
        let mut rows = Vec::from_iter(tallies.into_iter().map(summarise));
        rows.sort_by_key(|row| (Reverse(row.waits.total), row.thread, row.function));
        rows
    }

    /// Such as `loader (12) in save_cache 98%, worker (14) in lookup 2%`. `in_function` words a
    /// thread with its function.
    pub fn describe_releases(
        &self,
        row: &LockWaits,
        limit: usize,
        in_function: impl Fn(&str, &str) -> String,
    ) -> String {
        let mut parts = Vec::new();
        for release in row.releases.iter().filter(|it| it.actor != Actor::Unknown).take(limit) {
            let percent = 100.0 * release.time as f64 / row.waits.total as f64;
            if percent < 0.5 && !parts.is_empty() {
                break;
            }
            let mut name = self.waits().actor_name(release.actor);
            if let Some(function) = release.function {
                name = in_function(&name, self.profile().function_name(function));
            }
            parts.push(format!("{name} {percent:.0}%"));
        }
        parts.join(", ")
    }

    fn is_for_lock(&self, wait: &Wait) -> bool {
        let purpose = self.idleness().purpose(wait.stack);
        purpose == Purpose::Lock || (purpose == Purpose::Futex && !self.is_idle(wait))
    }

    /// A lock passes down its queue, so most waiters are woken by one that held it for a moment.
    /// The time in which that one was still queueing goes to whoever woke it in turn.
    fn for_each_holder(&self, wait: Wait, mut visit: impl FnMut(Range<Nanos>, &Wait)) {
        let mut ended = wait;
        for _ in 0..LONGEST_QUEUE {
            let ahead = self.last_lock_wait_of_waker(&ended);
            let Some(ahead) = ahead.filter(|it| wait.time < it.woken()) else { break };
            visit(ahead.woken()..ended.woken(), &ended);
            ended = ahead;
        }
        visit(wait.time..ended.woken(), &ended);
    }

    /// Looks past what the waker waited for while it held the lock.
    fn last_lock_wait_of_waker(&self, wait: &Wait) -> Option<Wait> {
        const MOST_WAITS_WHILE_HOLDING: usize = 16;
        let Actor::Thread(waker) = wait.waker else { return None };
        let tid = self.profile().threads[waker].tid;
        let before = |time| self.waits().before(tid, time);
        let earlier = std::iter::successors(before(wait.woken()), |it| before(it.time));
        let mut earlier = earlier.take(MOST_WAITS_WHILE_HOLDING);
        earlier.find(|it| it.blocked() > 0 && it.woken() < wait.woken() && self.is_for_lock(it))
    }
}

fn summarise(((thread, function), tally): ((ThreadId, Option<FunctionId>), Tally)) -> LockWaits {
    let release = |((actor, function), time)| Release { actor, function, time };
    let mut releases = Vec::from_iter(tally.releases.into_iter().map(release));
    releases.retain(|release| release.time > 0);
    releases.sort_by_key(|release| (Reverse(release.time), release.function));
    let Tally { waits, longest: (_, longest), longest_holder, .. } = tally;
    LockWaits { thread, function, waits: Durations::of(waits), longest, longest_holder, releases }
}
