//! Tells the waits of threads that have nothing to do from those that hold something up.
//!
//! A place is a stack without its kernel frames, in one process. Threads rest at a place if its
//! functions say so. Where they say only that it could be either, threads rest there if one went
//! there first and without having asked its waker for anything, or was there at an end of the
//! recording. When in doubt a wait is not idle, since idle time is set aside.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use smolder_model::*;

use super::purpose::{self, Purpose};
use crate::{Analysis, Reason, Waits};

/// How closely two events of different sources must lie to be taken as one.
const NEARLY: Nanos = 50_000_000;
/// In a shorter recording, a thread that never wakes may only be in a slow step.
const SHORTEST_DORMANCY: Nanos = NANOS_PER_SECOND / 2;
/// The thread that reads all of GDBus's messages, and itself waits for none.
const BUS_READER: &str = "gdbus";

type Place = (ProcessId, StackId);

pub(crate) struct Idleness {
    /// Of each stack that a thread was blocked with.
    stacks: FxHashMap<StackId, Meaning>,
    resting_places: FxHashSet<Place>,
    /// By tid and in order, the waits at such places that ended with something that was awaited.
    answered: FxHashMap<i32, Vec<Range<Nanos>>>,
    /// The tids of threads that slept through the whole recording.
    dormant: FxHashSet<i32>,
}

#[derive(Clone, Copy)]
struct Meaning {
    purpose: Purpose,
    reason: Reason,
    user_stack: StackId,
}

/// What the waits at one place say about it.
#[derive(Default)]
struct Evidence {
    is_certain: bool,
    is_at_an_end: bool,
    time: Nanos,
    /// The part of that time that followed a request to the thread that ended it.
    requested: Nanos,
}

impl Idleness {
    pub fn new(analysis: &Analysis) -> Self {
        let profile = &**analysis.profile();
        let waits = analysis.waits();
        let sleeps = || waits.iter().filter(|wait| wait.blocked() > 0);
        let mut idleness = Self {
            stacks: FxHashMap::default(),
            resting_places: FxHashSet::default(),
            answered: FxHashMap::default(),
            dormant: FxHashSet::default(),
        };
        for wait in sleeps() {
            idleness
                .stacks
                .entry(wait.stack)
                .or_insert_with(|| meaning(profile, waits, wait.stack));
        }
        idleness.find_resting_places(profile, waits);
        for (event, _) in profile.events.entries().filter(|(_, it)| it.kind == EventKind::Cpu) {
            for sample in profile.samples[event].iter() {
                idleness.dormant.remove(&profile.threads[sample.thread].tid);
            }
        }

        let replies = Replies::new(analysis);
        for wait in sleeps() {
            let is_loop = idleness.stacks[&wait.stack].reason == Reason::Event;
            if is_loop && (ended_with_child(profile, &wait) || replies.ended(profile, &wait)) {
                let tid = profile.threads[wait.thread].tid;
                idleness.answered.entry(tid).or_default().push(wait.time..wait.woken());
            }
        }
        idleness
    }

    /// Of a thread that was blocked with this stack at `time`.
    pub fn is_idle(
        &self,
        profile: &Snapshot,
        thread: ThreadId,
        stack: StackId,
        time: Nanos,
    ) -> bool {
        let Thread { process, tid, .. } = profile.threads[thread];
        let Some(meaning) = self.stacks.get(&stack) else { return false };
        if matches!(meaning.purpose, Purpose::Lock | Purpose::Answer) {
            return false;
        }
        let answered = self.answered.get(&tid).map_or(&[][..], Vec::as_slice);
        let next = answered.get(answered.partition_point(|span| span.end <= time));
        let is_resting = self.resting_places.contains(&(process, meaning.user_stack));
        self.dormant.contains(&tid) || (is_resting && next.is_none_or(|span| span.start > time))
    }

    pub fn purpose(&self, stack: StackId) -> Purpose {
        self.stacks.get(&stack).map_or(Purpose::Other, |meaning| meaning.purpose)
    }

    fn find_resting_places(&mut self, profile: &Snapshot, waits: &Waits) {
        // A thread takes locks and faults pages in on its way to anywhere.
        let is_chosen = |wait: &Wait| {
            let is_incidental = |it: &Meaning| {
                it.purpose == Purpose::Lock || matches!(it.reason, Reason::Disk | Reason::PageFault)
            };
            wait.blocked() > 0 && !is_incidental(&self.stacks[&wait.stack])
        };
        let requests = Requests::new(profile, waits.iter().filter(is_chosen));
        let mut places: FxHashMap<Place, Evidence> = FxHashMap::default();
        let mut sleeps = waits.iter().filter(is_chosen).peekable();
        let mut previous: Option<Wait> = None;
        while let Some(wait) = sleeps.next() {
            let thread = &profile.threads[wait.thread];
            let is_same_thread = |other: &Wait| {
                let other = &profile.threads[other.thread];
                other.tid == thread.tid && other.process == thread.process
            };
            let before = previous.replace(wait).filter(is_same_thread);
            let is_last = !sleeps.peek().is_some_and(is_same_thread);
            let Meaning { purpose, reason, user_stack } = self.stacks[&wait.stack];
            let is_at_start = before.is_none() && was_found_asleep(profile, &wait);
            let is_at_end = is_last && lasts_to_the_end(profile, &wait);
            let is_long = wait.duration >= SHORTEST_DORMANCY.max(profile.duration() / 10 * 9);
            let awaits_peer = matches!(reason, Reason::Socket | Reason::Network);
            if is_at_start && is_at_end && is_long && !awaits_peer {
                self.dormant.insert(thread.tid);
            }
            if !matches!(purpose, Purpose::Work | Purpose::Either | Purpose::Futex) {
                continue;
            }

            let is_requested = requests.led_to(profile, &wait, before.map(|it| it.woken()));
            let evidence = places.entry((thread.process, user_stack)).or_default();
            evidence.time = evidence.time.saturating_add(wait.blocked());
            if is_requested {
                evidence.requested = evidence.requested.saturating_add(wait.blocked());
            }
            evidence.is_certain |= purpose == Purpose::Work;
            evidence.is_at_an_end |= is_at_start || is_at_end;
            if purpose == Purpose::Either {
                evidence.is_certain |=
                    before.is_none() && !is_requested && is_new_servant(profile, &wait);
                evidence.is_at_an_end |= is_last && ended_with_its_process(profile, &wait);
            }
        }
        places.retain(|_, it| it.is_certain || (it.is_at_an_end && it.requested <= it.time / 2));
        self.resting_places = places.into_keys().collect();
    }
}

fn meaning(profile: &Snapshot, waits: &Waits, stack: StackId) -> Meaning {
    Meaning {
        purpose: purpose::of_stack(profile, waits, stack),
        reason: waits.reason_of_stack(stack),
        user_stack: user_stack(profile, stack),
    }
}

fn user_stack(profile: &Snapshot, mut stack: StackId) -> StackId {
    let is_kernel = |frame: &Frame| profile.functions[frame.function].kind == CodeKind::Kernel;
    while stack != StackId::EMPTY {
        let node = profile.stacks.pages()[stack];
        if !profile.frames(node.location).iter().any(is_kernel) {
            break;
        }
        stack = node.parent;
    }
    stack
}

/// For a thread's first wait. A stack that was read from `/proc` has no kernel frames.
pub(super) fn was_found_asleep(profile: &Snapshot, wait: &Wait) -> bool {
    let is_older = profile.threads[wait.thread].start.is_none_or(|start| start < profile.start);
    let is_early = wait.time.saturating_sub(profile.start) < NANOS_PER_SECOND;
    let was_read = is_early && user_stack(profile, wait.stack) == wait.stack;
    profile.duration() > 0
        && is_older
        && wait.blocked() > 0
        && (wait.time <= profile.start || was_read)
}

fn lasts_to_the_end(profile: &Snapshot, wait: &Wait) -> bool {
    profile.duration() > 0
        && profile.threads[wait.thread].end.is_none()
        && wait.waker == Actor::Unknown
        && profile.end.saturating_sub(wait.woken()) < NEARLY
}

fn is_main_thread(profile: &Snapshot, thread: ThreadId) -> bool {
    profile.threads[thread].tid == profile.process_of(thread).pid
}

fn ended_with_its_process(profile: &Snapshot, wait: &Wait) -> bool {
    let end = profile.process_of(wait.thread).end;
    !is_main_thread(profile, wait.thread)
        && end.is_some_and(|end| end.saturating_sub(wait.end()) < NEARLY)
}

/// A main thread serves only another recorded process, since a request to one outside the recording
/// cannot be seen, and its own threads and children work for it.
fn is_new_servant(profile: &Snapshot, wait: &Wait) -> bool {
    if profile.threads[wait.thread].start.is_none_or(|start| start < profile.start) {
        return false;
    }
    let pid = profile.process_of(wait.thread).pid;
    let is_stranger = |waker: &Process| waker.pid != pid && waker.parent_pid != pid;
    !is_main_thread(profile, wait.thread)
        || matches!(wait.waker, Actor::Thread(waker) if is_stranger(profile.process_of(waker)))
}

pub(super) fn ended_with_child(profile: &Snapshot, wait: &Wait) -> bool {
    let Actor::Thread(waker) = wait.waker else { return false };
    let child = profile.process_of(waker);
    child.parent_pid == profile.process_of(wait.thread).pid
        && child.end.is_some_and(|end| wait.time <= end && end <= wait.end())
}

/// Each time that one thread woke or created another: the two tids and the time, sorted.
struct Requests(Vec<(i32, i32, Nanos)>);

impl Requests {
    fn new(profile: &Snapshot, sleeps: impl Iterator<Item = Wait>) -> Self {
        let forks = profile.tables.waits.iter().filter(|wait| wait.kind == WaitKind::Forked);
        let mut rows = Vec::new();
        for wait in sleeps.chain(forks.copied()) {
            if let Actor::Thread(waker) = wait.waker {
                rows.push((
                    profile.threads[waker].tid,
                    profile.threads[wait.thread].tid,
                    wait.woken(),
                ));
            }
        }
        rows.sort_unstable();
        Self(rows)
    }

    /// Whether the thread had woken its waker since it last slept itself.
    fn led_to(&self, profile: &Snapshot, wait: &Wait, awake_since: Option<Nanos>) -> bool {
        let Actor::Thread(waker) = wait.waker else { return false };
        let key = |time| (profile.threads[wait.thread].tid, profile.threads[waker].tid, time);
        let since = key(awake_since.unwrap_or(Nanos::MIN));
        let first = self.0.get(self.0.partition_point(|row| *row < since));
        first.is_some_and(|row| *row <= key(wait.time))
    }
}

/// By the caller's pid, each answered D-Bus call's span, in the order of their ends.
struct Replies(FxHashMap<i32, Vec<Range<Nanos>>>);

impl Replies {
    fn new(analysis: &Analysis) -> Self {
        let mut calls: FxHashMap<i32, Vec<Range<Nanos>>> = FxHashMap::default();
        for index in 0..analysis.profile().tables.bus_messages.len() {
            let call = analysis.activity().delivery(index as u32);
            if let Some(span) = call.span() {
                calls.entry(call.sender.pid).or_default().push(span);
            }
        }
        calls.values_mut().for_each(|spans| spans.sort_by_key(|span| span.end));
        Self(calls)
    }

    /// Whether a wait lies within a call of its process, and ended with the reply.
    fn ended(&self, profile: &Snapshot, wait: &Wait) -> bool {
        /// The message may be sent by another thread, and seen late.
        const LAG: Nanos = 5_000_000;
        const MOST_CALLS_TRIED: usize = 32;
        let Some(calls) = self.0.get(&profile.process_of(wait.thread).pid) else { return false };
        let name = &profile.strings[profile.threads[wait.thread].name];
        if name == BUS_READER || matches!(wait.waker, Actor::Interrupt(_)) {
            return false;
        }
        let ended =
            &calls[..calls.partition_point(|it| it.end <= wait.woken().saturating_add(LAG))];
        let since = wait.time.max(wait.woken().saturating_sub(NEARLY));
        let mut recent = ended.iter().rev().take(MOST_CALLS_TRIED).take_while(|it| it.end > since);
        recent.any(|call| call.start <= wait.time.saturating_add(LAG))
    }
}
