//! Walks backward in time, from each thread to the one that woke it.
//!
//! The walk is at one thread and one moment. Each step gives the time just before that moment to a
//! stretch, or moves to another thread, which it does at most once at any moment. So it ends, and
//! the stretches neither overlap nor leave holes, whatever the recording holds.

mod messages;

use std::ops::Range;

use rustc_hash::FxHashMap;
use smolder_model::*;

use super::bus::Traffic;
use super::owner::Owner;
use super::{PathCall, Stretch, Threads};
use crate::{Analysis, Reason, Waits};

/// A part of the walk whose start is known, and where the path goes on from there.
struct Detour {
    start: Nanos,
    resume: i32,
    kind: DetourKind,
}

#[derive(Clone, Copy, PartialEq)]
enum DetourKind {
    /// It is inside this call, back to when that was sent.
    Call(u32),
    /// A broker carries a message. Whoever woke the broker has nothing to do with it.
    Carrying,
    /// Switches were lost during a wait, so its waker answers only for the time since.
    AfterLoss,
    /// The waker answers only for the time that the thread waited for it.
    Pause,
}

pub(super) struct Walk<'a> {
    profile: &'a Snapshot,
    waits: &'a Waits,
    threads: &'a Threads<'a>,
    traffic: Traffic<'a>,
    /// Latest first, as are the calls.
    stretches: Vec<Stretch>,
    calls: Vec<PathCall>,
    tid: i32,
    time: Nanos,
    /// Of the subject.
    start: Nanos,
    /// Innermost last. Their starts never decrease.
    detours: Vec<Detour>,
    /// A call has none, since its messages say where its path begins.
    owner: Option<Owner>,
    moved_at: Option<Nanos>,
    /// Before this, and since the walk came to this process, it may have missed a reply.
    unsearched_until: Nanos,
    /// The thread is on the path because it sent a message.
    is_sender: bool,
    /// The sleeps that the path has stayed with since it came to this process, by where they were.
    next_sleeps: FxHashMap<(ThreadId, StackId), Stretch>,
    /// What the thread did at the end of the time that is being walked.
    last_stack: StackId,
}

impl<'a> Walk<'a> {
    pub fn new(analysis: &'a Analysis, threads: &'a Threads<'a>) -> Self {
        Self {
            profile: analysis.profile(),
            waits: analysis.waits(),
            threads,
            traffic: Traffic::new(analysis, threads),
            stretches: Vec::new(),
            calls: Vec::new(),
            tid: 0,
            time: 0,
            start: 0,
            detours: Vec::new(),
            owner: None,
            moved_at: None,
            unsearched_until: 0,
            is_sender: false,
            next_sleeps: FxHashMap::default(),
            last_stack: StackId::EMPTY,
        }
    }

    /// Later spans must come first, and none may overlap another.
    pub fn follow_thread(&mut self, tid: i32, span: Range<Nanos>) {
        self.begin(span);
        self.owner = Some(Owner::new(tid));
        self.move_to(tid, StackId::EMPTY);
        self.moved_at = None;
        self.run();
    }

    /// Both in order of time.
    pub fn finish(mut self) -> (Vec<Stretch>, Vec<PathCall>) {
        self.stretches.reverse();
        self.calls.sort_by_key(|call| (call.depth > 0, call.span.start, call.depth));
        (self.stretches, self.calls)
    }

    fn begin(&mut self, span: Range<Nanos>) {
        self.start = span.start;
        self.time = span.end;
        self.unsearched_until = span.end;
        self.detours.clear();
        self.next_sleeps.clear();
    }

    fn run(&mut self) {
        while self.time > self.start {
            let time = self.time;
            match self.detours.pop_if(|detour| detour.start >= time) {
                Some(detour) => {
                    self.move_to(detour.resume, StackId::EMPTY);
                    if detour.kind != DetourKind::Pause {
                        self.unsearched_until = time;
                    }
                    self.is_sender =
                        matches!(detour.kind, DetourKind::Call(_) | DetourKind::Carrying);
                }
                None => self.step(),
            }
        }
    }

    fn floor(&self) -> Nanos {
        self.detours.last().map_or(self.start, |detour| detour.start)
    }

    fn step(&mut self) {
        let Some(wait) = self.waits.before(self.tid, self.time) else {
            return self.add_first_run();
        };
        if wait.end() < self.time {
            self.add_run(wait.end());
        }
        let is_merged = wait.kind == WaitKind::Merged;
        self.add(wait.woken(), Reason::Cpu, wait.stack, wait.rival, is_merged);
        if self.time <= self.floor() {
            return;
        }
        let is_at_wakeup = self.time == wait.woken();
        let owner = self.owner.filter(|owner| owner.tid == self.tid);
        if is_at_wakeup && self.follow_waker(&wait) {
            if let Some(owner) = owner.filter(|owner| owner.tid != self.tid) {
                self.leave_owner(owner, &wait);
            }
        } else if !self.return_to_owner(&wait) {
            self.add_sleep(&wait, is_at_wakeup);
        }
    }

    /// The path has just moved to whoever ended the owner's `wait`.
    fn leave_owner(&mut self, owner: Owner, wait: &Wait) {
        let is_whole_job = wait.kind == WaitKind::Forked
            || self.threads.has_ended(self.tid, self.time)
            || self.waits.reason(wait) == Reason::Child;
        if is_whole_job {
            self.owner = Some(Owner::new(self.tid));
            return;
        }
        let waiting_since = Some(owner.first_attempt(self.waits, wait));
        self.owner = Some(Owner { waiting_since, ..owner });
        if self.detours.is_empty() && owner.only_paused(self.profile, self.waits, wait) {
            self.detour(wait.time, owner.tid, DetourKind::Pause);
        }
    }

    /// A sleep that was over before the owner began to wait does not take time that the owner
    /// spent on its own. False if `wait` is no such sleep.
    fn return_to_owner(&mut self, wait: &Wait) -> bool {
        let Some(Owner { tid, waiting_since: Some(since) }) = self.owner else { return false };
        let Some((_, owner)) = self.threads.before(tid, self.time) else { return false };
        if wait.woken() > since || wait.kind == WaitKind::Forked || !self.detours.is_empty() {
            return false;
        }
        let reason = self.waits.reason(wait);
        let own_wait = self.waits.before(tid, self.time);
        let waits_for_thread = own_wait.is_some_and(|it| matches!(it.waker, Actor::Thread(_)));
        let active =
            if waits_for_thread { self.threads.last_active(owner, self.time) } else { self.time };
        let is_born = self.profile.threads[owner].start.is_none_or(|start| start < active);
        if matches!(reason, Reason::Disk | Reason::PageFault) || active <= wait.time || !is_born {
            return false;
        }
        self.add(active, reason, wait.stack, wait.waker, wait.kind == WaitKind::Merged);
        self.move_to(tid, StackId::EMPTY);
        true
    }

    /// Moves to whoever ended `wait`, or accounts for it otherwise. False if it did neither.
    fn follow_waker(&mut self, wait: &Wait) -> bool {
        let was_woken =
            wait.kind == WaitKind::Forked || (wait.kind == WaitKind::Slept && wait.blocked() > 0);
        if !was_woken || self.is_carrying() || self.moved_at == Some(self.time) {
            return false;
        }
        match self.waits.last_gap_end(wait.time..self.time) {
            Some(end) if end >= self.time => return false,
            Some(end) => self.detour(end, self.tid, DetourKind::AfterLoss),
            None => {}
        }
        if self.keep_to_call(wait) {
            return true;
        }
        if let Some(message) = self.traffic.delivered(wait) {
            self.follow_message(wait, message);
            return true;
        }
        let Actor::Thread(waker) = wait.waker else { return false };
        self.move_to_waker(wait, self.profile.threads[waker].tid);
        true
    }

    /// A broker works for everyone, so it answers only for the time that `wait` took.
    fn move_to_waker(&mut self, wait: &Wait, waker: i32) {
        if self.traffic.is_broker(waker) && wait.kind != WaitKind::Forked {
            self.detour(wait.time, self.tid, DetourKind::Pause);
        }
        self.move_to(waker, wait.waker_stack);
    }

    fn detour(&mut self, start: Nanos, resume: i32, kind: DetourKind) {
        self.detours.push(Detour { start: start.max(self.floor()), resume, kind });
    }

    fn move_to(&mut self, tid: i32, stack: StackId) {
        if let Some(owner) = self.owner.as_mut().filter(|owner| owner.tid == tid) {
            owner.waiting_since = None;
        }
        if self.threads.pid(tid, self.time) != self.threads.pid(self.tid, self.time) {
            self.unsearched_until = self.time;
            self.next_sleeps.clear();
        }
        self.tid = tid;
        self.last_stack = stack;
        self.moved_at = Some(self.time);
        self.is_sender = false;
    }

    /// Before its first wait. An older recording does not say which thread created it.
    fn add_first_run(&mut self) {
        let thread = self.threads.before(self.tid, self.time).map(|(_, id)| id);
        let born = thread.and_then(|id| self.profile.threads[id].start);
        let (Some(thread), Some(born)) = (thread, born.filter(|&born| born < self.time)) else {
            return self.add_run(self.floor());
        };
        self.add_run(born);
        let process = self.profile.process_of(thread);
        let creator = if self.tid == process.pid { process.parent_pid } else { process.pid };
        let ran_before = self.threads.before(self.tid, born).is_some_and(|(_, id)| id != thread);
        if self.time == born && !ran_before && self.waits.knows(creator) {
            self.move_to(creator, StackId::EMPTY);
        }
    }

    fn add_run(&mut self, start: Nanos) {
        let next = self.waits.after(self.tid, self.time);
        if self.last_stack == StackId::EMPTY {
            self.last_stack = next.map_or(StackId::EMPTY, |wait| wait.stack);
        }
        // The waits that were merged into the next one lay within this run.
        let is_estimate = next.is_some_and(|wait| wait.kind == WaitKind::Merged);
        self.add(start, Reason::Running, self.last_stack, Actor::Unknown, is_estimate);
    }

    fn add_sleep(&mut self, wait: &Wait, is_at_wakeup: bool) {
        if wait.kind == WaitKind::Forked {
            // The time before a thread began belongs to one that was not recorded.
            return self.add(self.floor(), Reason::Other, StackId::EMPTY, wait.waker, true);
        }
        if wait.time >= self.time {
            return;
        }
        let is_explained = match (wait.kind, wait.waker) {
            (WaitKind::Merged, _) | (WaitKind::Slept, Actor::Unknown) => false,
            (_, Actor::Thread(_)) => !is_at_wakeup,
            _ => true,
        };
        // Where the path arrives during a sleep, what ended that sleep came too late to matter.
        let is_too_late = !is_at_wakeup && matches!(wait.waker, Actor::Thread(_));
        let other = if is_too_late { Actor::Unknown } else { wait.waker };
        self.add(
            wait.time,
            self.waits.reason(wait),
            wait.stack,
            other,
            !is_explained || wait.is_stack_borrowed,
        );
        self.note_sleep();
    }

    /// Remembers the stretch that was added last.
    fn note_sleep(&mut self) {
        if let Some(sleep) = self.stretches.last() {
            self.next_sleeps.insert((sleep.thread, sleep.stack), sleep.clone());
        }
    }

    /// Gives the thread the time back to `start`, with a stretch for each program that it ran.
    fn add(
        &mut self,
        start: Nanos,
        reason: Reason,
        stack: StackId,
        other: Actor,
        is_estimate: bool,
    ) {
        let start = start.max(self.floor());
        while self.time > start {
            let Some((since, thread)) = self.threads.before(self.tid, self.time) else {
                self.time = start;
                return;
            };
            let span = since.max(start)..self.time;
            let is_estimate = is_estimate || self.waits.last_gap_end(span.clone()).is_some();
            self.time = span.start;
            self.stretches.push(Stretch { thread, span, reason, stack, other, is_estimate });
            self.last_stack = stack;
        }
    }
}
